// The records of a minion's runs, as files. The daemon uses this too, so it loads nothing that reads or applies one.
import {
  appendFileSync,
  closeSync,
  existsSync,
  lstatSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { errorCode, ifPossible, makePrivateFolder, unlessMissingSync } from '@brine/runtime';
import { ArgumentError, type Context, optionsOf } from '@brine/sdk';
import { messageOf } from '@brine/value';
import { dataFolder } from '../shared/os/data-folder.ts';

const DAY_MS = 86_400_000;

export type Configured = Pick<Context, 'opts'>;

/** The name holds the format's version. */
export const undoFolder = (context: Configured): string => dataFolder(context, 'undo-1');

export function checkedJid(jid: string): string {
  if (/^[\w-]{1,64}$/.test(jid)) return jid;
  throw new ArgumentError(`'${jid}' is not a job id`);
}

/** The record of a run that changed something is apart, so that keeping to the size need not look at the others. */
export const recordPath = (context: Configured, jid: string): string =>
  join(undoFolder(context), 'records', checkedJid(jid));

/** An empty file for each run, or a link to it from the jid that the master gave the run. */
export const runPath = (context: Configured, jid: string): string => join(undoFolder(context), 'runs', checkedJid(jid));

/** Holds a folder for each batch of old contents that is not encrypted yet. A batch is named `JID.RANDOM`. */
export const asideFolder = (context: Configured): string => join(undoFolder(context), 'aside');

/** An encrypted batch lies beside its run's record. */
export const batchPath = (context: Configured, batch: string): string => join(undoFolder(context), 'records', batch);

/** Says why a batch was deleted unencrypted. */
export const failurePath = (context: Configured, batch: string): string => `${batchPath(context, batch)}.failed`;

const LOG_ENDING = '.undone';

export const undoLogPath = (context: Configured, jid: string): string => recordPath(context, jid) + LOG_ENDING;

export const undoLogs = (context: Configured): string[] =>
  filesIn(join(undoFolder(context), 'records'))
    .map(({ path }) => path)
    .filter((path) => path.endsWith(LOG_ENDING));

export function noteRun(context: Configured, jid: string): void {
  makePrivateFolder(undoFolder(context));
  makePrivateFolder(join(undoFolder(context), 'runs'));
  closeSync(openSync(runPath(context, jid), 'a', 0o600));
  // Where only `salt-call` runs, no daemon prunes.
  const stamp = join(undoFolder(context), 'pruned');
  if (Math.abs(Date.now() - (lstatSync(stamp, { throwIfNoEntry: false })?.mtimeMs ?? 0)) < DAY_MS) return;
  writeFileSync(stamp, '\n');
  pruneRuns(context);
}

/** A run that began on the minion has another jid in the master's history. */
export function addJidOfRun(context: Configured & Pick<Context, 'log'>, ownJid: string, jid: string): void {
  try {
    if (existsSync(runPath(context, ownJid))) symlinkSync(ownJid, runPath(context, jid));
  } catch (error) {
    if (errorCode(error) === 'EEXIST') return;
    context.log.warning(`Job ${jid} can only be undone as ${ownJid}: ${messageOf(error)}`);
  }
}

export function filesIn(folder: string): { name: string; path: string; size: number; mtimeMs: number }[] {
  return (unlessMissingSync(() => readdirSync(folder)) ?? []).flatMap((name) => {
    const path = `${folder}/${name}`;
    const stats = lstatSync(path, { throwIfNoEntry: false });
    return stats ? [{ name, path, size: stats.size, mtimeMs: stats.mtimeMs }] : [];
  });
}

interface RunFiles {
  jid: string;
  paths: string[];
  size: number;
  mtimeMs: number;
}

/** Each record with its batches, the newest first. Batches whose record is gone count as older than any. */
function recordsByRun(context: Configured): RunFiles[] {
  const runs = new Map<string, RunFiles>();
  for (const { name, path, size, mtimeMs } of filesIn(join(undoFolder(context), 'records'))) {
    const [jid = name] = name.split('.');
    const run = runs.get(jid) ?? { jid, paths: [], size: 0, mtimeMs: 0 };
    runs.set(jid, run);
    run.paths.push(path);
    run.size += size;
    if (name === jid) run.mtimeMs = mtimeMs;
  }
  return [...runs.values()].sort((a, b) => b.mtimeMs - a.mtimeMs || b.jid.localeCompare(a.jid));
}

/** Has a line for the size of all records when they were last pruned, and one for each record since. */
const tallyPath = (context: Configured): string => join(undoFolder(context), 'sizes');

/** The line stays empty if the run is killed, and the next one then prunes. */
export function noteRecord(context: Configured): void {
  appendFileSync(tallyPath(context), '\n', { mode: 0o600 });
}

/** For a run that has finished its record. To look at all the others would take longer than a short run does. */
export function keepToSize(context: Configured, addedBytes: number): void {
  const total = ifPossible(() => {
    appendFileSync(tallyPath(context), `${addedBytes}`, { mode: 0o600 });
    const sizes = readFileSync(tallyPath(context), 'utf8').split('\n');
    return sizes.reduce((sum, size) => sum + Number.parseInt(size, 10), 0);
  });
  if (total === undefined || Number.isNaN(total) || total > optionsOf(context.opts).undo_max_bytes)
    pruneRecords(context);
}

/** Deletes the oldest records until the rest are within their age and size. The newest is spared the limit of size. */
export function pruneRecords(context: Configured): void {
  const { undo_keep_seconds, undo_max_bytes } = optionsOf(context.opts);
  const oldest = Date.now() - undo_keep_seconds * 1000;
  let bytes = 0;
  let keptBytes = 0;
  for (const [index, { jid, paths, size, mtimeMs }] of recordsByRun(context).entries()) {
    bytes += size;
    if (mtimeMs > Math.max(oldest, 0) && (bytes <= undo_max_bytes || index === 0)) {
      keptBytes = bytes;
      continue;
    }
    // In this order, as a run without a record is one that changed nothing.
    for (const path of [join(undoFolder(context), 'runs', jid), ...paths]) rmSync(path, { force: true });
  }
  ifPossible(() => writeFileSync(tallyPath(context), `${keptBytes}`, { mode: 0o600 }));
}

/** As `pruneRecords`, and forgets the old runs that changed nothing too. */
export function pruneRuns(context: Configured): void {
  const oldest = Date.now() - optionsOf(context.opts).undo_keep_seconds * 1000;
  for (const { path, mtimeMs } of filesIn(join(undoFolder(context), 'runs'))) {
    if (mtimeMs < oldest) rmSync(path, { force: true });
  }
  pruneRecords(context);
}
