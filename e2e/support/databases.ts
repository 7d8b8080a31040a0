import { chmodSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, vi } from 'vitest';
import { freePort, Running, run, scratchFolder } from './commands.ts';

const UNPRIVILEGED = process.getuid() === 0 ? ['setpriv', '--reuid=nobody', '--regid=nogroup', '--clear-groups'] : [];
export const DATABASE_PASSWORD = `p'a"ss\\ word`;

/** A real PostgreSQL or MariaDB on loopback, with the user `salt`. Call `end` when the tests are over. */
export class DatabaseServer {
  readonly folder = scratchFolder();
  port: number;
  running: Running;
  #server: string[];
  #client: (database: string) => string[];
  #home: string;

  static async postgres() {
    const server = await DatabaseServer.#create();
    const { folder, port } = server;
    const bin = join('/usr/lib/postgresql', readdirSync('/usr/lib/postgresql').at(-1), 'bin');
    const data = join(folder, 'data');
    const access = ['--username=admin', '--auth-local=trust', '--auth-host=scram-sha-256'];
    await server.#prepare([`${bin}/initdb`, '--no-sync', '--no-locale', '--encoding=UTF8', ...access, data]);
    server.#server = [`${bin}/postgres`, '-F', '-D', data, '-k', folder, '-h', '127.0.0.1', '-p', `${port}`];
    server.#client = (name) => [
      `${bin}/psql`,
      '-XAtqF\t',
      '-vON_ERROR_STOP=1',
      `-h${folder}`,
      `-p${port}`,
      '-Uadmin',
      name,
    ];
    server.#home = 'postgres';
    await server.start();
    await server.sql(`CREATE ROLE salt LOGIN SUPERUSER PASSWORD $$${DATABASE_PASSWORD}$$`);
    return server;
  }

  static async mariadb() {
    const server = await DatabaseServer.#create();
    const { folder, port } = server;
    const small = ['--innodb-log-file-size=8M', '--innodb-use-native-aio=0', '--innodb-flush-log-at-trx-commit=2'];
    const options = ['--no-defaults', `--datadir=${folder}/data`, ...small];
    const socket = `--socket=${folder}/socket`;
    await server.#prepare([
      'mariadb-install-db',
      ...options,
      '--skip-test-db',
      '--auth-root-authentication-method=normal',
    ]);
    server.#server = [
      'mariadbd',
      ...options,
      socket,
      '--bind-address=127.0.0.1',
      `--port=${port}`,
      '--max-allowed-packet=2M',
    ];
    server.#client = (name) => ['mariadb', '--no-defaults', '-NBr', '-uroot', socket, name];
    server.#home = 'mysql';
    await server.start();
    await server.sql(`GRANT ALL ON *.* TO salt@localhost IDENTIFIED BY ${JSON.stringify(DATABASE_PASSWORD)}`);
    return server;
  }

  static async #create() {
    const server = new DatabaseServer();
    chmodSync(server.folder, 0o777);
    server.port = await freePort();
    return server;
  }

  async #prepare(argv: string[]) {
    const { code, stdout, stderr } = await run([...UNPRIVILEGED, ...argv], { cwd: '/' });
    expect(code, stdout + stderr).toBe(0);
  }

  async start() {
    this.running = new Running([...UNPRIVILEGED, ...this.#server], { cwd: '/' });
    await vi.waitFor(() => this.sql('SELECT 1'), { timeout: 60_000, interval: 100 });
  }

  /** The rows, each a list of texts. */
  async sql(statements: string, database = this.#home) {
    const { code, stdout, stderr } = await run(this.#client(database), { input: `${statements};` });
    expect(code, stderr + this.running.stderr).toBe(0);
    return (stdout.match(/.+/g) ?? []).map((line) => line.split('\t'));
  }

  /** Both servers end their clients' transactions at once on this signal. */
  stop = () => this.running.kill('SIGQUIT');

  async end() {
    await this.stop();
    rmSync(this.folder, { recursive: true, force: true });
  }
}
