import { type Context, ExecutionError, PrerequisiteError } from '@brine/sdk';
import { str } from '@brine/value';
import { requireProgram } from '../shared/commands/prerequisites.ts';
import { runTool } from '../shared/commands/tool.ts';
import { literal } from './sql.ts';

export type Connection = Partial<
  Record<'user' | 'host' | 'port' | 'maintenance_db' | 'password' | 'runas', string | undefined>
>;
export type Row = Record<string, string | number | boolean | null | string[]>;

const OPTIONS = ['--no-psqlrc', '--no-password', '--quiet', '--no-align', '--tuples-only'];
const VARIABLES = ['--set=ON_ERROR_STOP=1', '--set=VERBOSITY=default', '--set=SHOW_CONTEXT=never'];
const CSV_FIELD = /(?:"((?:[^"]|"")*)"|([^,\n]*))([,\n])/g;

/** psql's exit code when it gets no session: the server is not up, or does not know the role or its password. */
const NO_SESSION = 2;
/** From Debian's wrapper, which is installed before psql and any cluster are. */
const NO_CLUSTER =
  /You must install at least one postgresql-client|No existing (local )?cluster|Invalid data directory/;

class NoDatabaseError extends PrerequisiteError {}

/** Nothing is in a database that does not exist. */
export function unlessNoDatabase<T>(reading: Promise<T>): Promise<T | undefined> {
  return reading.catch((error: unknown) => {
    if (error instanceof NoDatabaseError) return undefined;
    throw error;
  });
}

/** One database of a server, through psql. SQL goes on standard input, and the connection in the environment. */
export class Psql {
  readonly context: Context;
  readonly #connection: Connection;

  constructor(context: Context, connection: Connection) {
    this.context = context;
    this.#connection = connection;
  }

  in(database: string): Psql {
    return new Psql(this.context, { ...this.#connection, maintenance_db: database });
  }

  async #option(name: string): Promise<string | undefined> {
    return str((await this.context.call('config.option', [`postgres.${name}`])) ?? '') || undefined;
  }

  async run(sql: string): Promise<string> {
    const given = this.#connection;
    const host = given.host ?? (await this.#option('host'));
    const runas = given.runas ?? (!host || host.startsWith('/') ? 'postgres' : undefined);
    const password = given.password ?? (await this.#option('pass'));
    if (password) this.context.secrets.add(password);
    const settings = {
      PGHOST: host,
      PGPORT: given.port ?? (await this.#option('port')),
      PGUSER: given.user ?? (await this.#option('user')) ?? runas,
      PGDATABASE: given.maintenance_db ?? (await this.#option('maintenance_db')) ?? 'postgres',
      PGPASSWORD: password,
      PGCLIENTENCODING: 'UTF8',
    };
    const env = Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined));
    const folder = await this.#option('bins_dir');
    const program = requireProgram('psql', ...(folder ? [`${folder}/psql`] : []));
    const result = await runTool(this.context, [program, ...OPTIONS, ...VARIABLES], {
      user: runas,
      env,
      stdin: `${sql};\n`,
    });
    if (result.retcode === 0) return result.stdout;
    // The server's excerpt of the statement may hold part of a password's hash.
    const said = this.context.secrets.mask(result.stderr.replace(/^LINE \d+:.*\n.*\^$/gm, '').trim());
    if (/FATAL: +database ".*" does not exist/s.test(said)) throw new NoDatabaseError(`PostgreSQL: ${said}`);
    const Failure = result.retcode === NO_SESSION || NO_CLUSTER.test(said) ? PrerequisiteError : ExecutionError;
    throw new Failure(`PostgreSQL: ${said}`);
  }

  /** All of the statements take effect, or none. */
  async transaction(statements: string[]): Promise<void> {
    await this.run(['BEGIN', ...statements, 'COMMIT'].join(';\n'));
  }

  async rows<T extends Row = Row>(query: string): Promise<T[]> {
    return JSON.parse((await this.run(`SELECT pg_catalog.json_agg(found) FROM (${query}) found`)) || '[]');
  }

  /** The rows of a query that has a `name` column, by that name and without it. */
  async byName<T extends Row = Row>(query: string): Promise<Map<string, T>> {
    const rows = await this.rows<T & { name: string }>(query);
    return new Map(rows.map(({ name, ...rest }) => [name, rest as Row as T]));
  }

  /** A user's own query, with values as text. `\gexec` sends it as it is, so psql finds no commands of its own in it. */
  async query(query: string, write: boolean): Promise<Row[]> {
    const copy = `COPY (${query.trim().replace(/;$/, '')}\n) TO STDOUT WITH CSV HEADER`;
    const csv = await this.run(`SET default_transaction_read_only = ${!write};\nSELECT ${literal(copy)} \\gexec\n`);
    const records: string[][] = [[]];
    for (const [, quoted, plain = '', end] of `${csv}\n`.matchAll(CSV_FIELD)) {
      records.at(-1)?.push(quoted?.replaceAll('""', '"') ?? plain);
      if (end === '\n') records.push([]);
    }
    const [columns = [], ...rows] = records.slice(0, -1);
    return rows.map((row) => Object.fromEntries(columns.map((column, at) => [column, row[at] ?? ''])));
  }
}
