import { type ConfigRequest, loadMinionConfig, type MinionConfig } from '@brine/config';

/** The configuration of `salt-minion` and `salt-call`, which are the commands that settle a new minion's id. */
export const loadOwnConfig = (request: ConfigRequest): Promise<MinionConfig> =>
  loadMinionConfig({
    ...request,
    rememberId: true,
    runIdFunction: async (idFunction) => (await import('./id-function.ts')).runIdFunction(idFunction, request),
  });
