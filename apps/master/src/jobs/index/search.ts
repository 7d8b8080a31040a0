import type { JobSpec, JobSummary, Records, TargetStatus } from '@brine/cache';
import { compareText } from '@brine/value';
import { unpack } from '@brine/value/codec';
import { targetKey } from '../history.ts';
import { allOf, anyOf, type Cursor, jidBefore, listOf, Postings } from '../postings.ts';
import { type JobReader, unindexedJobs } from './indexer.ts';
import {
  type Action,
  actionsIn,
  EVERY,
  FAILED,
  jobTerms,
  readResult,
  runsStates,
  term,
  termsOfPath,
  WIDE,
} from './terms.ts';

/** No jid is later. */
const LAST_JID = '99999999999999999998';

export interface Query {
  minion?: string | undefined;
  user?: string | undefined;
  function?: string | undefined;
  state?: string | undefined;
  path?: string | undefined;
  /** When the job was asked for, in milliseconds since 1970. */
  since?: number | undefined;
  until?: number | undefined;
  /** Only jobs with an earlier jid. */
  before?: string | undefined;
  /** Leaves out the indexed jobs in which no target failed. */
  failed?: boolean | undefined;
}

interface SearchParts {
  records: Records;
  history: JobReader;
}

export interface Candidate {
  jid: string;
  summary: JobSummary;
  isIndexed: boolean;
  /** The targets that may fit, unless all may. */
  ids: string[] | undefined;
  /** One of a result's states must have a term of each of these lists. */
  ofResult: string[][];
}

export interface Match {
  jid: string;
  id: string;
  summary: JobSummary;
  status: TargetStatus;
  /** Those that the query's state and path select. */
  actions: Action[];
}

export const jidAt = (time: number, micro: string): string => new Date(time).toISOString().replace(/\D/g, '') + micro;

async function* jidsOf(cursor: Cursor, from = LAST_JID): AsyncGenerator<string> {
  let count = 0;
  for (let jid = await cursor.seek(from); jid !== undefined; jid = await cursor.seek(jidBefore(jid))) {
    yield jid;
    if (++count % 200 === 0) await new Promise(setImmediate);
  }
}

/** The jobs that may have this term, the latest first. */
export async function* jobsWith(records: Records, wanted: string): AsyncGenerator<string> {
  const unindexed = listOf(await unindexedJobs(records));
  yield* jidsOf(anyOf([unindexed, (await Postings.open(records)).cursor(wanted)]));
}

/** Unpacking the targets of a wide job takes far longer than looking for one id in their bytes. */
function specWith(records: Records, jid: string, id = ''): Promise<JobSpec | undefined> {
  return records.specs
    .readBy((bytes) => (Buffer.from(bytes).includes(id) ? (unpack(bytes) as JobSpec) : undefined))
    .get(jid);
}

async function targetsOf(
  records: Records,
  history: JobReader,
  jid: string,
  ids: string[] | undefined,
): Promise<Map<string, TargetStatus>> {
  const found = new Map<string, TargetStatus>();
  const [only] = ids ?? [];
  const reported = ids?.length === 1 && only && (await records.resultStatuses.get(targetKey(jid, only)));
  if (reported) return found.set(only, reported);
  const [spec, statuses] = await Promise.all([
    specWith(records, jid, ids?.length === 1 ? only : undefined),
    ids?.length === 1 ? undefined : history.statuses(jid),
  ]);
  const wanted = ids && new Set(ids);
  for (const [id, status] of [...(spec?.targets ?? []), ...(statuses ?? [])])
    if (wanted?.has(id) ?? true) found.set(id, status);
  if (!statuses && only && found.has(only)) {
    const later = await records.deliveryStatuses.get(targetKey(jid, only));
    if (later) found.set(only, later);
  }
  return found;
}

/** The jobs that may fit, the latest first. Whether one has the minion, state or path is for `matchesIn` to say. */
export async function* candidates(records: Records, query: Query): AsyncGenerator<Candidate> {
  const { minion, user, state, path, since = 0, until, before } = query;
  const given = (kind: Parameters<typeof term>[0], value: string | undefined): string[] =>
    value === undefined ? [] : [term(kind, value)];
  const ofJob = [...given('user', user), ...given('function', query.function)];
  const ofResult = [given('state', state), path === undefined ? [] : termsOfPath(path)].filter(
    ({ length }) => length > 0,
  );

  const unindexed = await unindexedJobs(records);
  const postings = await Postings.open(records);
  const cursors = [
    ...ofResult.map((either) => anyOf(either.map((wanted) => postings.cursor(wanted)))),
    ...[...ofJob, ...(query.failed ? [FAILED] : [])].map((wanted) => postings.cursor(wanted)),
  ];
  if (minion !== undefined) cursors.push(anyOf([postings.cursor(term('minion', minion)), postings.cursor(WIDE)]));
  const indexed = cursors.length > 0 ? allOf(cursors) : postings.cursor(EVERY);

  const oldest = jidAt(since, '000');
  const [latest] = [until === undefined ? LAST_JID : jidAt(until, '999'), before ? jidBefore(before) : LAST_JID].sort();
  for await (const jid of jidsOf(anyOf([listOf(unindexed), indexed]), latest)) {
    if (jid < oldest) return;
    let ids = minion === undefined ? undefined : [minion];
    for (const either of unindexed.has(jid) ? [] : ofResult) {
      const having = new Set((await Promise.all(either.map((wanted) => postings.targetsWith(wanted, jid)))).flat());
      ids = (ids ?? [...having]).filter((id) => having.has(id));
    }
    const summary = ids?.length === 0 ? undefined : await records.jobs.get(jid);
    if (!summary || (ofResult.length > 0 && !runsStates(summary.calls))) continue;
    const terms = jobTerms(summary, new Map());
    if (ofJob.every((wanted) => terms.includes(wanted)))
      yield { jid, summary, ids, ofResult, isIndexed: !unindexed.has(jid) };
  }
}

/** Each result of one job that fits, if the job is one to be seen. */
export async function* matchesIn(
  { records, history }: SearchParts,
  { jid, summary, ids, ofResult }: Candidate,
  seesJob: (jid: string) => Promise<boolean> = async () => true,
): AsyncGenerator<Match> {
  const targets = await targetsOf(records, history, jid, ids);
  if (targets.size === 0 || !(await seesJob(jid))) return;
  for (const [id, status] of [...targets].sort(([a], [b]) => compareText(a, b))) {
    const isRead = ofResult.length > 0 && status.state === 'returned';
    const all = isRead ? actionsIn(summary.calls, await readResult(history, jid, id, status)) : [];
    const actions = all.filter(({ terms }) =>
      ofResult.every((either) => either.some((wanted) => terms.includes(wanted))),
    );
    if (ofResult.length === 0 || actions.length > 0) yield { jid, id, summary, status, actions };
    if (isRead) await new Promise(setImmediate);
  }
}

/** Each result that fits, the latest job first. */
export async function* search(
  parts: SearchParts,
  query: Query,
  seesJob: (jid: string) => Promise<boolean>,
): AsyncGenerator<Match> {
  for await (const candidate of candidates(parts.records, query)) yield* matchesIn(parts, candidate, seesJob);
}
