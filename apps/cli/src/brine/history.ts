import {
  COMMON_FLAGS,
  complain,
  configRequest,
  numberFlag,
  OUTPUT_FLAGS,
  outputOverrides,
  Printer,
  readCommandLine,
  UsageError,
} from '@brine/command';
import { askRunner, connectToMaster } from '@brine/command/master';
import { loadMasterConfig } from '@brine/config';
import { terminalSafe } from '@brine/output';
import { dict, toJs } from '@brine/value';
import { EAUTH_FLAGS, readCredentials } from '../eauth.ts';

const FLAGS = {
  minion: { names: '--minion ID', doc: 'Only results of this minion.' },
  user: { names: '--user NAME', doc: 'Only jobs of this user.' },
  function: { names: '--function NAME', doc: "Only this function, or a whole module as 'state.*'." },
  state: {
    names: '--state ID',
    doc: 'Only runs in which this state, or one of this SLS, changed something or failed.',
  },
  path: { names: '--path PATH', doc: 'Only runs that changed this file, or something in this directory.' },
  since: { names: '--since TIME', doc: "From a time such as '2026-01-31 14:00', or from as long ago as 2h." },
  until: { names: '--until TIME', doc: 'Up to such a time.' },
  limit: { names: '--limit COUNT', doc: 'The most results to show, the latest first. Default: 50.' },
  ...EAUTH_FLAGS,
  ...OUTPUT_FLAGS,
  config_dir: COMMON_FLAGS.config_dir,
  help: COMMON_FLAGS.help,
} as const;

interface Found {
  jid: string;
  time: string;
  minion: string;
  user: string;
  function: string;
  test?: true;
  outcome: string;
  revision?: string;
  states?: { state: string; result: boolean; paths: string[] }[];
}

const COLUMNS = ['time', 'jid', 'minion', 'user', 'function', 'outcome', 'revision'] as const;

function table(found: Found[]): string {
  const rows = found.map((row) => (row.test ? { ...row, function: `${row.function} test=True` } : row));
  const cells = [
    COLUMNS.map((name) => name.toUpperCase()),
    ...rows.map((row) => COLUMNS.map((name) => terminalSafe(row[name] ?? '-'))),
  ];
  const widths = COLUMNS.map((_, column) => Math.max(...cells.map((row) => row[column]?.length ?? 0)));
  const lines = cells.flatMap((row, index) => [
    row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('  '),
    ...(found[index - 1]?.states ?? []).map(({ state, result, paths }) =>
      terminalSafe(`    ${result ? 'changed' : 'failed'}: ${state}  ${paths.join(' ')}`),
    ),
  ]);
  return lines.map((line) => `${line.trimEnd()}\n`).join('');
}

export async function history(words: string[]): Promise<number> {
  const { given, positionals } = readCommandLine({ name: 'brine history', usage: '[options]', flags: FLAGS }, words);
  if (positionals.length > 0) throw new UsageError(`Say what '${positionals[0]}' is, as with --minion or --path`);
  const config = await loadMasterConfig(configRequest(given, outputOverrides(given)));
  const printer = new Printer(given, config);
  const { minion, user, state, path, since, until } = given;
  const limit = numberFlag('--limit', given.limit);
  const kwargs = dict({ minion, user, function: given.function, state, path, since, until, limit });
  const { master } = await connectToMaster(config, {}, await readCredentials(given, config));
  const { value } = await askRunner(master, { fun: 'history.search', args: [], kwargs });
  const found = toJs(value) as Found[];
  if (printer.isNamed || !printer.isProse) await printer.print(value);
  else if (found.length > 0) await printer.write([table(found)]);
  else complain('Nothing in the history matches.');
  return 0;
}
