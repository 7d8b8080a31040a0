// What the x509 states share: each compares what a file means, and leaves writing it to `file.managed`.
import { type Args, bindArguments, type Context, compose, type Plan, settled, unlessBlocked } from '@brine/sdk';
import { Dict, dict, type PlainRecord } from '@brine/value';
import { managed, notForCreation } from '../file/states/managed.ts';
import { absolutePath, isFile, lstatOf } from '../shared/fs/paths.ts';
import { readBytes } from '../shared/fs/text.ts';
import { FormatError } from './encoding.ts';

const { user, group, mode, attrs, makedirs, dir_mode, backup, create, follow_symlinks } = managed.params;
const { check_cmd, tmp_dir, tmp_ext, selinux } = managed.params;
export const fileParams = {
  ...{ user, group, mode, attrs, makedirs, dir_mode, backup, create, follow_symlinks },
  ...{ check_cmd, tmp_dir, tmp_ext, selinux },
};
type FileArgs = Args<typeof fileParams> & { name: string };

/** Without `content`, only the owner and mode are looked at. */
export async function planContent(context: Context, args: FileArgs, content?: Buffer): Promise<Plan> {
  const defaults = bindArguments('file.managed', managed.params, [args.name], new Dict()).args;
  const own = Object.fromEntries(Object.entries(args).filter(([name]) => name in fileParams));
  return managed.plan({ ...defaults, ...own, contents: content, show_changes: false }, context);
}

export interface Comparison {
  /** Fields that are `undefined` do not count. */
  changes: PlainRecord;
  make(): Promise<Buffer>;
}

interface Contents {
  /** What comments call it. */
  noun: string;
  make(): Promise<Buffer>;
  compare(bytes: Buffer): Promise<Comparison>;
}

/** The parsed file, or nothing if it holds something else. */
export function unlessForeign<T>(parse: () => T): T | undefined {
  try {
    return parse();
  } catch (error) {
    if (error instanceof FormatError) return undefined;
    throw error;
  }
}

/** Nothing is generated or signed until the plan is applied. */
export async function planManaged(context: Context, args: FileArgs, contents: Contents): Promise<Plan> {
  const path = await absolutePath(context, args.name);
  if (!args.create && !isFile(path)) return notForCreation(path);
  const attributes = await planContent(context, args);
  if (attributes.kind === 'failed') return attributes;
  const { noun, make } = contents;
  const replacesLink = !args.follow_symlinks && lstatOf(path)?.isSymbolicLink();
  const bytes = replacesLink ? undefined : await readBytes(path);
  return unlessBlocked(`The ${noun} would have been recreated`, async () => {
    const found = bytes
      ? await contents.compare(bytes)
      : { changes: { created: args.name, replaced: replacesLink ? args.name : undefined }, make };
    const changes = dict(found.changes);
    if (changes.size === 0) {
      return attributes.kind === 'pending' ? attributes : settled(`The ${noun} is in the correct state`);
    }
    const verb = bytes ? 'recreated' : 'created';
    return compose(`The ${noun} would have been ${verb}`, changes, async (carryOut) => {
      const written = await carryOut(await planContent(context, args, await found.make()));
      return written.result === false ? written : { comment: `The ${noun} has been ${verb}`, changes };
    });
  });
}
