import { which } from '@brine/runtime';
import { type Args, type ExecutionFunction, type ExecutionModule, type Params, param } from '@brine/sdk';
import type { Plain } from '@brine/value';
import { type Connection, connectionParams, Mysql } from './client.ts';
import { databaseParams, dropDatabase, findDatabase, writeDatabase } from './databases.ts';
import { addGrant, grantParams, hasGrant, revokeGrant, showGrants, ssl_option } from './grants.ts';
import { readScript, runQuery } from './query.ts';
import { identifier, literal } from './sql.ts';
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

function upkeep(verb: 'CHECK' | 'OPTIMIZE' | 'REPAIR'): ExecutionFunction {
  const params = { name, table: param.text('Default: each table of the database.').optional() };
  return connected(`Runs ${verb} TABLE, and gives the server's report.`, params, async (mysql, args) => {
    const run = (table: string): Promise<Plain> =>
      mysql.rows(`${verb} TABLE ${identifier(args.name)}.${identifier(table)}`);
    if (args.table) return run(args.table);
    const reports: Plain[] = [];
    for (const table of await mysql.column(`SHOW TABLES IN ${identifier(args.name)}`)) reports.push(await run(table));
    return reports;
  });
}

const plugin = { name: param.text('The plugin.') };

async function pluginStatus(mysql: Mysql, wanted: string): Promise<string> {
  const sql = `SELECT PLUGIN_STATUS FROM information_schema.PLUGINS WHERE PLUGIN_NAME = ${literal(wanted)}`;
  return (await mysql.column(sql))[0] ?? '';
}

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

    plugins_list: connected("The server's plugins.", {}, async (mysql) =>
      (await mysql.table('SHOW PLUGINS')).slice(1).map((row) => ({ name: row[0], status: row[1] })),
    ),
    plugin_status: connected("A plugin's status, or empty text.", plugin, (mysql, args) =>
      pluginStatus(mysql, args.name),
    ),
    plugin_add: connected(
      'Installs a plugin, unless it is there.',
      { ...plugin, soname: param.text('Its library. Default: its name, with `.so`.').optional() },
      async (mysql, args) => {
        if (await pluginStatus(mysql, args.name)) return;
        await mysql.run(`INSTALL PLUGIN ${identifier(args.name)} SONAME ${literal(args.soname ?? `${args.name}.so`)}`);
      },
    ),
    plugin_remove: connected('Uninstalls a plugin, if it is there.', plugin, async (mysql, args) => {
      if (await pluginStatus(mysql, args.name)) await mysql.run(`UNINSTALL PLUGIN ${identifier(args.name)}`);
    }),

    db_check: upkeep('CHECK'),
    db_optimize: upkeep('OPTIMIZE'),
    db_repair: upkeep('REPAIR'),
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
