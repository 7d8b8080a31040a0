import { readFile, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { invokingUser, makePrivateFolder, unlessMissing, writeDurably } from '@brine/runtime';
import { ArgumentError, type Context, defineFunction, ExecutionError, param, withTraits } from '@brine/sdk';
import { messageOf } from '@brine/value';
import { attempt } from '../shared/fs/errors.ts';
import { dataFolder } from '../shared/os/data-folder.ts';
import { withLock } from '../shared/os/lock.ts';

const MAX_REASON = 1000;
const MAX_SECONDS = 10 * 365 * 86_400;

/** A stored format. Times are in ISO 8601. */
type MinionLock = { user: string; reason: string; since: string; until: string | null };

const pathOf = (context: Context): string => dataFolder(context, 'lock-1');
const timeAt = (ms: number): string => new Date(ms).toISOString().replace(/\.\d+/, '');
const askerOf = async ({ agent }: Context): Promise<string> => (await agent.jobUser?.()) ?? invokingUser();

const describe = ({ user, reason, since, until }: MinionLock): string =>
  `This minion is locked by ${user} since ${since}, until ${until ?? 'it is unlocked'}: ${reason}`;

/** The lock that is in force. One that cannot be read is not taken for none. */
async function readLock(context: Context): Promise<MinionLock | undefined> {
  const path = pathOf(context);
  try {
    const text = await unlessMissing(readFile(path, 'utf8'));
    const lock: MinionLock | undefined = text === undefined ? undefined : JSON.parse(text);
    return lock?.until && Date.parse(lock.until) <= Date.now() ? undefined : lock;
  } catch (cause) {
    const remedy = "'brine unlock --force' removes it";
    throw new ExecutionError(`This minion's lock, ${path}, cannot be read: ${messageOf(cause)}. ${remedy}.`, { cause });
  }
}

/** For whatever is about to apply states. */
export async function refuseIfLocked(context: Context): Promise<void> {
  const lock = await readLock(context);
  if (lock) throw new ExecutionError(describe(lock));
}

/** Has `change` replace or remove the lock, unless it is somebody else's. */
function changeLock<T>(context: Context, force: boolean, change: (user: string) => Promise<T>): Promise<T> {
  return withLock(context, 'minion-lock', async () => {
    const user = await askerOf(context);
    const held = force ? undefined : await readLock(context);
    if (held && held.user !== user) throw new ExecutionError(`${describe(held)}\nOnly force overrides another's lock.`);
    return attempt(`Cannot change ${pathOf(context)}`, () => change(user));
  });
}

const force = param.flag("Even if the lock is another user's.").default(false);

export const lockFunctions = withTraits(
  { controlsDaemon: true },
  {
    lock: defineFunction({
      doc: 'Keeps state runs off this minion, scheduled ones and those of `salt-call` too. Dry runs go ahead.',
      params: {
        reason: param.text('What whoever tries a state run is told.'),
        seconds: param.int('For how long. Default: until it is unlocked.').optional(),
        force,
      },
      inline: true,
      async run({ reason, seconds, force }, context) {
        if (!reason.trim() || reason.length > MAX_REASON)
          throw new ArgumentError(`A lock needs a reason, of at most ${MAX_REASON} characters`);
        if (seconds !== undefined && (seconds < 1 || seconds > MAX_SECONDS))
          throw new ArgumentError('A lock lasts from one second to ten years');
        return changeLock(context, force, async (user) => {
          const now = Math.ceil(Date.now() / 1000) * 1000;
          const lock = { user, reason, since: timeAt(now), until: seconds ? timeAt(now + seconds * 1000) : null };
          makePrivateFolder(dirname(pathOf(context)));
          await writeDurably(pathOf(context), JSON.stringify(lock));
          return lock;
        });
      },
    }),
    unlock: defineFunction({
      doc: 'Undoes `state.lock`. Gives True, or None if there was no lock.',
      params: { force },
      inline: true,
      run: (args, context) =>
        changeLock(
          context,
          args.force,
          async () => (await unlessMissing(rm(pathOf(context)).then(() => true))) ?? null,
        ),
    }),
    locked: defineFunction({
      doc: 'Who has locked this minion, why and until when, or None.',
      params: {},
      inline: true,
      run: async (_, context) => (await readLock(context)) ?? null,
    }),
  },
);
