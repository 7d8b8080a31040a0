import { basename } from 'node:path';
import { type Args, ArgumentError, blocked, change, defineState, failed, param, pending, settled } from '@brine/sdk';
import { str, type Value } from '@brine/value';
import { compileRegex } from '@brine/value/regex';
import { absolutePath, type Entry, isFolder, lstatOf, removePath, walk } from '../../shared/fs/paths.ts';
import { DAY_MS, findEmptyFolders, notEmptyErrors, removeEmptyFolders } from '../../shared/fs/prune.ts';
import { wordParam } from '../../shared/sources/params.ts';

/** `K` and `KiB` are 1024 bytes, `KB` is 1000. */
function readSize(value: Value): number {
  const [, amount, prefix = '', unit] =
    /^(\d+(?:\.\d+)?)\s*(?:b|([kmgtp])(b|ib)?)?$/.exec(str(value).trim().toLowerCase()) ?? [];
  if (amount === undefined) throw new ArgumentError(`must be a size such as 100, 10M or 1GB, not '${str(value)}'`);
  return Number(amount) * (unit === 'b' ? 1000 : 1024) ** (prefix ? 'kmgtp'.indexOf(prefix) + 1 : 0);
}

const tidiedParams = {
  name: param.text('The directory.'),
  age: param.number('Remove what is at least this many days old.').default(0),
  matches: param.texts('Remove only what matches one of these regular expressions.').default(['.*']),
  rmdirs: param.flag('Remove directories too, with all that they hold.').default(false),
  size: param.custom('size', 'Remove what is at least this large.', readSize).default(0),
  exclude: param.texts('Spare what matches one of these regular expressions.').default([]),
  full_path_match: param.flag('Match the whole path instead of the name.').default(false),
  followlinks: param.flag('Enter linked directories.').default(false),
  time_comparison: wordParam(['atime', 'ctime', 'mtime'], 'The time that `age` goes by.').default('atime'),
  age_size_logical_operator: param
    .choice(['OR', 'AND', 'or', 'and'], 'Whether one or both of `age` and `size` must hold.')
    .default('OR'),
  age_size_only: wordParam(['age', 'size'], 'Go by just this one.').optional(),
  rmlinks: param.permission('Remove links too.'),
};

const calendarDay = (date: Date): number => Date.UTC(date.getFullYear(), date.getMonth(), date.getDate()) / DAY_MS;

function isUntidy({ path, stats: listed }: Entry, args: Args<typeof tidiedParams>): boolean {
  const subject = args.full_path_match ? path : basename(path);
  const matches = (pattern: string): boolean => compileRegex(pattern).match(subject) !== undefined;
  if (!args.matches.some(matches) || args.exclude.some(matches)) return false;
  if (listed.isDirectory() ? !args.rmdirs : listed.isSymbolicLink() && !args.rmlinks) return false;
  // Listing a folder is an access, and Salt judges a folder after it has listed it.
  const stats = (listed.isDirectory() && lstatOf(path)) || listed;
  const old = Math.abs(calendarDay(new Date()) - calendarDay(stats[args.time_comparison])) >= args.age;
  const large = (stats.isFile() ? stats.size : 0) >= args.size;
  if (args.age_size_only) return args.age_size_only === 'age' ? old : large;
  // A limit that was not set holds for every file, so as one side of an "or" it would cancel the other.
  const either = args.age_size_logical_operator.toUpperCase() === 'OR' && args.age > 0 && args.size > 0;
  return either ? old || large : old && large;
}

export const tidied = defineState({
  doc: 'Removes old or large files from a directory, at any depth.',
  params: tidiedParams,
  async plan(args, context) {
    const path = await absolutePath(context, args.name);
    if (!isFolder(path)) return blocked(`${path} does not exist or is not a directory`);
    const entries = [...walk(path, { followLinks: args.followlinks })].sort((a, b) => b.depth - a.depth);
    const removed = entries.filter((entry) => isUntidy(entry, args)).map((entry) => entry.path);
    if (removed.length === 0) return settled(`Nothing to remove from directory ${path}`);
    const done = `Removed ${removed.length} files or directories from directory ${path}`;
    return change(`${path} is set for tidy`, done, { removed }, () => removed.map(removePath));
  },
});

export const pruned = defineState({
  doc: 'Removes a directory if it is empty, and optionally the empty directories below it.',
  params: {
    name: param.text('The directory.'),
    recurse: param.flag('Remove empty directories below it first.').default(false),
    ignore_errors: param.flag('Directories that are not empty are no failure. Implies `recurse`.').default(false),
    older_than: param.number('Remove only directories that have not changed for this many days.').optional(),
  },
  async plan({ name, ignore_errors, older_than, ...args }, context) {
    const path = await absolutePath(context, name);
    if (!isFolder(path)) return settled(`Directory ${path} is not present`);
    const recurse = args.recurse || ignore_errors;
    const pruning = findEmptyFolders(path, recurse, older_than);
    const blocked = pruning.occupied.length > 0 && !ignore_errors;
    if (pruning.empty.length === 0 && !blocked) return settled(`No empty directories under ${path}`);
    const comment = `Failed to remove directory ${path}`;
    const changes = { deleted: pruning.empty, errors: notEmptyErrors(pruning) };
    if (pruning.empty.length === 0) return { ...failed(comment), changes };
    return pending(`Directory ${path} is set for removal`, { deleted: path }, async () => {
      await removeEmptyFolders(pruning.empty);
      if (blocked) return { result: false, comment, changes };
      if (!recurse) return { comment: `Removed directory ${path}`, changes: { deleted: path } };
      return {
        comment: `Recursively removed empty directories under ${path}`,
        changes: { deleted: pruning.empty.toSorted() },
      };
    });
  },
});
