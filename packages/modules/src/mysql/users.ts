import { createHash } from 'node:crypto';
import { type Args, ExecutionError, param } from '@brine/sdk';
import { optionalText } from '../shared/optional.ts';
import { errorNumber, Mysql, type Row } from './client.ts';
import { type Account, account, identifier, isAccount, literal } from './sql.ts';

const NATIVE = 'mysql_native_password';
const SOCKET_PLUGINS = ['unix_socket', 'auth_socket'];
const ACCESS_DENIED = [1045, 1698];

export const host = param.text('The host that the user connects from.').default('localhost');
export const credentialParams = {
  password: optionalText('The password.'),
  password_hash: optionalText('Its hash, instead.'),
  allow_passwordless: param.flag('Allow a user without a password.').default(false).alias('passwordless'),
  unix_socket: param.flag('Without a password, let only the system account of the same name in.').default(false),
  password_column: param.ignored('The column is found by itself.'),
  auth_plugin: param.text('The authentication plugin.').default(NATIVE),
};
export type Credentials = Args<typeof credentialParams>;

const sha1 = (data: string | Buffer): Buffer => createHash('sha1').update(data).digest();

/** What the server would store, if that can be worked out here. The password then never reaches its logs. */
function expectedHash({ password, password_hash, auth_plugin }: Credentials): string | undefined {
  if (!password) return password_hash ?? '';
  return auth_plugin === NATIVE ? `*${sha1(sha1(password)).toString('hex').toUpperCase()}` : undefined;
}

export const hasSecret = ({ password, password_hash }: Credentials): boolean => Boolean(password || password_hash);

export function requireCredentials(credentials: Credentials): void {
  if (hasSecret(credentials) || credentials.allow_passwordless) return;
  throw new ExecutionError('Either password or password_hash must be specified, unless allow_passwordless is True');
}

export const findUser = async (mysql: Mysql, who: Account): Promise<Row | undefined> =>
  (await mysql.rows(`SELECT * FROM mysql.user WHERE ${isAccount(who)}`))[0];

/** The account that the server takes this user and password for, or `undefined` if it refuses them. */
export async function logIn(mysql: Mysql, user: string, password: string): Promise<string | undefined> {
  const visitor = new Mysql(mysql.context, {
    connection_host: (await mysql.setting('host')) ?? '',
    connection_port: (await mysql.setting('port')) ?? '',
    connection_unix_socket: (await mysql.setting('unix_socket')) ?? '',
    connection_user: user,
    connection_pass: password,
    connection_db: '',
    connection_default_file: '',
  });
  try {
    return (await visitor.column('SELECT CURRENT_USER()'))[0];
  } catch (error) {
    if (ACCESS_DENIED.includes(errorNumber(error) ?? 0)) return undefined;
    throw error;
  }
}

export async function credentialsMatch(mysql: Mysql, found: Row, wanted: Credentials): Promise<boolean> {
  const plugin = found.plugin || NATIVE;
  if (!hasSecret(wanted) && wanted.unix_socket) return SOCKET_PLUGINS.includes(plugin);
  const hash = expectedHash(wanted);
  const stored = found.authentication_string || found.Password || '';
  if (hash === '') return stored === '';
  if (plugin !== wanted.auth_plugin) return false;
  if (hash !== undefined) return stored === hash;
  return (await logIn(mysql, found.User ?? '', wanted.password ?? '')) === `${found.User}@${found.Host}`;
}

async function identification(mysql: Mysql, wanted: Credentials): Promise<string> {
  const isMariaDb = async (): Promise<boolean> => (await mysql.version()).includes('MariaDB');
  if (!hasSecret(wanted)) {
    return wanted.unix_socket ? `WITH ${(await isMariaDb()) ? 'unix_socket' : 'auth_socket'}` : "BY ''";
  }
  const hash = expectedHash(wanted);
  const plugin = identifier(wanted.auth_plugin);
  const password = wanted.password ?? '';
  mysql.context.secrets.add([hash ?? password]);
  if (hash !== undefined) return `WITH ${plugin} AS ${literal(hash)}`;
  return `WITH ${plugin} ${(await isMariaDb()) ? `AS PASSWORD(${literal(password)})` : `BY ${literal(password)}`}`;
}

export async function writeUser(
  mysql: Mysql,
  verb: 'CREATE' | 'ALTER',
  who: Account,
  wanted: Credentials,
): Promise<void> {
  requireCredentials(wanted);
  await mysql.run(`${verb} USER ${account(who)} IDENTIFIED ${await identification(mysql, wanted)}`);
}

export async function dropUser(mysql: Mysql, who: Account): Promise<void> {
  await mysql.run(`DROP USER ${account(who)}`);
}
