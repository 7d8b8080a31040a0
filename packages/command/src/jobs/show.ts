import { terminalSafe } from '@brine/output';
import type { StatusReport } from '@brine/protocol/admin';
import { compareText, Dict, dict, isDict, joinPieces, type Pieces, repr, str, type Value } from '@brine/value';
import { complain } from '../main.ts';
import { isAtRest, type JobWatch, type TargetUpdate } from '../master/job-watch.ts';
import type { Printer } from '../printer.ts';
import { explain, saltsWords } from './absence.ts';
import { FollowedOutput } from './followed-output.ts';
import { describeRollout } from './rollout-report.ts';
import { StatusLines } from './status-lines.ts';

const EXIT_INTERRUPTED = 130;
/** The system keeps one byte of it, so 256 would be a success. */
const MAX_EXIT_CODE = 255;
const RULE = '-------------------------------------------';

export interface ShownJob
  extends Pick<JobWatch, 'jid' | 'targets' | 'onProgress' | 'news'>,
    Partial<Pick<JobWatch, 'rollout' | 'onRollout'>> {
  /** For a job that ends with the command: stops it, so that what it has done can still be shown. */
  interrupt?(): void;
}

export interface ShowOptions {
  /** One document at the end, instead of each result as it comes. */
  static?: boolean | undefined;
  /** The job is `sys.doc`, whose results are merged. */
  docs?: boolean | undefined;
  batch?: boolean | undefined;
  hideMissing?: boolean | undefined;
  summary?: boolean | undefined;
  verbose?: boolean | undefined;
}

function summarise(reports: StatusReport[], verbose: boolean | undefined): string {
  const missing = reports.filter(({ state }) => state !== 'returned').map(({ id }) => id);
  const failed = reports.filter(({ retcode }) => retcode).map(({ id }) => id);
  const lines = [
    ...['\n', RULE, 'Summary', RULE],
    `# of minions targeted: ${reports.length}`,
    `# of minions returned: ${reports.length - missing.length}`,
    `# of minions that did not return: ${missing.length}`,
    `# of minions with errors: ${failed.length}`,
    verbose && missing.length > 0 && `Minions which did not return: ${missing.join(' ')}`,
    verbose && failed.length > 0 && `Minions with failures: ${failed.join(' ')}`,
    RULE,
  ];
  return `${lines.filter(Boolean).join('\n')}\n`;
}

/** Prints a job's results as they come, and gives the exit code. Standard output gets only what Salt would print. */
export async function showJob(watch: ShownJob, printer: Printer, options: ShowOptions): Promise<number> {
  const status =
    process.stdout.isTTY && process.stderr.isTTY && process.env.TERM !== 'dumb'
      ? new StatusLines(watch.targets.length)
      : undefined;
  const followed = new FollowedOutput();
  const final = new Map<string, StatusReport>();
  const share = printer.isGrouped ? (await import('@brine/output/grouped')).resultSharer() : undefined;
  const atEnd = options.static || options.docs || printer.isGrouped;
  const held = new Map<string, Value>();
  const aside = (lines: string[]): void => {
    if (lines.length === 0) return;
    status?.wipe();
    complain(lines.join('\n'));
  };
  let told = new Set<string>();
  watch.onRollout = (rollout) => {
    const lines = describeRollout(watch.jid, rollout);
    aside(lines.filter((line) => !told.has(line)));
    told = new Set(lines);
  };
  watch.onProgress = ({ id, step, output }) => {
    if (step) status?.step(id, step);
    if (output) aside(followed.add(id, output));
  };
  process.once('SIGINT', () => {
    if (watch.interrupt) return watch.interrupt();
    status?.end();
    complain(
      `\nJob ${watch.jid} goes on.\n  To follow it:  brine job follow ${watch.jid}\n  To kill it:    brine job kill ${watch.jid}`,
    );
    process.exit(EXIT_INTERRUPTED);
  });

  async function textOf({ report, value }: TargetUpdate): Promise<Pieces | undefined> {
    const { id, retcode, outputter } = report;
    final.set(id, report);
    if (value === undefined && options.hideMissing) return undefined;
    const shown = value === undefined ? saltsWords(report) : value;
    if (atEnd) held.set(id, share ? share(shown) : shown);
    if (atEnd) return undefined;
    if (value === undefined) return printer.format(new Dict([[id, shown]]), 'no_return');
    // Salt's batches print these two beside each result.
    const data = options.batch ? dict({ retcode: retcode ?? 0, jid: watch.jid }) : new Dict();
    return printer.format(data.set(id, shown), outputter, retcode);
  }

  try {
    for await (const batch of watch.news()) {
      const resting = batch.filter(({ report }) => isAtRest(report));
      const started = batch.filter(({ report }) => report.state === 'delivered').map(({ report }) => report.id);
      for (const { report } of batch) status?.note(report);
      const texts = (await Promise.all(resting.map(textOf))).filter((text) => text !== undefined);
      aside(resting.flatMap(({ report }) => followed.end(report.id)));
      const write = (): Promise<void> => printer.write(joinPieces(texts, '', (text) => text));
      if (texts.length > 0) await (status ? status.hiddenDuring(write) : write());
      if (options.batch && !atEnd && started.length > 0) {
        status?.wipe();
        // Salt prints this among the results of any outputter. With --static they are one document.
        process.stdout.write(`\nExecuting run on ${repr(started.sort(compareText))}\n\n`);
      }
      aside(
        resting.flatMap(({ report, value }) =>
          value === undefined && !options.hideMissing ? [`${report.id}: ${explain(report)}`] : [],
        ),
      );
    }
  } finally {
    status?.end();
  }

  const reports = [...final.values()].sort((a, b) => compareText(a.id, b.id));
  const { rollout } = watch;
  // A rollout judges the minions that had the job by itself, as a reboot may cut the job off and still succeed.
  const failed = rollout
    ? rollout.failures.length > 0 ||
      reports.some(({ state, inDoubt }) => state === 'expired' || (state === 'offline' && !inDoubt))
    : reports.some(({ state, retcode }) => state !== 'returned' || retcode !== 0);
  if (options.docs) {
    const docs = new Dict([...held.values()].flatMap((value) => (isDict(value) ? [...value] : [])));
    await printer.printDocs(new Dict([...docs].sort(([a], [b]) => compareText(str(a), str(b)))));
    aside(reports.flatMap(({ id, retcode }) => (retcode ? [`${id}: ${terminalSafe(str(held.get(id) ?? null))}`] : [])));
  } else if (atEnd) {
    const all = new Dict([...held].sort(([a], [b]) => compareText(a, b)));
    const suggested = reports.find(({ outputter }) => outputter)?.outputter;
    const retcodes = new Map(reports.map(({ id, retcode }) => [id, retcode]));
    await printer.write(await printer.format(all, suggested, Number(failed), retcodes));
  }
  // As in Salt, no summary follows the results of an outputter that the command line names.
  if (options.summary && printer.isProse && !printer.isNamed)
    await printer.write([summarise(reports, options.verbose)]);
  else if (options.summary) process.stderr.write(summarise(reports, options.verbose));
  if (failed) complain('ERROR: Minions returned with non-zero exit code');
  // As in Salt, a batch exits with its highest return code.
  return (options.batch && failed ? reports : []).reduce(
    (code, { retcode }) => Math.max(code, Math.min(retcode ?? 0, MAX_EXIT_CODE)),
    Number(failed),
  );
}
