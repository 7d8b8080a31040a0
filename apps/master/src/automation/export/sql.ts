import type { MasterConfig } from '@brine/config';
import type { Logger } from '@brine/runtime';
import { BrineError, isDict, messageOf, str, type Value } from '@brine/value';
import type { Connection, Setting } from './connection.ts';
import type { Destination, Outgoing, Written } from './destination.ts';
import { type Database, rowOf, type TableRow, trimmed } from './tables.ts';

const OPTION_PREFIXES: Record<Database, string> = {
  pgjsonb: 'returner.pgjsonb',
  postgres: 'returner.postgres',
  postgres_local_cache: 'master_job_cache.postgres',
  mysql: 'mysql',
};

/** In this order, as a job is as old as its results. */
const OLD_ROWS = {
  jids: 'jid IN (SELECT jid FROM salt_returns WHERE alter_time < ?)',
  salt_returns: 'alter_time < ?',
  salt_events: 'alter_time < ?',
};

interface SqlParts {
  config: MasterConfig;
  /** Gives what an `sdb://` address stands for. */
  lookUp(uri: string): Promise<Value>;
  log: Logger;
}

class RowRejected extends BrineError {}

async function has(connection: Connection, { table, cells, identity }: TableRow): Promise<boolean> {
  const conditions = identity.map((column) => `"${column}" = ?`).join(' AND ');
  const values = identity.map((column) => cells[column] ?? '');
  return (await connection.run(`SELECT 1 FROM ${table} WHERE ${conditions} LIMIT 1`, values)) > 0;
}

async function insert(connection: Connection, { table, cells }: TableRow): Promise<void> {
  const columns = Object.keys(cells).map((column) => `"${column}"`);
  const places = columns.map(() => '?');
  await connection.run(`INSERT INTO ${table} (${columns.join()}) VALUES (${places.join()})`, Object.values(cells));
}

const bytesOf = ({ cells }: TableRow): number =>
  Object.values(cells).reduce<number>((sum, cell) => sum + Buffer.byteLength(String(cell)), 0);

/** The tables of one of Salt's SQL returners. Each entry is written once, however often it is handed over. */
export class SqlDestination implements Destination {
  readonly #database: Database;
  readonly #parts: SqlParts;
  #connection: Connection | undefined;

  constructor(database: Database, parts: SqlParts) {
    this.#database = database;
    this.#parts = parts;
  }

  async write(take: () => Promise<Outgoing[]>): Promise<Written> {
    const connection = await this.#connect();
    await connection.begin();
    const entries = await take();
    const written = await this.#attempt(connection, entries);
    const [only] = entries;
    if (written.rejection === undefined || !only || entries.length > 1) return written;

    const second = await this.#connect();
    await second.begin();
    const shortened = await this.#attempt(second, [{ ...trimmed(only), inDoubt: true }]);
    if (shortened.rejection === undefined) {
      const what = `the ${only.kind} ${only.name}${only.kind === 'result' ? ` of ${str(only.data.get('id') ?? '')}` : ''}`;
      this.#parts.log.error(`${this.#database} got ${what} without its long fields: ${written.rejection}`);
    }
    return shortened;
  }

  async prune(): Promise<void> {
    const { keep_jobs_seconds, archive_jobs } = this.#parts.config.settings;
    // Salt removes nothing from the tables of the other two.
    if (keep_jobs_seconds === 0 || (this.#database !== 'pgjsonb' && this.#database !== 'mysql')) return;
    const connection = await this.#connect();
    const oldest = [new Date(Date.now() - keep_jobs_seconds * 1000)];
    const tables = Object.entries(OLD_ROWS);
    for (const [table] of archive_jobs ? tables : []) {
      await connection.run(connection.createLike(`${table}_archive`, table));
    }
    await connection.begin();
    for (const [table, isOld] of tables) {
      if (archive_jobs)
        await connection.run(`INSERT INTO ${table}_archive SELECT * FROM ${table} WHERE ${isOld}`, oldest);
      await connection.run(`DELETE FROM ${table} WHERE ${isOld}`, oldest);
    }
    await connection.commit();
  }

  rest(): void {
    this.#connection?.close();
    this.#connection = undefined;
  }

  /** Ends the transaction that has begun, with all of the entries or with none. */
  async #attempt(connection: Connection, entries: Outgoing[]): Promise<Written> {
    try {
      const missing: TableRow[] = [];
      for (const entry of entries) {
        const row = rowOf(this.#database, entry);
        if (bytesOf(row) > connection.maxRowBytes) throw new RowRejected('The row is larger than the server allows');
        if (!((entry.inDoubt || entry.kind === 'job') && (await has(connection, row)))) missing.push(row);
      }
      for (const row of missing) await insert(connection, row);
      await connection.commit();
      return { count: entries.length };
    } catch (error) {
      // That rolls the transaction back, and frees the lock.
      this.rest();
      if (error instanceof RowRejected || connection.isAboutRow(error))
        return { count: 0, rejection: messageOf(error) };
      throw error;
    }
  }

  async #connect(): Promise<Connection> {
    const { config, lookUp } = this.#parts;
    const prefix = OPTION_PREFIXES[this.#database];
    const nested = config.opts.get(prefix) ?? null;
    const setting: Setting = async (name) => {
      const given = (isDict(nested) ? nested.get(name) : undefined) ?? config.opts.get(`${prefix}.${name}`) ?? null;
      const text = str(typeof given === 'string' && given.startsWith('sdb://') ? await lookUp(given) : given);
      // Salt's own examples write None, which YAML reads as text.
      return text === 'None' ? undefined : text;
    };
    this.#connection ??= await (this.#database === 'mysql'
      ? (await import('./mysql.ts')).openMysql(setting)
      : (await import('./postgres.ts')).openPostgres(setting));
    return this.#connection;
  }
}
