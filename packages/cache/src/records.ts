import type { Dict, Value } from '@brine/value';
import type { ChangePlan } from './change-plans.ts';
import { claimFormat, labelsOf, sealedBy } from './format.ts';
import { type Store, StoreError, type Write } from './store.ts';
import { type Sealer, Table } from './table.ts';

// The types in this file are a stored format. Fields may be added; any other change needs a new version and a migration.
export const MASTER_FORMAT = { kind: 'master store', version: 1 };

/** Times are milliseconds since 1970. */
type Time = number;

export interface KeyRecord {
  key: Uint8Array;
  state: 'pending' | 'accepted' | 'rejected';
  /** The latest other key that claimed this id. */
  denied?: Uint8Array | undefined;
  /** For a stock Salt minion: the version of Salt's protocol that it has proved, and may not fall below. */
  saltProtocol?: number | undefined;
}

export interface Presence {
  /** Where the minion is connected, if it is: the master, the connection, and the run of its daemon. */
  at?: { master: string; link: string; instance: string; address?: string | undefined } | undefined;
  since: Time;
}

export interface MasterRecord {
  /** Its host's name. */
  name: string;
  /** When it last said that it was running. */
  alive: Time;
  /** The store's clock at that moment. It counts the time that passes, whatever is done to wall clocks. */
  clock?: Time | undefined;
  /** No jid that it had given out by then is later. */
  jid?: string | undefined;
  /** The time zone that it runs the schedule by. */
  zone?: string | undefined;
}

export interface StoredPillar {
  /** Missing once an operator has cleared it. The secrets stay, as they must still be masked. */
  data?: Dict | undefined;
  secrets: string[];
  /** All of its secrets, so that no start has to search it again. `rules` names the release and options that found them. */
  found?: { rules: string; secrets: string[] } | undefined;
}

export interface Withheld {
  /** The environments that the minion asked for. */
  environment: string;
}

export interface StoredTraits {
  returnsSecret?: boolean | undefined;
  returnsPrivate?: boolean | undefined;
  secretArguments?: (string | number)[] | undefined;
}

export interface StoredMineEntry {
  name: string;
  value: Value;
  allow?: { target: Value; targetType: string } | undefined;
}

export interface Call {
  fun: string;
  args: Value[];
  kwargs: Dict;
  /** Secrets in the arguments that only the caller knows to be such. */
  secrets?: string[] | undefined;
}

type TargetState = 'queued' | 'delivered' | 'running' | 'returned' | 'offline' | 'lost' | 'expired';

/** What the master has recorded of a target that has not reported. */
export interface DeliveryStatus {
  state: Exclude<TargetState, 'returned'>;
  detail?: string | undefined;
  /** The link broke after the job was sent, so only the minion can tell what became of it. */
  inDoubt?: boolean | undefined;
  /** The minion confirmed that it started the job. */
  started?: boolean | undefined;
  lastSeen?: Time | undefined;
  /** For a queued target: it is offline, and the job is held for it until then. */
  heldUntil?: Time | undefined;
  /** For a target in doubt: since when, by the store's clock. */
  doubtedAt?: Time | undefined;
}

/** The commits that a state job read. */
export interface AppliedRevision {
  files?: { environment: string; remote: string; commit: string; stale?: boolean | undefined }[] | undefined;
  /** In place of `files`, the id of a revision that the master which stored the result did not have. */
  unknown?: string | undefined;
  pillar?: string[] | undefined;
  /** A digest of the files that it read, where they came from `file_roots` alone. */
  roots?: string | undefined;
  /** The id of the plan whose files it read. */
  plan?: string | undefined;
}

/** What the minion reported. It outranks the target's DeliveryStatus, so the two can be written in any order. */
export type ResultStatus =
  | {
      state: 'returned';
      at: Time;
      retcode: number;
      outputter?: string | undefined;
      size: number;
      chunks: number;
      revision?: AppliedRevision | undefined;
    }
  | { state: 'lost'; at: Time; detail: string };

/** Where a job stands for one target. */
export type TargetStatus = DeliveryStatus | ResultStatus;

export interface LastHighstate {
  jid: string;
  status: ResultStatus;
  /** Of its states. Missing if it gave none, as when it did not compile. */
  counts?: { failed: number; pending: number; changed: number } | undefined;
}

export interface Batch {
  size: number;
  waitSeconds: number;
  maxFailures?: number | undefined;
}

/** The waves, checks and hooks of a job. */
export interface RolloutSpec {
  /** The number of minions in each. */
  waves: number[];
  soakSeconds?: number | undefined;
  pause?: boolean | undefined;
  check?: { call: Call; retries: number; intervalSeconds: number } | undefined;
  drain?: Call | undefined;
  restore?: Call | undefined;
  undo?: boolean | undefined;
  reboots?: boolean | undefined;
  rebootSeconds?: number | undefined;
}

/** Where a job with a RolloutSpec stands as a whole. */
export interface RolloutState {
  stage: 'running' | 'soaking' | 'undoing' | 'ended';
  /** From 1. */
  wave: number;
  waves: number;
  paused: boolean;
  /** By the store's clock. */
  soakUntil?: Time | undefined;
  /** Why no further minion gets the job. */
  halted?: string | undefined;
  /** An operator ended it, so it does not undo itself. */
  aborted?: boolean | undefined;
  failures: { id: string; why: string }[];
  undone: string[];
  /** Of those, the ones where the run also did what cannot be undone. */
  partlyUndone?: string[] | undefined;
  /** Those that keep the change, as the undoing stopped before it came to them. */
  notUndone?: string[] | undefined;
}

/** A minion whose turn in a rollout has come. */
export interface RolloutTarget {
  wave: number;
  /** Names the run of its daemon that the job is to reboot. */
  daemonRun?: string | undefined;
  /** Since when its reboot has been waited for, by the store's clock. */
  awaitedSince?: Time | undefined;
  drained?: boolean | undefined;
  /**
   * Set once it has had the job. A state run is `quiet` if its result shows no change, and `nothing` if it stopped
   * before its first state. Only a rollout that may be undone tells these from `acted`.
   */
  ran?: 'acted' | 'quiet' | 'nothing' | undefined;
  outcome?: 'healthy' | 'failed' | 'spared' | undefined;
  failure?: string | undefined;
  /** Its changes are put back, whether or not it was well afterwards. */
  isPutBack?: boolean | undefined;
  hasIrreversible?: boolean | undefined;
  /** With the check and the hook that follow. False if that was tried, and failed. */
  undone?: boolean | undefined;
}

/** What a history listing shows. It holds no secret. */
export interface JobSummary {
  at: Time;
  user: string;
  calls: Call[];
  target: Value;
  targetType: string;
}

/** What to run, where and how. */
export interface JobSpec {
  calls: Call[];
  /** Each target with the state it began in. Later states are in `deliveryStatuses`. */
  targets: [id: string, status: DeliveryStatus][];
  /** How long a target whose link breaks is waited for. */
  graceSeconds: number;
  /** By the store's clock. */
  holdUntil?: Time | undefined;
  batch?: Batch | undefined;
  rollout?: RolloutSpec | undefined;
  follow?: boolean | undefined;
  /** Nobody would ask for it again, so the next master sends it if this one stops before it has. */
  resend?: boolean | undefined;
  returning?: { names: string[]; config?: string | undefined; kwargs?: Dict | undefined } | undefined;
}

/** Whom a token stands for. */
export interface Login {
  eauth: string;
  user: string;
  groups: string[];
  /** By the DN in each of the user's `ldap(...)` rules, the minions that were below it at the login. */
  computers?: Record<string, string[]> | undefined;
  start: Time;
  expire: Time;
}

export interface OpenJob {
  /** The master that drives the job. */
  owner: string;
  /** An operator has killed it. */
  cancelled?: boolean | undefined;
  /** These two are for a plain batch. Other rollouts have a RolloutState. */
  paused?: boolean | undefined;
  aborted?: boolean | undefined;
}

export interface PendingEvent {
  owner: string;
  tag: string;
  data: Dict;
  firedBy?: string | undefined;
  /** Those that are in it. */
  secrets: string[];
}

/** The masked view of a job, a result or an event, on its way to a returner. */
export interface Exported {
  kind: 'job' | 'result' | 'event';
  /** The jid, or an event's tag. */
  name: string;
  data: Dict;
  /** A job's targets. */
  minions?: string[] | undefined;
  at: Time;
  /** The `id` option of the master that it came to. */
  master: string;
}

/** Everything that a master keeps. Per-target keys are `jid/id`, and a result's are `jid/id/index`. */
export class Records {
  readonly store: Store;
  readonly keys: Table<KeyRecord>;
  /** By the SHA-256 of the token. */
  readonly invites: Table<{ expires: Time }>;
  /** By the SHA-256 of the token. Sealed, so that whoever can write to the store cannot make one. */
  readonly tokens: Table<Login>;
  readonly presence: Table<Presence>;
  /** These two are by the id of one run of a master. It may drive jobs for as long as it has a lease. */
  readonly masters: Table<MasterRecord>;
  readonly leases: Table<true>;
  /** Messages between masters, by `to/from/number`. */
  readonly mail: Table<Uint8Array[]>;
  readonly grains: Table<Dict>;
  /** The grains that were seen when the key was accepted, with the changes approved since. */
  readonly approvedGrains: Table<Dict>;
  /** The minions whose pillar waits for an approval of their grains. */
  readonly withheld: Table<Withheld>;
  /** What each minion's own modules declare, by function. */
  readonly manifests: Table<Record<string, StoredTraits>>;
  readonly pillar: Table<StoredPillar>;
  readonly mine: Table<StoredMineEntry[]>;
  /** What operators keep with `cache.store`, by `bank/key`. */
  readonly banks: Table<Value>;
  readonly jobs: Table<JobSummary>;
  readonly specs: Table<JobSpec>;
  readonly deliveryStatuses: Table<DeliveryStatus>;
  readonly resultStatuses: Table<ResultStatus>;
  readonly results: Table<Uint8Array>;
  readonly openJobs: Table<OpenJob>;
  readonly rollouts: Table<RolloutState>;
  /** While a rollout is open: its minions, and by `jid/id/step` the jid of each hook and check that it has started. */
  readonly rolloutTargets: Table<RolloutTarget>;
  readonly rolloutSteps: Table<string>;
  /** The runners that masters are running. `id` is the master's `id` option. */
  readonly openRuns: Table<OpenJob & { id: string; user: string }>;
  /** What must happen once among all the masters, with what became of it. These expire. */
  readonly claims: Table<{ jid?: string; failure?: string }>;
  /** By `time/jid`, so that the job that ended longest ago comes first. Holds the bytes that the job takes. */
  readonly closedJobs: Table<number>;
  /** Where a row of `closedJobs` goes once the job is in `postings`, with the digests that it is filed under. */
  readonly indexedJobs: Table<{ bytes: number; digests: string[] }>;
  /** By `digest/jid`, with the jid's digits turned round. Holds the targets that have the term, unless all do. */
  readonly postings: Table<string[]>;
  /** The key of those digests. */
  readonly indexSecret: Table<Uint8Array>;
  /** By minion. */
  readonly highstates: Table<LastHighstate>;
  /** The events that a reactor has yet to finish with, and by `event/reaction` what it has begun for them. */
  readonly pendingEvents: Table<PendingEvent>;
  readonly reactions: Table<true>;
  /** What `brine plan` saves, by its id, and by `id/part` the files, pillars and steps that belong to it. */
  readonly changePlans: Table<ChangePlan>;
  readonly planParts: Table<unknown>;
  /** By `returner/time`, and for each returner the last key that it may have been sent. */
  readonly outbox: Table<Exported>;
  readonly outboxMarks: Table<string>;

  readonly #sealer: Sealer;
  readonly #storeId: string;

  private constructor(store: Store, sealer: Sealer, storeId: string) {
    this.store = store;
    this.#sealer = sealer;
    this.#storeId = storeId;
    this.keys = new Table(store, 'keys');
    this.invites = new Table(store, 'invites');
    this.tokens = new Table(store, 'tokens', sealer);
    this.presence = new Table(store, 'presence');
    this.masters = new Table(store, 'masters');
    this.leases = new Table(store, 'leases');
    this.mail = new Table(store, 'mail', sealer);
    this.grains = new Table(store, 'grains', sealer);
    this.approvedGrains = new Table(store, 'approved-grains', sealer);
    this.withheld = new Table(store, 'withheld', sealer);
    this.manifests = new Table(store, 'manifests', sealer);
    this.pillar = new Table(store, 'pillar', sealer);
    this.mine = new Table(store, 'mine', sealer);
    this.banks = new Table(store, 'banks', sealer);
    this.jobs = new Table(store, 'jobs', sealer);
    this.specs = new Table(store, 'plans', sealer);
    this.deliveryStatuses = new Table(store, 'fates');
    this.resultStatuses = new Table(store, 'outcomes');
    this.results = new Table(store, 'results', sealer);
    this.openJobs = new Table(store, 'open-jobs');
    this.rollouts = new Table(store, 'rollouts', sealer);
    this.rolloutTargets = new Table(store, 'rollout-targets', sealer);
    this.rolloutSteps = new Table(store, 'rollout-steps', sealer);
    this.openRuns = new Table(store, 'open-runs');
    this.claims = new Table(store, 'claims', sealer);
    this.closedJobs = new Table(store, 'closed-jobs');
    this.indexedJobs = new Table(store, 'indexed-jobs-1');
    this.postings = new Table(store, 'postings-1', sealer);
    this.indexSecret = new Table(store, 'index-secret-1', sealer);
    this.highstates = new Table(store, 'highstates-1');
    this.pendingEvents = new Table(store, 'pending-events', sealer);
    this.reactions = new Table(store, 'reactions');
    this.changePlans = new Table(store, 'change-plans', sealer);
    this.planParts = new Table(store, 'plan-parts', sealer);
    this.outbox = new Table(store, 'outbox-1', sealer);
    this.outboxMarks = new Table(store, 'outbox-marks-1');
  }

  /** `id` is for a store that is new. The id lasts through a restore and a move to another back end. */
  static async open(store: Store, sealer: Sealer, id?: string): Promise<{ records: Records; storeId: string }> {
    const storeId = await claim(store, sealer, id);
    return { records: new Records(store, sealer, storeId), storeId };
  }

  /** Labels a store that was emptied since it was opened, with the id that it had. False if it still has its label. */
  async relabel(): Promise<boolean> {
    const label = await labelsOf(this.store).get('format');
    if ((await claim(this.store, this.#sealer, this.#storeId)) === this.#storeId) return !label;
    throw new StoreError('Another store has taken the place of the one that this master opened. Restart the master.');
  }

  /** The writes that remove what is known about a minion, apart from its key and its jobs. */
  forgetMinion(id: string): Write[] {
    return [
      this.presence,
      this.grains,
      this.approvedGrains,
      this.withheld,
      this.manifests,
      this.pillar,
      this.mine,
      this.highstates,
    ].map((table) => table.delete(id));
  }
}

async function claim(store: Store, sealer: Sealer, id?: string): Promise<string> {
  const storeId = await claimFormat(store, MASTER_FORMAT.kind, MASTER_FORMAT.version, id);
  if (await sealedBy(store, sealer)) return storeId;
  throw new StoreError(
    "The store is encrypted under another key than this master's. Put its brine_storage.key back in pki_dir, " +
      "bring back both with 'brine restore --force FILE', or move the store away to begin an empty one.",
  );
}
