import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { freePort, Running, scratchFolder } from './commands.ts';

export type StoreKind = 'redis' | 'etcd';

/** What each needs, for `describeNeeding`. */
export const STORE_PROGRAMS = { redis: 'redis-server', etcd: 'etcd' };

interface Launch {
  argv: string[];
  ready: RegExp;
  options: Record<string, unknown>;
}

function redis(folder: string, port: number): Launch {
  const durable = ['--appendonly', 'yes', '--appendfsync', 'always', '--save', ''];
  return {
    argv: ['--bind', '127.0.0.1', '--port', String(port), '--dir', folder, ...durable],
    ready: /Ready to accept connections/i,
    options: { cache: 'redis', 'cache.redis.host': '127.0.0.1', 'cache.redis.port': port },
  };
}

function etcd(folder: string, port: number, peerPort: number): Launch {
  const [client, peer] = [port, peerPort].map((each) => `http://127.0.0.1:${each}`);
  return {
    argv: [
      ...['--data-dir', join(folder, 'etcd'), '--listen-client-urls', client, '--advertise-client-urls', client],
      ...['--listen-peer-urls', peer, '--initial-advertise-peer-urls', peer, '--initial-cluster', `default=${peer}`],
      // A lone member elects itself after this time, at each start.
      ...['--heartbeat-interval', '50', '--election-timeout', '250'],
    ],
    ready: /serving (insecure )?client (requests|traffic)/,
    options: { cache: 'etcd', 'etcd.host': '127.0.0.1', 'etcd.port': port },
  };
}

/** A real server on loopback, in a scratch folder, with durable settings. Call `end` when the test is over. */
export class StoreServer {
  readonly folder = scratchFolder();
  /** The master's configuration for it. */
  options: Record<string, unknown>;
  port: number;
  running: Running;
  #launch: Launch;

  /** Later arguments override the usual ones. */
  static async start(kind: StoreKind, { program = STORE_PROGRAMS[kind], args = (_port: number): string[] => [] } = {}) {
    const server = new StoreServer();
    server.port = await freePort();
    const launch = (kind === 'redis' ? redis : etcd)(server.folder, server.port, await freePort());
    server.#launch = { ...launch, argv: [program, ...launch.argv, ...args(server.port)] };
    server.options = launch.options;
    await server.start();
    return server;
  }

  /** Starts it again, with the data and port that it had. */
  async start() {
    const running = new Running(this.#launch.argv);
    this.running = running;
    while (running.alive && !this.#launch.ready.test(running.stdout + running.stderr)) {
      await new Promise((resolve) => setTimeout(resolve, 25));
    }
    assert(running.alive, running.stdout + running.stderr);
  }

  stop = (signal: NodeJS.Signals = 'SIGKILL') => this.running.kill(signal);

  /** It keeps its connections and answers nothing, until `thaw`. */
  freeze = () => this.running.child.kill('SIGSTOP');
  thaw = () => this.running.child.kill('SIGCONT');

  async end() {
    await this.stop();
    rmSync(this.folder, { recursive: true, force: true });
  }
}
