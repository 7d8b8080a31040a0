import { type MasterConfig, optionsForMinions } from '@brine/config';
import { type Call, dispatcher, type Handlers, type Params, Remote } from '@brine/protocol';
import { peerOverPipes } from '@brine/protocol/local';
import { type ControllerApi, controllerApi, hostApi } from '@brine/protocol/ssh';
import { ClosedError, describeFault, type LogSink, Refusal } from '@brine/runtime';
import { type AskMaster, isStateRun, type JobRecord, type MineEntry, type MineQuery } from '@brine/sdk';
import type { Minion } from '@brine/targeting';
import { Dict, type Value } from '@brine/value';
import { unpack } from '@brine/value/codec';
import { Connection, EXIT_CONNECTION, HostError } from './connection/connection.ts';
import { prepare, type Supplies } from './connection/prepare.ts';
import { startCommand } from './connection/script.ts';
import type { Content } from './content.ts';
import type { Host } from './roster/host.ts';

export interface HostResult {
  value: Value;
  retcode: number;
  outputter?: string | undefined;
  secrets?: string[] | undefined;
}

export interface HostJobParts {
  config: MasterConfig;
  content: Content;
  supplies: Supplies;
  wipe: boolean;
  jid: string;
  sink: LogSink;
  /** Ends the connection. */
  signal: AbortSignal;
  readMine(query: MineQuery, reader: Minion): Promise<Dict>;
  /** A line of the host's log. */
  onLog(line: string): void;
  onStep?(step: string): void;
  onMine?(entries: MineEntry[]): void;
}

const DOUBT = 'The host starts no state once it has noticed that.';

function needsMaster(): never {
  throw new Refusal('no-master', 'This needs a master, and salt-ssh has none');
}

/** One job on one host, over one connection. */
export class HostJob {
  readonly #host: Host;
  readonly #calls: Call[];
  readonly #parts: HostJobParts;
  readonly #records: JobRecord[] = [];
  readonly #chunks: Uint8Array[] = [];
  #minion: Minion & { grains: Dict };

  constructor(host: Host, calls: Call[], parts: HostJobParts) {
    this.#host = host;
    this.#calls = calls;
    this.#parts = parts;
    this.#minion = { id: host.id, grains: new Dict() };
  }

  /** Throws if the job did not start. */
  async run(): Promise<HostResult> {
    const host = this.#host;
    const { config, supplies, wipe, signal } = this.#parts;
    const pause = Boolean(supplies.deployedKey || (supplies.alwaysPreFlight && host.preFlight));
    const start = { build: supplies.agent.build, wipe, pause };
    const connection = new Connection(host, config.settings, (marker) => startCommand(host, marker, start));
    const interrupt = (): void => connection.fail(new HostError('salt-ssh was interrupted'));
    signal.addEventListener('abort', interrupt);
    try {
      if ((await this.#waitForHost(connection)) === 'missing') {
        this.#parts.onStep?.('sending the runtime');
        await prepare(connection, host, supplies);
        await this.#waitForHost(connection);
      }
      const result = await this.#serve(connection);
      if (wipe) {
        connection.ssh.stdin.end();
        await connection.ended;
      }
      return result;
    } finally {
      signal.removeEventListener('abort', interrupt);
      connection.close();
      await connection.ended;
    }
  }

  /** ssh's own limit ends with the handshake, and a login or sudo can hang too. */
  async #waitForHost(connection: Connection): Promise<string | undefined> {
    const seconds = this.#host.timeoutSeconds;
    const giveUp = (): void =>
      connection.fail(
        new HostError(`The host did not answer in ${seconds} s. ${connection.stderr}`.trim(), EXIT_CONNECTION),
      );
    // Later than ssh's, which knows more of the cause.
    const timer = setTimeout(giveUp, (seconds + 2) * 1000);
    return (await connection.next().finally(() => clearTimeout(timer)))[0];
  }

  async #serve(connection: Connection): Promise<HostResult> {
    const { id, config: own } = this.#host;
    const { config, content, jid, sink } = this.#parts;
    const calls = this.#calls;
    const runsStates = isStateRun(calls);
    const ahead = runsStates ? await content.readAhead(id, calls) : undefined;
    // A state run syncs for itself.
    const sync = !runsStates && (await content.hasOwnCode());
    const order = {
      jid,
      calls,
      config: own,
      options: optionsForMinions(config),
      sync,
      files: ahead && { jid, ...ahead },
    };
    connection.onLine = (line) => line.trim() && this.#parts.onLog(`${id}: ${line.trimEnd()}`);
    try {
      return await new Promise((resolve, reject) => {
        const { stdin, stdout } = connection.ssh;
        const onFault = (error: unknown): void => sink('error', `${id}: ${describeFault(error)}`);
        const peer = peerOverPipes(stdout, stdin, dispatcher(controllerApi, this.#handlers(resolve)), onFault);
        new Remote(hostApi, peer).ask('host.run', order).catch(reject);
        void connection.ended.then(() => peer.close(new ClosedError('The connection closed')));
      });
    } catch (error) {
      if (!(error instanceof ClosedError)) throw error;
      connection.ssh.stdin.end();
      return this.#cutOff(await connection.failure());
    }
  }

  async #cutOff({ message, retcode }: HostError): Promise<HostResult> {
    const cause = `The connection ended during the job: ${message.split('\n').at(-1)?.replace(/\.?$/, '.')}`;
    const recorded = this.#records;
    async function* records(): AsyncGenerator<JobRecord, boolean> {
      yield* recorded;
      return false;
    }
    const { resultSoFar } = await import('@brine/agent/cut-off');
    const soFar = await resultSoFar({ records }, { calls: this.#calls, cause, retcode, streams: false, doubt: DOUBT });
    return soFar ?? { value: `ERROR: ${cause} It may have run.`, retcode };
  }

  #handlers(onResult: (result: HostResult) => void): Handlers<ControllerApi> {
    const { id } = this.#host;
    const { config, content, sink, readMine, onStep, onMine } = this.#parts;
    const mineFromPillar = (async (name, query) =>
      name === 'mine.get' ? readMine(query as MineQuery, this.#minion) : needsMaster()) as AskMaster;
    const keep = ({ index, data }: Params<ControllerApi, 'job.chunk'>): void => {
      this.#chunks[index] = data;
    };
    const handlers: Partial<Handlers<ControllerApi>> = {
      ...content.files,
      'grains.report': ({ grains }) => {
        // As on a master, the id is not the host's to claim.
        this.#minion = { id, grains: grains.set('id', id) };
      },
      'pillar.compile': async ({ usual, jid: _, ...request }) => {
        const compiled = await content.pillar(id, this.#minion.grains, request, mineFromPillar);
        if (!request.override && !request.external) this.#minion.pillar = compiled.data;
        return compiled;
      },
      'run.read': ({ readings }) => content.noteReads(id, this.#calls, readings),
      'job.records': ({ records }) => {
        for (const record of records) this.#records.push(record);
      },
      'job.progress': ({ step }) => {
        if (step) onStep?.(step);
      },
      'job.chunk': keep,
      'job.return': ({ retcode, outputter, secrets, ...chunk }) => {
        keep(chunk);
        onResult({ value: unpack(Buffer.concat(this.#chunks)) as Value, retcode, outputter, secrets });
      },
      async 'tops.get'() {
        const { askExtNodes } = await import('@brine/render/ext-nodes');
        return askExtNodes(config.settings.master_tops, id, (message) => sink('error', message));
      },
      'mine.get': (query) => readMine(query, this.#minion),
      'mine.change': ({ put }) => {
        onMine?.(put);
        return true;
      },
      // Nobody listens, and nothing is stored.
      'event.fire': () => {},
      'functions.declare': () => {},
    };
    const refusals = Object.fromEntries(Object.keys(controllerApi).map((name) => [name, needsMaster]));
    return { ...refusals, ...handlers } as Handlers<ControllerApi>;
  }
}
