import type { MasterSettings } from '@brine/config';
import { type Logger, Refusal } from '@brine/runtime';
import { BrineError, messageOf, repr } from '@brine/value';
import { InvalidCredentialsError, InvalidDNSyntaxError, NoSuchObjectError, UnwillingToPerformError } from 'ldapts';
import { type Identity, unitsOf } from '../rules.ts';
import { close, connect } from './connect.ts';
import { Directory, fill, inDn, inFilter } from './directory.ts';
import { computersIn, groupsOf } from './groups.ts';

const SCOPES = ['base', 'one', 'sub'] as const;
/** How servers turn down a wrong password, an unknown name or a locked account. */
const TURNED_DOWN = [InvalidCredentialsError, InvalidDNSyntaxError, NoSuchObjectError, UnwillingToPerformError];

/** A directory ignores stray spaces and invisible characters, so such a name would be a user's under other rules. */
const isPlain = (name: string): boolean =>
  name === name.normalize('NFKC') && /^[^\p{C}\p{Z}\p{DI}]+( [^\p{C}\p{Z}\p{DI}]+)*$/u.test(name);

async function findUser(
  directory: Directory,
  user: string,
  settings: MasterSettings,
  log: Logger,
): Promise<string | undefined> {
  if (!settings['auth.ldap.filter'])
    throw new BrineError('Set auth.ldap.filter, or an auth.ldap.binddn without a bindpw');
  const filter = await fill('auth.ldap.filter', settings['auth.ldap.filter'], inFilter(user));
  const scope = SCOPES[settings['auth.ldap.scope']] ?? 'sub';
  const [entry, another] = await directory.search(settings['auth.ldap.basedn'], filter, ['1.1'], { scope });
  if (another) log.error(`auth.ldap.filter finds several entries for one name, such as ${repr(another.dn)}`);
  return another ? undefined : entry?.dn;
}

async function logIn(
  directory: Directory,
  user: string,
  password: string,
  settings: MasterSettings,
  log: Logger,
): Promise<Identity | undefined> {
  const binddn = await fill('auth.ldap.binddn', settings['auth.ldap.binddn'], inDn(user));
  const bindpw = binddn && settings['auth.ldap.bindpw'];
  const asSearcher = async (): Promise<void> => {
    if (!bindpw) return;
    await directory.bind(binddn, bindpw).catch((cause) => {
      throw new BrineError(
        `auth.ldap.binddn cannot log in with auth.ldap.bindpw (${cause.name}: ${messageOf(cause)})`,
        { cause },
      );
    });
  };
  const isTemplate = binddn !== '' && !bindpw;
  // With a fixed DN, its one password would log in every name.
  if (isTemplate && !settings['auth.ldap.binddn'].includes('username'))
    throw new BrineError('auth.ldap.binddn needs {{ username }} in it, or an auth.ldap.bindpw');

  await asSearcher();
  const dn = isTemplate ? binddn : await findUser(directory, user, settings, log);
  if (!dn) return undefined;
  try {
    await directory.bind(dn, password);
  } catch (error) {
    if (TURNED_DOWN.some((kind) => error instanceof kind)) return undefined;
    throw error;
  }
  await asSearcher();
  const identity = { eauth: 'ldap', user: user.toLowerCase(), groups: await groupsOf(directory, user, settings) };
  const computers: Record<string, string[]> = {};
  for (const unit of unitsOf(identity, settings)) computers[unit] = await computersIn(directory, unit, settings);
  return { ...identity, computers };
}

/** `undefined` if the password is not that user's. */
export async function checkLdap(
  user: string,
  password: string,
  settings: MasterSettings,
  log: Logger,
): Promise<Identity | undefined> {
  if (!isPlain(user)) return undefined;
  try {
    const client = await connect(settings);
    return await logIn(new Directory(client), user, password, settings, log).finally(() => close(client));
  } catch (cause) {
    throw new Refusal('unavailable', `LDAP: ${messageOf(cause)}`, { cause });
  }
}
