import { which } from '@brine/runtime';
import { type Args, type ExecutionFunction, type ExecutionModule, type Params, param } from '@brine/sdk';
import type { Plain } from '@brine/value';
import { type Connection, connectionParams, Mysql } from './client.ts';
import { databaseParams, dropDatabase, findDatabase, writeDatabase } from './databases.ts';
import { addGrant, grantParams, hasGrant, revokeGrant, showGrants, ssl_option } from './grants.ts';
import { readScript, runQuery } from './query.ts';
import { identifier } from './sql.ts';
import { credentialParams, credentialsMatch, dropUser, findUser, hasSecret, host, logIn, writeUser } from './users.ts';

const { name } = databaseParams;
const who = { user: grantParams.user, host };
const credentials = { ...who, ...credentialParams };

/** A body that gives nothing gives True. */
function connected<P extends Params>(
  doc: string,
  params: P,
  body: (mysql: Mysql, args: Args<P>) => Promise<unknown>,
): ExecutionFunction {
  return {
    doc,
    params: { ...params, ...connectionParams },
    lenient: true,
    run: async (args, context) =>
      ((await body(new Mysql(context, args as Connection), args as Args<P>)) as Plain) ?? true,
  };
}

const firstRow = (doc: string, sql: string): ExecutionFunction =>
  connected(doc, {}, async (mysql) => (await mysql.rows(sql))[0] ?? []);

export const mysqlFunctions: ExecutionModule = {
  doc: 'Databases, users and privileges of MySQL and MariaDB.',
  unavailable: () =>
    which('mariadb') || which('mysql') ? undefined : 'Neither the mariadb nor the mysql client is installed.',
  functions: {
    version: connected("The server's version.", {}, (mysql) => mysql.version()),
    query: connected('Runs SQL. Values come as text.', { database: name, query: param.text('The SQL.') }, runQuery),
    file_query: connected(
      'Runs a file of SQL.',
      { database: name, file_name: param.text('Its path or URL.') },
      async (mysql, args) => runQuery(mysql, { ...args, query: await readScript(mysql.context, args.file_name) }),
    ),
    status: connected("The server's counters.", {}, async (mysql) =>
      Object.fromEntries((await mysql.table('SHOW STATUS')).slice(1)),
    ),
    processlist: connected("The server's threads.", {}, (mysql) => mysql.rows('SHOW FULL PROCESSLIST')),
    showvariables: connected("The session's variables.", {}, (mysql) => mysql.rows('SHOW VARIABLES')),
    showglobal: connected("The server's variables.", {}, (mysql) => mysql.rows('SHOW GLOBAL VARIABLES')),
    get_master_status: firstRow('The position of the binary log.', 'SHOW MASTER STATUS'),
    get_slave_status: firstRow('The state of replication.', 'SHOW SLAVE STATUS'),

    db_list: connected('The databases.', {}, (mysql) => mysql.column('SHOW DATABASES')),
    db_exists: connected('Whether a database exists.', { name }, async (mysql, args) =>
      Boolean(await findDatabase(mysql, args.name)),
    ),
    db_get: connected(
      "A database's character set and collation.",
      { name },
      async (mysql, args) => (await findDatabase(mysql, args.name)) ?? {},
    ),
    db_tables: connected("A database's tables, or False if it does not exist.", { name }, async (mysql, args) =>
      (await findDatabase(mysql, args.name)) ? mysql.column(`SHOW TABLES IN ${identifier(args.name)}`) : false,
    ),
    db_create: connected('Creates a database. False if it exists.', databaseParams, async (mysql, args) =>
      (await findDatabase(mysql, args.name)) ? false : writeDatabase(mysql, 'CREATE', args),
    ),
    alter_db: connected("Changes a database's character set and collation.", databaseParams, (mysql, args) =>
      writeDatabase(mysql, 'ALTER', args),
    ),
    db_remove: connected('Removes a database. False if it does not exist.', { name }, async (mysql, args) =>
      (await findDatabase(mysql, args.name)) ? dropDatabase(mysql, args.name) : false,
    ),

    user_list: connected('The users.', {}, (mysql) => mysql.rows('SELECT User, Host FROM mysql.user')),
    user_info: connected(
      "A user's row of `mysql.user`, or False.",
      who,
      async (mysql, args) => (await findUser(mysql, args)) ?? false,
    ),
    user_exists: connected(
      'Whether a user exists, and has the password if one is given.',
      credentials,
      async (mysql, args) => {
        const found = await findUser(mysql, args);
        return (
          found !== undefined && (!(hasSecret(args) || args.allow_passwordless) || credentialsMatch(mysql, found, args))
        );
      },
    ),
    user_create: connected('Creates a user. False if it exists.', credentials, async (mysql, args) =>
      (await findUser(mysql, args)) ? false : writeUser(mysql, 'CREATE', args, args),
    ),
    user_chpass: connected("Changes a user's password.", credentials, (mysql, args) =>
      writeUser(mysql, 'ALTER', args, args),
    ),
    user_remove: connected('Removes a user.', who, dropUser),
    verify_login: connected(
      'Whether a user can log in.',
      { user: who.user, password: credentialParams.password },
      async (mysql, args) => Boolean(await logIn(mysql, args.user, args.password ?? '')),
    ),

    user_grants: connected(
      "A user's grants, or False.",
      who,
      async (mysql, args) => (await showGrants(mysql, args)) ?? false,
    ),
    grant_exists: connected('Whether a user has all of these privileges.', grantParams, hasGrant),
    grant_add: connected('Grants privileges.', { ...grantParams, ssl_option }, (mysql, args) =>
      addGrant(mysql, args, args.ssl_option),
    ),
    grant_revoke: connected('Revokes privileges.', grantParams, revokeGrant),
  },
};
