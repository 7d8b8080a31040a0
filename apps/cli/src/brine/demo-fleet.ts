import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  closeSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { type MasterClient, tryMaster } from '@brine/command/master';
import { loadMasterConfig } from '@brine/config';
import { Backoff } from '@brine/runtime';
import { BrineError, Dict, dict, type PlainRecord } from '@brine/value';
import { dumpYaml } from '@brine/value/yaml';

const MINIONS = { web1: 'web', web2: 'web', db1: 'db' };
const START_MS = 60_000;

/** From this bundle, in `apps/cli/dist`. An installed package has the same layout. */
const inPackage = (path: string): string => fileURLToPath(new URL(`../../../${path}`, import.meta.url));

class DemoError extends BrineError {}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** Real daemons on loopback, with everything that they write in one scratch folder. */
export class DemoFleet {
  readonly root = mkdtempSync(join(tmpdir(), 'brine-'));
  readonly configDir = join(this.root, 'etc');
  /** In a checkout, the commands are not on the PATH. */
  readonly pathHint = existsSync(inPackage('node_modules/.bin/salt')) ? inPackage('node_modules/.bin') : undefined;
  readonly #daemons: ChildProcess[] = [];
  #port = 0;

  get pids(): (number | undefined)[] {
    return this.#daemons.map(({ pid }) => pid);
  }

  async start(): Promise<void> {
    const { root } = this;
    this.#port = await freePort();
    cpSync(inPackage('apps/cli/example'), root, { recursive: true });
    mkdirSync(join(root, 'out'));
    writeFileSync(join(root, 'autosign'), Object.keys(MINIONS).join('\n'), { mode: 0o600 });
    this.#launch('master', this.configDir, {
      root_dir: root,
      sock_dir: 'sock',
      interface: '127.0.0.1',
      ret_port: this.#port,
      autosign_file: join(root, 'autosign'),
      file_roots: { base: [join(root, 'states')] },
      pillar_roots: { base: [join(root, 'pillar')] },
    });
    for (const [id, role] of Object.entries(MINIONS)) this.#launchMinion(id, role);
    await this.#waitFor(async ({ master }) => {
      const { value } = await master.ask('runner.run', { call: { fun: 'manage.up', args: [], kwargs: new Dict() } });
      return Array.isArray(value) && value.length === Object.keys(MINIONS).length;
    });
  }

  salt(args: string[]): Promise<void> {
    return this.#command('salt', args, 'inherit', 0);
  }

  /** Gives the console something to show: drift on web2, a failure on db1, a pending key and a plan. */
  async disturb(): Promise<void> {
    const out = (path: string): string => join(this.root, 'out', path);
    this.#launchMinion('web3', 'web');
    writeFileSync(
      out('web2/site.conf'),
      readFileSync(out('web2/site.conf'), 'utf8').replace('listen 443', 'listen 8443'),
    );
    rmSync(out('db1/motd'));
    mkdirSync(out('db1/motd'));
    await this.#command('salt', ['*', 'state.apply', 'test=True'], 'ignore', 1);
    await this.#command('salt-run', ['plan.create', 'web*'], 'ignore', 2);
    await this.#waitFor(async ({ master }) => (await master.ask('keys.list', {})).some(({ id }) => id === 'web3'));
  }

  /** Gives its link. */
  async openConsole(): Promise<string> {
    const child = this.#spawn(inPackage('apps/master/dist/console.js'), this.configDir, 'pipe');
    for await (const line of createInterface({ input: child.stdout as Readable })) {
      if (line.includes('http://')) return line.trim();
    }
    throw this.#failure('The console did not start');
  }

  async #command(name: string, args: string[], stdio: 'inherit' | 'ignore', expected: number): Promise<void> {
    const argv = [inPackage(`apps/cli/bin/${name}.js`), '-c', this.configDir, ...args];
    const [code] = await once(spawn(process.execPath, argv, { stdio, cwd: this.root }), 'exit');
    if (code !== expected) throw this.#failure(`${name} ended with ${code}`);
  }

  async stop(): Promise<void> {
    for (const daemon of this.#daemons.toReversed()) if (daemon.kill()) await once(daemon, 'exit');
  }

  /** Waits for nothing, so that it can run as the process exits. */
  destroy(): void {
    for (const daemon of this.#daemons) daemon.kill('SIGKILL');
    rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }

  #launch(role: 'master' | 'minion', configDir: string, options: PlainRecord): void {
    mkdirSync(configDir, { recursive: true });
    writeFileSync(join(configDir, role), dumpYaml(dict(options), { flowStyle: false }));
    this.#spawn(inPackage(`apps/${role}/bin/salt-${role}.js`), configDir);
  }

  #launchMinion(id: string, role: string): void {
    const folder = join(this.root, id);
    const grains = { role, demo_folder: join(this.root, 'out', id) };
    this.#launch('minion', folder, {
      id,
      grains,
      root_dir: folder,
      sock_dir: 'sock',
      master: `127.0.0.1:${this.#port}`,
    });
  }

  #spawn(entry: string, configDir: string, stdout?: 'pipe'): ChildProcess {
    const log = openSync(join(this.root, 'daemons.log'), 'a');
    const daemon = spawn(process.execPath, [entry, '-c', configDir], {
      cwd: this.root,
      detached: true,
      stdio: ['ignore', stdout ?? log, log],
    });
    closeSync(log);
    this.#daemons.push(daemon);
    return daemon;
  }

  async #waitFor(holds: (client: MasterClient) => Promise<boolean>): Promise<void> {
    const config = await loadMasterConfig({ configDir: this.configDir });
    const backoff = new Backoff(20, 200);
    for (const deadline = performance.now() + START_MS; performance.now() < deadline; await backoff.wait()) {
      if (this.#daemons.some(({ exitCode }) => exitCode !== null)) throw this.#failure('A daemon exited');
      const client = await tryMaster(config);
      if (client && (await holds(client).finally(client.close))) return;
    }
    throw this.#failure(`The fleet was not up in ${START_MS / 1000} s`);
  }

  #failure(what: string): DemoError {
    return new DemoError(`${what}. The daemons said:\n${readFileSync(join(this.root, 'daemons.log'), 'utf8')}`);
  }
}
