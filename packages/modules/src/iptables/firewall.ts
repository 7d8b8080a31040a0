import { ArgumentError, type Context, ExecutionError, PrerequisiteError, param, runChecked } from '@brine/sdk';
import { splitWords } from '@brine/sdk/words';
import { str } from '@brine/value';
import { splitLines } from '../shared/fs/text.ts';

export type Family = 'ipv4' | 'ipv6';

export interface Place {
  family: Family;
  table: string;
  chain: string;
}

export const table = param.text('The table.').default('filter');
export const chain = param.text('The chain.');
/** Salt takes every word but `ipv6` for IPv4. One that may mean IPv6 is refused, as its rule would guard nothing. */
export const family = param
  .custom('ipv4 | ipv6', 'Which firewall.', (value): Family => {
    if (value === 'ipv6') return value;
    if (/6|both|all/i.test(str(value))) throw new ArgumentError(`must be ipv4 or ipv6, not '${str(value)}'`);
    return 'ipv4';
  })
  .default('ipv4');
export const policy = param.text('`ACCEPT` or `DROP`.');
export const position = param.int("The rule's number in the chain, from 1. A negative one counts from the end.");

/** How iptables says that a rule, its chain or the chain that it jumps to is not there. */
const NOT_THERE =
  /Bad rule|does a matching rule exist|No chain\/target\/match|does not exist|Couldn't (load|find) target/i;

/** A rule may name an ipset, an account or a host that an earlier state provides. */
const NOT_YET = /Set \S+ doesn't exist|Bad value for "--[ug]id-owner"|host\/network \S+ not found/;

export const programFor = (which: Family): string => (which === 'ipv6' ? 'ip6tables' : 'iptables');

const argv = (place: Place, command: string, words: string[]): string[] => [
  programFor(place.family),
  '--wait',
  '-t',
  place.table,
  command,
  ...(place.chain ? [place.chain] : []),
  ...words,
];

/** The command line that comments show. */
export const commandLine = (place: Place, command: string, at: number | string, rule: string): string =>
  `${argv(place, `${command.length > 1 ? '--' : '-'}${command}`, [`${at}`, rule]).join(' ')}`;

export async function change(context: Context, place: Place, command: string, ...words: string[]): Promise<''> {
  await runChecked(context, argv(place, command, words));
  return '';
}

/** What iptables prints, or `undefined` if what was asked about is not there. */
async function ask(context: Context, place: Place, command: string, words: string[] = []): Promise<string | undefined> {
  const line = argv(place, command, words);
  const { code, stdout, stderr } = await context.exec(line);
  if (code === 0) return stdout.toString();
  if (code <= 2 && NOT_THERE.test(stderr.toString()) && !/table .* does not exist/i.test(stderr.toString()))
    return undefined;
  const Failure = NOT_YET.test(stderr.toString()) ? PrerequisiteError : ExecutionError;
  throw new Failure(`'${line.join(' ')}' exited with ${code}: ${stderr.toString().trim()}`);
}

export const hasRule = async (context: Context, place: Place, rule: string): Promise<boolean> =>
  (await ask(context, place, '-C', splitWords(rule))) !== undefined;

/** The whole table is listed: some versions call a chain that is missing "incompatible". */
async function listing(context: Context, place: Place): Promise<string[]> {
  const lines = splitLines(await runChecked(context, argv({ ...place, chain: '' }, '-S', [])));
  return lines.filter((line) => !place.chain || line.split(' ')[1] === place.chain);
}

export const hasChain = async (context: Context, place: Place): Promise<boolean> =>
  (await listing(context, place)).length > 0;

export const countRules = async (context: Context, place: Place): Promise<number> =>
  (await listing(context, place)).filter((line) => line.startsWith('-A')).length;

/** `-` for a chain of the user's, and null for one that is missing. */
export async function policyOf(context: Context, place: Place): Promise<string | null> {
  const [first] = await listing(context, place);
  return first === undefined ? null : (first.split(' ')[2] ?? '-');
}

export const append = (context: Context, place: Place, rule: string): Promise<''> =>
  change(context, place, '-A', ...splitWords(rule));

/** As in Salt, -1 puts it before the last rule, which is usually the one that drops the rest. */
export async function insert(context: Context, place: Place, at: number, rule: string): Promise<''> {
  const number = at < 0 ? Math.max(1, (await countRules(context, place)) + at + 1) : at;
  return change(context, place, '-I', `${number}`, ...splitWords(rule));
}

export const remove = (context: Context, place: Place, ruleOrNumber: string): Promise<''> =>
  change(context, place, '-D', ...splitWords(ruleOrNumber));

/** A chain that is still jumped to cannot be deleted, so it keeps its rules too. */
export async function removeChain(context: Context, place: Place): Promise<void> {
  const jumps = (line: string): boolean => ['-j', '-g'].some((flag) => line.endsWith(` ${flag} ${place.chain}`));
  const user = (await listing(context, { ...place, chain: '' })).find(jumps);
  if (user) throw new ExecutionError(`Cannot delete the chain ${place.chain} while this rule leads to it: ${user}`);
  await change(context, place, '-F');
  await change(context, place, '-X');
}
