import * as v from 'valibot';
import { bytes, count, jid, mapping, method } from './api.ts';
import { steering } from './rollout.ts';

/** One connection of one minion. A request about a connection that has ended reaches no later one. */
const connection = { id: v.string(), link: v.string() };
const event = { tag: v.string(), data: mapping };

/** What masters ask of each other, through their store. It grows by additions only, as they are upgraded in turn. */
export const clusterApi = {
  'link.deliver': method({ ...connection, jid, held: v.optional(v.boolean()), resumed: v.optional(v.boolean()) }),
  'link.taken': method({ ...connection, jid }, v.boolean()),
  'link.kill': method({ ...connection, jid }),
  'link.answers': method(connection, v.boolean()),
  /** To the master that drives the job, or runs the runner. */
  'job.cancel': method({ jid }, v.object({ cancelled: count, killed: count })),
  'job.steer': method({ jid, action: steering }, v.boolean()),
  /** To the master that drives the job, from one that had no room for the target's result. */
  'job.abandonTarget': method({ jid, id: v.string(), detail: v.string() }),
  /** All the events, and the progress of all the jobs, that the sender wants to be told of. */
  interests: method({ patterns: v.array(v.string()), jids: v.array(jid) }),
  /** The masked view, and the true one if it differs. */
  event: method({ ...event, unmasked: v.optional(v.object(event)) }),
  progress: method({ jid, id: v.string(), step: v.optional(v.string()), output: v.optional(bytes) }),
};

export type ClusterApi = typeof clusterApi;
