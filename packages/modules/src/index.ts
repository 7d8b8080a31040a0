export { functions, states } from './catalog/index.ts';
export { createContext } from './context.ts';
export { detachedAgent } from './detached-agent.ts';
export { unifiedDiff } from './file/diff.ts';
export { mendEdits } from './file/journal.ts';
export { ownUnit } from './minion/own-unit.ts';
export { createRegistry } from './registry.ts';
export { lockRequest } from './state/lock-request.ts';
