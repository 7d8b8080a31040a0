// Extended attributes, which also hold a file's ACL, capabilities and SELinux label. Node has no calls for them.
import { type Context, ExecutionError } from '@brine/sdk';

/** A file system that takes no attributes has none to lose, and in a container the mount fixes the SELinux label. */
const NOTHING_TO_KEEP = /^cp: setting attribute(s for .*: Operation not supported| .security\.selinux. for .*)$/;

let addon: Promise<typeof import('@napi-rs/xattr') | undefined> | undefined;

/** A value is null if it could not be read. `undefined` where that cannot be told: salt-ssh sends no addon. */
async function attributesOf(path: string): Promise<Map<string, Buffer | null> | undefined> {
  addon ??= import('@napi-rs/xattr').catch(() => undefined);
  const calls = await addon;
  try {
    return calls && new Map(calls.listAttributesSync(path).map((name) => [name, calls.getAttributeSync(path, name)]));
  } catch {
    return undefined;
  }
}

/** True only where that is certain. `path` must not be a link. */
export const hasNoAttributes = async (path: string): Promise<boolean> => (await attributesOf(path))?.size === 0;

async function haveSameAttributes(first: string, second: string): Promise<boolean> {
  const [one, other] = [await attributesOf(first), await attributesOf(second)];
  if (!one || one.size !== other?.size) return false;
  return [...one].every(([name, value]) => value && other.get(name)?.equals(value));
}

/** Neither path may be a link. Most files have no attributes, or just the label that a new neighbour gets too. */
export async function copyAttributes(context: Context, from: string, to: string): Promise<void> {
  if (await haveSameAttributes(from, to)) return;
  const argv = ['cp', '--attributes-only', '--preserve=mode,xattr', '--', from, to];
  const { code, stderr } = await context.derive({ runas: undefined, umask: undefined }).exec(argv);
  const complaints = stderr.toString().trim().split('\n');
  if (code === 0 || complaints.every((line) => NOTHING_TO_KEEP.test(line))) return;
  throw new ExecutionError(`Cannot keep the ACL and extended attributes of ${from}: ${complaints.join(' ')}`);
}
