export { functions, states } from './catalog/index.ts';
export { createContext } from './context.ts';
export { detachedAgent } from './detached-agent.ts';
export { createRegistry } from './registry.ts';
export { unifiedDiff } from './shared/fs/diff.ts';
export { mendEdits } from './shared/fs/journal.ts';
export { ownUnit } from './shared/os/own-unit.ts';
export { lockRequest } from './state/lock-request.ts';
