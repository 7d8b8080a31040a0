import { BrineError } from '@brine/value';
import { createConnection, type RowDataPacket } from 'mysql2/promise';
import { CONNECT_MS, type Connection, fileOf, PATIENCE_MS, type Setting } from './connection.ts';

const MEDIUMTEXT_BYTES = 2 ** 24 - 1;
const LOCK = "LEFT(CONCAT('brine-', DATABASE()), 64)";
/** A character that the column's character set lacks. MySQL has no SQLSTATE for it. */
const WRONG_VALUE = 1366;

export async function openMysql(setting: Setting): Promise<Connection> {
  const [ca, cert, key] = await Promise.all(['ssl_ca', 'ssl_cert', 'ssl_key'].map((name) => fileOf(setting, name)));
  const socketPath = await setting('unix_socket');
  const client = await createConnection({
    host: (await setting('host')) ?? 'salt',
    port: Number((await setting('port')) ?? 3306),
    user: (await setting('user')) ?? 'salt',
    password: (await setting('pass')) ?? 'salt',
    database: (await setting('db')) ?? 'salt',
    timezone: 'Z',
    connectTimeout: CONNECT_MS,
    // A server must not be able to ask for the master's files.
    flags: ['-LOCAL_FILES'],
    ...(socketPath && { socketPath }),
    ...((ca || cert) && { ssl: { ...(ca && { ca }), ...(cert && key && { cert, key }), rejectUnauthorized: !!ca } }),
  });
  // The next statement reports what broke an idle connection.
  client.on('error', () => {});
  const query = async (sql: string): Promise<RowDataPacket[]> =>
    (await client.query<RowDataPacket[]>({ sql, timeout: PATIENCE_MS }))[0];
  const setUp = async (): Promise<number> => {
    // Without strict mode, what does not fit a column would be cut off unnoticed.
    const mode = 'ANSI_QUOTES,STRICT_ALL_TABLES';
    await query(`SET time_zone = '+00:00', sql_mode = '${mode}', wait_timeout = ${PATIENCE_MS / 1000}`);
    return Number((await query('SELECT @@max_allowed_packet AS bytes'))[0]?.bytes);
  };
  const packetBytes = await setUp().catch((error) => {
    client.destroy();
    throw error;
  });
  return {
    // The server answers a larger packet by hanging up.
    maxRowBytes: Math.min(packetBytes - 1024, 2 * MEDIUMTEXT_BYTES),
    async run(sql, values = []) {
      // The columns hold whole seconds, and servers differ in how they round.
      const cells = values.map((cell) => (cell instanceof Date ? new Date(+cell - cell.getMilliseconds()) : cell));
      const [rows] = await client.execute({ sql, timeout: PATIENCE_MS }, cells);
      return Array.isArray(rows) ? rows.length : 0;
    },
    async begin() {
      const [row] = await query(`SELECT GET_LOCK(${LOCK}, 60) AS taken`);
      if (Number(row?.taken) !== 1) throw new BrineError('Another master has been writing for a minute');
      await query('START TRANSACTION');
    },
    async commit() {
      await query('COMMIT');
      await query(`DO RELEASE_LOCK(${LOCK})`);
    },
    createLike: (copy, table) => `CREATE TABLE IF NOT EXISTS ${copy} LIKE ${table}`,
    isAboutRow(error) {
      const { sqlState = '', errno } = error as { sqlState?: string; errno?: number };
      return /^2[23]/.test(sqlState) || errno === WRONG_VALUE;
    },
    close: () => void client.end().catch(() => client.destroy()),
  };
}
