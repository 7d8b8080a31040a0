import { formatFloat } from '@brine/value';
import type { OutputOptions } from '../options.ts';
import { Style } from '../style.ts';
import { fixed } from '../text.ts';
import { durationOf, type StateResult } from './results.ts';

export interface Tally {
  changed: number;
  warnings: number;
}

/** Parallel states overlap, so only the longest of them counts. */
function runTime(states: StateResult[], width: number): string {
  let serial = 0;
  let parallel = 0;
  for (const state of states) {
    if (state.fields.has('__parallel__')) parallel = Math.max(parallel, durationOf(state));
    else serial += durationOf(state);
  }
  const total = serial + parallel;
  const [amount, unit] = total > 999 ? [total / 1000, 's'] : [total, 'ms'];
  return `Total run time: ${fixed(amount, 3).padStart(width)} ${unit}`;
}

export function summary(host: string, states: StateResult[], tally: Tally, options: OutputOptions): string {
  const style = new Style(options);
  const count = (result: boolean | null): number =>
    states.reduce((sum, state) => sum + (state.result === result ? state.count : 0), 0);
  const passed = count(true);
  const failed = count(false);
  const pending = count(null);
  const total = passed + failed + pending;
  const digits = total === 0 ? 0 : String(Math.max(passed, failed, pending, tally.warnings)).length;
  const width = 'Succeeded: '.length + digits;
  const rule = '-'.repeat(width);
  const row = (label: string, value: number | string): string =>
    `${label}: ${String(value).padStart(width - label.length - 2)}`;
  const percent = (part: number): string => formatFloat(Number(fixed((part / total) * 100, 2)));
  const failedColor = failed > 0 ? 'red' : 'cyan';

  const notes: string[] = [];
  if (pending > 0) notes.push(style.paint('lightYellow', `unchanged=${pending}`));
  if (tally.changed > 0) notes.push(style.paint('green', `changed=${tally.changed}`));
  const lines = [
    style.paint('cyan', `\nSummary for ${host}\n${rule}`),
    style.paint('green', row('Succeeded', passed + pending)) + (notes.length > 0 ? ` (${notes.join(', ')})` : ''),
    style.paint(failedColor, row('Failed', failed)),
  ];
  if (options.stateOutputPct && total > 0) {
    lines.push(style.paint('green', row('Success %', percent(passed + pending))));
    lines.push(style.paint(failedColor, row('Failure %', percent(failed))));
  }
  if (tally.warnings > 0) lines.push(style.paint('lightRed', row('Warnings', tally.warnings)));
  lines.push(style.paint('cyan', `${rule}\nTotal states run: ${String(total).padStart(width - 7)}`));
  if (options.stateOutputProfile !== false) lines.push(style.paint('cyan', runTime(states, width - 5)));
  return lines.join('\n');
}
