import { dirname, join, resolve } from 'node:path';
import {
  type Args,
  type CarryOut,
  type Context,
  compose,
  defineState,
  failed,
  type Outcome,
  type Plan,
  param,
  pending,
  settled,
} from '@brine/sdk';
import { BrineError, Dict, dict, toValue } from '@brine/value';
import { absolutePath, isFolder, lstatOf, removePath, statOf } from '../../shared/fs/paths.ts';
import { makeFolders, type Permissions, resolvePermissions, setPermissions } from '../../shared/fs/permissions.ts';
import { isPlanning } from '../../shared/planning.ts';
import { examineSource, modeOfSource, readSource, templateOf, type Wanted } from '../../shared/sources/content.ts';
import { SourceMissingError } from '../../shared/sources/download.ts';
import { modeOrKeepParam, modeParam, templateParams, windowsParams } from '../../shared/sources/params.ts';
import type { SourceTree } from '../../shared/sources/source-tree.ts';
import { planFile } from '../install.ts';
import { pathsOf, selectionParams, selectTree, topmost, unmanagedBelow } from './clean.ts';
import { correctionOf } from './directory.ts';
import { planSymlink } from './links.ts';
import { templateVariables, wholeFileOptions, wholeFileParams } from './managed.ts';

const { makedirs, encoding, encoding_errors, ...perFileParams } = wholeFileParams;

const params = {
  name: param.text('The directory to copy into.'),
  ...selectionParams,
  clean: param.flag('Remove what neither the source nor a file state that this one requires has.').default(false),
  ...perFileParams,
  dir_mode: modeParam('The permissions of directories.'),
  file_mode: modeOrKeepParam('The permissions of files, or `keep` for those of the source.'),
  sym_mode: modeParam('The permissions of directories that are created for a link.'),
  ...templateParams,
  replace: param.permission('With False, existing files keep their content.'),
  force_symlinks: param.flag('With `keep_symlinks`, replace whatever is in the way of a link.').default(false),
  follow_symlinks: param.flag('With False, a link in the place of a file is replaced.').default(true),
  keep_source: param.ignored('Nothing is downloaded.'),
  makedirs: param.ignored('Missing directories are always created.'),
  mode: param.value('Is refused, as in Salt: use `file_mode` and `dir_mode`.').optional(),
  ...windowsParams,
};
type RecurseArgs = Args<typeof params>;
type Part = [path: string, plan: Plan];

/** What Salt calls the top folder in `changes`. */
const keyOfTop = (top: string, args: RecurseArgs): string => (args.include_empty ? `${top}/.` : top);

function planFolder(context: Context, path: string, wanted: Permissions, clean: boolean, key = path): Plan {
  if (!isFolder(path)) {
    if (lstatOf(path) && !clean) return failed(`Specified location ${path} exists and is not a directory`);
    const changes = new Dict([[key, dict({ directory: 'new' })]]);
    return pending(`${path}: directory - new`, changes, async () => {
      if (!isFolder(path)) removePath(path);
      makeFolders(context, path, wanted);
      return { comment: '', changes };
    });
  }
  const [correction] = correctionOf(path, wanted);
  if (!correction) return settled('');
  const changes = new Dict([[key, dict(correction.changes)]]);
  return pending(`The owner or mode of ${path} is set to be changed`, changes, async () => {
    setPermissions(path, wanted, false);
    return { comment: '', changes: new Dict([...changes, ...dict(correction.changes)]) };
  });
}

async function contentFor(context: Context, args: RecurseArgs, path: string, url: string): Promise<Wanted | undefined> {
  if (!args.replace && statOf(path)) return undefined;
  if (!args.template) return examineSource(context, url, {});
  const variables = templateVariables(context, params, { ...args, name: path, source: url, mode: args.file_mode });
  return { bytes: await readSource(context, url, {}, templateOf(args, variables)) };
}

async function planOneFile(context: Context, args: RecurseArgs, path: string, url: string): Promise<Plan> {
  if (!args.create && !statOf(path)) return settled('');
  if (args.clean && args.replace && isFolder(path)) {
    await contentFor(context, args, path, url);
    return compose(`Replacing directory ${path} with a file`, {}, async (carryOut) => {
      removePath(path);
      return carryOut(await planOneFile(context, args, path, url));
    });
  }
  const mode = args.file_mode === 'keep' ? await modeOfSource(context, url) : args.file_mode;
  return planFile(context, {
    ...wholeFileOptions({ ...args, makedirs: true }),
    path,
    content: await contentFor(context, args, path, url),
    fromSource: true,
    permissions: await resolvePermissions(context, args, mode),
    followLinks: args.follow_symlinks,
  });
}

/** One path's failure is reported with the rest, and does not keep the others from being put right. */
async function orFailure<T>(work: () => Promise<T>, failure: (message: string) => T): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof BrineError) return failure(error.message);
    throw error;
  }
}

function tryTo(carryOut: CarryOut, plan: Plan): Promise<Outcome> {
  return orFailure(
    () => carryOut(plan),
    (comment) => ({ result: false, comment }),
  );
}

async function planParts(
  context: Context,
  args: RecurseArgs,
  top: string,
  tree: SourceTree,
  folders: Permissions,
): Promise<Part[]> {
  const holding = new Set([...tree.files.map(dirname), ...tree.folders].map((path) => join(top, path)));
  if (args.include_empty) holding.add(top);
  const parts = [...holding].sort().map((path): Part => {
    const key = path === top ? keyOfTop(top, args) : path;
    return [key, planFolder(context, path, folders, args.clean, key)];
  });
  for (const file of tree.files) {
    const path = join(top, file);
    parts.push([path, await orFailure(() => planOneFile(context, args, path, tree.urlOf(file)), failed)]);
  }
  for (const [link, target] of tree.links) {
    const spec = { user: args.user, group: args.group, target, force: args.force_symlinks, mode: args.sym_mode };
    parts.push([join(top, link), await planSymlink(context, join(top, link), { ...spec, makedirs: true })]);
  }
  return parts.filter(([, plan]) => plan.kind !== 'settled');
}

const report = (notes: [string, string][]): string =>
  notes.map(([path, note]) => `#### ${path} ####\n${note}`).join('\n\n');

function changesByPath(results: [string, Pick<Outcome, 'changes'>][]): Dict {
  const all = results.map(([path, { changes = {} }]) => [path, toValue(changes)] as const);
  return new Dict(all.filter(([, changes]) => changes instanceof Dict && changes.size > 0));
}

export const recurse = defineState({
  doc: 'Keeps a copy of a salt:// directory, optionally rendering each file as a template.',
  params,
  async plan(args, context) {
    if (args.mode != null)
      return failed("'mode' is not allowed in 'file.recurse'. Please use 'file_mode' and 'dir_mode'.");
    const top = resolve(await absolutePath(context, args.name));
    const isNew = !isFolder(top);
    if (isNew && lstatOf(top)) return failed(`The path ${top} exists and is not a directory`);
    const tree = await selectTree(context, args).catch((cause: unknown) => {
      if (!(cause instanceof SourceMissingError)) throw cause;
      const detail = args.source.length > 1 ? '' : 'none of the specified sources were found. ';
      throw new SourceMissingError(`Recurse failed: ${detail}${cause.message}`, { cause });
    });
    const folders = await resolvePermissions(context, args, args.dir_mode);
    const parts = await planParts(context, args, top, tree, folders);
    if (isNew && parts.length === 0) parts.push([top, planFolder(context, top, folders, false)]);
    const unmanaged = args.clean ? await unmanagedBelow(context, top, pathsOf(tree, top), args.exclude_pat) : [];
    if (parts.length === 0 && unmanaged.length === 0) return settled(`The directory ${top} is in the correct state`);

    const notes = parts.map(([path, { comment }]): [string, string] => [path, comment]);
    if (unmanaged.length > 0) notes.push(['removed', unmanaged.join('\n')]);
    if (unmanaged.length === 0 && parts.every(([, { kind }]) => kind === 'failed')) return failed(report(notes));
    const predicted = changesByPath(parts);
    // Salt's dry run has these in its comment alone.
    if (unmanaged.length > 0 && isPlanning(context)) predicted.set('removed', topmost(unmanaged));
    return compose(report(notes), predicted, async (carryOut) => {
      makeFolders(context, top, folders);
      const outcomes: [string, Outcome][] = [];
      for (const [path, plan] of parts) outcomes.push([path, await tryTo(carryOut, plan)]);
      const changes = changesByPath(outcomes);
      // As in Salt, a new top folder is reported only if nothing else is.
      if (isNew && changes.size > 1) changes.delete(keyOfTop(top, args));
      const removed = topmost(unmanaged).filter(removePath);
      if (removed.length > 0) changes.set('removed', removed);
      const failures = outcomes.filter(([, { result }]) => result === false);
      const comment =
        report(failures.map(([path, outcome]) => [path, outcome.comment])) || `Recursively updated ${top}`;
      return { result: failures.length === 0, comment, changes };
    });
  },
});
