import { failed, type Plan, param, type StateModule, settled } from '@brine/sdk';
import { planAction, planRemoval } from '../shared/action-plan.ts';
import {
  alterDatabase,
  createDatabase,
  createSchema,
  databaseParams,
  dropDatabase,
  dropSchema,
  listDatabases,
  listSchemas,
  owner_recurse,
} from './databases.ts';
import { dropExtension, dropParams, extensionParams, extensionSteps, installedExtensions } from './extensions.ts';
import { postgresState } from './params.ts';
import { changePrivileges, objectsToChange, type PrivilegeArgs, privilegeParams } from './privileges.ts';
import { type Psql, unlessNoDatabase } from './psql.ts';
import { identifier, literal } from './sql.ts';

const database = param.text('The database.');
const schema = { dbname: database, name: param.text('The schema.') };

/** `en_US.UTF-8` and `en_US.utf8` are one locale. */
const isOtherLocale = (wanted: string | undefined, found: string): boolean =>
  Boolean(wanted) && wanted?.toLowerCase().replace('-', '') !== found.toLowerCase().replace('-', '');

export const databaseStates: StateModule = {
  doc: "PostgreSQL's databases.",
  functions: {
    present: postgresState(
      'Makes sure that a database exists.',
      'Database {} is set to be created',
      { name: database, ...databaseParams, owner_recurse },
      async (psql, args) => {
        const { name, encoding } = args;
        const found = (await listDatabases(psql)).get(name);
        if (!found) {
          return planAction(
            name,
            'Present',
            [
              `Database ${name} is set to be created`,
              `The database ${name} has been created`,
              `Failed to create database ${name}`,
            ],
            () => createDatabase(psql, name, args),
          );
        }
        const isOtherEncoding =
          encoding &&
          encoding !== found.Encoding &&
          (await psql.run(`SELECT pg_encoding_to_char(pg_char_to_encoding(${literal(encoding)}))`)) !== found.Encoding;
        if (
          isOtherEncoding ||
          isOtherLocale(args.lc_collate, found.Collate) ||
          isOtherLocale(args.lc_ctype, found.Ctype)
        ) {
          const actual = `encoding ${found.Encoding}, lc_collate ${found.Collate}, lc_ctype ${found.Ctype}`;
          return failed(`Database ${name} has wrong parameters which couldn't be changed on fly. It has ${actual}`);
        }
        const owner = args.owner === found.Owner ? undefined : args.owner;
        const tablespace = args.tablespace === found.Tablespace ? undefined : args.tablespace;
        if (!owner && !tablespace) return settled(`Database ${name} is already present`);
        return planAction(
          name,
          'Parameters changed',
          [
            `Database ${name} exists, but parameters need to be changed`,
            `Parameters for database ${name} have been changed`,
            `Failed to change parameters for database ${name}`,
          ],
          () => alterDatabase(psql, name, { owner, tablespace }, args.owner_recurse),
        );
      },
    ),
    absent: postgresState(
      'Makes sure that a database does not exist.',
      'Database {} is set to be removed',
      { name: database },
      async (psql, { name }) =>
        planRemoval(name, `Database ${name}`, (await listDatabases(psql)).has(name), () => dropDatabase(psql, name)),
    ),
  },
};

export const schemaStates: StateModule = {
  doc: "PostgreSQL's schemas.",
  functions: {
    present: postgresState(
      'Makes sure that a schema exists.',
      'Schema {} is set to be created',
      { ...schema, owner: databaseParams.owner },
      async (server, { dbname, name, owner }) => {
        const psql = server.in(dbname);
        const found = (await listSchemas(psql)).get(name);
        if (found && (!owner || owner === found.owner))
          return settled(`Schema ${name} already exists in database ${dbname}`);
        const verb = `${found ? 'updated' : 'created'} in database ${dbname}`;
        return planAction(
          name,
          found ? { owner } : 'Present',
          [
            `Schema ${name} is set to be ${verb}.`,
            `Schema ${name} has been ${verb}`,
            `Failed to ${found ? 'update' : 'create'} schema ${name}`,
          ],
          () =>
            found && owner
              ? psql.run(`ALTER SCHEMA ${identifier(name)} OWNER TO ${identifier(owner)}`)
              : createSchema(psql, name, owner),
        );
      },
    ),
    absent: postgresState(
      'Makes sure that a schema does not exist. One that is not empty is an error.',
      'Schema {} is set to be removed',
      schema,
      async (server, { dbname, name }) => {
        const found = (await unlessNoDatabase(listSchemas(server.in(dbname))))?.has(name);
        return planRemoval(
          name,
          `Schema ${name}`,
          found,
          () => dropSchema(server.in(dbname), name),
          `database ${dbname}`,
        );
      },
    ),
  },
};

export const extensionStates: StateModule = {
  doc: "PostgreSQL's extensions, in the database that `maintenance_db` names.",
  functions: {
    present: postgresState(
      'Makes sure that an extension is installed.',
      'Extension {} is set to be installed',
      extensionParams,
      async (psql, args) => {
        const { name } = args;
        const { isNew, statements } = await extensionSteps(psql, args);
        if (statements.length === 0) return settled(`Extension ${name} is already present`);
        const verb = isNew ? 'installed' : 'upgraded';
        return planAction(
          name,
          isNew ? 'Installed' : 'Upgraded',
          [
            `Extension ${name} is set to be ${verb}`,
            `The extension ${name} has been ${verb}`,
            `Failed to ${isNew ? 'install' : 'upgrade'} extension ${name}`,
          ],
          () => psql.transaction(statements),
        );
      },
    ),
    absent: postgresState(
      'Makes sure that an extension is not installed.',
      'Extension {} is set to be removed',
      dropParams,
      async (psql, args) => {
        const found = (await unlessNoDatabase(installedExtensions(psql)))?.has(args.name);
        return planRemoval(args.name, `Extension ${args.name}`, found, () => dropExtension(psql, args));
      },
    ),
  },
};

async function planPrivileges(psql: Psql, args: PrivilegeArgs, action: 'grant' | 'revoke'): Promise<Plan> {
  const grants = action === 'grant';
  const objects = objectsToChange(psql, args, action);
  if (!(await (grants ? objects : unlessNoDatabase(objects)))?.length) {
    return settled(`The requested privilege(s) are ${grants ? 'already set' : 'not set so cannot be revoked'}`);
  }
  const list = `privilege(s): ${args.privileges.join(',') || args.object_name}`;
  const verb = `${grants ? 'granted to' : 'revoked from'} ${args.name}`;
  return planAction(
    args.name,
    grants ? 'Present' : 'Absent',
    [
      `The ${list} are set to be ${verb}`,
      `The ${list} have been ${verb}`,
      `Failed to ${action} ${list} ${grants ? 'to' : 'from'} ${args.name}`,
    ],
    () => changePrivileges(psql, args, action),
  );
}

export const privilegeStates: StateModule = {
  doc: "Privileges of PostgreSQL's roles, in the database that `maintenance_db` names.",
  functions: {
    present: postgresState(
      'Makes sure that a role has privileges.',
      'The privilege(s) are set to be granted to {}',
      privilegeParams,
      (psql, args) => planPrivileges(psql, args, 'grant'),
    ),
    absent: postgresState(
      'Makes sure that a role has none of these privileges.',
      'The privilege(s) are set to be revoked from {}',
      privilegeParams,
      (psql, args) => planPrivileges(psql, { ...args, grant_option: false }, 'revoke'),
    ),
  },
};
