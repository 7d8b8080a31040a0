import http, { type ClientRequest, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { messageOf } from '@brine/value';
import { joinAddress, readTlsFiles, SILENCE_MS, splitAddress } from '../remote.ts';
import type { EtcdSettings } from '../settings.ts';
import { StoreError } from '../store.ts';

const CONNECT_MS = 1500;

/** The request was never sent, so another member can be asked without its taking effect twice. */
class Unreached extends Error {}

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

function answerTo(request: ClientRequest, secure: boolean, connectMs: number): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    let connecting = false;
    const fail = (cause: Error): void => {
      clearTimeout(deadline);
      reject(connecting ? new Unreached(messageOf(cause), { cause }) : cause);
      request.destroy();
    };
    const silence = (ms: number): Error => new Error(`no answer in ${ms / 1000} s`);
    const deadline = setTimeout(() => fail(silence(SILENCE_MS)), SILENCE_MS);
    request.on('error', fail).once('socket', (socket) => {
      connecting = socket.connecting;
      if (!connecting) return;
      setTimeout(() => connecting && fail(silence(connectMs)), connectMs).unref();
      socket.once(secure ? 'secureConnect' : 'connect', () => {
        connecting = false;
      });
    });
    request.once('response', (response) => {
      clearTimeout(deadline);
      resolve(response.setTimeout(SILENCE_MS, () => response.destroy(silence(SILENCE_MS))));
    });
  });
}

/** Calls etcd's v3 JSON gateway. It stays with one member until that one fails. */
export class Gateway {
  readonly #settings: EtcdSettings;
  readonly #members: { host: string; port: number }[];
  readonly #agent: http.Agent;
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
    const secure = settings['etcd.protocol'] === 'https' || Object.keys(tls).length > 0;
    this.#agent = new (secure ? https : http).Agent({ keepAlive: true, maxSockets: 32, ...tls });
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
        if (cause instanceof Unreached && failures.length < this.#members.length) continue;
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
    return this.#request(member, { method: 'POST', path: `/v3/${path}`, headers }, json);
  }

  async #request(member: number, options: http.RequestOptions, json?: string): Promise<IncomingMessage> {
    if (this.#closed) throw new Error('it has been closed');
    const secure = this.#agent instanceof https.Agent;
    const request = (secure ? https : http).request({ ...this.#addressOf(member), agent: this.#agent, ...options });
    const response = await answerTo(request.end(json), secure, this.#members.length > 1 ? CONNECT_MS : SILENCE_MS);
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
