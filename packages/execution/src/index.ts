export type { Catalog, Delivery } from './catalog.ts';
export { createContext } from './context.ts';
export { detachedAgent } from './detached-agent.ts';
