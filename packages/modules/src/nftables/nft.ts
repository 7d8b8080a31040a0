import { join } from 'node:path';
import {
  ArgumentError,
  type Context,
  ExecutionError,
  type Param,
  PrerequisiteError,
  param,
  runChecked,
} from '@brine/sdk';
import { str } from '@brine/value';
import { isFolder } from '../shared/fs/paths.ts';
import { overwriteFile } from '../shared/fs/write.ts';

/** nft joins its arguments and parses them anew, so each must be one word. */
export const word = (doc: string): Param<string> =>
  param.custom('text', doc, (value) => {
    if (/^[\w./+-]+$/.test(str(value))) return str(value);
    throw new ArgumentError('must be one word');
  });

export const family = param
  .choice(['ipv4', 'ip4', 'ip', 'ipv6', 'ip6', 'inet', 'arp', 'bridge', 'netdev'], 'The family.')
  .default('ipv4');
export const table = word('The table.').default('filter');
export const chain = word('The chain.');
export const hookParams = {
  table_type: word('`filter`, `nat` or `route`, for a base chain.').optional(),
  hook: word('Its hook.').optional(),
  priority: word('Its priority.').optional(),
};

export interface Place {
  family: string;
  table: string;
  chain?: string | undefined;
}

export const familyOf = (name: string): string => name.replace(/^ipv?4$/, 'ip').replace('ipv6', 'ip6');
const placeText = (place: Place): string => [familyOf(place.family), place.table, place.chain ?? []].flat().join(' ');
export const describePlace = (place: Place): string =>
  `${place.chain ? `chain ${place.chain} in ` : ''}table ${place.table} in family ${place.family}`;
const kindOf = (place: Place): string => (place.chain ? 'chain' : 'table');

export const nft = (context: Context, ...words: string[]): Promise<string> => runChecked(context, ['nft', ...words]);

/** `verb` on the table, or on the chain if `place` has one. */
export const act = (context: Context, verb: 'add' | 'delete' | 'flush', place: Place, body = ''): Promise<string> =>
  nft(context, `${verb} ${kindOf(place)} ${placeText(place)} ${body}`);

/** What nft lists of a table or chain, with handles and without counts. `undefined` if there is none. */
export async function list(context: Context, place: Place): Promise<string | undefined> {
  const { code, stdout, stderr } = await context.exec([
    'nft',
    '--handle',
    '--stateless',
    `list ${kindOf(place)} ${placeText(place)}`,
  ]);
  if (code === 0) return stdout.toString();
  if (stderr.includes('No such file or directory')) return undefined;
  throw new ExecutionError(`Cannot list ${describePlace(place)}: ${stderr.toString().trim()}`);
}

export async function requireListing(context: Context, place: Place): Promise<string> {
  const listing = await list(context, place);
  if (listing === undefined) throw new PrerequisiteError(`There is no ${describePlace(place)}`);
  return listing;
}

const RULE = /^\t\t(.*) # handle (\d+)$/gm;

export const rulesIn = (listing: string): { text: string; handle: number }[] =>
  Array.from(listing.matchAll(RULE), ([, text = '', handle]) => ({ text, handle: Number(handle) }));

export const policyIn = (listing: string): string | undefined => /^\t\ttype .* policy (\w+);/m.exec(listing)?.[1];

export function hookText({ table_type, hook, priority }: Record<keyof typeof hookParams, string | undefined>): string {
  if (!table_type && !hook && !priority) return '';
  if (!table_type || !hook || !priority) throw new ExecutionError('A base chain needs table_type, hook and priority');
  return `{ type ${table_type} hook ${hook} priority ${priority}; }`;
}

function oneRule(rule: string): string {
  if (/[;\n]/.test(rule.replace(/"[^"\n]*"/g, ''))) throw new ExecutionError(`This is more than one rule: ${rule}`);
  return rule;
}

/**
 * nft lists a rule in words of its own. To learn them, the rule is added in a new network namespace, which ends with
 * the command, to a copy of the table that has its sets and chains but no rules or hooks.
 */
async function spelling(context: Context, place: Place, rule: string): Promise<string> {
  const whole = await requireListing(context, { ...place, chain: undefined });
  const copy = whole.replace(RULE, '').replace(/^\t\t(type \w+ hook|devices =) .*/gm, '');
  const command = `add rule ${placeText(place)} ${oneRule(rule)}`;
  const script = 'nft --file - && nft --handle --stateless list chain "$@"';
  const argv = ['unshare', '--net', 'sh', '-c', script, 'sh', ...placeText(place).split(' ')];
  const { stdout } = await context.exec(argv, { stdin: `${copy}\n${command}\n` });
  const [listed] = rulesIn(stdout.toString());
  if (listed) return listed.text;
  // It is wrong, or it needs something that only this namespace has, as `iif` does.
  const { code, stderr } = await context.exec(['nft', '--check', command]);
  if (code !== 0) throw new PrerequisiteError(`nft refuses the rule: ${stderr.toString().trim()}`);
  return rule;
}

export async function findHandle(context: Context, place: Place, rule: string): Promise<number | undefined> {
  const rules = rulesIn(await requireListing(context, place));
  if (rules.length === 0) return undefined;
  const wanted = rules.some(({ text }) => text === rule) ? rule : await spelling(context, place, rule);
  return rules.find(({ text }) => text.replaceAll('"', '') === wanted.replaceAll('"', ''))?.handle;
}

/** `position` is the handle of a rule, as in nft. */
export const ruleCommand = (verb: string, place: Place, rule: string, position?: number): string =>
  `${verb} rule ${placeText(place)} ${position ? `position ${position} ` : ''}${oneRule(rule)}`;

export const deleteRule = (context: Context, place: Place, handle: number): Promise<string> =>
  nft(context, `delete rule ${placeText(place)} handle ${handle}`);

export const savedFile = (path = '/etc/nftables'): string =>
  isFolder(path) ? join(path, 'salt-all-in-one.nft') : path;

export async function save(context: Context, path?: string): Promise<string> {
  const text = `#! nft -f\n\n${await nft(context, 'list ruleset')}`;
  await overwriteFile(context, savedFile(path), text);
  return text;
}
