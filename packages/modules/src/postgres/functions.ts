import { which } from '@brine/runtime';
import { type Args, type ExecutionFunction, type ExecutionModule, type Params, param } from '@brine/sdk';
import { Dict, type Plain, toValue } from '@brine/value';
import { optionalText } from '../shared/optional.ts';
import { clusterFunctions } from './clusters.ts';
import {
  alterDatabase,
  createDatabase,
  createSchema,
  databaseParams,
  dropDatabase,
  dropSchema,
  handOver,
  listDatabases,
  listSchemas,
  owner_recurse,
} from './databases.ts';
import { datadirFunctions } from './datadirs.ts';
import {
  availableExtensions,
  dropExtension,
  dropParams,
  extensionParams,
  extensionSteps,
  installedExtensions,
} from './extensions.ts';
import { connection, connectState, flag, stateConnection } from './params.ts';
import { changePrivileges, objectsToChange, privilegeParams, readEntries } from './privileges.ts';
import { type Connection, Psql } from './psql.ts';
import { dropRole, findRole, listRoles, roleParams, rolePassword as rolepassword, writeRole } from './roles.ts';
import { identifier } from './sql.ts';
import { alterTablespace, createTablespace, dropTablespace, listTablespaces, tablespaceParams } from './tablespaces.ts';

type Body<P extends Params> = (psql: Psql, args: Args<P>) => Promise<Plain>;

const name = param.text('Its name.');
const dbname = param.text('The database.');
const return_password = flag("Include the password's hash.");
const { runas, ...server } = connection;
const { user, host, port, maintenance_db, password } = server;
const { createdb, createroles, encrypted, superuser, replication, inherit, login, connlimit, valid_until, groups } =
  roleParams;
const { db_user, db_password, db_host, db_port } = stateConnection;
const done = (work: Promise<unknown>): Promise<true> => work.then(() => true);
const mapping = async (rows: Promise<Map<string, Plain>>): Promise<Dict> =>
  new Dict([...(await rows)].map(([key, row]) => [key, toValue(row)]));

/** The connection's arguments that `first` lacks follow it, as in Salt's signatures. */
function connected<P extends Params, Q extends Params>(
  doc: string,
  [first, last]: [P, Q?],
  body: Body<P & Q>,
): ExecutionFunction {
  return {
    doc,
    params: { ...first, ...connection, ...last },
    run: (args, context) => body(new Psql(context, args as Connection), args as Args<P & Q>),
  };
}

function inDatabase<P extends Params>(doc: string, params: P, body: Body<P>): ExecutionFunction {
  return {
    doc,
    params: { dbname, ...params, user: runas, db_user, db_password, db_host, db_port, maintenance_db },
    run: (args, context) =>
      body(connectState(context, args as Args<typeof stateConnection>).in(args.dbname as string), args as Args<P>),
  };
}

type RoleSignature = Omit<typeof roleParams, 'createdb' | 'createroles'> & { rolepassword: typeof rolepassword };

const role = (kind: string) => ({ name: name.alias(`${kind}name`), ...server, createdb, createroles });
const userEnding = { replication, rolepassword, valid_until, groups, runas };
const groupEnding = { superuser, replication, rolepassword, groups, runas, connlimit, valid_until };

function createRole(kind: 'user' | 'group', params: RoleSignature): ExecutionFunction {
  return connected(`Creates a ${kind}.`, [{ ...role(kind), ...params }], (psql, args) =>
    done(writeRole(psql, 'CREATE', args.name, { ...args, login: args.login ?? kind === 'user' })),
  );
}

function updateRole(kind: 'user' | 'group', params: RoleSignature): ExecutionFunction {
  return connected(`Changes a ${kind}.`, [{ ...role(kind), ...params }], (psql, args) =>
    done(writeRole(psql, 'ALTER', args.name, args)),
  );
}

function removeRole(kind: 'user' | 'group'): ExecutionFunction {
  return connected(`Removes a ${kind}.`, [{ name: role(kind).name }], (psql, args) => done(dropRole(psql, args.name)));
}

const listLanguages = async (psql: Psql): Promise<string[]> => [
  ...(await psql.byName('SELECT lanname AS name FROM pg_catalog.pg_language')).keys(),
];

/** PostgreSQL's own languages are extensions, and cannot be dropped apart from those. */
function changeLanguage(verb: 'CREATE' | 'DROP', doc: string): ExecutionFunction {
  return connected(doc, [{ name, maintenance_db }], async (psql, args) => {
    if ((await listLanguages(psql)).includes(args.name) === (verb === 'CREATE')) return false;
    const isExtension = verb === 'CREATE' || (await installedExtensions(psql)).has(args.name);
    return done(psql.run(`${verb} ${isExtension ? 'EXTENSION' : 'LANGUAGE'} ${identifier(args.name)}`));
  });
}

const { grant_option, prepend, ...grant } = privilegeParams;
const { object_type } = grant;
const objectPlace = { prepend, maintenance_db, user, host, port, password, runas };
const granting = { ...grant, grant_option, ...objectPlace };

export const postgresFunctions: ExecutionModule = {
  doc: "PostgreSQL's databases, roles, schemas, extensions and privileges.",
  unavailable: ({ options }) =>
    which('psql') || options['postgres.bins_dir'] !== undefined ? undefined : 'The psql program is not installed.',
  functions: {
    version: connected("The server's version.", [{}], (psql) => psql.run('SHOW server_version')),
    psql_query: connected(
      'Runs a query that gives rows, and gives them with their values as text.',
      [{ query: param.text('The SQL.') }, { write: param.flag('Allow it to change data.').default(false) }],
      (psql, { query, write }) => psql.query(query, write),
    ),

    ...clusterFunctions,
    ...datadirFunctions,
    tablespace_list: connected('The tablespaces.', [{}], (psql) => mapping(listTablespaces(psql))),
    tablespace_exists: connected('Whether a tablespace exists.', [{ name }], async (psql, args) =>
      (await listTablespaces(psql)).has(args.name),
    ),
    tablespace_create: connected('Creates a tablespace.', [tablespaceParams], (psql, args) =>
      done(createTablespace(psql, args)),
    ),
    tablespace_alter: connected(
      'Changes a tablespace.',
      [
        {
          name,
          ...server,
          new_name: optionalText('Its new name.'),
          new_owner: tablespaceParams.owner,
          set_option: tablespaceParams.options,
          reset_option: optionalText('A setting to drop.'),
        },
      ],
      (psql, args) => done(alterTablespace(psql, args.name, args)),
    ),
    tablespace_remove: connected('Removes a tablespace.', [{ name }], (psql, args) =>
      done(dropTablespace(psql, args.name)),
    ),

    db_list: connected('The databases.', [{}], (psql) => mapping(listDatabases(psql))),
    db_exists: connected('Whether a database exists.', [{ name }], async (psql, args) =>
      (await listDatabases(psql)).has(args.name),
    ),
    db_create: connected('Creates a database.', [{ name, ...server, ...databaseParams }], (psql, args) =>
      done(createDatabase(psql, args.name, args)),
    ),
    db_alter: connected(
      "Changes a database's owner or tablespace.",
      [{ name, ...server, tablespace: databaseParams.tablespace, owner: databaseParams.owner, owner_recurse }],
      (psql, args) => done(alterDatabase(psql, args.name, args, args.owner_recurse)),
    ),
    db_remove: connected('Removes a database.', [{ name }], (psql, args) => done(dropDatabase(psql, args.name))),
    owner_to: connected(
      'Gives the objects in a database to a role.',
      [{ dbname, ownername: param.text('The role.'), user, host, port, password, runas }],
      (psql, args) => done(handOver(psql.in(args.dbname), args.ownername)),
    ),

    user_list: connected('The roles.', [{}, { return_password }], (psql, args) =>
      mapping(listRoles(psql, undefined, args.return_password)),
    ),
    role_get: connected('One role, or None.', [{ name }, { return_password }], async (psql, args) => {
      return (await listRoles(psql, args.name, args.return_password)).get(args.name) ?? null;
    }),
    user_exists: connected('Whether a role exists.', [{ name }], async (psql, args) =>
      Boolean(await findRole(psql, args.name)),
    ),
    user_create: createRole('user', { inherit, login, connlimit, encrypted, superuser, ...userEnding }),
    user_update: updateRole('user', { encrypted, superuser, inherit, login, connlimit, ...userEnding }),
    user_remove: removeRole('user'),
    group_create: createRole('group', { encrypted, login, inherit, ...groupEnding }),
    group_update: updateRole('group', { encrypted, inherit, login, ...groupEnding }),
    group_remove: removeRole('group'),

    schema_list: inDatabase('The schemas.', {}, (psql) => mapping(listSchemas(psql))),
    schema_get: inDatabase(
      'One schema, or None.',
      { name },
      async (psql, args) => (await listSchemas(psql)).get(args.name) ?? null,
    ),
    schema_exists: inDatabase('Whether a schema exists.', { name }, async (psql, args) =>
      (await listSchemas(psql)).has(args.name),
    ),
    schema_create: inDatabase('Creates a schema.', { name, owner: databaseParams.owner }, (psql, args) =>
      done(createSchema(psql, args.name, args.owner)),
    ),
    schema_remove: inDatabase('Removes an empty schema.', { name }, (psql, args) => done(dropSchema(psql, args.name))),

    available_extensions: connected('The extensions that can be installed.', [{}], (psql) =>
      mapping(availableExtensions(psql)),
    ),
    installed_extensions: connected('The installed extensions.', [{}], (psql) => mapping(installedExtensions(psql))),
    is_available_extension: connected('Whether an extension can be installed.', [{ name }], async (psql, args) =>
      (await availableExtensions(psql)).has(args.name),
    ),
    is_installed_extension: connected('Whether an extension is installed.', [{ name }], async (psql, args) =>
      (await installedExtensions(psql)).has(args.name),
    ),
    get_available_extension: connected(
      'An extension that can be installed, or None.',
      [{ name }],
      async (psql, args) => (await availableExtensions(psql)).get(args.name) ?? null,
    ),
    get_installed_extension: connected(
      'An installed extension, or None.',
      [{ name }],
      async (psql, args) => (await installedExtensions(psql)).get(args.name) ?? null,
    ),
    create_extension: connected('Installs, moves or upgrades an extension.', [extensionParams], async (psql, args) =>
      done(psql.transaction((await extensionSteps(psql, args)).statements)),
    ),
    drop_extension: connected('Removes an extension.', [dropParams], (psql, args) => done(dropExtension(psql, args))),

    language_list: connected(
      'The procedural languages of a database.',
      [{ maintenance_db }],
      async (psql) => new Dict((await listLanguages(psql)).map((language) => [language, language])),
    ),
    language_exists: connected('Whether a database has a language.', [{ name, maintenance_db }], async (psql, args) =>
      (await listLanguages(psql)).includes(args.name),
    ),
    language_create: changeLanguage('CREATE', 'Adds a language to a database. False if it is there already.'),
    language_remove: changeLanguage('DROP', 'Removes a language from a database. False if it is not there.'),

    privileges_list: connected(
      "Each role's privileges on an object, and whether it may pass them on.",
      [{ name, object_type, ...objectPlace }],
      async (psql, args) => {
        const roles = new Map<string, Plain>();
        for (const { role, privilege, grantable } of await readEntries(psql, { ...args, object_name: args.name })) {
          if (role === null) continue;
          roles.set(
            role,
            args.object_type === 'group' ? grantable : { ...(roles.get(role) as object), [`${privilege}`]: grantable },
          );
        }
        return Object.fromEntries(roles);
      },
    ),
    has_privileges: connected('Whether a role has all of these privileges.', [granting], async (psql, args) => {
      return (await objectsToChange(psql, args, 'grant')).length === 0;
    }),
    privileges_grant: connected('Grants privileges.', [granting], (psql, args) =>
      done(changePrivileges(psql, args, 'grant')),
    ),
    privileges_revoke: connected('Revokes privileges.', [{ ...grant, ...objectPlace, grant_option }], (psql, args) =>
      done(changePrivileges(psql, { ...args, grant_option: false }, 'revoke')),
    ),
  },
};
