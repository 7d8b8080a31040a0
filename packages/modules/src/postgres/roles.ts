import { type Args, param } from '@brine/sdk';
import { str, truthy } from '@brine/value';
import { optionalText, unlessEmpty } from '../shared/optional.ts';
import { flag } from './params.ts';
import { hashPassword, type Scheme } from './passwords.ts';
import type { Psql } from './psql.ts';
import { clause, identifier, literal } from './sql.ts';

export const roleParams = {
  createdb: flag('May create databases.'),
  createroles: flag('May create roles.'),
  encrypted: param
    .custom('md5 | scram-sha-256', "How the password is hashed. Default: as the server's setting says.", (value) => {
      if (typeof value === 'boolean' || !truthy(value)) return undefined;
      return param.choice(['md5', 'scram-sha-256'], '').shape.read(str(value).toLowerCase());
    })
    .optional(),
  superuser: flag('Is a superuser.'),
  replication: flag('May replicate.'),
  inherit: flag('Has the privileges of its groups.'),
  login: flag('May log in.'),
  connlimit: param.int('The most connections at one time.').optional(),
  valid_until: optionalText('When the password expires.'),
  groups: unlessEmpty(param.commaList('Roles to be a member of. Other memberships stay.')),
};

export const rolePassword = param
  .custom('text', 'The password, or its hash. False removes it.', (value) =>
    value === false ? '' : param.text('').shape.read(value),
  )
  .optional();

export type RoleSettings = Partial<Args<typeof roleParams>> & { rolepassword?: string | undefined };

/** Each switch's keyword, and its name in a listing. */
export const SWITCHES = {
  createdb: ['CREATEDB', 'can create databases'],
  createroles: ['CREATEROLE', 'can create roles'],
  superuser: ['SUPERUSER', 'superuser'],
  replication: ['REPLICATION', 'replication'],
  inherit: ['INHERIT', 'inherits privileges'],
  login: ['LOGIN', 'can login'],
} as const;
export const SWITCH_NAMES = Object.keys(SWITCHES) as (keyof typeof SWITCHES)[];

export type Role = Record<(typeof SWITCHES)[keyof typeof SWITCHES][1], boolean> & {
  connections: number;
  groups: string[];
};

export function listRoles(psql: Psql, only?: string, withPassword = false): Promise<Map<string, Role>> {
  const password = withPassword ? ', (SELECT rolpassword FROM pg_authid a WHERE a.oid = r.oid) AS password' : '';
  return psql.byName(`SELECT rolname AS name, rolsuper AS superuser, rolinherit AS "inherits privileges",
    rolcreaterole AS "can create roles", rolcreatedb AS "can create databases", NULL AS "can update system catalogs",
    rolcanlogin AS "can login", rolreplication AS replication, rolconnlimit AS connections,
    rolvaliduntil::text AS "expiry time", coalesce(rolconfig::text, '') AS "defaults variables",
    ARRAY(SELECT DISTINCT pg_get_userbyid(roleid) FROM pg_auth_members WHERE member = r.oid ORDER BY 1) AS groups${password}
    FROM pg_roles r${clause('WHERE rolname::text =', literal, only)} ORDER BY 1`);
}

export const findRole = async (psql: Psql, name: string): Promise<Role | undefined> =>
  (await listRoles(psql, name)).get(name);

async function passwordClause(psql: Psql, name: string, { rolepassword, encrypted }: RoleSettings): Promise<string> {
  if (rolepassword === undefined) return '';
  if (rolepassword === '') return ' PASSWORD NULL';
  const scheme: Scheme =
    encrypted ?? ((await psql.run('SHOW password_encryption')) === 'scram-sha-256' ? 'scram-sha-256' : 'md5');
  const hash = hashPassword(name, rolepassword, scheme);
  psql.context.secrets.add(hash);
  return ` PASSWORD ${literal(hash)}`;
}

export async function writeRole(
  psql: Psql,
  verb: 'CREATE' | 'ALTER',
  name: string,
  settings: RoleSettings,
): Promise<void> {
  const switches = SWITCH_NAMES.filter((key) => settings[key] !== undefined);
  const options = [
    ...switches.map((key) => ` ${settings[key] ? '' : 'NO'}${SWITCHES[key][0]}`),
    clause('CONNECTION LIMIT', String, settings.connlimit?.toString()),
    await passwordClause(psql, name, settings),
    clause('VALID UNTIL', literal, settings.valid_until),
  ];
  await psql.transaction([
    `${verb} ROLE ${identifier(name)}${options.join('')}`,
    ...(settings.groups ?? []).map((group) => `GRANT ${identifier(group)} TO ${identifier(name)}`),
  ]);
}

export const dropRole = (psql: Psql, name: string): Promise<string> => psql.run(`DROP ROLE ${identifier(name)}`);
