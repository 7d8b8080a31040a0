// What `GET /views/NAME` answers, as plain JSON. The console imports these types, so nothing here may need Node.
// Times are milliseconds since 1970, and secrets are masked.

/** How a minion's last highstate ended. */
export type Verdict = 'clean' | 'drifted' | 'failed' | 'unchecked';

/** A leaf of some data: the keys that lead to it, joined by colons, and its value as text. */
export interface Field {
  name: string;
  text: string;
}

export interface Fields {
  fields: Field[];
  /** There was more than a page can show. */
  cut: boolean;
}

/** Some minions, of which `ids` may be only the first. */
export interface Members {
  count: number;
  ids: string[];
}

export interface Page<Row> {
  rows: Row[];
  total: number;
  offset: number;
  limit: number;
}

/** For a list whose length is not known. `next` is the `before` that gives more. */
interface Portion<Row> {
  rows: Row[];
  next?: string | undefined;
}

export interface MinionRow {
  id: string;
  online: boolean;
  lastSeen?: number | undefined;
  verdict: Verdict;
  highstate?: { jid: string; at: number; failed: number; pending: number; changed: number } | undefined;
  /** One for each of the columns. Missing if the user may not read its grains. */
  grains?: string[] | undefined;
}

export interface JobCounts {
  ok: number;
  failed: number;
  /** Queued, delivered or running. */
  open: number;
  /** Offline or expired. */
  missed: number;
}

export interface JobRow {
  jid: string;
  at: number;
  user: string;
  fun: string;
  /** These two are shortened. */
  words: string;
  target: string;
  counts: JobCounts;
}

export interface Argument {
  /** Missing for one that was given by position. */
  name?: string | undefined;
  text: string;
  /** Otherwise `text` is JSON. */
  isText: boolean;
}

/** The targets that have the same status and the same result. */
export interface ResultGroup extends Members {
  key: string;
  kind: keyof JobCounts;
  state: string;
  detail?: string | undefined;
  retcode?: number | undefined;
}

export interface Rollout {
  stage: 'running' | 'soaking' | 'undoing' | 'ended';
  wave: number;
  waves: number;
  paused: boolean;
  halted?: string | undefined;
  failures: { id: string; why: string }[];
  undone: number;
}

export interface Job extends JobRow {
  /** It was given `test=True`. */
  isDryRun: boolean;
  isOpen: boolean;
  /** Whether this user may kill and steer it. */
  mine: boolean;
  /** It is one call on minions, which can be asked for again. */
  repeatable: boolean;
  undoable: boolean;
  rollout?: Rollout | undefined;
  groups: Page<ResultGroup>;
  /** The results that have yet to be put in a group. Ask again. */
  ungrouped: number;
}

export interface StateRow {
  fun: string;
  id: string;
  name: string;
  sls: string;
  result: boolean | null;
  comment: string;
  changes: Field[];
  /** These two are milliseconds, the first from the start of the run. */
  start: number;
  duration: number;
}

export interface TargetResult extends Fields {
  state: string;
  detail?: string | undefined;
  retcode?: number | undefined;
  /** In the place of `fields`, for a state run. */
  states?: StateRow[] | undefined;
}

/** A change, a failure or a reason, with the minions that have it. */
export interface Difference extends Members {
  section: string;
  state?: string | undefined;
  name?: string | undefined;
  comment: string;
  cause?: string | undefined;
  unpredictable?: string | undefined;
  changes: Field[];
}

export interface PlanRow {
  id: string;
  status: 'planning' | 'empty' | 'applied' | 'expired' | 'unapproved' | 'ready';
  user: string;
  created: string;
  expires: string;
  target: string;
  sls: string[];
  files?: { ref?: string; folders?: string[] };
  pillar?: PlanRow['files'];
  approved?: { user: string; at: string };
  applied?: { user: string; at: string; jid: string };
}

export interface KeyRow {
  id: string;
  state: 'pending' | 'accepted' | 'rejected' | 'denied';
  fingerprint: string;
  /** Its grains wait for an approval. */
  unapproved: boolean;
}

export interface Place {
  file: string | null;
  line: number | null;
}

export interface TopEntry extends Place {
  saltenv: string;
  target: string;
  matched: boolean;
  sls: string[];
}

export interface Views {
  session: { user: string };
  overview: {
    minions: Record<'all' | 'online' | 'offline' | Verdict, number>;
    /** Missing if the user may not list keys. */
    keys?: { pending: number; denied: number; unapproved: number } | undefined;
    plans: PlanRow[];
    rollouts: { jid: string; fun: string; why: string; isHalted: boolean }[];
  };
  /** By the hour, the oldest first. `since` is there if only the latest jobs could be counted. */
  activity: { hours: { at: number; jobs: number; failed: number }[]; since?: number | undefined };
  /** `ids` has all that fit, for `ids=all`. */
  minions: Page<MinionRow> & { columns: string[]; grainNames: string[]; ids?: string[] | undefined };
  minion: MinionRow & { address?: string | undefined };
  grains: Fields;
  pillar: Fields;
  /** What `brine why` finds. */
  why: {
    states: TopEntry[];
    pillar: TopEntry[];
    keys: { key: string; setBy: Place[] }[];
    findings: { message: string }[];
  };
  timeline: Portion<{ jid: string; at: number; user: string; fun: string; states: StateRow[] }>;
  /** `isBeyondRules` is whether it also matches minions that the user does not see. */
  targets: Members & { online: number; isBeyondRules: boolean };
  jobs: Portion<JobRow>;
  job: Job;
  result: TargetResult;
  /** `spread` has the fields of a request for its batch and waves. */
  again: {
    target: string | string[];
    targetType: string;
    fun: string;
    arguments: Argument[];
    spread: Record<string, string>;
  };
  drift: Page<Difference> & { summary: Record<Verdict, number>; oldest?: string | undefined };
  plans: Page<PlanRow>;
  plan: PlanRow & { summary?: Record<string, number> | undefined; differences: Page<Difference> };
  keys: Page<KeyRow> & { counts: Record<KeyRow['state'] | 'unapproved', number>; master: string };
  /** `digest` names these very changes, for `key.approve_grains`. */
  'changed-grains': { digest: string; rows: { name: string; old?: string | undefined; new?: string | undefined }[] };
}

/** What a running job's minions are doing. `GET /jobs/JID/progress` sends it whenever it has changed. */
export interface Progress {
  minions: { id: string; step?: string | undefined; output: string }[];
}

export interface Declaration {
  doc: string;
  params: {
    name: string;
    type: string;
    doc: string;
    role: string;
    required: boolean;
    secret: boolean;
    fallback?: string | undefined;
  }[];
}
