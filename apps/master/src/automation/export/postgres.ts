import type { ConnectionOptions } from 'node:tls';
import { BrineError, messageOf } from '@brine/value';
import { Client, type ClientConfig, DatabaseError } from 'pg';
import { CONNECT_MS, type Connection, fileOf, PATIENCE_MS, type Setting } from './connection.ts';

const SSL_MODES = ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'];
/** 'brin' in ASCII. */
const LOCK = 0x6272696e;

/** As libpq reads these options. */
async function tlsFor(mode: string, setting: Setting): Promise<ConnectionOptions> {
  const [ca, cert, key, crl] = await Promise.all(
    ['sslrootcert', 'sslcert', 'sslkey', 'sslcrl'].map((name) => fileOf(setting, name)),
  );
  return {
    ca,
    cert,
    key,
    crl,
    rejectUnauthorized: ca !== undefined || mode.startsWith('verify'),
    ...(mode !== 'verify-full' && { checkServerIdentity: () => undefined }),
  };
}

async function connect(options: ClientConfig): Promise<Client> {
  // The next statement reports what broke an idle connection.
  const client = new Client(options).on('error', () => {});
  try {
    await client.connect();
    return client;
  } catch (error) {
    client.connection.stream.destroy();
    throw error;
  }
}

export async function openPostgres(setting: Setting): Promise<Connection> {
  const mode = (await setting('sslmode')) ?? 'prefer';
  if (!SSL_MODES.includes(mode)) throw new BrineError(`sslmode must be one of ${SSL_MODES.join(', ')}`);
  const host = (await setting('host')) ?? 'localhost';
  const options = {
    host,
    port: Number((await setting('port')) ?? 5432),
    user: (await setting('user')) ?? 'salt',
    password: (await setting('pass')) ?? (await setting('passwd')) ?? 'salt',
    database: (await setting('db')) ?? 'salt',
    application_name: 'salt-master',
    connectionTimeoutMillis: CONNECT_MS,
    query_timeout: PATIENCE_MS,
  };
  const ssl = mode !== 'disable' && !host.startsWith('/') && (await tlsFor(mode, setting));
  const client = await connect({ ...options, ssl }).catch((error) => {
    const wantsNoTls = error.code === '28000' || messageOf(error).includes('does not support SSL');
    if (ssl && wantsNoTls && (mode === 'prefer' || mode === 'allow')) return connect({ ...options, ssl: false });
    throw error;
  });
  return {
    maxRowBytes: Number.POSITIVE_INFINITY,
    async run(statement, values = []) {
      let place = 0;
      const numbered = statement.replaceAll('?', () => `$${++place}`);
      return (await client.query(numbered, values)).rows.length;
    },
    async begin() {
      await client.query(
        `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = ${PATIENCE_MS};
         SELECT pg_advisory_xact_lock(${LOCK})`,
      );
    },
    async commit() {
      await client.query('COMMIT');
    },
    createLike: (copy, table) => `CREATE TABLE IF NOT EXISTS ${copy} (LIKE ${table})`,
    // Bad data, a constraint, or a limit such as that of an index.
    isAboutRow: (error) => error instanceof DatabaseError && /^(22|23|54)/.test(error.code ?? ''),
    close: () => void client.end().catch(() => {}),
  };
}
