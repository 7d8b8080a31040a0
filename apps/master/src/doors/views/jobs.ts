import type { Call, JobSummary } from '@brine/cache';
import type { Argument, Job, JobRow, Rollout, Views } from '@brine/protocol/views';
import { quoteWord, Refusal, type Secrets } from '@brine/runtime';
import { bindArguments, maskResult, noteCall } from '@brine/sdk';
import { BrineError, Dict, isDict, str, truthy, type Value } from '@brine/value';
import { dumpJson } from '@brine/value/json';
import { SEARCH_PARAMS } from '../../automation/runners/history.ts';
import { maskRun } from '../../automation/runs/masking.ts';
import { targetKey } from '../../jobs/history.ts';
import { countsKey, countTargets, readCounts } from '../../jobs/index/counts.ts';
import { type Candidate, candidates, matchesIn, type Query as Search } from '../../jobs/index/search.ts';
import { MAX_RESULT_BYTES, type Returned, readResult, runsStates } from '../../jobs/index/terms.ts';
import { firstState } from '../../jobs/rollout-options.ts';
import type { StoredJob } from '../../jobs/specs.ts';
import { FieldWriter, shortened, textOf } from './fields.ts';
import { groupTargets } from './groups.ts';
import type { ViewParts } from './parts.ts';
import { membersOf, type Query } from './query.ts';
import type { Viewer } from './viewer.ts';

/** A search that has run this long gives what it has, with the place to go on from. */
const SEARCH_MS = 500;
const ON_MASTER = /^(runner|wheel)\.(.+\..+)$/;

const isTest = ({ kwargs }: Call): boolean => truthy(kwargs.get('test') ?? null);
const isDry = (call: Call): boolean => isTest(call) || /^state\.(test|plan|show_)/.test(call.fun);

export function argumentsOf({ args, kwargs }: Call): Argument[] {
  const shown = (value: Value, name?: string): Argument => {
    const isText = typeof value === 'string';
    return { name, isText, text: isText ? value : dumpJson(value, { fallback: str }) };
  };
  return [...args.map((value) => shown(value)), ...Array.from(kwargs, ([name, value]) => shown(value, str(name)))];
}

function headOf(jid: string, { at, user, calls, target }: JobSummary): Omit<JobRow, 'counts'> {
  const words = calls
    .flatMap(argumentsOf)
    .map(({ name, text, isText }) => `${name ? `${name}=` : ''}${isText ? quoteWord(text) : text}`);
  const fun = calls.map((call) => call.fun).join();
  return { jid, at, user, fun, words: shortened(words.join(' '), 300), target: shortened(textOf(target, ','), 200) };
}

/** The latest first, as many as are asked for or as can be found in time. */
async function collect<Row>(
  query: Query,
  wanted: Search,
  viewer: Viewer,
  show: (candidate: Candidate) => Promise<Row | undefined>,
): Promise<{ rows: Row[]; next?: string }> {
  const limit = query.limit(25);
  const before = query.text('before') && query.jid('before');
  const user = wanted.user ?? (viewer.seesOnlyOwn ? viewer.name : undefined);
  const deadline = performance.now() + SEARCH_MS;
  const rows: Row[] = [];
  let last: string | undefined;
  for await (const candidate of candidates(viewer.context.records, { ...wanted, user, before })) {
    if (last && (rows.length === limit || performance.now() > deadline)) return { rows, next: last };
    last = candidate.jid;
    const row = (await viewer.context.limits.seesJob(candidate.jid)) ? await show(candidate) : undefined;
    if (row) rows.push(row);
  }
  return { rows };
}

function readSearch(query: Query): Search {
  const given = Object.keys(SEARCH_PARAMS).flatMap((name): [string, string][] => {
    const text = query.text(name);
    return text === undefined ? [] : [[name, text]];
  });
  return bindArguments('The search', SEARCH_PARAMS, [], new Dict(given)).args;
}

export function jobs(query: Query, viewer: Viewer): Promise<Views['jobs']> {
  const { records, history } = viewer.context;
  const wanted = { ...readSearch(query), failed: query.choice('status', ['failed']) !== undefined };
  return collect(query, wanted, viewer, async (candidate) => {
    const { jid, summary, isIndexed } = candidate;
    const isNarrowed = wanted.minion ?? wanted.state ?? wanted.path;
    if (isNarrowed && (await matchesIn(viewer.context, candidate).next()).done) return undefined;
    const kept = isIndexed ? await records.results.get(countsKey(jid)) : undefined;
    const counts = kept ? readCounts(kept) : countTargets((await history.read(jid)).targets.values());
    return wanted.failed && counts.failed === 0 ? undefined : { ...headOf(jid, summary), counts };
  });
}

async function rolloutOf(jid: string, { spec }: StoredJob, { records }: ViewParts): Promise<Rollout | undefined> {
  if (spec.rollout) {
    const { stage, wave, waves, paused, halted, failures, undone } =
      (await records.rollouts.get(jid)) ?? firstState(spec.rollout);
    return { stage, wave, waves, paused, halted, failures: failures.slice(0, 100), undone: undone.length };
  }
  const open = spec.batch && (await records.openJobs.get(jid));
  if (!open) return undefined;
  const halted = open.aborted ? 'It was aborted' : undefined;
  return { stage: 'running', wave: 1, waves: 1, paused: open.paused === true, halted, failures: [], undone: 0 };
}

export async function job(query: Query, viewer: Viewer): Promise<Job> {
  const { records, history, specs } = viewer.context;
  const jid = query.jid();
  await viewer.checkSeesJob(jid);
  // Before the statuses, so that a job which is called closed has all of them.
  const isOpen = Boolean((await records.openJobs.get(jid)) ?? (await records.openRuns.get(jid)));
  const rollout = await rolloutOf(jid, await specs.get(jid), viewer.context);
  const { summary, targets } = await history.read(jid);
  const { groups, ungrouped } = await groupTargets(jid, targets, history);
  const isWanted = query.search();
  const wanted = groups.map((group) => ({ ...group, ids: group.ids.filter(isWanted) })).filter(({ ids }) => ids.length);
  const [call, ...others] = summary.calls;
  const isPlain = call !== undefined && others.length === 0 && !ON_MASTER.test(call.fun);
  return {
    ...headOf(jid, summary),
    counts: countTargets(targets.values()),
    isDryRun: isPlain && isTest(call),
    isOpen,
    mine: viewer.owns(summary.user),
    repeatable: isPlain && !/^state\.(apply_)?plan$/.test(call.fun),
    undoable: isPlain && !isDry(call) && call.fun !== 'state.undo' && runsStates(summary.calls),
    rollout,
    groups: query.page(wanted, 20, (group) => ({ ...group, ...membersOf(group.ids) })),
    ungrouped,
  };
}

/** Those of the minion's pillar, those that it reported with its result, and those in the job's arguments. */
export async function secretsOfTarget(jid: string, id: string, parts: ViewParts): Promise<Secrets> {
  const { roster, history, specs } = parts;
  const secrets = roster.secretsOf([id], await history.secrets(jid, id));
  for (const call of (await specs.get(jid)).spec.calls) noteCall(call, secrets, roster.traitsOn([id]));
  return secrets;
}

/** Whether a runner or a wheel function declares that its result is not for display. */
function isHiddenRun(call: Call, secrets: Secrets, { prepare, roster }: ViewParts): boolean {
  const [, kind, fun] = ON_MASTER.exec(call.fun) ?? [];
  if (!fun) return false;
  try {
    const prepared = prepare[kind as 'runner' | 'wheel']({ ...call, fun }, undefined);
    return maskRun(call, prepared, secrets, roster).hidden;
  } catch (error) {
    // Its stored arguments are masked, and may no longer fit.
    if (error instanceof BrineError) return true;
    throw error;
  }
}

async function maskedResult(jid: string, id: string, status: Returned, parts: ViewParts): Promise<Value> {
  const value = await readResult(parts.history, jid, id, status);
  if (value === undefined)
    return `This result is damaged, or over ${MAX_RESULT_BYTES / 2 ** 20} MiB. See: salt-run jobs.lookup_jid ${jid}`;
  const { calls } = (await parts.specs.get(jid)).spec;
  const secrets = await secretsOfTarget(jid, id, parts);
  if (calls.some((call) => isHiddenRun(call, secrets, parts))) return secrets.maskValue(value, true);
  secrets.addNamed(value);
  return maskResult(calls, value, secrets, parts.roster.traitsOn([id]));
}

export async function result(query: Query, viewer: Viewer): Promise<Views['result']> {
  const { records, specs } = viewer.context;
  const jid = query.jid();
  const id = query.required('id');
  await viewer.checkSeesJob(jid);
  const status =
    (await records.resultStatuses.get(targetKey(jid, id))) ??
    (await records.deliveryStatuses.get(targetKey(jid, id))) ??
    (await specs.get(jid)).targets.get(id);
  if (!status) throw new Refusal('not-found', `This minion was not a target of job ${jid}`);
  if (status.state !== 'returned') return { state: status.state, detail: status.detail, fields: [], cut: false };
  const value = await maskedResult(jid, id, status, viewer.context);
  const writer = new FieldWriter();
  const states = writer.states(value);
  const fields = states ? [] : writer.fields(value);
  return { state: status.state, retcode: status.retcode, states, fields, cut: writer.cut };
}

/** The real state runs in which something changed or failed on one minion. */
export function timeline(query: Query, viewer: Viewer): Promise<Views['timeline']> {
  const id = query.required('id');
  viewer.checkMinion(id);
  const writer = new FieldWriter();
  return collect(query, { minion: id, function: 'state.*' }, viewer, async ({ jid, summary }) => {
    const status = await viewer.context.records.resultStatuses.get(targetKey(jid, id));
    if (status?.state !== 'returned' || !runsStates(summary.calls) || summary.calls.every(isDry)) return undefined;
    const value = await maskedResult(jid, id, status, viewer.context);
    const acted = isDict(value) ? [...value].filter(([, state]) => hasActed(state)) : [];
    const states = writer.states(new Dict(acted));
    const { at, user, fun } = headOf(jid, summary);
    return states && { jid, at, user, fun, states };
  });
}

function hasActed(state: Value): boolean {
  if (!isDict(state) || state.get('result') === null) return false;
  return (
    truthy(state.get('changes') ?? null) || (state.get('result') === false && state.get('__state_ran__') !== false)
  );
}
