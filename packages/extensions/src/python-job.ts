import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { isRefusal, type LogLevel, Peer, Refusal, signalGroup } from '@brine/runtime';
import { ArgumentError, type Context, ExecutionError, type PythonTemplate } from '@brine/sdk';
import { type Dict, dict, messageOf, type PlainRecord, type Value } from '@brine/value';
import { foldersOf, saltPythonOf } from './folders.ts';
import type { ExtensionHost } from './job.ts';
import { decode, encode } from './python-codec.ts';
import { PythonServices } from './python-services.ts';

/** One job's own Python process, a fork of the long-lived one. Nothing that it holds outlives the job. */
export class PythonJob {
  readonly services = new PythonServices();
  readonly #socket: Socket;
  readonly #peer: Peer;
  readonly #host: ExtensionHost;
  /** The context of each call that has not returned. Python names the call when it asks for something. */
  readonly #calls = new Map<Value, Context>();
  #lastCall = 0;
  #pid: number | undefined;

  private constructor(socket: Socket, host: ExtensionHost) {
    this.#socket = socket;
    this.#host = host;
    this.#peer = new Peer({
      send: (envelope) => void socket.write(`${JSON.stringify(encode(envelope as Value[]))}\n`),
      dispatch: (method, params) => this.#serve(method, params as Value[]),
      onFault: () => {},
    });
    const ended = (): void => this.#peer.close(new Refusal('ended', 'its Python process exited or was killed'));
    socket.on('close', ended);
    const lines = createInterface({ input: socket }).on('error', ended);
    lines.on('line', (line) => {
      try {
        this.#peer.receive(decode(JSON.parse(line)));
      } catch (error) {
        this.#peer.close(new Refusal('ended', `Python's answer could not be read: ${messageOf(error)}`));
      }
    });
  }

  static async open(host: ExtensionHost, opts: Dict): Promise<PythonJob> {
    const socket = connect(await host.pythonSocket(saltPythonOf(opts)));
    await once(socket, 'connect');
    const job = new PythonJob(socket, host);
    const folders = { utils: foldersOf(opts, 'utils'), modules: foldersOf(opts, 'modules') };
    const settings = dict({ environment: { ...process.env }, features: opts.get('features') ?? {}, ...folders });
    job.#pid = (await job.#peer.request('start', settings)) as number;
    host.onGroup?.(job.#pid, true);
    socket.unref();
    return job;
  }

  /** `label` is the file that a failure is blamed on. */
  async ask(method: string, label: string, params: PlainRecord, context: Context): Promise<Value> {
    const { signal } = context;
    signal.throwIfAborted();
    const call = ++this.#lastCall;
    const kill = (): void => signalGroup(this.#pid as number, 'SIGKILL');
    this.#calls.set(call, context);
    this.#socket.ref();
    signal.addEventListener('abort', kill);
    try {
      return (await this.#peer.request(
        method,
        dict({ ...params, call, label, saltenv: params.saltenv ?? context.saltenv }),
      )) as Value;
    } catch (cause) {
      signal.throwIfAborted();
      const message = context.secrets.mask(isRefusal(cause, 'ended') ? `${label}: ${cause.message}` : messageOf(cause));
      throw new (isRefusal(cause, 'argument') ? ArgumentError : ExecutionError)(message, { cause });
    } finally {
      signal.removeEventListener('abort', kill);
      this.#calls.delete(call);
      if (this.#calls.size === 0) this.#socket.unref();
    }
  }

  render({ path, ...template }: PythonTemplate, context: Context): Promise<Value> {
    return this.ask('render', path, template, context);
  }

  close(): void {
    this.#socket.destroy();
    this.#host.onGroup?.(this.#pid as number, false);
  }

  async #serve(method: string, [call = null, ...args]: Value[]): Promise<Value> {
    const context = this.#calls.get(call);
    if (!context) throw new ExecutionError('The call that this belongs to has ended');
    if (method === 'log') {
      context.log[args[0] as LogLevel](String(args[1]));
      return null;
    }
    try {
      return await this.services.answer(method, args, context);
    } catch (error) {
      throw error instanceof ArgumentError ? new Refusal('argument', error.message) : error;
    }
  }
}
