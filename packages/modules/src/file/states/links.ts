import type { Stats } from 'node:fs';
import { dirname, isAbsolute } from 'node:path';
import { blocked, type Context, defineState, failed, type Plan, param, pending, settled } from '@brine/sdk';
import { absolutePath, isFolder, lstatOf } from '../../shared/fs/paths.ts';
import {
  ensureParent,
  isEmpty,
  type Owner,
  ownerOf,
  permissionChanges,
  requireAccounts,
  resolveWithDefaults,
  setPermissions,
} from '../../shared/fs/permissions.ts';
import { leadsTo, movePath, putHardLink, putSymlink } from '../../shared/fs/transfer.ts';
import { linkDestination } from '../../shared/fs/write.ts';
import { guardPaths } from '../../shared/planning.ts';
import { makedirsParam, modeParam, ownerParams, windowsParams } from '../../shared/sources/params.ts';
import { backupnameParam, backupPathFor } from './obstacle.ts';

interface LinkSpec extends Owner {
  target: string;
  force: boolean;
  makedirs: boolean;
  /** Of the folders that are made for it. */
  mode?: number | undefined;
  backupname?: string | undefined;
  disallow_copy_and_unlink?: boolean;
  atomic?: boolean | undefined;
  inherit_user_and_group?: boolean | undefined;
}

function prediction(path: string, target: string, found: Stats | undefined): [string, Record<string, string>] {
  if (!found) return [`Symlink ${path} to ${target} is set for creation`, { new: path }];
  if (found.isSymbolicLink()) return [`Link ${path} target is set to be changed to ${target}`, { change: path }];
  return [`The file or directory ${path} is set to make way for a new symlink targeting ${target}`, {}];
}

/** As `/bin/sh` and `/usr/bin/sh` do where `/bin` is a link: the target would go with what is in the way. */
function holdsItsTarget(path: string, target: string): boolean {
  const destination = linkDestination(isAbsolute(target) ? target : `${dirname(path)}/${target}`);
  return `${destination}/`.startsWith(`${linkDestination(path)}/`);
}

export async function planSymlink(context: Context, path: string, spec: LinkSpec): Promise<Plan> {
  const { target, force, backupname } = spec;
  const found = lstatOf(path);
  const present = found?.isSymbolicLink() ? await ownerOf(context, found) : undefined;
  const inherited = spec.inherit_user_and_group ? present : undefined;
  const owner = { user: spec.user ?? inherited?.user, group: spec.group ?? inherited?.group };
  const wanted = await resolveWithDefaults(context, owner, spec.mode);
  const ownership = `${wanted.user}:${wanted.group}`;
  if (found && present && leadsTo(path, target)) {
    if (isEmpty(permissionChanges(found, wanted)))
      return settled(`Symlink ${path} is present and owned by ${ownership}`);
    const comment = `The ownership of the symlink ${path} is set to be changed to ${ownership}`;
    return pending(comment, { ownership: `${present.user}:${present.group}` }, async () => {
      setPermissions(path, wanted, false);
      return { comment: `Set ownership of symlink ${path} to ${ownership}`, changes: { ownership } };
    });
  }
  const inTheWay = found && !present;
  if (inTheWay && holdsItsTarget(path, target)) {
    return failed(`The target ${target} is ${path} itself, or lies inside it, so a link there would destroy it`);
  }
  const backup = inTheWay && backupname !== undefined && backupPathFor(path, backupname, force);
  if (inTheWay && !backup && !force && !(spec.atomic && !found.isDirectory())) {
    const kind = found.isDirectory() ? 'Directory' : 'File';
    return failed(`${kind} exists where the symlink ${path} should be. Set force or backupname to replace it.`);
  }
  if (inTheWay) guardPaths(context, [backup || path]);
  return pending(...prediction(path, target, found), async () => {
    requireAccounts(wanted);
    ensureParent(context, path, spec.makedirs && wanted, `Directory ${dirname(path)} for symlink is not present`);
    if (backup) await movePath(context, path, backup, { renameOnly: spec.disallow_copy_and_unlink });
    await putSymlink(context, path, target, wanted);
    return { comment: `Created new symlink ${path} -> ${target}`, changes: { new: path } };
  });
}

const linkParams = {
  name: param.text('The path of the link.'),
  target: param.text('What it leads to.'),
  force: param.flag('Replace whatever else is at that path.').default(false),
  makedirs: makedirsParam,
  ...ownerParams,
};

export const symlink = defineState({
  doc: 'Keeps a symbolic link. An existing link is switched in one step.',
  params: {
    ...linkParams,
    backupname: backupnameParam,
    mode: modeParam('The permissions of the directories that `makedirs` creates.'),
    atomic: param.flag('Replace a file that is in the way.').default(false),
    inherit_user_and_group: param.flag('Keep the owner of an existing link, where none is given.').default(false),
    disallow_copy_and_unlink: param.flag('Fail if the backup could only be made by copying.').default(false),
    follow_symlinks: param.ignored('An existing link is always judged by itself.'),
    ...windowsParams,
  },
  plan: async (args, context) => planSymlink(context, await absolutePath(context, args.name), args),
});

export const hardlink = defineState({
  doc: 'Keeps a hard link. `user`, `group` and `dir_mode` apply to the directories that `makedirs` creates.',
  params: { ...linkParams, dir_mode: modeParam('The permissions of the directories that `makedirs` creates.') },
  async plan(args, context) {
    const path = await absolutePath(context, args.name);
    const target = await absolutePath(context, args.target);
    const found = lstatOf(path);
    const original = lstatOf(target);
    if (!original) return blocked(`Target ${target} for hard link does not exist`);
    if (isFolder(target)) return failed(`Unable to hard link from directory ${target}`);
    if (isFolder(path)) return failed(`Unable to hard link to directory ${path}`);
    if (found?.ino === original.ino && found.dev === original.dev) {
      return settled(`Target of hard link ${path} is already pointing to ${target}`);
    }
    const onlyName = found?.nlink === 1;
    if (onlyName && !args.force)
      return failed(`File exists where the hard link ${path} should be. Set force to replace it.`);
    guardPaths(context, [path]);
    const predicted = found ? { change: onlyName ? undefined : path } : { new: path };
    return pending(`Hard link ${path} to ${target} is set for creation`, predicted, async () => {
      const folders = args.makedirs && (await resolveWithDefaults(context, args, args.dir_mode));
      ensureParent(context, path, folders, `Directory for the hard link ${path} is not present`);
      await putHardLink(context, path, target);
      const forced = onlyName ? 'File for hard link was forcibly replaced' : undefined;
      return { comment: `Created new hard link ${path} -> ${target}`, changes: { forced, new: path } };
    });
  },
});
