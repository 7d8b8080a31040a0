import * as v from 'valibot';
import {
  bytes,
  call,
  count,
  jid,
  mapping,
  method,
  type Params,
  type Result,
  returning,
  shortText,
  value,
} from './api.ts';

// The protocol grows by additions only: a new field is optional, and a new method may be refused as unknown.

/** Results and files travel in pieces of this size, so that other messages get through between them. */
export const CHUNK_BYTES = 256 * 1024;
export const MAX_RESULT_CHUNKS = 2048;
/** How many paths and listings a master checks ahead for one minion. */
export const MAX_READINGS = 20_000;
/** How many environments a result names the commits of. */
export const MAX_APPLIED = 1000;

/** Ids become parts of tags, keys and pillar paths, and are shown on terminals. */
export const isValidMinionId = (id: string): boolean =>
  /^[^\p{C}/\\]{1,255}$/u.test(id) && id.trim() === id && id !== '.' && id !== '..';

const chunk = v.pipe(
  bytes,
  v.check((data) => data.length <= CHUNK_BYTES),
);
const chunkIndex = v.pipe(count, v.maxValue(MAX_RESULT_CHUNKS - 1));
const mineTarget = { target: value, targetType: shortText };
const nonce = v.pipe(v.string(), v.regex(/^[\w-]{1,64}$/));
const place = { environment: shortText, path: shortText };
/** The git revision or the plan that a job reads. Without one, it is the current one. */
const pinned = { revision: v.optional(shortText) };
const commits = v.pipe(v.array(v.pipe(v.string(), v.regex(/^[0-9a-f]{40,64}$/))), v.maxLength(MAX_APPLIED));
/** What a state job read from git: the file server's revision, in these environments, and the pillar's commits. */
const applied = v.object({
  files: v.optional(shortText),
  environments: v.pipe(v.array(shortText), v.maxLength(MAX_APPLIED)),
  pillar: v.optional(commits),
  /** Without git, and for a plan: a digest of the files that it read. */
  roots: v.optional(v.pipe(v.string(), v.regex(/^[0-9a-f]{64}$/))),
});
const fileInfo = v.object({ hash: v.pipe(v.string(), v.regex(/^[0-9a-f]{64}$/)), size: count, mode: count });
const listing = v.object({
  files: v.array(v.string()),
  folders: v.array(v.string()),
  links: v.array(v.tuple([v.string(), v.string()])),
});
const question = { kind: v.picklist(['file', 'list', 'environments']), ...place };
const readings = v.pipe(v.array(v.object({ ...question, digest: v.string() })), v.maxLength(MAX_READINGS));
const answers = v.array(
  v.object({
    ...question,
    info: v.optional(fileInfo),
    content: v.optional(bytes),
    listing: v.optional(listing),
    environments: v.optional(v.array(v.string())),
  }),
);
const pillarRequest = {
  saltenv: v.optional(shortText),
  pillarenv: v.optional(shortText),
  override: v.optional(mapping),
  external: v.optional(mapping),
};
const pillarAsked = {
  ...pillarRequest,
  usual: v.boolean(),
  /** The state run that asks. The master sends the same pillar ahead of the next run like it. */
  jid: v.optional(jid),
};
const manifest = v.record(
  shortText,
  v.object({
    returnsSecret: v.optional(v.boolean()),
    returnsPrivate: v.optional(v.boolean()),
    secretArguments: v.optional(v.array(v.union([shortText, v.number()]))),
  }),
);
const compiledPillar = v.object({ data: mapping, secrets: v.array(v.string()), commits: v.optional(commits) });

/** The names of the grains that the minion left out, to stay within the limit. */
const omitted = v.optional(v.pipe(v.array(shortText), v.maxLength(100)));

/** All that a peer can reach before its key is accepted. */
export const enrolmentApi = {
  /** What became of this session's key, for `brine doctor`. It records nothing, and says nothing about other keys. */
  'key.state': method(
    { id: v.pipe(v.string(), v.check(isValidMinionId)) },
    v.object({ state: v.picklist(['accepted', 'pending', 'rejected', 'denied', 'unknown']), connected: v.boolean() }),
  ),
  enrol: method(
    {
      id: v.pipe(v.string(), v.check(isValidMinionId)),
      /** One daemon for each id has presence and gets jobs. `salt-call` shares its key, as a caller. */
      role: v.picklist(['daemon', 'caller']),
      /** Tells a daemon that reconnects from a second one with the same key. */
      instance: shortText,
      grains: mapping,
      omitted,
      /** The grains are too large for a stranger's message. Once the key is accepted, the minion enrols again with them. */
      grainsFollow: v.optional(v.boolean()),
      invite: v.optional(shortText),
      /** The grains that the minion offers for `autosign_grains_dir`. */
      autosignGrains: v.optional(mapping),
      /** The signature, by the RSA key that the id has under Salt, that hands the id to this session's key. */
      succession: v.optional(bytes),
    },
    v.variant('state', [
      v.object({
        state: v.literal('accepted'),
        /** Jobs belong to a store, and their results return to it through any of its masters. */
        store: shortText,
        /** Only what the master's operator set, never a default. */
        options: mapping,
      }),
      v.object({ state: v.picklist(['pending', 'rejected', 'denied']) }),
    ]),
  ),
};

/** What a minion asks of the master. No request names a minion: the session does. */
export const masterApi = {
  /** `grains` are for the start event, and `legacy` asks for it under its old tag too. */
  ready: method({ grains: v.optional(mapping), legacy: v.optional(v.boolean()) }),
  'grains.report': method({ grains: mapping, omitted }),
  'pillar.compile': method(pillarAsked, compiledPillar),
  /** Refused unless the master started this job for the plan. The job that applies it gets the minion's saved steps. */
  'plan.open': method({ plan: shortText, jid }, v.object({ steps: v.optional(mapping) })),
  'plan.pillar': method({ plan: shortText, jid, ...pillarRequest }, compiledPillar),
  /** Asked only of a master whose options say that it serves from git. */
  'files.revision': method({}, v.object(pinned)),
  'files.environments': method(pinned, v.array(v.string())),
  'files.list': method({ ...place, ...pinned }, listing),
  /** A small file comes with its content. */
  'files.stat': method({ ...place, ...pinned }, v.nullable(v.object({ info: fileInfo, content: v.optional(bytes) }))),
  /** What a run that wants this file is likely to want next, outside the folders that it has `fetched`. */
  'files.nearby': method(
    { ...place, ...pinned, reach: v.picklist(['near', 'wide']), fetched: v.array(v.string()) },
    v.object({
      answers,
      folders: v.array(v.object({ path: v.string(), names: v.array(v.string()), fetched: v.boolean() })),
    }),
  ),
  /** Gives the answers that have changed. */
  'files.check': method({ readings, ...pinned }, answers),
  /** What this session's state runs read, for the master to check whenever it hands over another. */
  'run.read': method({ readings }),
  'files.read': method({ ...place, ...pinned, offset: count }, v.nullable(chunk)),
  /** Reserves a jid for a job that began on the minion. */
  'job.announce': method({ calls: v.array(call), user: shortText }, v.object({ jid })),
  'job.chunk': method({ jid, index: chunkIndex, data: chunk }),
  /** Carries the result's last chunk. The answer means that the whole result is stored durably. */
  'job.return': method({
    jid,
    index: chunkIndex,
    data: chunk,
    retcode: v.pipe(v.number(), v.safeInteger()),
    outputter: v.optional(shortText),
    applied: v.optional(applied),
    /** The job's secrets that are in the result, for its event to mask. The master knows only the usual pillar's. */
    secrets: v.optional(v.array(v.string())),
  }),
  'job.lost': method({ jid, detail: shortText }),
  'job.progress': method({ jid, step: v.optional(shortText), output: v.optional(chunk) }),
  /** SLS names by environment. Asked only of a master whose options say that it has `master_tops`. */
  'tops.get': method({}, mapping),
  'mine.get': method({ ...mineTarget, names: v.pipe(v.array(shortText), v.maxLength(1000)) }, mapping),
  'file.push': method(
    { path: shortText, size: count, offset: count, data: chunk, sha256: v.optional(shortText) },
    v.literal(true),
  ),
  /** Deletes the minion's own key. Its sessions end after the answer. */
  'key.revoke': method({}, v.boolean()),
  'mine.change': method(
    {
      put: v.array(v.object({ name: shortText, value, allow: v.optional(v.object(mineTarget)) })),
      remove: v.union([v.array(shortText), v.literal('all')]),
    },
    v.literal(true),
  ),
  /** `jid` is the job that fires it. What is sent again with the same `nonce` takes effect once. */
  'event.fire': method({
    tag: shortText,
    data: mapping,
    jid: v.optional(shortText),
    nonce: v.optional(nonce),
    /** The job's secrets that are in the event, to be masked for listeners. */
    secrets: v.optional(v.array(v.string())),
  }),
  /** What the minion's own modules declare, so that the master masks their calls and results. */
  'functions.declare': method({ manifest }),
  'peer.publish': method(
    { ...mineTarget, nonce, call, seconds: v.pipe(v.number(), v.minValue(0)) },
    v.object({ value }),
  ),
  'vault.issue': method({ parameters: mapping }, mapping),
  'peer.runner': method({ nonce, call }, v.object({ value })),
};

/** What the master asks of a minion. */
export const minionApi = {
  /** The state of a pending key has changed: enrol again. */
  'key.changed': method({}),
  /** The master that the minion takes this store's jobs from is gone: take them from this one. */
  'master.gone': method({}),
  probe: method({}),
  /**
   * The answer means that the job is in the minion's ledger, and will not be run a second time. A minion that is sent,
   * or asked about, a job whose outcome it has handed over sends `job.lost`, since the store may have been restored.
   */
  'job.run': method({
    jid,
    calls: v.array(call),
    user: v.string(),
    target: value,
    targetType: v.string(),
    follow: v.optional(v.boolean()),
    returning: v.optional(returning),
    /** It waited for the minion to connect. The next such job is sent when this one has an outcome. */
    held: v.optional(v.boolean()),
    /** The master took it up from the store, which may be older than an earlier delivery of it. */
    resumed: v.optional(v.boolean()),
    /** Announces `job.files`, for the readings of this revision, and `job.pillar`, for this request. */
    ahead: v.optional(v.object({ files: v.optional(shortText), pillar: v.optional(v.object(pillarAsked)) })),
  }),
  /** Without `changed`, the check failed. */
  'job.files': method({ jid, changed: v.optional(answers), ...pinned }),
  /** `compiled` is left out if the session's last one had the same revision. */
  'job.pillar': method({
    jid,
    revision: v.optional(shortText),
    compiled: v.optional(compiledPillar),
    refusal: v.optional(v.object({ code: v.string(), message: v.string() })),
  }),
  /** Which of these jobs the minion has taken. It will report an outcome for each of those. */
  'job.status': method({ jids: v.array(jid) }, v.object({ taken: v.array(jid) })),
  'job.kill': method({ jid }),
};

type EnrolmentApi = typeof enrolmentApi;
export type MasterApi = typeof masterApi;
export type MinionApi = typeof minionApi;
export type Enrolment = Params<EnrolmentApi, 'enrol'>;
export type Admission = Result<EnrolmentApi, 'enrol'>;
export type JobOrder = Params<MinionApi, 'job.run'>;
export type Call = v.InferOutput<typeof call>;
export type Applied = v.InferOutput<typeof applied>;
