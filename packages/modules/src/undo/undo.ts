import { existsSync, realpathSync, statSync } from 'node:fs';
import { basename } from 'node:path';
import { KeyFolder } from '@brine/crypto';
import { unlessMissingSync } from '@brine/runtime';
import type { Context } from '@brine/sdk';
import { Dict, dict, float, messageOf, type PlainRecord } from '@brine/value';
import { BatchReader } from './batch-reader.ts';
import { readChanges, type UndoStep } from './changes.ts';
import { fileSteps } from './file-steps.ts';
import { recordPath, runPath } from './folder.ts';
import { RecordReader } from './record.ts';
import { settingSteps } from './setting-steps.ts';
import { UndoLog } from './undo-log.ts';

export interface UndoOptions {
  test: boolean;
  forceFirewall: boolean;
}

export interface Undone {
  /** In the form of a state run's. */
  results: Dict;
  succeeded: boolean;
}

/** The jid that the job's run had on this minion, if that is still known. */
export function findRun(context: Context, jid: string): string | undefined {
  const path = unlessMissingSync(() => realpathSync(runPath(context, jid)));
  const { undo_keep_seconds } = context.options;
  return path && Date.now() - statSync(path).mtimeMs <= undo_keep_seconds * 1000 ? basename(path) : undefined;
}

async function take(step: UndoStep, { signal, facts }: Context, test: boolean): Promise<PlainRecord> {
  if ('refusal' in step) return { result: false, comment: step.refusal };
  if (test) return { result: null, comment: step.expected, changes: step.changes };
  signal.throwIfAborted();
  try {
    await step.act();
    return { result: true, comment: step.done, changes: step.changes };
  } catch (error) {
    return { result: false, comment: messageOf(error) };
  } finally {
    facts.clear();
  }
}

/** Puts back what the run with this jid of the minion's changed. The caller holds the state lock. */
export async function undoRun(context: Context, jid: string, { test, forceFirewall }: UndoOptions): Promise<Undone> {
  const path = recordPath(context, jid);
  const undone: Undone = { results: new Dict(), succeeded: true };
  function report(subject: string, given: string, fields: PlainRecord, duration = 0): void {
    const name = context.secrets.mask(given);
    const numbered = { __run_num__: undone.results.size, duration: float(Math.round(duration * 1000) / 1000) };
    const result = dict({ name, changes: {}, ...fields, ...numbered, __id__: name, __sls__: null });
    undone.results.set(`undo_|-${name}_|-${name}_|-${subject}`, result);
    undone.succeeded &&= fields.result !== false;
  }

  async function takeAll(steps: Iterable<UndoStep>, log: UndoLog): Promise<void> {
    for (const step of steps) {
      if (!test && 'act' in step) log.noteActing();
      const start = performance.now();
      const fields = await take(step, context, test);
      report(step.subject, step.name, fields, performance.now() - start);
    }
  }

  if (existsSync(path)) {
    const vault = await new KeyFolder(context.options.pki_dir).vault();
    const record = new RecordReader(path, vault);
    const batches = new BatchReader(context, vault);
    try {
      const log = new UndoLog(context, jid, record);
      const run = readChanges(batches.fillIn(record.frames()), log);
      const files = fileSteps(context, run, log);
      const { beforeFiles, afterFiles } = await settingSteps(context, run, files.states, forceFirewall);
      try {
        for (const steps of [beforeFiles, files.steps, afterFiles]) await takeAll(steps, log);
        if (!test && undone.succeeded) log.noteUndone();
      } finally {
        log.noteEnd();
      }
      for (const state of run.irreversible) {
        const warnings = [`What ${state} did cannot be undone.`];
        report('irreversible', state, { result: true, comment: 'Cannot be undone', warnings });
      }
      if (!record.isFinished) {
        const warnings = ['The run was cut off, or its record was. The end of that record cannot be authenticated.'];
        report('unfinished', jid, { result: true, comment: 'Its record is unfinished', warnings });
      }
    } finally {
      record.close();
      batches.close();
    }
  }
  if (undone.results.size === 0) {
    report('nothing', jid, { result: true, comment: 'Nothing to undo: the run changed nothing, or is undone already' });
  }
  return undone;
}
