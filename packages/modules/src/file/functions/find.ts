import type { Stats } from 'node:fs';
import { basename } from 'node:path';
import { type Args, ArgumentError, type Context, param } from '@brine/sdk';
import { splitWords } from '@brine/sdk/words';
import { compare, str, type Value } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';
import { compileRegex } from '@brine/value/regex';
import { requireAsForCmd } from '../../shared/commands/policy.ts';
import { digestOfFile } from '../../shared/fs/hashes.ts';
import { typeLetter } from '../../shared/fs/nodes.ts';
import { lstatOf, removePath, statOf, walk } from '../../shared/fs/paths.ts';
import { expandGlob } from '../../shared/fs/patterns.ts';
import { ownerOf, requireAccounts, resolvePermissions } from '../../shared/fs/permissions.ts';
import { readTextFile } from '../../shared/fs/text.ts';
import { onPath } from './define.ts';

const optional = (doc: string) => param.text(doc).optional();

const params = {
  actions: param.rest('`delete` or `print`, as short forms.'),
  name: optional('A glob for the name.'),
  iname: optional('A glob for the name, in any letter case.'),
  regex: optional('A regular expression for the start of the name.'),
  iregex: optional('As `regex`, in any letter case.'),
  type: optional('Letters of `fdlbcps`, or `a` for any.'),
  owner: optional('Users, by name or number.').alias('user'),
  group: optional('Groups, by name or number.'),
  size: optional('A size such as `10k`; after `+` at least that, after `-` at most.'),
  mtime: optional('An age such as `1w2d3h`: at least that old, or after `-` at most.'),
  grep: optional('A regular expression for the content.'),
  mindepth: param.int('The first level to look at. The path itself is 0.').default(0),
  maxdepth: param.int('The last level to look at.').optional(),
  print: optional('What to give for each: some of path, name, size, type, mode, mtime, user, group and md5.'),
  delete: optional('Remove those of these types.'),
  exec: optional('Run this command for each, with `{}` for the path.'),
  test: param.flag('Only list what `delete` would remove.').default(false),
};
type FindArgs = Args<typeof params>;

interface Found {
  path: string;
  /** Of what a link leads to, if anything. */
  stats: Stats;
  isLink: boolean;
}
type Criterion = (found: Found) => unknown;

const SECONDS: Record<string, number> = { w: 604_800, d: 86_400, h: 3600, m: 60, s: 1 };
const wordsOf = (text: string): string[] => text.split(/[\s,]+/).filter(Boolean);

function ofType(letters: string): Criterion {
  if (!/^[afdlbcps\s,]+$/.test(letters)) throw new ArgumentError(`invalid file type "${letters}"`);
  return ({ stats, isLink }) =>
    letters.includes('a') || letters.includes(typeLetter(stats)) || (isLink && letters.includes('l'));
}

function ofSize(text: string): Criterion {
  const [, sign, amount, unit = 'b'] = /^([+-]?)(\d+(?:\.\d+)?)\s*([bkmgt])?$/.exec(text.trim().toLowerCase()) ?? [];
  if (amount === undefined) throw new ArgumentError(`invalid size: "${text}"`);
  const step = 1024 ** 'bkmgt'.indexOf(unit);
  const size = Number(amount) * step;
  if (sign) return ({ stats }) => (sign === '+' ? stats.size >= size : stats.size <= size);
  return ({ stats }) => stats.size >= size && stats.size < size + step;
}

function ofAge(text: string): Criterion {
  if (!/^[+-]?(\s*[\d.]+[wdhms])*\s*[\d.]*$/i.test(text) || !/\d/.test(text))
    throw new ArgumentError(`invalid time interval: '${text}'`);
  const parts = Array.from(
    text.toLowerCase().matchAll(/([\d.]+)([wdhms]?)/g),
    ([, amount, unit]) => Number(amount) * (SECONDS[unit || 'd'] ?? 0),
  );
  const moment = Date.now() - parts.reduce((total, seconds) => total + seconds) * 1000;
  return ({ stats }) => (text.startsWith('-') ? stats.mtimeMs >= moment : stats.mtimeMs <= moment);
}

async function ownedBy(context: Context, text: string, kind: 'user' | 'group'): Promise<Criterion> {
  const field = kind === 'user' ? 'uid' : 'gid';
  const accounts = await Promise.all(wordsOf(text).map((name) => resolvePermissions(context, { [kind]: name })));
  accounts.forEach(requireAccounts);
  return ({ stats }) => accounts.some((account) => account[field] === stats[field]);
}

async function criteriaOf(context: Context, args: FindArgs): Promise<Criterion[]> {
  const { name, iname, regex, iregex, grep } = args;
  const named =
    (test: (name: string) => unknown): Criterion =>
    ({ path }) =>
      test(basename(path));
  const criteria: (Criterion | '' | undefined)[] = [
    name && named((found) => matchesGlob(found, name)),
    iname && named((found) => matchesGlob(found.toLowerCase(), iname.toLowerCase())),
    regex && named((found) => compileRegex(regex).match(found)),
    iregex && named((found) => compileRegex(iregex, { ignoreCase: true }).match(found)),
    args.type && ofType(args.type),
    args.delete && ofType(args.delete),
    args.size && ofSize(args.size),
    args.mtime && ofAge(args.mtime),
    args.owner && (await ownedBy(context, args.owner, 'user')),
    args.group && (await ownedBy(context, args.group, 'group')),
    grep && (async ({ path, stats }) => stats.isFile() && compileRegex(grep).search((await readTextFile(path)).text)),
  ];
  return criteria.filter((criterion) => typeof criterion === 'function');
}

async function detail(context: Context, { path, stats }: Found, field: string): Promise<Value> {
  if (field === 'user' || field === 'group') return (await ownerOf(context, stats))[field];
  if (field === 'md5') return stats.isFile() ? digestOfFile(path, 'md5') : '';
  const plain = {
    path,
    name: basename(path),
    size: stats.size,
    type: typeLetter(stats),
    mode: stats.mode & 0o777,
    mtime: Math.floor(stats.mtimeMs / 1000),
  };
  const value = Object.entries(plain).find(([name]) => name === field)?.[1];
  if (value === undefined) throw new ArgumentError(`print has no field '${field}'`);
  return value;
}

async function act(context: Context, found: Found, args: FindArgs): Promise<Value[]> {
  const results: Value[] = [];
  if (args.print || !(args.delete || args.exec)) {
    const details = await Promise.all(wordsOf(args.print || 'path').map((field) => detail(context, found, field)));
    results.push(details.length === 1 ? (details[0] ?? null) : details);
  }
  if (args.exec) {
    const argv = splitWords(args.exec).map((word) => word.replaceAll('{}', () => found.path));
    await requireAsForCmd(context, argv);
    results.push(`${argv.join(' ')}:\n${(await context.exec(argv)).stdout}\n`);
  }
  if (args.delete && (args.test || removePath(found.path))) results.push(found.path);
  return results;
}

async function meetsAll(found: Found, criteria: Criterion[]): Promise<boolean> {
  for (const criterion of criteria) if (!(await criterion(found))) return false;
  return true;
}

export const find = onPath({
  doc: 'Lists what lies at or below a path, or a shell pattern, and meets every criterion. It can also remove those, or run a command for each.',
  params,
  async run(pattern, given, context) {
    const args = { ...given, delete: given.actions.includes('delete') ? 'f' : given.delete };
    const empty = Object.entries(args).find(([, value]) => value === '');
    if (empty) throw new ArgumentError(`missing value for "${empty[0]}" option`);
    const criteria = await criteriaOf(context, args);
    const results: Value[] = [];
    for (const top of expandGlob(pattern)) {
      for (const { path, stats: own, depth } of [
        { path: top, stats: lstatOf(top), depth: 0 },
        ...walk(top, { maxDepth: args.maxdepth }),
      ]) {
        if (!own || depth < args.mindepth) continue;
        const isLink = own.isSymbolicLink();
        const found = { path, stats: (isLink && statOf(path)) || own, isLink };
        if (await meetsAll(found, criteria)) results.push(...(await act(context, found, args)));
      }
    }
    return results.sort((a, b) => (typeof a === typeof b ? compare(a, b) : compare(str(a), str(b))));
  },
});
