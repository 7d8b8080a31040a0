import { basename, dirname, resolve } from 'node:path';
import { blocked, change, defineState, failed, param, pending, settled } from '@brine/sdk';
import { Dict } from '@brine/value';
import { deviceNumbers, makeNode, NODE_NAMES, touchPath, typeLetter } from '../../shared/fs/nodes.ts';
import { absolutePath, childPath, expandHome, isFolder, lstatOf, removePath, statOf } from '../../shared/fs/paths.ts';
import {
  ensureParent,
  folderModeFor,
  isEmpty,
  permissionChanges,
  requireAccounts,
  resolvePermissions,
  resolveWithDefaults,
  setPermissions,
} from '../../shared/fs/permissions.ts';
import { copyPath, movePath } from '../../shared/fs/transfer.ts';
import { linkDestination } from '../../shared/fs/write.ts';
import { guardPaths } from '../../shared/planning.ts';
import { makedirsParam, modeParam, nodeParams, ownerParams, timeParams } from '../../shared/sources/params.ts';

const name = param.text('The path.');

export const absent = defineState({
  doc: 'Removes a file, a link, or a directory with all that it holds.',
  params: { name },
  async plan(args, context) {
    const path = await absolutePath(context, args.name);
    if (resolve(path) === '/') return failed('Refusing to make "/" absent');
    const found = lstatOf(path);
    if (!found) return settled(`File ${path} is not present`);
    const kind = found.isDirectory() ? 'Directory' : 'File';
    const done = `Removed ${kind.toLowerCase()} ${path}`;
    return change(
      `${kind} ${path} is set for removal`,
      done,
      { removed: args.name.startsWith('~') ? path : args.name },
      () => removePath(path),
    );
  },
});

export const exists = defineState({
  doc: 'Fails unless a path exists. It changes nothing.',
  params: { name },
  async plan(args, context) {
    const path = await expandHome(context, args.name);
    return statOf(path) ? settled(`Path ${path} exists`) : failed(`Specified path ${path} does not exist`);
  },
});

export const missing = defineState({
  doc: 'Fails if a path exists. It changes nothing.',
  params: { name },
  async plan(args, context) {
    const path = await expandHome(context, args.name);
    return statOf(path) ? failed(`Specified path ${path} exists`) : settled(`Path ${path} is missing`);
  },
});

export const touch = defineState({
  doc: 'Creates an empty file, or sets the times of an existing one. Without `atime` or `mtime` it does so on every run.',
  params: { name, ...timeParams, makedirs: makedirsParam },
  async plan({ name, atime, mtime, makedirs }, context) {
    const path = await absolutePath(context, name);
    const found = statOf(path);
    const act = (): Promise<void> => {
      ensureParent(context, path, makedirs && {}, `Directory not present to touch file ${path}`);
      return touchPath(context, path, atime, mtime);
    };
    if (!found) return change(`File ${path} is set to be created`, `Created empty file ${path}`, { new: path }, act);
    const agrees = (wanted: number | undefined, ms: number): boolean =>
      wanted === undefined || Math.abs(wanted * 1000 - ms) < 1;
    if ((atime ?? mtime) !== undefined && agrees(atime, found.atimeMs) && agrees(mtime, found.mtimeMs)) {
      return settled(`File ${path} exists and has the correct times`);
    }
    const done = `Updated times on ${found.isDirectory() ? 'directory' : 'file'} ${path}`;
    return change(`Times set to be updated on file ${path}`, done, { touched: path }, act);
  },
});

const transferParams = {
  name: param.text('The new path.'),
  source: param.text('The existing path, on the minion.'),
  force: param.flag('Replace whatever is at the new path.').default(false),
  makedirs: makedirsParam,
};
const occupied = (path: string): string => `The target file "${path}" exists and will not be overwritten`;
const noFolder = (path: string): string => `The target directory ${dirname(path)} is not present`;

export const copy = defineState({
  doc: 'Copies a file or a directory on the minion, once, or with `force` on every run.',
  params: {
    ...transferParams,
    preserve: param.flag('Give the copy the owner and mode of the source.').default(false),
    ...ownerParams,
    mode: modeParam('The permissions. Default: those of the source.'),
    dir_mode: modeParam('The permissions of the directories that `makedirs` creates.'),
    subdir: param.flag('If `name` is a directory, copy into it.').default(false),
  },
  async plan(args, context) {
    const source = await expandHome(context, args.source);
    const given = await absolutePath(context, args.name);
    const original = statOf(source);
    if (!original) return blocked(`Source file "${source}" is not present`);
    const path = args.subdir && isFolder(given) ? childPath(given, basename(source)) : given;
    if (lstatOf(path) && !args.force) return settled(occupied(path));
    guardPaths(context, [path, linkDestination(source)]);
    return pending(`File "${source}" is set to be copied to "${path}"`, {}, async () => {
      const own = { uid: original.uid, gid: original.gid, mode: original.mode & 0o7777 };
      const wanted = args.preserve ? own : await resolveWithDefaults(context, args, args.mode ?? own.mode);
      requireAccounts(wanted);
      const folders = { ...wanted, mode: args.dir_mode ?? folderModeFor(wanted.mode) };
      ensureParent(context, path, args.makedirs && folders, noFolder(path));
      await copyPath(context, source, path, args.preserve ? undefined : wanted);
      const start = { uid: process.geteuid?.() ?? 0, gid: process.getegid?.() ?? 0, mode: own.mode };
      const adjusted = args.preserve ? [] : Object.entries(permissionChanges(start, wanted));
      return { comment: `Copied "${source}" to "${path}"`, changes: new Dict([[path, source], ...adjusted]) };
    });
  },
});

const expandVariables = (path: string): string =>
  path.replace(
    /\$(?:(\w+)|\{([^}]*)\})/g,
    (whole, bare?: string, braced?: string) => process.env[bare ?? braced ?? ''] ?? whole,
  );

export const rename = defineState({
  doc: 'Moves a file or a directory, if it is still at its old path.',
  params: transferParams,
  async plan(args, context) {
    const source = await expandHome(context, expandVariables(args.source));
    const path = await absolutePath(context, expandVariables(args.name));
    if (!lstatOf(source)) return settled(`Source file "${source}" has already been moved out of place`);
    if (lstatOf(path) && !args.force) return settled(occupied(path));
    guardPaths(context, [path]);
    return pending(`File "${source}" is set to be moved to "${path}"`, {}, async () => {
      ensureParent(context, path, args.makedirs && {}, noFolder(path));
      await movePath(context, source, path);
      return { comment: `Moved "${source}" to "${path}"`, changes: new Dict([[path, source]]) };
    });
  },
});

export const mknod = defineState({
  doc: 'Keeps a device file or a named pipe.',
  params: nodeParams,
  async plan(args, context) {
    const path = await absolutePath(context, args.name);
    const wanted = await resolvePermissions(context, args, args.mode ?? 0o600);
    const node = `${NODE_NAMES[args.ntype]} ${path}`;
    const found = statOf(path);
    if (!found) {
      return change(`${node} is set to be created`, `${node} created`, { new: `${node} created.` }, () =>
        makeNode(context, path, args, wanted),
      );
    }
    if (typeLetter(found) !== args.ntype)
      return failed(`File ${path} exists and is not a ${NODE_NAMES[args.ntype].toLowerCase()}`);
    const numbers = deviceNumbers(found).join('/');
    if (args.ntype !== 'p' && numbers !== `${args.major}/${args.minor}`) {
      return failed(`${node} exists and has a different major/minor ${numbers}`);
    }
    const changes = permissionChanges(found, wanted);
    if (isEmpty(changes)) return settled(`${node} is in the correct state`);
    return change(`${node} is set to be changed`, `${node} updated`, changes, () => setPermissions(path, wanted));
  },
});
