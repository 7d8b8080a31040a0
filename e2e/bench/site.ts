import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort, Running, scratchFolder, writeFiles } from '../support/commands.ts';
import { family, IDLE_AFTER_MS, note, until } from './measure.ts';

const LOGIN = { eauth: 'file', username: 'bench', password: randomUUID() };

/** One installation's master and minions on loopback. Brine and Salt get the same files and the same commands. */
export class Site {
  readonly root = scratchFolder();
  readonly minions = new Map<string, Running>();
  master: Running;
  ports: { ret: number; publish: number };
  readonly bin: string;
  #api: { daemon: Running; url: string; token?: string };
  #lastCommandEnd = 0;

  private constructor(bin: string) {
    this.bin = bin;
  }

  /** Gives `work` a site with nothing running yet, and ends all that it started. */
  static async with<T>(bin: string, work: (site: Site) => Promise<T>): Promise<T> {
    const site = new Site(bin);
    const end = (): void => site.#end();
    process.once('exit', end);
    try {
      site.ports = { ret: await freePort(), publish: await freePort() };
      site.#configureMaster({});
      return await work(site);
    } catch (error) {
      // Its log goes with the folder.
      if (site.master)
        note(`The master ${site.master.alive ? 'runs' : 'has ended'}: ${site.master.stderr.slice(-4000)}`);
      throw error;
    } finally {
      process.off('exit', end);
      end();
    }
  }

  path = (...parts: string[]): string => join(this.root, ...parts);
  write = (files: Record<string, string>): void => writeFiles(this.root, files);

  /** `name` is `master` or a minion's id. */
  spawn(program: string, name: string, ...args: string[]): Running {
    return new Running([join(this.bin, program), '-c', this.path(name), ...args], { cwd: this.root });
  }

  /** The time of a whole command that must succeed, and what it printed. */
  async printed(program: string, name: string, ...args: string[]): Promise<{ ms: number; stdout: string }> {
    const start = performance.now();
    const { code, stdout, stderr } = await this.spawn(program, name, ...args).done;
    this.#lastCommandEnd = performance.now();
    assert.equal(code, 0, `${program} ${args.join(' ')} failed:\n${stdout.slice(0, 2000)}${stderr.slice(0, 2000)}`);
    return { ms: this.#lastCommandEnd - start, stdout };
  }

  /** As `printed`, with the output as data. */
  async timed(program: string, name: string, ...args: string[]): Promise<{ ms: number; result }> {
    const { ms, stdout } = await this.printed(program, name, '--out=json', '--out-indent=-1', ...args);
    const lines = stdout.trim().split('\n');
    return { ms, result: Object.fromEntries(lines.flatMap((line) => Object.entries(JSON.parse(line)))) };
  }

  /** The time of a request to the REST API, by a client that has logged in. */
  async request(body: object): Promise<{ ms: number; result }> {
    this.#api.token ??= (await this.#post('/login', LOGIN)).token;
    const start = performance.now();
    const result = await this.#post('/', [body]);
    this.#lastCommandEnd = performance.now();
    return { ms: this.#lastCommandEnd - start, result };
  }

  async #post(path: string, body: object) {
    const headers = { 'Content-Type': 'application/json', 'X-Auth-Token': this.#api.token ?? '' };
    const response = await fetch(this.#api.url + path, { method: 'POST', headers, body: JSON.stringify(body) });
    const text = await response.text();
    assert(response.ok, text);
    return JSON.parse(text).return[0];
  }

  /** Waits until the last timed command is this long ago. */
  becomeIdle = (ms = IDLE_AFTER_MS): Promise<void> => sleep(Math.max(0, this.#lastCommandEnd + ms - performance.now()));

  startMaster(): void {
    this.master = this.spawn('salt-master', 'master');
  }

  async startMasterWithApi(options: object): Promise<void> {
    const port = await freePort();
    this.write({ users: `${LOGIN.username}:${LOGIN.password}\n` });
    this.#configureMaster({
      ...options,
      rest_cherrypy: { host: '127.0.0.1', port, disable_ssl: true },
      netapi_enable_clients: ['local'],
      external_auth: { file: { '^filename': this.path('users'), [LOGIN.username]: ['.*'] } },
    });
    this.startMaster();
    this.#api = { daemon: this.spawn('salt-api', 'master'), url: `http://127.0.0.1:${port}` };
  }

  configureMinion(id: string, ports = this.ports, more = {}): void {
    const options = { id, master: '127.0.0.1', master_port: ports.ret, publish_port: ports.publish };
    this.#configure(
      id,
      { ...options, grains: { out: this.path(id, 'out') }, features: { x509_v2: true }, ...more },
      'minion',
    );
  }

  async startMinions(ids: string[], ports = this.ports, options = {}): Promise<void> {
    for (const id of ids) {
      this.configureMinion(id, ports, options);
      this.minions.set(id, this.spawn('salt-minion', id));
    }
    await until(`${ids.length} minions`, async () => {
      for (const daemon of [this.master, ...this.minions.values()]) assert(daemon.alive, daemon.stderr);
      const { stdout } = await this.spawn('salt', 'master', '--out=txt', '-L', ids.join(), 'test.ping').done;
      return stdout.match(/: True$/gm)?.length === ids.length;
    });
  }

  #configureMaster(options: object): void {
    this.#configure('master', {
      interface: '127.0.0.1',
      ret_port: this.ports.ret,
      publish_port: this.ports.publish,
      auto_accept: true,
      file_roots: { base: [this.path('states')] },
      pillar_roots: { base: [this.path('pillar')] },
      ...options,
    });
  }

  #configure(name: string, options: object, file = name): void {
    this.write({ [`${name}/${file}`]: JSON.stringify({ root_dir: this.path(name), ...options }) });
  }

  #end(): void {
    for (const daemon of [this.master, this.#api?.daemon, ...this.minions.values()]) {
      for (const pid of daemon?.alive ? family(daemon.child.pid) : []) {
        try {
          process.kill(pid, 'SIGKILL');
        } catch (error) {
          if (error.code !== 'ESRCH') throw error;
        }
      }
    }
    rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }
}
