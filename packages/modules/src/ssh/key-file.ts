import { randomBytes } from 'node:crypto';
import { closeSync, constants, existsSync, fchownSync, mkdirSync, openSync } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { unlessMissing, writeWhole } from '@brine/runtime';
import { type Context, ExecutionError, runChecked } from '@brine/sdk';
import { attempt } from '../shared/fs/errors.ts';
import { changeInPlace } from '../shared/fs/in-place.ts';
import { spanOfBytes } from '../shared/fs/spans.ts';
import { STAGING_PREFIX } from '../shared/fs/staging.ts';
import { decodeText, encodeText, joinLines, splitLines, type TextFile, textFileOf } from '../shared/fs/text.ts';
import { replaceFile } from '../shared/fs/write.ts';
import type { User } from '../shared/os/accounts.ts';
import { withLock } from '../shared/os/lock.ts';
import { GuardedFolder } from './guarded-folder.ts';

/** Its user decides how large the file is. */
const MAX_BYTES = 32 * 1024 * 1024;

/** An authorized_keys or known_hosts file. Root reads and writes it in a folder that its user may control. */
export interface KeyFile {
  path: string;
  /** Whose it is to be, if it is new. Without one, it is the whole machine's, and anyone may read it. */
  user: User | undefined;
}

const isInHome = ({ path, user }: KeyFile): boolean => user !== undefined && path.startsWith(join(user.home, '/'));

/** Why the file cannot be created yet, if it cannot. */
export const missingHome = (file: KeyFile): string | undefined =>
  file.user && isInHome(file) && !existsSync(file.user.home)
    ? `The home directory of ${file.user.name}, ${file.user.home}, does not exist`
    : undefined;

/** Calls `use` with the file, if there is one, and its name in `folder`, if the way there exists. */
async function visit<T>(
  { path }: KeyFile,
  use: (folder: GuardedFolder, name: string | undefined, old: FileHandle | undefined, text: TextFile) => Promise<T>,
  create?: (path: string) => void,
): Promise<T> {
  const folder = new GuardedFolder(path);
  let old: FileHandle | undefined;
  try {
    const name = folder.descend(create && ((step) => create(folder.at(step))));
    // Opening a named pipe would otherwise wait for a writer.
    if (name !== undefined)
      old = await unlessMissing(open(folder.at(name), constants.O_NOFOLLOW | constants.O_NONBLOCK));
    const stats = await old?.stat();
    if (stats) folder.checkOwner(stats);
    if (stats && !stats.isFile()) throw new ExecutionError(`${path} is not a regular file`);
    if (stats && stats.size > MAX_BYTES) throw new ExecutionError(`${path} is larger than ${MAX_BYTES / 2 ** 20} MiB`);
    return await use(folder, name, old, textFileOf(old && decodeText(await old.readFile())));
  } finally {
    await old?.close();
    folder.close();
  }
}

/** `undefined` if there is no such file. */
export function readKeyFile(file: KeyFile): Promise<string[] | undefined> {
  return attempt(`Cannot read ${file.path}`, () =>
    visit(file, async (_folder, _name, old, { text }) => old && splitLines(text)),
  );
}

/** As `replaceFile`, whose staging folder another user could swap: here nothing is found by its path twice. */
async function replaceByDescriptor(
  context: Context,
  path: string,
  content: Buffer,
  wanted: Owned,
  old?: FileHandle,
): Promise<void> {
  const staged = `${dirname(path)}/${STAGING_PREFIX}${randomBytes(6).toString('hex')}`;
  const write = async (file: FileHandle): Promise<void> => {
    await file.writeFile(content);
    await file.chown(wanted.uid, wanted.gid);
    if (old) {
      const [from = '', to = ''] = [old, file].map(({ fd }) => `/proc/${process.pid}/fd/${fd}`);
      await runChecked(context.derive({ runas: undefined }), [
        'cp',
        '--attributes-only',
        '--preserve=mode,xattr',
        from,
        to,
      ]);
    }
    await file.chmod(wanted.mode & 0o777);
  };
  await writeWhole(path, write, { draft: staged });
}

/** -1 leaves an id as this process's. */
interface Owned {
  uid: number;
  gid: number;
  mode: number;
}

function newOwner({ user }: KeyFile): Owned {
  const { uid = -1, gid = -1 } = user && process.geteuid?.() === 0 ? user : {};
  return { uid, gid, mode: user ? 0o600 : 0o644 };
}

/** A folder outside the home may be meant for everyone's keys, so it is not given to the first user who needs it. */
function makeFolder(file: KeyFile, path: string): void {
  mkdirSync(path, { mode: isInHome(file) ? 0o700 : 0o755 });
  if (!isInHome(file)) return;
  const folder = openSync(path, constants.O_DIRECTORY | constants.O_NOFOLLOW);
  try {
    fchownSync(folder, newOwner(file).uid, newOwner(file).gid);
  } finally {
    closeSync(folder);
  }
}

/** Writes what `edit` makes of its lines, creating it and its folder if need be. */
export function editKeyFile(context: Context, file: KeyFile, edit: (lines: string[]) => string[]): Promise<void> {
  const obstacle = missingHome(file);
  if (obstacle) throw new ExecutionError(obstacle);
  const rewrite = (): Promise<void> =>
    visit(
      file,
      async (folder, name = '', old, { text, restore }) => {
        if (!old) folder.checkOwner();
        const content = encodeText(restore(joinLines(edit(splitLines(text)))));
        const wanted = (await old?.stat()) ?? newOwner(file);
        const trusted = folder.trustedPath;
        // In a user's folder, another's file may be a hard link that the user has made.
        const isWritten =
          old &&
          (trusted !== undefined || wanted.uid === file.user?.uid) &&
          (await changeInPlace(context, file.path, { content: spanOfBytes(content) }, `/proc/self/fd/${old.fd}`));
        if (isWritten) return;
        if (trusted === undefined) await replaceByDescriptor(context, folder.at(name), content, wanted, old);
        else await replaceFile(context, join(trusted, name), content, old ? {} : wanted);
      },
      (path) => makeFolder(file, path),
    );
  return withLock(context, 'ssh', () => attempt(`Cannot write ${file.path}`, rewrite));
}
