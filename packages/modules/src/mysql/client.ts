import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { withTemporaryFolder } from '@brine/runtime';
import { type Args, type Context, ExecutionError, type Param, PrerequisiteError, param } from '@brine/sdk';
import { str, type Value } from '@brine/value';
import { requireProgram } from '../shared/commands/prerequisites.ts';
import { longOptions, runTool } from '../shared/commands/tool.ts';
import { isFile } from '../shared/fs/paths.ts';
import { readTextFile } from '../shared/fs/text.ts';

/** An empty text is a setting: it keeps the minion's option from being used. */
const readSetting = (value: Value): string => (value === false ? '' : param.text('').shape.read(value));

const setting = (doc: string, option: string): Param<string | undefined> =>
  param.custom('text', `${doc} Default: the option \`mysql.${option}\`.`, readSetting).optional();

export const connectionParams = {
  connection_host: setting('The server.', 'host'),
  connection_port: setting('Its port.', 'port'),
  connection_unix_socket: setting('Its socket.', 'unix_socket'),
  connection_user: setting('The user to connect as.', 'user'),
  connection_pass: setting('Its password.', 'pass'),
  connection_db: setting('The database to start in.', 'db'),
  connection_default_file: setting('An option file with these settings.', 'default_file'),
  connection_default_group: setting('A group of that file to read besides `client`.', 'default_group'),
  connection_charset: param.ignored('The connection is in utf8mb4, which holds any text.'),
  connection_use_unicode: param.ignored('Text is always Unicode.'),
};

export type Connection = Partial<Args<typeof connectionParams>>;
export type Row = Record<string, string>;

/** The server's or the client's number for an error. */
export const errorNumber = (error: unknown): number | undefined =>
  error instanceof ExecutionError ? Number(/^MySQL: ERROR (\d+)/.exec(error.message)?.[1]) : undefined;

/** No session: the server is not up, or the account, its password, the first database or the option file is not there. */
const NO_SESSION = /^ERROR (104[59]|1130|1698|200[2356]|2013)\b|Could not open required defaults file/;

type Setting = 'host' | 'port' | 'unix_socket' | 'user' | 'pass' | 'db' | 'default_file' | 'default_group';

/** Modes such as NO_BACKSLASH_ESCAPES and ANSI_QUOTES would change how our SQL is read, and how grants are shown. */
const OWN_MODE = "SET SESSION sql_mode = 'STRICT_ALL_TABLES', sql_quote_show_create = 1;";
const UNESCAPED: Record<string, string> = { '0': '\0', n: '\n', t: '\t' };

/** A server, through its client program. SQL goes on standard input, and the password in the environment. */
export class Mysql {
  readonly context: Context;
  readonly connection: Connection;

  constructor(context: Context, connection: Connection) {
    this.context = context;
    this.connection = connection;
  }

  /** An option file that is named in the call is not mixed with the minion's options. */
  async setting(name: Setting): Promise<string | undefined> {
    const given = this.connection[`connection_${name}`];
    if (given !== undefined || this.connection.connection_default_file) return given || undefined;
    return str((await this.context.call('config.option', [`mysql.${name}`])) ?? '') || undefined;
  }

  async run(sql: string, mode = OWN_MODE): Promise<string> {
    const file = await this.setting('default_file');
    const group = file && (await this.setting('default_group'));
    if (!group || group === 'client' || !isFile(file)) return this.#run(sql, mode, file);
    // The program reads only its own groups, so it gets a private copy in which this one has such a name.
    const { text } = await readTextFile(file);
    return withTemporaryFolder('brine-mysql-', async (folder) => {
      const copy = join(folder, 'options.cnf');
      await writeFile(copy, text.replaceAll(`[${group}]`, '[client]'), { mode: 0o600 });
      return this.#run(sql, mode, copy);
    });
  }

  async #run(sql: string, mode: string, file: string | undefined): Promise<string> {
    const password = await this.setting('pass');
    if (password) this.context.secrets.add(password);
    const options = longOptions({
      ...(file ? { 'defaults-file': file } : { 'no-defaults': true }),
      host: await this.setting('host'),
      port: await this.setting('port'),
      socket: await this.setting('unix_socket'),
      user: await this.setting('user'),
      database: await this.setting('db'),
      'default-character-set': 'utf8mb4',
      batch: true,
      // Turns off the client's own commands, such as `\!`.
      'binary-mode': true,
      'column-names': true,
      'skip-force': true,
    });
    const argv = [requireProgram('mariadb', 'mysql'), ...options];
    const { retcode, stdout, stderr } = await runTool(this.context, argv, {
      env: { MYSQL_PWD: password },
      stdin: `${mode}\n${sql}\n;\n`,
    });
    if (retcode === 0) return stdout;
    // The client repeats the statement, and the server quotes it, password and all.
    const said = (/^ERROR \d+.*/ms.exec(stderr)?.[0] ?? stderr).replace(/ near '.*/s, '').replace(/ at line \d+/, '');
    const Failure = NO_SESSION.test(said) ? PrerequisiteError : ExecutionError;
    throw new Failure(this.context.secrets.mask(`MySQL: ${said}`));
  }

  /** The names of the columns, then the rows. Empty if there are no rows. */
  async table(sql: string, mode = OWN_MODE): Promise<string[][]> {
    const output = await this.run(sql, mode);
    const cell = (text: string): string => text.replace(/\\(.)/g, (_, letter: string) => UNESCAPED[letter] ?? letter);
    return output === '' ? [] : output.split('\n').map((line) => line.split('\t').map(cell));
  }

  async rows(sql: string): Promise<Row[]> {
    const [columns = [], ...rows] = await this.table(sql);
    return rows.map((row) => Object.fromEntries(columns.map((column, at) => [column, row[at] ?? ''])));
  }

  async column(sql: string): Promise<string[]> {
    return (await this.table(sql)).slice(1).map(([first = '']) => first);
  }

  async version(): Promise<string> {
    return (await this.column('SELECT VERSION()')).join('');
  }
}
