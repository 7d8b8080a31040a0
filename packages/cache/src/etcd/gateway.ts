import type { Agent, IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { type HttpOptions, httpModule, NotSentError, noAnswerIn, sendHttp } from '@brine/runtime/http';
import { messageOf } from '@brine/value';
import { joinAddress, readTlsFiles, SILENCE_MS, splitAddress } from '../remote.ts';
import type { EtcdSettings } from '../settings.ts';
import { StoreError } from '../store.ts';

const CONNECT_MS = 1500;

/** etcd answered with an error. */
class Refused extends Error {
  readonly status: number;

  constructor(status: number, body: string) {
    super(
      /"(?:message|error)":\s*"((?:[^"\\]|\\.)*)"/.exec(body)?.[1] ?? `HTTP ${status} ${body.slice(0, 200).trim()}`,
    );
    this.status = status;
  }
}

/** Calls etcd's v3 JSON gateway. It stays with one member until that one fails. */
export class Gateway {
  readonly #settings: EtcdSettings;
  readonly #members: { host: string; port: number }[];
  readonly #secure: boolean;
  readonly #agent: Agent;
  #member = 0;
  #token: Promise<string> | undefined;
  #closed = false;

  constructor(settings: EtcdSettings) {
    this.#settings = settings;
    this.#members = settings['etcd.host'].map((address) => splitAddress(address, settings['etcd.port']));
    const tls = readTlsFiles({
      ca: settings['etcd.ca'] ?? settings['etcd.ca_cert'],
      cert: settings['etcd.client_cert'],
      key: settings['etcd.client_key'],
    });
    this.#secure = settings['etcd.protocol'] === 'https' || Object.keys(tls).length > 0;
    this.#agent = new (httpModule(this.#secure).Agent)({ keepAlive: true, maxSockets: 32, ...tls });
    if (this.#members.length === 0) throw new StoreError('etcd.host names no server');
  }

  call<T>(path: string, body: object): Promise<T> {
    return this.#attempt(path, body, async (response) => JSON.parse(await text(response)));
  }

  /** For an answer without end, which may be silent for long. */
  stream(path: string, body: object): Promise<IncomingMessage> {
    return this.#attempt(path, body, async (response) => response.setTimeout(0));
  }

  /** In Prometheus's format. etcd asks for no login there. */
  async metrics(): Promise<string> {
    return text(await this.#request(this.#member, { method: 'GET', path: '/metrics' }));
  }

  close(): void {
    this.#closed = true;
    this.#agent.destroy();
  }

  async #attempt<T>(path: string, body: object, read: (response: IncomingMessage) => Promise<T>): Promise<T> {
    const json = JSON.stringify(body);
    const failures: string[] = [];
    for (let member = this.#member; ; member = this.#after(member)) {
      try {
        return await read(await this.#authorized(member, path, json));
      } catch (cause) {
        if (this.#member === member && !(cause instanceof Refused && cause.status < 500)) {
          this.#member = this.#after(member);
        }
        failures.push(`${joinAddress(this.#addressOf(member))} failed: ${messageOf(cause)}`);
        if (cause instanceof NotSentError && failures.length < this.#members.length) continue;
        throw new StoreError(`The etcd store at ${failures.join('; ')}`, { cause });
      }
    }
  }

  async #authorized(member: number, path: string, json: string, renewed = false): Promise<IncomingMessage> {
    if (this.#settings['etcd.username'] === undefined) return this.#post(member, path, json);
    this.#token ??= this.#logIn(member);
    const token = this.#token;
    try {
      return await this.#post(member, path, json, { authorization: await token });
    } catch (error) {
      const stale = error instanceof Refused && /invalid auth token|revision of auth store is old/.test(error.message);
      if (!stale || renewed) throw error;
      if (this.#token === token) this.#token = undefined;
      return this.#authorized(member, path, json, true);
    }
  }

  async #logIn(member: number): Promise<string> {
    const login = { name: this.#settings['etcd.username'], password: this.#settings['etcd.password'] };
    try {
      return JSON.parse(await text(await this.#post(member, 'auth/authenticate', JSON.stringify(login)))).token;
    } catch (error) {
      this.#token = undefined;
      throw error;
    }
  }

  #post(member: number, path: string, json: string, headers: Record<string, string> = {}): Promise<IncomingMessage> {
    return this.#request(member, { method: 'POST', path: `/v3/${path}`, headers, body: json });
  }

  async #request(member: number, options: HttpOptions): Promise<IncomingMessage> {
    if (this.#closed) throw new Error('it has been closed');
    const connectMs = this.#members.length > 1 ? CONNECT_MS : SILENCE_MS;
    const server = { protocol: this.#secure ? 'https:' : 'http:', ...this.#addressOf(member) } as const;
    const response = await sendHttp(server, { agent: this.#agent, connectMs, answerMs: SILENCE_MS, ...options });
    response.setTimeout(SILENCE_MS, () => response.destroy(noAnswerIn(SILENCE_MS)));
    if (response.statusCode !== 200) throw new Refused(response.statusCode ?? 0, await text(response));
    return response;
  }

  #after(member: number): number {
    return (member + 1) % this.#members.length;
  }

  #addressOf(member: number): { host: string; port: number } {
    return this.#members[member] as { host: string; port: number };
  }
}
