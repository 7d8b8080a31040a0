import { type Context, defineMemo, ExecutionError } from '@brine/sdk';
import { applying, type RunResult } from '@brine/state';
import { Dict, dict, isDict, messageOf } from '@brine/value';
import { noteRun } from './folder.ts';
import type { UndoRecorder } from './recorder.ts';
import { resumeSealing } from './sealer.ts';

/** A run within a run is part of the outer one's record. */
const recording = defineMemo(() => ({ isOn: false }));

async function record(context: Context, reliable: boolean, run: () => Promise<RunResult>): Promise<RunResult> {
  let loading: Promise<UndoRecorder> | undefined;
  // A run that changes nothing loads nothing.
  const load = (): Promise<UndoRecorder> => {
    loading ??= import('./recorder.ts').then(({ UndoRecorder }) => new UndoRecorder(context, reliable));
    return loading;
  };
  recording.get(context).isOn = true;
  applying.get(context).around = async (...args) => (await load()).around(...args);
  try {
    if (reliable) await (await load()).keep((await import('./firewalls.ts')).installedFirewalls());
    return await run();
  } finally {
    recording.get(context).isOn = false;
    applying.get(context).around = undefined;
    await (await loading)?.finish();
  }
}

async function runOrRevert(context: Context, seconds: number, run: () => Promise<RunResult>): Promise<RunResult> {
  const { agent, job, log, signal } = context;
  const { probeMaster } = agent;
  if (!probeMaster) throw new ExecutionError('revert_in needs a master to connect to, and this run has none');
  const { dropRevert, saveRevert, whyCutOff } = await import('./reverts.ts');
  noteRun(context, job.jid);
  await saveRevert(context, job.jid, { seconds, pid: process.pid });
  const ran = await record(context, true, run);
  await agent.reportProgress('revert_in: opening a new connection to the master');
  const failure = await whyCutOff(probeMaster, seconds, signal);
  if (failure === undefined) {
    await saveRevert(context, job.jid, { seconds, pid: process.pid, confirmedAt: Date.now() });
    return ran;
  }
  const comment = `The run was undone, as no new connection to the master could be opened for ${seconds} s. ${failure}`;
  log.error(comment);
  const undone = await (await import('./undo.ts')).undoRun(context, job.jid, { test: false, forceFirewall: true });
  dropRevert(context, job.jid);
  const verdict = dict({ name: 'revert_in', result: false, comment, changes: {}, __id__: 'revert_in', __sls__: null });
  const added = new Dict([['undo_|-revert_in_|-revert_in_|-reverted', verdict], ...undone.results]);
  const numbers = [...ran.results.values()].map((state) => (isDict(state) ? Number(state.get('__run_num__')) : 0));
  let number = numbers.reduce((a, b) => Math.max(a, b), -1);
  for (const [tag, state] of added) ran.results.set(tag, (state as Dict).set('__run_num__', ++number));
  return { results: ran.results, succeeded: false };
}

/** Calls `run`, and keeps what is needed to undo it. With `revertSeconds`, undoes it if it cuts the minion off. */
export async function withUndo(
  context: Context,
  revertSeconds: number | undefined,
  run: () => Promise<RunResult>,
): Promise<RunResult> {
  const { options, agent, job, log } = context;
  if (options.test) return run();
  const isOff = options.undo_max_bytes === 0 || options.undo_keep_seconds === 0;
  const isElsewhere = options.__role === 'master' || agent.askDevice !== undefined;
  const isNested = recording.get(context).isOn;
  if (!isElsewhere && !isNested) resumeSealing(context);
  if (revertSeconds !== undefined) {
    if (isOff) throw new ExecutionError('revert_in needs undo_max_bytes and undo_keep_seconds to be above 0');
    if (isElsewhere || isNested) throw new ExecutionError("revert_in is for a minion's own, outermost state run");
    return runOrRevert(context, revertSeconds, run);
  }
  if (isOff || isElsewhere || isNested) return run();
  try {
    noteRun(context, job.jid);
  } catch (error) {
    log.warning(`This run cannot be undone: ${messageOf(error)}`);
    return run();
  }
  return record(context, false, run);
}
