import * as v from 'valibot';
import { call, count, jid, mapping, method } from './api.ts';
import { masterApi, minionApi } from './messages.ts';

// Both ends are of one build, since `salt-ssh` sends the agent that it talks to. So nothing here has a version.

/** What `salt-ssh` asks of the agent on a host. */
export const hostApi = {
  /** The agent's only job. The result comes as a minion's does. */
  'host.run': method({
    jid,
    calls: v.array(call),
    /** The host's own options, and those that a master would send. */
    config: mapping,
    options: mapping,
    /** The tree has code of its own, which the job may call. */
    sync: v.boolean(),
    /** What the last such run read, as it is now. */
    files: v.optional(minionApi['job.files'].params),
  }),
};

const state = v.object({ tag: v.string(), name: v.string(), id: v.string(), sls: v.optional(v.string()) });

/** What the agent asks of `salt-ssh`: all that a minion asks of its master, and one notice. */
export const controllerApi = {
  ...masterApi,
  /** What a minion would write to the job's journal. */
  'job.records': method({
    records: v.array(
      v.variant('kind', [
        v.object({ kind: v.literal('planned'), run: count, states: v.array(state) }),
        v.object({ kind: v.literal('started'), run: count, state }),
        v.object({ kind: v.literal('finished'), run: count, tag: v.string(), result: mapping }),
      ]),
    ),
  }),
};

export type ControllerApi = typeof controllerApi;
export type HostApi = typeof hostApi;
