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
import { fileURLToPath } from 'node:url';
import { tryMaster } from '@brine/command/master';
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

  get pids(): (number | undefined)[] {
    return this.#daemons.map(({ pid }) => pid);
  }

  async start(): Promise<void> {
    const { root } = this;
    const port = await freePort();
    cpSync(inPackage('apps/cli/example'), root, { recursive: true });
    mkdirSync(join(root, 'out'));
    writeFileSync(join(root, 'autosign'), Object.keys(MINIONS).join('\n'), { mode: 0o600 });
    this.#launch('master', this.configDir, {
      root_dir: root,
      sock_dir: 'sock',
      interface: '127.0.0.1',
      ret_port: port,
      autosign_file: join(root, 'autosign'),
      file_roots: { base: [join(root, 'states')] },
      pillar_roots: { base: [join(root, 'pillar')] },
    });
    for (const [id, role] of Object.entries(MINIONS)) {
      const grains = { role, demo_folder: join(root, 'out', id) };
      this.#launch('minion', join(root, id), {
        id,
        grains,
        root_dir: join(root, id),
        sock_dir: 'sock',
        master: `127.0.0.1:${port}`,
      });
    }
    await this.#waitUntilUp();
  }

  async salt(args: string[]): Promise<void> {
    const command = spawn(process.execPath, [inPackage('apps/cli/bin/salt.js'), '-c', this.configDir, ...args], {
      stdio: 'inherit',
      cwd: this.root,
    });
    const [code] = await once(command, 'exit');
    if (code !== 0) throw this.#failure('That command failed');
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
    const log = openSync(join(this.root, 'daemons.log'), 'a');
    const entry = inPackage(`apps/${role}/bin/salt-${role}.js`);
    this.#daemons.push(
      spawn(process.execPath, [entry, '-c', configDir], {
        cwd: this.root,
        detached: true,
        stdio: ['ignore', log, log],
      }),
    );
    closeSync(log);
  }

  async #waitUntilUp(): Promise<void> {
    const config = await loadMasterConfig({ configDir: this.configDir });
    const backoff = new Backoff(20, 200);
    for (const deadline = performance.now() + START_MS; performance.now() < deadline; await backoff.wait()) {
      if (this.#daemons.some(({ exitCode }) => exitCode !== null)) throw this.#failure('A daemon exited');
      const client = await tryMaster(config);
      const up = await client?.master
        .ask('runner.run', { call: { fun: 'manage.up', args: [], kwargs: new Dict() } })
        .finally(client.close);
      if (Array.isArray(up?.value) && up.value.length === Object.keys(MINIONS).length) return;
    }
    throw this.#failure(`The fleet was not up in ${START_MS / 1000} s`);
  }

  #failure(what: string): DemoError {
    return new DemoError(`${what}. The daemons said:\n${readFileSync(join(this.root, 'daemons.log'), 'utf8')}`);
  }
}
