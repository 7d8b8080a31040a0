import { type Args, ExecutionError, PrerequisiteError, param } from '@brine/sdk';
import { str } from '@brine/value';
import type { Psql } from './psql.ts';
import { identifier, literal } from './sql.ts';

/** Each kind's catalog, the prefix of its columns, its letter for `acldefault`, and what ALL means. */
const KINDS = {
  table: ['pg_class', 'rel', 'r', 'INSERT SELECT UPDATE DELETE TRUNCATE REFERENCES TRIGGER'],
  sequence: ['pg_class', 'rel', 's', 'SELECT UPDATE USAGE'],
  schema: ['pg_namespace', 'nsp', 'n', 'USAGE CREATE'],
  database: ['pg_database', 'dat', 'd', 'CREATE TEMPORARY CONNECT'],
  tablespace: ['pg_tablespace', 'spc', 't', 'CREATE'],
  language: ['pg_language', 'lan', 'l', 'USAGE'],
  function: ['pg_proc', 'pro', 'f', 'EXECUTE'],
} as const;
type Kind = keyof typeof KINDS;
const MEMBER = 'MEMBER';
const objectType = param.choice([...(Object.keys(KINDS) as Kind[]), 'group'], 'Its kind.').shape;

export const privilegeParams = {
  name: param.text('The role, or `public`.'),
  object_name: param.text('The object. `ALL` is every table, sequence or function of the schema.'),
  object_type: param.custom(objectType.type, objectType.doc, (value) => objectType.read(str(value).toLowerCase())),
  privileges: param.commaList('Such as `SELECT` or `ALL`. None for a group.').default([]),
  grant_option: param.flag('The role may pass them on.').default(false),
  prepend: param.text('The schema of a table, sequence or function.').default('public'),
};
export type PrivilegeArgs = Args<typeof privilegeParams>;
type Subject = Pick<PrivilegeArgs, 'object_name' | 'object_type' | 'prepend'>;

/** A row for each privilege on each object, and one of nulls for an object with none. `target` is quoted by the server. */
type Entry = { target: string; role: string | null; privilege: string | null; grantable: boolean | null };

function selection(kind: Kind, { object_name: name, prepend }: Subject): [target: string, condition: string] {
  const prefix = KINDS[kind][1];
  const named = `${prefix}name::text = ${literal(name)}`;
  if (prefix !== 'rel' && prefix !== 'pro') return [`quote_ident(${prefix}name)`, named];
  const inSchema = `${prefix}namespace = (SELECT oid FROM pg_namespace WHERE nspname::text = ${literal(prepend)})`;
  const scope = name === 'ALL' ? inSchema : `${inSchema} AND ${named}`;
  if (prefix === 'rel') {
    return [
      'o.oid::regclass::text',
      `${scope} AND relkind IN (${kind === 'table' ? "'r', 'p', 'v', 'm', 'f'" : "'S'"})`,
    ];
  }
  const exact = `o.oid = to_regprocedure(${literal(`${identifier(prepend)}.${name}`)})`;
  return ['o.oid::regprocedure::text', name.includes('(') ? exact : scope];
}

export function readEntries(psql: Psql, subject: Subject): Promise<Entry[]> {
  const { object_type: kind, object_name: name } = subject;
  if (kind === 'group') {
    return psql.rows(`SELECT quote_ident(rolname) AS target, pg_get_userbyid(member) AS role, '${MEMBER}' AS privilege,
      admin_option AS grantable FROM pg_roles r LEFT JOIN pg_auth_members ON roleid = r.oid WHERE rolname::text = ${literal(name)}`);
  }
  const [catalog, prefix, letter] = KINDS[kind];
  const [target, condition] = selection(kind, subject);
  const acl = `coalesce(${prefix}acl, acldefault('${letter}', ${kind === 'database' ? 'datdba' : `${prefix}owner`}))`;
  return psql.rows(`SELECT ${target} AS target, CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END AS role,
    privilege_type AS privilege, is_grantable AS grantable
    FROM ${catalog} o LEFT JOIN LATERAL aclexplode(nullif(${acl}::text, '{}')::aclitem[]) ON true WHERE ${condition}`);
}

/** The privileges by their full names. They are keywords, which cannot be quoted, so only known ones pass. */
function privilegesOf({ object_type: kind, privileges }: PrivilegeArgs, action: 'grant' | 'revoke'): string[] {
  if (kind === 'group') {
    if (privileges.length > 0)
      throw new ExecutionError('The privileges option should not be set for object_type group');
    return [MEMBER];
  }
  const all = KINDS[kind][3].split(' ');
  const asked = privileges.map((name) => name.toUpperCase().replace(/^TEMP$/, 'TEMPORARY'));
  const allowed = [...all, 'ALL', ...(kind === 'table' ? ['MAINTAIN'] : [])];
  if (asked.length === 0 || asked.some((name) => !allowed.includes(name))) {
    throw new ExecutionError(`Invalid privilege(s) '${privileges}' for a ${kind}: choose from ${allowed.join(', ')}`);
  }
  // Only PostgreSQL 17 and later have MAINTAIN, so ALL does not demand it, but does take it away.
  if (!asked.includes('ALL')) return asked;
  return action === 'revoke' ? allowed.filter((name) => name !== 'ALL') : all;
}

const roleOf = ({ name }: PrivilegeArgs): string => (name.toLowerCase() === 'public' ? 'public' : name);

/** The objects on which the role lacks one of the privileges (to `grant`), or has one (to `revoke`). */
export async function objectsToChange(psql: Psql, args: PrivilegeArgs, action: 'grant' | 'revoke'): Promise<string[]> {
  const wanted = privilegesOf(args, action);
  const entries = await readEntries(psql, args);
  if (entries.length === 0 && action === 'grant' && args.object_name !== 'ALL') {
    throw new PrerequisiteError(`The ${args.object_type} ${args.object_name} does not exist`);
  }
  const held = new Map(entries.map(({ target }) => [target, new Set<string | null>()]));
  for (const { target, role, privilege, grantable } of entries) {
    if (role === roleOf(args) && (grantable || !args.grant_option)) held.get(target)?.add(privilege);
  }
  const differs = (has: Set<string | null>): boolean => wanted.some((name) => has.has(name) === (action === 'revoke'));
  return [...held].filter(([, has]) => differs(has)).map(([target]) => target);
}

export async function changePrivileges(psql: Psql, args: PrivilegeArgs, action: 'grant' | 'revoke'): Promise<void> {
  const targets = (await objectsToChange(psql, args, action)).join(', ');
  if (!targets) return;
  const isGroup = args.object_type === 'group';
  const list = args.privileges.some((name) => name.toUpperCase() === 'ALL')
    ? 'ALL'
    : privilegesOf(args, action).join(', ');
  const kind = args.object_type === 'function' ? 'ROUTINE' : args.object_type;
  const what = isGroup ? targets : `${list} ON ${kind} ${targets}`;
  const role = identifier(roleOf(args));
  const option = args.grant_option ? ` WITH ${isGroup ? 'ADMIN' : 'GRANT'} OPTION` : '';
  await psql.run(action === 'grant' ? `GRANT ${what} TO ${role}${option}` : `REVOKE ${what} FROM ${role}`);
  // The server only warns about what the connected role may not give or take.
  const left = await objectsToChange(psql, args, action);
  if (left.length > 0)
    throw new ExecutionError(`The connected role could not ${action} the privileges on ${left.join(', ')}`);
}
