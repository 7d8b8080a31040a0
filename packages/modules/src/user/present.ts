import { constants, existsSync } from 'node:fs';
import { mkdir, open } from 'node:fs/promises';
import { dirname } from 'node:path';
import { blocked, type Context, failed, type Outcome, type Plan, pending, settled } from '@brine/sdk';
import { Dict, dict, equals, type PlainRecord, str, truthy } from '@brine/value';
import { gidOf } from '../group/operations.ts';
import {
  AGEING_SETTINGS,
  checkFitsShadow,
  deletePassword,
  isLocked,
  setAgeing,
  setHash,
  setLock,
} from '../shadow/operations.ts';
import { failureOf, isLocalMissing, namesakeInDirectory } from '../shared/account-tools.ts';
import { attempt } from '../shared/fs/errors.ts';
import type { User } from '../shared/os/accounts.ts';
import { type Differences, differences, relevantShadow, wantedGroups } from './differences.ts';
import {
  addUser,
  changedGecos,
  describeUser,
  findUser,
  GECOS_FIELDS,
  modifyUser,
  requireUser,
  setGroups,
} from './operations.ts';
import type { Wanted } from './wanted.ts';

const REDACTED = 'XXX-REDACTED-XXX';

const shown = (found: Differences): Dict => dict({ ...found, passwd: found.passwd && REDACTED });

async function makeHome({ home, uid, gid }: User): Promise<void> {
  await mkdir(dirname(home), { recursive: true });
  await mkdir(home, { mode: 0o700 });
  const folder = await open(home, constants.O_DIRECTORY | constants.O_NOFOLLOW);
  try {
    await folder.chown(uid, gid);
    await folder.chmod(0o755);
  } finally {
    await folder.close();
  }
}

async function mendPassword(
  context: Context,
  user: Wanted,
  { passwd, empty_password, password_lock: lock }: Differences,
): Promise<void> {
  const hash = empty_password ? '' : passwd;
  // In one step, so that the account is never open in between.
  if (hash !== undefined && lock && !isLocked(hash)) await setHash(context, user, `!${hash}`);
  else if (hash === '') await deletePassword(context, user);
  else if (hash !== undefined) await setHash(context, user, hash);
  else if (lock !== undefined) await setLock(context, user, lock);
}

async function mend(context: Context, wanted: Wanted, found: Differences): Promise<void> {
  await mendPassword(context, wanted, found);
  // A new password moves the day of the last change.
  await setAgeing(context, wanted, {
    ...found,
    date: (found.passwd ?? found.empty_password) ? wanted.date : found.date,
  });
  const renamed = GECOS_FIELDS.some((field) => found[field] !== undefined);
  const gecos = renamed ? changedGecos((await requireUser(context, wanted)).gecos, found) : undefined;
  await modifyUser(
    context,
    wanted,
    { ...found, gecos, unique: wanted.unique },
    wanted.persist_home && found.home !== undefined,
  );
  if (found.groups) await setGroups(context, wanted, found.groups, !wanted.remove_groups);
  const user = await requireUser(context, wanted);
  if (found.homeDoesNotExist && !existsSync(user.home))
    await attempt(`Cannot create ${user.home}`, () => makeHome(user));
}

/** Why the user is still not as wanted after an attempt to mend it, if it is not. */
async function mendAndCheck(context: Context, wanted: Wanted, found: Differences): Promise<string | undefined> {
  const failure = await failureOf(() => mend(context, wanted, found));
  const left = shown(await differences(context, await requireUser(context, wanted), wanted));
  return left.size === 0 ? failure : `These values could not be changed: ${str(left)}${failure ? `\n${failure}` : ''}`;
}

async function update(context: Context, wanted: Wanted, found: Differences): Promise<Outcome> {
  const snapshot = async (): Promise<Dict> =>
    dict({
      ...(await describeUser(context, await requireUser(context, wanted))),
      ...(await relevantShadow(context, wanted)),
    });
  const before = await snapshot();
  const failure = await mendAndCheck(context, wanted, found);
  const changes = new Dict([...(await snapshot())].filter(([key, value]) => !equals(before.get(key) ?? null, value)));
  if (changes.has('passwd')) changes.set('passwd', REDACTED);
  if (found.homeDoesNotExist && !failure) changes.set('home', found.homeDoesNotExist);
  return { result: !failure, comment: failure ?? `Updated user ${wanted.name}`, changes };
}

function newPasswordSettings(wanted: Wanted): PlainRecord {
  const reported = AGEING_SETTINGS.filter((key) => key === 'date' || truthy(wanted[key]));
  return {
    password: wanted.empty_password ? '' : wanted.password && REDACTED,
    ...Object.fromEntries(reported.map((key) => [key, wanted[key]])),
  };
}

async function create(context: Context, wanted: Wanted): Promise<Outcome> {
  const groups = await wantedGroups(context, wanted);
  const refusal = await failureOf(() => addUser(context, { ...wanted, groups }));
  const user = await findUser(context, wanted);
  if (!user) return { result: false, comment: `Failed to create new user ${wanted.name}: ${refusal}` };
  // `gid` has just decided the primary group, whatever `usergroup` says.
  const created = { ...wanted, usergroup: undefined };
  const failure = refusal ?? (await mendAndCheck(context, created, await differences(context, user, created)));
  const info = await describeUser(context, await requireUser(context, wanted));
  return {
    result: !failure,
    comment: failure ? `User ${wanted.name} created, but not as wanted. ${failure}` : `New user ${wanted.name} created`,
    changes: { ...info, home: wanted.createhome ? info.home : '', ...(failure ? {} : newPasswordSettings(wanted)) },
  };
}

function forbiddenChanges(user: User, wanted: Wanted, found: Differences): string[] {
  return (['uid', 'gid'] as const)
    .filter((id) => found[id] !== undefined && !wanted[`allow_${id}_change`])
    .map(
      (id) =>
        `Changing ${id} (${user[id]} -> ${found[id]}) not permitted, set allow_${id}_change to True to force this change. Files will keep the old ${id}.`,
    );
}

async function missingGroups(context: Context, wanted: Wanted): Promise<string[]> {
  const missing = new Set<string>();
  for (const name of [wanted.gid ?? [], wanted.groups ?? []].flat())
    if ((await gidOf(context, name)) === undefined) missing.add(name);
  return [...missing];
}

export async function planPresent(wanted: Wanted, context: Context): Promise<Plan> {
  context.secrets.add(wanted.password ?? null);
  if (!wanted.hash_password) checkFitsShadow('A password hash', wanted.password ?? '');
  // Refuses a comma before anything is changed.
  changedGecos('', wanted);
  const user = await findUser(context, wanted);
  if (user && (await isLocalMissing(context, 'passwd', wanted))) return failed(namesakeInDirectory(wanted.name));
  const expected = `User ${wanted.name} set to be ${user ? 'changed' : 'added'}`;
  const missing = await missingGroups(context, wanted);
  if (missing.length > 0) return blocked(`The following group(s) are not present: ${missing.join(',')}`, expected);
  if (!user) return pending(expected, {}, () => create(context, wanted));

  const found = await differences(context, user, wanted);
  const forbidden = forbiddenChanges(user, wanted, found);
  if (forbidden.length > 0) return failed(forbidden.join('\n'));
  const lines = Array.from(shown(found), ([key, value]) => `${key}: ${str(value)}\n`);
  if (lines.length === 0) return settled(`User ${wanted.name} is present and up to date`);
  return pending(`The following user attributes are set to be changed:\n${lines.join('')}`, {}, () =>
    update(context, wanted, found),
  );
}
