import { randomBytes } from 'node:crypto';
import type { Stats } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { observer } from '@brine/render';
import { noteTemporary } from '@brine/runtime';
import { type Context, ExecutionError, failed, type Plan, pending, settled } from '@brine/sdk';
import { splitWords } from '@brine/sdk/words';
import { type PlainRecord, truthy } from '@brine/value';
import { requireAsForCmd } from '../shared/commands/policy.ts';
import { backUp } from '../shared/fs/backups.ts';
import { NOT_SHOWN } from '../shared/fs/diff.ts';
import { isFolder, lstatOf, removePath, statOf } from '../shared/fs/paths.ts';
import type { Permissions } from '../shared/fs/permissions.ts';
import {
  ensureParent,
  folderModeFor,
  isEmpty,
  permissionChanges,
  requireAccounts,
  setPermissions,
} from '../shared/fs/permissions.ts';
import { type Content, linkDestination, replaceFile } from '../shared/fs/write.ts';
import { isPlanning } from '../shared/planning.ts';
import { diffTo, holds, type Wanted } from '../shared/sources/content.ts';
import { type Cosmetics, isCosmetic } from './cosmetic.ts';
import { flagOperations, readFlags, setFlags } from './flags.ts';

export interface FileSpec {
  path: string;
  /** Without it, an existing file keeps its content and a missing one is made empty. */
  content: Wanted | undefined;
  /** The content comes from a source rather than from the state itself. */
  fromSource?: boolean | undefined;
  permissions: Permissions;
  /** Letters for `chattr`. */
  flags?: string | undefined;
  makedirs?: boolean | undefined;
  folderMode?: number | undefined;
  followLinks?: boolean | undefined;
  showChanges?: boolean | undefined;
  diffNewFile?: boolean | undefined;
  cosmetics?: Cosmetics | undefined;
  backup?: string | undefined;
  check?: { command: string; folder: string | undefined; suffix: string } | undefined;
}

async function contentOf(wanted: Wanted | undefined): Promise<Content> {
  if (!wanted) return '';
  if ('bytes' in wanted) return wanted.bytes;
  const sha256 = wanted.digest.type === 'sha256' ? wanted.digest.hex : undefined;
  return (await wanted.readSmall?.()) ?? { from: await wanted.fetch(), sha256 };
}

async function runCheck(context: Context, { check, permissions }: FileSpec, content: Content): Promise<void> {
  if (!check) return;
  await requireAsForCmd(context, check.command);
  const trial = join(check.folder ?? tmpdir(), `__brine.tmp.${randomBytes(8).toString('hex')}${check.suffix}`);
  const forget = noteTemporary(trial);
  try {
    // The folder of the real file may be all that keeps its content private.
    await replaceFile(context, trial, content, { ...permissions, mode: (permissions.mode ?? 0o600) & 0o770 });
    const { code, stdout, stderr } = await context.exec([...splitWords(check.command), trial]);
    const said = [stdout, stderr].map((output) => output.toString().trimEnd()).filter(Boolean);
    if (code !== 0) throw new ExecutionError(['check_cmd execution failed', ...said].join('\n'));
  } finally {
    removePath(trial);
    forget();
  }
}

async function write(context: Context, spec: FileSpec): Promise<void> {
  const { path, permissions, followLinks } = spec;
  const content = await contentOf(spec.content);
  await runCheck(context, spec, content);
  const folders = { ...permissions, mode: spec.folderMode ?? folderModeFor(permissions.mode) };
  ensureParent(context, path, spec.makedirs ? folders : false, 'Parent directory not present');
  const backup = spec.backup ?? context.options.backup_mode;
  if ((backup === 'minion' || backup === 'both') && statOf(path)) await backUp(context, linkDestination(path));
  await replaceFile(context, path, content, { ...permissions, followLinks, sharesSync: !spec.flags });
}

function diffFor(context: Context, spec: FileSpec, old: string | undefined, wanted: Wanted): Promise<string> | string {
  if (truthy(context.options.obfuscate_templates)) return '<Obfuscated Template>';
  return spec.showChanges === false ? NOT_SHOWN : diffTo(context, old, wanted);
}

const willChange = (path: string): string => `The file ${path} is set to be changed`;

async function planCreation(context: Context, spec: FileSpec): Promise<Plan> {
  const { path, content, permissions } = spec;
  const showsContent = spec.diffNewFile || isPlanning(context);
  const diff = showsContent && content ? await diffFor(context, spec, undefined, content) : undefined;
  const predicted = diff === undefined || !spec.diffNewFile ? { newfile: path, diff } : { diff };
  return pending(willChange(path), predicted, async () => {
    requireAccounts(permissions);
    await write(context, spec);
    if (spec.flags) await setFlags(context, linkDestination(path), spec.flags);
    // Salt reports how the file differs from the private one that it starts as.
    const start = { uid: process.geteuid?.() ?? 0, gid: process.getegid?.() ?? 0, mode: 0o600 };
    const mode = permissions.mode ?? (spec.fromSource ? (statOf(path)?.mode ?? 0) & 0o7777 : undefined);
    const changes = permissionChanges(start, { ...permissions, mode });
    if (!content) return { comment: 'Empty file', changes: { new: `file ${path} created`, ...changes } };
    return { comment: `File ${path} updated`, changes: { diff: diff ?? 'New file', ...changes } };
  });
}

async function contentChange(context: Context, spec: FileSpec, stats: Stats): Promise<string | undefined> {
  const { path, content } = spec;
  if (!content) return undefined;
  if (stats.isSymbolicLink()) return 'Replace symbolic link with regular file';
  if (!stats.isFile()) throw new ExecutionError(`Specified target ${path} is a device, pipe or socket, not a file`);
  return (await holds(path, content)) ? undefined : diffFor(context, spec, path, content);
}

async function planUpdate(context: Context, spec: FileSpec, stats: Stats): Promise<Plan> {
  const { path, content, permissions, flags, cosmetics } = spec;
  const diff = await contentChange(context, spec, stats);
  const oldFlags = flags === undefined || stats.isSymbolicLink() ? '' : await readFlags(context, linkDestination(path));
  const flagsDiffer = flags !== undefined && flagOperations(oldFlags, flags).length > 0;
  const changes: PlainRecord = {
    ...(diff !== undefined && { diff }),
    ...permissionChanges(stats, permissions),
    ...(flagsDiffer && { attrs: { old: oldFlags, new: flags } }),
  };
  if (isEmpty(changes)) return settled(`File ${path} is in the correct state`);
  const plan = pending(willChange(path), changes, async () => {
    requireAccounts(permissions);
    // An immutable or append-only file takes no other change.
    if (/[ia]/.test(oldFlags)) await setFlags(context, linkDestination(path), oldFlags.replace(/[ia]/g, ''));
    try {
      if (diff === undefined) setPermissions(path, permissions, spec.followLinks);
      else await write(context, spec);
    } finally {
      if (flags !== undefined) await setFlags(context, linkDestination(path), flags);
    }
    return { comment: `File ${path} updated`, changes };
  });
  const contentAlone = stats.isFile() && Object.keys(changes).join() === 'diff';
  const cosmetic = contentAlone && content && cosmetics && (await isCosmetic(path, content, cosmetics));
  return cosmetic ? { ...plan, cosmetic } : plan;
}

/** Compares one file with what it should be. */
export async function planFile(context: Context, spec: FileSpec): Promise<Plan> {
  if (spec.content && 'bytes' in spec.content) observer.get(context).fileContent?.(spec.path, spec.content.bytes);
  const stats = spec.followLinks === false ? lstatOf(spec.path) : statOf(spec.path);
  if (!stats) return planCreation(context, spec);
  if (!stats.isFile() && isFolder(spec.path)) return failed(`Specified target ${spec.path} is a directory`);
  return planUpdate(context, spec, stats);
}
