import type { Call, LastHighstate, Records, TargetStatus } from '@brine/cache';
import { Refusal, Secrets, within } from '@brine/runtime';
import { Dict, dict, type PlainRecord } from '@brine/value';
import { CodecError, unpackValue } from '@brine/value/codec';
import type { Sources } from '../../content/sources.ts';
import type { Roster } from '../../fleet/roster.ts';
import { ResultReader } from '../../jobs/gather.ts';
import type { History } from '../../jobs/history.ts';
import { openStatesKey } from '../../jobs/index/highstates.ts';
import { unindexedJobs } from '../../jobs/index/indexer.ts';
import { jobsWith } from '../../jobs/index/search.ts';
import {
  HIGHSTATE,
  isHighstate,
  MAX_RESULT_BYTES,
  type Returned,
  readResult,
  tellsOfMinion,
} from '../../jobs/index/terms.ts';
import type { JobClient } from '../runs/job-client.ts';
import type { Limits, Run } from '../runs/origin.ts';
import { Tally } from './tally.ts';

/** How many records are asked of the store at once. */
const READS_AT_ONCE = 64;

/** `counts` is there if the index has the result. */
type Finding = Omit<LastHighstate, 'status'> & { status: TargetStatus };

/** For each minion, the job to judge it by. */
type Evidence = Map<string, Finding>;

export interface DriftParts {
  records: Records;
  roster: Pick<Roster, 'resolve' | 'secretsOf'>;
  sources: Pick<Sources, 'hasMovedSince'>;
  history: Pick<History, 'read' | 'statuses' | 'chunk' | 'secrets'>;
  jobClient: Pick<JobClient, 'submit' | 'wait'>;
}

interface DriftContext extends DriftParts {
  run: Run;
  limits: Limits;
}

export interface DriftRequest {
  target: { target: Call['args'][number]; targetType: string };
  fresh: boolean;
  jid: string | undefined;
  timeoutSeconds: number;
  maxAgeSeconds: number | undefined;
}

export async function latestHighstates(
  ids: readonly string[],
  { records, history, limits }: DriftContext,
): Promise<Evidence> {
  const evidence: Evidence = new Map();
  const wanted = new Set(ids);
  /** The minions whose last highstate the user may not see. */
  const hidden = new Set<string>();
  async function consider(jid: string): Promise<void> {
    const { calls = [] } = (await records.jobs.get(jid)) ?? {};
    if (!isHighstate(calls) || !(await limits.seesJob(jid))) return;
    for (const [id, status] of await history.statuses(jid)) {
      // A run that was lost may have changed things since the one before it.
      if (!wanted.has(id) || (status.state !== 'returned' && status.state !== 'lost')) continue;
      const tells = await tellsOfMinion(calls, status, (returned) => readResult(history, jid, id, returned));
      if (tells && (evidence.get(id)?.jid ?? '') <= jid) evidence.set(id, { jid, status });
    }
  }

  const unindexed = await unindexedJobs(records);
  const byJob = new Map<string, [string, LastHighstate][]>();
  // One minion's row is found by its id as a prefix.
  for await (const { key, value } of records.highstates.rows(ids.length === 1 ? ids[0] : '')) {
    if (wanted.has(key) && !byJob.get(value.jid)?.push([key, value])) byJob.set(value.jid, [[key, value]]);
  }
  async function take(jid: string, minions: [string, LastHighstate][]): Promise<void> {
    // Only whether the history still has it, so it is not decrypted.
    if (!(await records.store.get(records.jobs.name, jid))) return;
    const isSeen = await limits.seesJob(jid);
    for (const [id, last] of minions) {
      if (isSeen) evidence.set(id, last);
      else hidden.add(id);
    }
  }
  const found = [...byJob];
  for (let first = 0; first < found.length; first += READS_AT_ONCE) {
    await Promise.all(found.slice(first, first + READS_AT_ONCE).map(([jid, minions]) => take(jid, minions)));
    // A store that answers at once would otherwise keep the thread for the whole fleet.
    await new Promise(setImmediate);
  }
  for (const jid of unindexed) await consider(jid);
  for await (const jid of hidden.size > 0 ? jobsWith(records, HIGHSTATE) : []) {
    await consider(jid);
    for (const id of hidden) if ((evidence.get(id)?.jid ?? '') >= jid) hidden.delete(id);
    if (hidden.size === 0) break;
  }
  return evidence;
}

async function ofJob(jid: string, { history, records }: DriftContext): Promise<Evidence> {
  const { targets } = await history.read(jid);
  if (!isHighstate((await records.jobs.get(jid))?.calls ?? []))
    throw new Refusal(
      'not-a-highstate',
      `Job ${jid} is not a whole highstate, so it cannot show that a minion is clean`,
    );
  return new Map(Array.from(targets, ([id, status]) => [id, { jid, status }]));
}

/** Gives the jid once every target is at rest, or the time is up. */
async function dryRun(ids: string[], request: DriftRequest, context: DriftContext): Promise<string> {
  const { run, limits, jobClient } = context;
  const call = { fun: 'state.apply', args: [], kwargs: dict({ test: true, queue: true }) };
  limits.checkJob([call], ids);
  const jid = await jobClient.submit({ ...request.target, call }, ids, run);
  const done = new AbortController();
  const atRest = jobClient.wait(jid, AbortSignal.any([done.signal, run.signal]));
  await within(request.timeoutSeconds * 1000, atRest).finally(() => done.abort());
  return jid;
}

/** Why a result no longer tells how the minion stands, if it does not. */
async function outdated(
  resultStatus: Returned,
  request: DriftRequest,
  { sources }: DriftContext,
): Promise<string | undefined> {
  if (request.fresh) return undefined;
  const { maxAgeSeconds = Infinity } = request;
  if (Date.now() - resultStatus.at > maxAgeSeconds * 1000) return `Its last highstate is over ${maxAgeSeconds} s old.`;
  const moved = resultStatus.revision && (await sources.hasMovedSince(resultStatus.revision));
  return moved ? 'Git has moved on: there are newer commits than its last highstate used.' : undefined;
}

async function judge(
  id: string,
  { jid, counts }: Finding,
  resultStatus: Returned,
  tally: Tally,
  context: DriftContext,
): Promise<void> {
  const { history, records, roster } = context;
  if (counts && counts.failed + counts.pending === 0) return tally.add(id, new Dict(), resultStatus, new Secrets());
  if (resultStatus.size > MAX_RESULT_BYTES)
    return tally.unchecked(id, `Its result is over ${MAX_RESULT_BYTES / 2 ** 20} MiB.`);
  const secrets = roster.secretsOf([id], await history.secrets(jid, id));
  try {
    const open = counts && (await records.results.get(openStatesKey(jid, id)));
    const result = open
      ? unpackValue(open)
      : await new ResultReader(history).read({ jid, id, chunks: resultStatus.chunks });
    tally.add(id, result, resultStatus, secrets);
  } catch (error) {
    if (!(error instanceof CodecError || error instanceof Refusal)) throw error;
    tally.unchecked(id, `Its result cannot be read. ${error.message}`);
  }
}

export async function reportDrift(
  request: DriftRequest,
  context: DriftContext,
): Promise<{ report: PlainRecord; retcode: number }> {
  const { matched, unknown } = context.roster.resolve(request.target, context.limits.byPillar);
  if (matched.length === 0) throw new Refusal('no-match', 'No minions matched the target.');
  if (request.jid && !(await context.limits.seesJob(request.jid)))
    throw new Refusal('denied', `Job ${request.jid} is not one that ${context.run.user} may see`);
  const jid = request.fresh ? await dryRun(matched, request, context) : request.jid;
  const evidence = jid ? await ofJob(jid, context) : await latestHighstates(matched, context);
  const tally = new Tally();
  for (const id of unknown) tally.unchecked(id, 'There is no accepted key with this id.');
  for (const id of matched) {
    const found = evidence.get(id);
    if (!found)
      tally.unchecked(id, jid ? 'It was not a target of the job.' : 'The job history has no highstate of it.');
    else if (found.status.state !== 'returned') tally.unchecked(id, `It did not return. [${found.status.state}]`);
    else {
      const reason = await outdated(found.status, request, context);
      if (reason) tally.unchecked(id, reason);
      else await judge(id, found, found.status, tally, context);
    }
  }
  return { report: { jid, ...tally.report() }, retcode: tally.retcode };
}
