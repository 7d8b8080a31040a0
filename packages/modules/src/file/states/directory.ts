import {
  type Args,
  ArgumentError,
  type Context,
  defineState,
  failed,
  type Plan,
  param,
  pending,
  settled,
} from '@brine/sdk';
import { Dict, dict, str, truthy, type Value } from '@brine/value';
import { folderBeacon } from '../../beacons/of-states.ts';
import type { PermissionEdit } from '../../shared/fs/changing.ts';
import { absolutePath, isFolder, lstatOf, removePath, statOf, walk } from '../../shared/fs/paths.ts';
import type { PermissionChanges, Permissions } from '../../shared/fs/permissions.ts';
import {
  ensureParent,
  isEmpty,
  makeFolders,
  permissionChanges,
  requireAccounts,
  resolvePermissions,
  setAllPermissions,
} from '../../shared/fs/permissions.ts';
import { movePath } from '../../shared/fs/transfer.ts';
import { guardPaths } from '../../shared/planning.ts';
import { makedirsParam, modeParam, ownerParams, windowsParams } from '../../shared/sources/params.ts';
import { excludeParam, topmost, unmanagedBelow } from './clean.ts';
import { backupnameParam, backupPathFor } from './obstacle.ts';

const RECURSE_WORDS = ['user', 'group', 'mode', 'ignore_files', 'ignore_dirs', 'silent'];

function readRecurse(value: Value): string[] {
  if (!truthy(value)) return [];
  const words = Array.isArray(value) ? value.map(str) : [''];
  if (!words.every((word) => RECURSE_WORDS.includes(word))) {
    throw new ArgumentError(`must be a list of some of ${RECURSE_WORDS.join(', ')}`);
  }
  if (words.includes('ignore_files') && words.includes('ignore_dirs')) {
    throw new ArgumentError('cannot hold both ignore_files and ignore_dirs');
  }
  return words;
}

const params = {
  name: param.text('The path of the directory.'),
  ...ownerParams,
  recurse: param
    .custom('list', `What to enforce on everything below it too, and how: ${RECURSE_WORDS.join(', ')}.`, readRecurse)
    .default([]),
  max_depth: param.int('How many levels below it `recurse` reaches: 1 is what it holds itself.').optional(),
  dir_mode: modeParam('The permissions of directories.').alias('mode'),
  file_mode: modeParam('The permissions of files, with `recurse`. Default: `dir_mode`.'),
  makedirs: makedirsParam,
  clean: param.flag('Remove what no file state that this one requires manages.').default(false),
  exclude_pat: excludeParam,
  follow_symlinks: param.flag('Change what a link leads to, instead of the link.').default(false),
  force: param.flag('Remove a file or link that is in the way.').default(false),
  backupname: backupnameParam,
  allow_symlink: param.flag('Accept a link to a directory.').default(true),
  children_only: param.flag('Leave the owner and mode of the directory itself alone.').default(false),
  ...windowsParams,
};
type DirectoryArgs = Args<typeof params>;

interface Correction extends PermissionEdit {
  wanted: Permissions;
  changes: PermissionChanges;
}

export function correctionOf(
  path: string,
  wanted: Permissions,
  followLinks = false,
  own = lstatOf(path),
): Correction[] {
  const stats = (followLinks && own?.isSymbolicLink() && statOf(path)) || own;
  const changes = stats ? permissionChanges(stats, wanted) : {};
  if (!own || isEmpty(changes)) return [];
  // All of the stats would take several times the memory.
  const { dev, ino, nlink, mode, uid, gid, ctimeMs } = own;
  return [{ path, status: { dev, ino, nlink, mode, uid, gid, ctimeMs }, wanted, changes }];
}

function correctionsBelow(path: string, args: DirectoryArgs, top: Permissions): Correction[] {
  const asked = (word: string): boolean => args.recurse.includes(word);
  if (args.recurse.length === 0) return [];
  const owner = {
    ...(asked('user') && { user: top.user, uid: top.uid }),
    ...(asked('group') && { group: top.group, gid: top.gid }),
  };
  const forFolders = { ...owner, mode: asked('mode') ? top.mode : undefined };
  const forFiles = { ...owner, mode: asked('mode') ? (args.file_mode ?? top.mode) : undefined };
  const corrections: Correction[] = [];
  for (const entry of walk(path, { maxDepth: args.max_depth })) {
    const folder = entry.stats.isSymbolicLink() ? isFolder(entry.path) : entry.stats.isDirectory();
    if (asked(folder ? 'ignore_dirs' : 'ignore_files')) continue;
    corrections.push(...correctionOf(entry.path, folder ? forFolders : forFiles, args.follow_symlinks, entry.stats));
  }
  return corrections;
}

function listChanges(changes: Dict): string {
  const lines = Array.from(changes, ([path, what]) =>
    what instanceof Dict
      ? Array.from(what, ([key, value]) => `${str(path)}: ${str(key)} - ${str(value)}\n`).join('')
      : '',
  );
  return `The following files will be changed:\n${lines.join('')}`;
}

function planCreation(context: Context, path: string, args: DirectoryArgs, wanted: Permissions): Plan {
  const created = new Dict([[path, dict({ directory: 'new' })]]);
  const obstacle = lstatOf(path);
  const isLink = obstacle?.isSymbolicLink();
  if (obstacle && !args.force && args.backupname === undefined) {
    const kind = isLink ? 'symlink' : 'file';
    return failed(`Specified location ${path} exists and is a ${kind}. Set force or backupname to replace it.`);
  }
  const backup = obstacle && args.backupname !== undefined && backupPathFor(path, args.backupname, args.force);
  if (obstacle && (backup || !isLink)) guardPaths(context, [backup || path]);
  const forced = (verb: string): Dict =>
    dict(obstacle && !backup ? { forced: `${isLink ? 'Symlink' : 'File'} ${verb} forcibly replaced` } : {});
  const lost = backup && lstatOf(backup) ? `Existing file at backup path ${backup} would be removed` : undefined;
  const aside = backup ? dict({ forced: lost, backup: `${path} would be renamed to ${backup}` }) : forced('would be');
  const predicted = backup ? `${path} would be backed up and replaced with a new directory` : listChanges(created);
  return pending(predicted, new Dict([...aside, ...created]), async () => {
    requireAccounts(wanted);
    if (backup) await movePath(context, path, backup);
    else if (obstacle) removePath(path);
    ensureParent(context, path, args.makedirs && wanted, `No directory to create ${path} in`);
    makeFolders(context, path, wanted);
    return { comment: `Directory ${path} created`, changes: new Dict([...forced('was'), ...created]) };
  });
}

async function planExisting(context: Context, path: string, args: DirectoryArgs, wanted: Permissions): Promise<Plan> {
  const own = args.children_only ? [] : correctionOf(path, wanted, args.follow_symlinks);
  const corrections = [...own, ...correctionsBelow(path, args, wanted)];
  const unmanaged = args.clean ? await unmanagedBelow(context, path, [], args.exclude_pat) : [];
  const predicted = new Dict([
    ...corrections.map(({ path, changes }): [string, Dict] => [path, dict(changes)]),
    ...unmanaged.map((path): [string, Dict] => [path, dict({ removed: 'Removed due to clean' })]),
  ]);
  if (predicted.size === 0) return settled(`The directory ${path} is in the correct state`);
  const silenced = args.recurse.includes('silent') && dict({ recursion: 'Changes silenced' });
  return pending(listChanges(predicted), predicted, async () => {
    const changes = silenced || predicted.copy();
    setAllPermissions(corrections, args.follow_symlinks);
    for (const correction of corrections) {
      for (const [key, value] of Object.entries(correction.changes)) changes.set(key, value);
    }
    const removed = topmost(unmanaged).filter(removePath);
    if (removed.length === 0) return { comment: `Directory ${path}${args.children_only ? '/*' : ''} updated`, changes };
    return { comment: `Files cleaned from directory ${path}`, changes: changes.set('removed', removed) };
  });
}

export const directory = defineState({
  doc: 'Keeps a directory, with its owner and mode, and optionally those of everything below it.',
  params,
  beacon: folderBeacon,
  async plan(args, context) {
    if (args.clean && args.max_depth !== undefined) return failed('Cannot specify both max_depth and clean');
    const path = await absolutePath(context, args.name);
    const wanted = await resolvePermissions(context, args, args.dir_mode);
    const linkRefused = lstatOf(path)?.isSymbolicLink() && (args.force || !args.allow_symlink);
    return isFolder(path) && !linkRefused
      ? planExisting(context, path, args, wanted)
      : planCreation(context, path, args, wanted);
  },
});
