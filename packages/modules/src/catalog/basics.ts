import type { Catalog } from './catalog.ts';

export const basics: Catalog = {
  functions: {
    event: async () => (await import('../event/functions.ts')).eventFunctions,
    key: async () => (await import('../key/functions.ts')).keyFunctions,
    mine: async () => (await import('../mine/functions.ts')).mineFunctions,
    minion: async () => (await import('../minion/functions.ts')).minionFunctions,
    publish: async () => (await import('../publish/functions.ts')).publishFunctions,
    saltutil: async () => (await import('../saltutil/functions.ts')).saltutilFunctions,
    sys: async () => (await import('../sys/functions.ts')).sysFunctions,
  },
  states: {
    event: async () => (await import('../event/states.ts')).eventStates,
    salt: async () => (await import('../orchestration/states.ts')).orchestrationStates,
    saltutil: async () => (await import('../saltutil/states.ts')).saltutilStates,
  },
};
