export { catalog, functions, states } from './catalog.ts';
export { unifiedDiff } from './shared/fs/diff.ts';
export { mendEdits } from './shared/fs/journal.ts';
export { ownUnit } from './shared/os/own-unit.ts';
export { lockRequest } from './state/lock-request.ts';
