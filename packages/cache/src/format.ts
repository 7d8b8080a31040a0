import { randomUUID } from 'node:crypto';
import { type Store, StoreDamagedError, StoreError } from './store.ts';
import { RESTORE_ADVICE, type Sealer, Table, UndecodableError } from './table.ts';

export interface Label {
  kind: string;
  version: number;
  id: string;
}

export const UNFINISHED_COPY = 'unfinished copy';

export const labelsOf = (store: Store): Table<Label> => new Table(store, 'meta');

/** Labels a new store with its format, refuses one in another format, and gives the store's lasting id. */
export async function claimFormat(
  store: Store,
  kind: string,
  version: number,
  id: string = randomUUID(),
): Promise<string> {
  const meta = labelsOf(store);
  const label = await meta.get('format');
  if (!label) {
    await store.commit([meta.put('format', { kind, version, id })], [meta.unchanged('format')]);
    return claimFormat(store, kind, version, id);
  }
  return checkFormat(label, kind, version);
}

/** Gives the id of a store that this release can read. */
export function checkFormat(label: Label, kind: string, version: number): string {
  if (typeof label.kind !== 'string' || typeof label.version !== 'number') {
    throw new StoreDamagedError(`The store is damaged: its label cannot be read. ${RESTORE_ADVICE}`, {
      cause: 'its label cannot be read',
    });
  }
  if (label.kind === kind && label.version === version) return label.id;
  if (label.kind === UNFINISHED_COPY)
    throw new StoreError('The store is an unfinished copy. Run cache.migrate or brine restore again.');
  throw new StoreError(
    `The store is a ${label.kind} of format ${label.version}, and this release reads a ${kind} of format ${version}. ` +
      'Run the release that wrote it, or a later one.',
  );
}

/** Whether the store's records are encrypted under this key. A new store takes the first key that it meets. */
export async function sealedBy(store: Store, sealer: Sealer): Promise<boolean> {
  const check = new Table<boolean>(store, 'key-check', sealer);
  try {
    if (await check.get('sealed')) return true;
  } catch (error) {
    if (error instanceof UndecodableError) return false;
    throw error;
  }
  await store.commit([check.put('sealed', true)], [check.unchanged('sealed')]);
  return sealedBy(store, sealer);
}
