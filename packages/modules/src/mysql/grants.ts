import { type Args, ArgumentError, ExecutionError, param } from '@brine/sdk';
import { isDict, str, truthy, type Value } from '@brine/value';
import { errorNumber, type Mysql } from './client.ts';
import {
  ALL,
  formatPrivileges,
  formatScope,
  GRANT_OPTION,
  type Privilege,
  parsePrivileges,
  privilegesOn,
} from './grant-syntax.ts';
import { type Account, account, literal } from './sql.ts';
import { findUser, host } from './users.ts';

const NO_SUCH_GRANT = 1141;
/** MariaDB shows these under newer names. */
const RENAMED: Record<string, string> = {
  'REPLICATION CLIENT': 'BINLOG MONITOR',
  'REPLICATION REPLICA': 'REPLICATION SLAVE',
  'REPLICA MONITOR': 'SLAVE MONITOR',
};
/** MySQL 8 shows ALL on `*.*` as a list. */
const ALL_SPELLED_OUT = `SELECT,INSERT,UPDATE,DELETE,CREATE,DROP,RELOAD,SHUTDOWN,PROCESS,FILE,REFERENCES,INDEX,ALTER,
  SHOW DATABASES,SUPER,CREATE TEMPORARY TABLES,LOCK TABLES,EXECUTE,REPLICATION SLAVE,REPLICATION CLIENT,CREATE VIEW,
  SHOW VIEW,CREATE ROUTINE,ALTER ROUTINE,CREATE USER,EVENT,TRIGGER,CREATE TABLESPACE,CREATE ROLE,DROP ROLE`;
const TLS_COLUMNS: Record<string, string> = { CIPHER: 'ssl_cipher', ISSUER: 'x509_issuer', SUBJECT: 'x509_subject' };
const TLS_TYPES: Record<string, string> = { SSL: 'ANY', X509: 'X509' };

export const grantParams = {
  grant: param.custom('text or list', 'The privileges, such as `select,insert` or `all privileges`.', (value) =>
    [value].flat().map(str).join(','),
  ),
  database: param.text('What they are on: `database.table`, `database.*` or `*.*`.'),
  user: param.text('The user.'),
  host,
  grant_option: param.flag('The user may pass them on.').default(false),
  escape: param.flag('Take `_` in the name of a database as itself, not as a wildcard.').default(true),
};
export type GrantArgs = Args<typeof grantParams>;

export const ssl_option = param
  .custom('list', 'What the user must connect with: SSL or X509 as True, or a CIPHER, ISSUER or SUBJECT.', (value) => {
    const entries = [value]
      .flat()
      .filter(truthy)
      .flatMap((item): [Value, Value][] => (isDict(item) ? [...item] : [[item, true]]));
    const wanted = entries
      .filter(([, setting]) => truthy(setting))
      .map(([key, setting]): [string, string] => [str(key).toUpperCase(), str(setting)]);
    if (wanted.every(([key]) => key in TLS_COLUMNS || key in TLS_TYPES)) return wanted;
    throw new ArgumentError('must hold only SSL, X509, CIPHER, ISSUER and SUBJECT');
  })
  .default([]);
type TlsDemands = [kind: string, value: string][];

/** `undefined` if there is no such user. */
export async function showGrants(mysql: Mysql, who: Account): Promise<string[] | undefined> {
  try {
    const lines = await mysql.column(`SHOW GRANTS FOR ${account(who)}`);
    return lines.map((line) => line.replace(/ IDENTIFIED (BY PASSWORD|VIA) .*?(?= REQUIRE | WITH |$)/, ''));
  } catch (error) {
    if (errorNumber(error) === NO_SUCH_GRANT) return undefined;
    throw error;
  }
}

const scopeOf = (args: GrantArgs): string => formatScope(args.database, args.escape);
const keyOf = ({ name, column }: Privilege): string => `${RENAMED[name] ?? name}(${column?.toLowerCase() ?? ''})`;
const isReal = ({ name }: Privilege): boolean => name !== 'USAGE';
const askedFor = (args: GrantArgs): Privilege[] => [
  ...parsePrivileges(args.grant),
  ...(args.grant_option ? [{ name: GRANT_OPTION }] : []),
];

function covers(held: Privilege[], wanted: Privilege): boolean {
  const keys = new Set(held.map(keyOf));
  if (keys.has(keyOf(wanted)) || keys.has(keyOf({ name: wanted.name }))) return true;
  if (wanted.name === ALL) return parsePrivileges(ALL_SPELLED_OUT).every((privilege) => keys.has(keyOf(privilege)));
  return wanted.name !== GRANT_OPTION && keys.has(keyOf({ name: ALL }));
}

export async function hasGrant(mysql: Mysql, args: GrantArgs): Promise<boolean> {
  const wanted = askedFor(args).filter(isReal);
  const scope = scopeOf(args);
  const lines = await showGrants(mysql, args);
  const held = privilegesOn(scope, lines ?? []);
  return lines !== undefined && wanted.every((privilege) => covers(held, privilege));
}

export async function meetsTls(mysql: Mysql, who: Account, demands: TlsDemands): Promise<boolean> {
  if (demands.length === 0) return true;
  const found = (await findUser(mysql, who)) ?? {};
  return strictest(demands).every(([kind, value]) =>
    kind in TLS_TYPES ? found.ssl_type === TLS_TYPES[kind] : found[TLS_COLUMNS[kind] ?? ''] === value,
  );
}

/** The server takes SSL, or X509, or particulars, and each implies the one before. */
function strictest(demands: TlsDemands): TlsDemands {
  const particulars = demands.filter(([kind]) => kind in TLS_COLUMNS);
  return particulars.length > 0 ? particulars : demands.toSorted().slice(-1);
}

export async function addGrant(mysql: Mysql, args: GrantArgs, demands: TlsDemands): Promise<void> {
  // Some servers would make the user, without a password.
  if (!(await showGrants(mysql, args))) throw new ExecutionError(`User ${args.user}@${args.host} does not exist`);
  const tls = strictest(demands).map(([kind, value]) => (kind in TLS_TYPES ? kind : `${kind} ${literal(value)}`));
  if (tls.length > 0) await mysql.run(`ALTER USER ${account(args)} REQUIRE ${tls.join(' AND ')}`);
  const option = args.grant_option ? ` WITH ${GRANT_OPTION}` : '';
  await mysql.run(
    `GRANT ${formatPrivileges(parsePrivileges(args.grant))} ON ${scopeOf(args)} TO ${account(args)}${option}`,
  );
}

/** The statements that take away whichever of the privileges the user has. */
export async function revocations(mysql: Mysql, args: GrantArgs): Promise<string[]> {
  const asked = askedFor(args).filter(isReal);
  const lines = (await showGrants(mysql, args)) ?? [];
  // A grant that was made by hand has its underscores unescaped, and gives access to the same database.
  return [...new Set([scopeOf(args), formatScope(args.database, false)])].flatMap((scope) => {
    const held = privilegesOn(scope, lines).filter(isReal);
    const taken = asked.flatMap((privilege) => {
      if (privilege.name === ALL) return held.filter(({ name }) => name !== GRANT_OPTION);
      if (covers(held, privilege)) return [privilege];
      return privilege.column ? [] : held.filter(({ name }) => name === privilege.name);
    });
    // ALL PRIVILEGES cannot stand in a list.
    const lists = [taken.filter(({ name }) => name !== ALL), taken.filter(({ name }) => name === ALL)];
    return lists
      .filter((list) => list.length > 0)
      .map((list) => `REVOKE ${formatPrivileges(list)} ON ${scope} FROM ${account(args)}`);
  });
}

export async function revokeGrant(mysql: Mysql, args: GrantArgs): Promise<void> {
  await mysql.run((await revocations(mysql, args)).join(';\n') || 'DO 0');
}
