export type { Candidate, ChangePlan } from './change-plans.ts';
export { claimFormat, sealedBy } from './format.ts';
export { inviteKey, type KeyAction, KeyRing, type KeyState, type ListedKey, sameKey } from './key-ring.ts';
export { type FileLock, tryLock } from './lock.ts';
export { copyStore } from './migrate.ts';
export { DAEMON_LOCK_FILE, openMasterStore, openRecords } from './open.ts';
export * from './records.ts';
export { SpoolStore } from './sqlite/spool-store.ts';
export { SqliteStore } from './sqlite/store.ts';
export {
  type Condition,
  commitInParts,
  mebibytes,
  type Store,
  StoreDamagedError,
  StoreError,
  StoreFullError,
  type Write,
} from './store.ts';
export { type Row, type Sealer, Table } from './table.ts';
