import { join } from 'node:path';
import * as v from 'valibot';
import { bytes, call, count, jid, mapping, method, type Params, returning, shortText, value } from './api.ts';
import { rolloutFields, rolloutReport, steering } from './rollout.ts';

export { dispatcher, type Handlers, type Params, Remote, type Result } from './api.ts';
export { connectLocally, LocalSocketError, listenLocally, peerOverStream } from './local.ts';
export { type Credentials, type LoginApi, type LoginSession, loginApi, loginSocketPath } from './login.ts';
export { type RolloutOptions, type RolloutReport, type Steering, stepCalls, undoCall } from './rollout.ts';

const target = { target: value, targetType: v.string(), delimiter: v.optional(v.string()) };
const seconds = v.pipe(v.number(), v.finite(), v.minValue(0));
const listedKey = v.object({
  id: v.string(),
  state: v.picklist(['pending', 'accepted', 'rejected', 'denied']),
  key: bytes,
  unapproved: v.optional(v.boolean()),
});

const report = v.object({
  id: v.string(),
  state: v.picklist(['queued', 'delivered', 'running', 'returned', 'offline', 'lost', 'expired']),
  detail: v.optional(v.string()),
  inDoubt: v.optional(v.boolean()),
  lastSeen: v.optional(count),
  /** For a queued target: it is offline, and the job is held for it until then. */
  heldUntil: v.optional(count),
  retcode: v.optional(v.number()),
  outputter: v.optional(v.string()),
  chunks: v.optional(count),
  /** A small result comes along. Any other is fetched with `job.read`. */
  result: v.optional(bytes),
});

/** What the commands ask of the master, over its Unix socket. */
export const adminApi = {
  /** The person behind `sudo`, whose name this connection's jobs and runs then have. It grants nothing. */
  'sudo.declare': method({ user: v.string() }),
  'target.resolve': method(target, v.array(v.string())),
  'job.submit': method(
    {
      ...target,
      calls: v.pipe(v.array(call), v.minLength(1)),
      graceSeconds: seconds,
      queueSeconds: v.optional(seconds),
      subset: v.optional(count),
      ...rolloutFields,
      follow: v.optional(v.boolean()),
      returning: v.optional(returning),
      /** The person behind `sudo`, for the history. It grants nothing. */
      sudoUser: v.optional(v.string()),
      watch: v.boolean(),
    },
    v.object({ jid, targets: v.array(v.string()), unknown: v.array(v.string()) }),
  ),
  /** `unreached` are the targets that the job has not been sent to, or is known not to have run on. */
  'job.watch': method({ jid }, v.object({ targets: v.array(v.string()), unreached: v.optional(v.array(v.string())) })),
  'job.read': method({ jid, id: v.string(), index: count }, bytes),
  'job.kill': method({ jid }, v.object({ cancelled: count, killed: count })),
  'job.steer': method({ jid, action: steering }),
  /** Null for a job without waves, checks, hooks or reboots. */
  'job.rollout': method({ jid }, v.nullable(rolloutReport)),
  'runner.run': method(
    { call },
    v.object({
      value,
      retcode: v.number(),
      outputter: v.optional(v.string()),
      /** Results that belong in `value` at these paths. They are fetched apart, since they can be of any size. */
      stored: v.array(v.object({ path: v.array(value), jid, id: v.string(), chunks: count })),
    }),
  ),
  /** Answers as soon as the run is in the history. */
  'runner.start': method({ call }, v.object({ jid })),
  'keys.list': method({}, v.array(listedKey)),
  'keys.change': method(
    { action: v.picklist(['accept', 'reject', 'delete']), keys: v.array(listedKey) },
    v.array(v.boolean()),
  ),
  'keys.offer': method({ id: v.string(), key: bytes }, v.boolean()),
  'keys.invite': method({ seconds }, v.string()),
  /** Without `approve`, only reports the grains that differ from the approved ones. */
  'grains.review': method({ id: v.string(), approve: v.optional(mapping) }, mapping),
  /** A webhook was called. `path` follows `salt/netapi/hook` in the event's tag. */
  'events.hook': method({
    path: v.pipe(shortText, v.regex(/^\P{Cc}*$/u)),
    post: value,
    body: v.string(),
    headers: mapping,
  }),
  'wheel.run': method({ call }, v.object({ jid, value })),
  /** Answers if the store does. */
  'master.ping': method({}),
  'master.counts': method({}, v.object({ keys: v.record(v.string(), count), online: count, openJobs: count })),
  /** A page of each minion's last highstate, in the order of their ids. An empty one is the last. */
  'master.highstates': method(
    { after: v.optional(v.string()) },
    v.array(
      v.object({
        id: v.string(),
        at: v.number(),
        succeeded: v.boolean(),
        failed: count,
        pending: count,
        changed: count,
      }),
    ),
  ),
  'events.watch': method({ pattern: v.string() }),
  /** One of `Views`, as JSON. */
  'view.read': method({ name: shortText, query: v.record(v.string(), v.string()) }, v.string()),
  /** From now on, a job's masked `Progress` comes as events. */
  'view.follow': method({ jid }),
};

/** What the master tells a command that is watching. */
export const watcherApi = {
  'job.reports': method({ reports: v.array(report) }),
  'job.progress': method({ id: v.string(), step: v.optional(v.string()), output: v.optional(bytes) }),
  event: method({ tag: v.string(), data: mapping }),
  /** The watcher read too slowly, and missed this many events or pieces of output. */
  skipped: method({ count }),
};

export type AdminApi = typeof adminApi;
export type WatcherApi = typeof watcherApi;
export type Submission = Params<AdminApi, 'job.submit'>;
export type StatusReport = v.InferOutput<typeof report>;

/** The master's own socket, or the one that it keeps for a user that `publisher_acl` names. */
export const adminSocketPath = (sockDir: string, uid?: number): string =>
  join(sockDir, uid === undefined ? 'admin.sock' : `user-${uid}.sock`);

/** What `salt-call` asks of the daemon on the same machine. */
export const controlApi = {
  'jobs.running': method(
    {},
    v.array(
      v.object({
        jid,
        fun: v.string(),
        arg: v.array(value),
        tgt: value,
        tgt_type: v.string(),
        user: v.string(),
        pid: count,
      }),
    ),
  ),
  standing: method(
    {
      section: v.picklist(['schedule', 'beacons']),
      changes: v.optional(mapping),
      save: v.optional(v.picklist(['changes', 'all'])),
      secrets: v.optional(v.array(v.string())),
      reload: v.optional(v.boolean()),
      run: v.optional(v.string()),
    },
    v.object({ own: mapping, pillar: mapping, saved: v.array(value), file: v.string(), status: v.optional(mapping) }),
  ),
  /** A state run in that process begins or ends. */
  'state.run': method({ pid: count, running: v.boolean() }),
  'jobs.signal': method({ jid: v.string(), signal: count }, v.boolean()),
  refresh: method({ grains: v.boolean(), pillar: v.boolean() }),
};

export const controlSocketPath = (sockDir: string): string => join(sockDir, 'control.sock');
