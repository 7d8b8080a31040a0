import { createPublicKey, generateKeyPairSync, randomBytes, verify } from 'node:crypto';
import { connect } from 'node:net';
import { toJs } from '@brine/value';
import { parseSaltMsgpack } from '@brine/value/salt-msgpack';
import { decodeMultiStream } from '@msgpack/msgpack';
import { expect, onTestFinished } from 'vitest';
import { Request, Subscriber } from 'zeromq';
import { Cipher } from '../../apps/master/src/doors/salt/cipher.ts';
import { decryptWith, signX931 } from '../../apps/master/src/doors/salt/rsa.ts';
import { encode } from '../../apps/master/src/doors/salt/wire.ts';

export function rsaKeys() {
  const { privateKey, publicKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const pem = String(privateKey.export({ type: 'pkcs1', format: 'pem' }));
  return { privateKey, pem, pub: String(publicKey.export({ type: 'spki', format: 'pem' })) };
}

// toJs leaves bytes as they are.
const read = (bytes) => toJs(parseSaltMsgpack(bytes));
const newNonce = () => randomBytes(16).toString('hex');

/** Sends frames of Salt's TCP transport in one write, and gives those that come back. */
export async function* overTcp(port: number, ...frames) {
  const socket = connect(port, '127.0.0.1');
  onTestFinished(() => void socket.destroy());
  socket.write(Buffer.concat(frames.map((frame) => (frame instanceof Uint8Array ? frame : encode(frame)))));
  yield* decodeMultiStream(socket);
}

/**
 * Speaks Salt's protocol, and says whatever a test tells it to. It shares the master's ciphers, which only the test with
 * real minions can show to be Salt's.
 */
export class StockClient {
  readonly id: string;
  readonly keys: ReturnType<typeof rsaKeys>;
  readonly tok: Buffer;
  version: number;
  shared: Cipher;
  session: Cipher;
  masterPub: string;
  /** Every publication that it could read, whoever it was for. */
  readonly overheard = [];
  /** What it answers `saltutil.find_job` from. */
  readonly running = new Set<string>();
  lastFrame: { load: Buffer; sig: Buffer; sig_algo: string };
  silent = false;
  transport: 'zeromq' | 'tcp' = 'zeromq';
  /** What `master_sign_pubkey` added to the last sign-in. */
  keySignature: string | undefined;
  readonly #port: number;

  constructor(port: number, id: string, { keys = rsaKeys(), version = 2 } = {}) {
    [this.#port, this.id, this.keys, this.version] = [port, id, keys, version];
    this.tok = signX931(keys.privateKey, 'salt');
  }

  async exchange(message) {
    if (this.transport === 'tcp') {
      for await (const { head, body } of overTcp(this.#port, { head: { mid: 7 }, body: message })) {
        expect(head).toEqual({ mid: 7 });
        return read(encode(body));
      }
    }
    const socket = new Request({ linger: 0, receiveTimeout: 60_000 });
    socket.connect(`tcp://127.0.0.1:${this.#port}`);
    try {
      await socket.send(message instanceof Uint8Array ? message : encode(message));
      return read((await socket.receive())[0]);
    } finally {
      socket.close();
    }
  }

  /** Gives 'accepted', or what the master said instead. */
  async signIn(extra = {}) {
    const load = { cmd: '_auth', id: this.id, nonce: newNonce(), pub: this.keys.pub, ...extra };
    const reply = await this.exchange({ enc: 'clear', version: this.version, load });
    if (!reply.load) return reply;
    const answer = read(Buffer.from(reply.load));
    expect(answer.nonce).toBe(load.nonce);
    if (!answer.aes) return answer.ret;
    this.masterPub = answer.pub_key;
    this.keySignature = answer.pub_sig;
    expect(verify('sha1', Buffer.from(reply.load), createPublicKey(this.masterPub), reply.sig)).toBe(true);
    this.shared = this.#cipherIn(answer.aes);
    this.session = answer.session && this.#cipherIn(answer.session);
    return 'accepted';
  }

  /** Under protocol 2 it adds a token only when told to, as Salt does. */
  async ask(cmd: string, fields = {}) {
    const { id, tok, version } = this;
    const [nonce, cipher] = [newNonce(), version > 2 ? this.session : this.shared];
    const proof = version > 2 ? { tok, ts: Math.floor(Date.now() / 1000) } : {};
    const load = cipher.seal({ cmd, id, nonce, ...proof, ...fields });
    const reply = await this.exchange({ enc: 'aes', version, load, id: version > 2 ? id : undefined });
    if (reply instanceof Uint8Array) return toJs(cipher.open(Buffer.from(reply), nonce));
    if (!reply.key) return reply;
    const own = this.#cipherIn(reply.key);
    return own ? read(Buffer.from(toJs(own.open(reply.pillar)).data)).pillar : 'unreadable';
  }

  give = (jid: string, fun: string, result, extra = {}) =>
    this.ask('_return', { jid, fun, return: result, retcode: 0, ...extra });

  /** The jobs that it was sent. */
  jobs = (fun: string) => this.overheard.filter((load) => load.fun === fun && load.tgt.includes(this.id));

  /** Answers `test.ping` and `saltutil.find_job`, and leaves other jobs to the test. */
  async listen(publishPort: number) {
    // It ends with the master, at the end of the test.
    this.#work(this.#publications(publishPort)).catch(() => {});
    if (this.transport === 'zeromq') await expect.poll(() => this.overheard.length).toBeGreaterThan(0);
    return this;
  }

  async *#publications(port: number) {
    if (this.transport === 'tcp') {
      for await (const { body } of overTcp(port, { head: {}, body: { enc: 'aes' } })) yield Buffer.from(body);
      return;
    }
    const socket = new Subscriber({ linger: 0 });
    onTestFinished(() => socket.close());
    socket.connect(`tcp://127.0.0.1:${port}`);
    socket.subscribe();
    for await (const [frame] of socket) yield frame;
  }

  async #work(publications: AsyncIterable<Buffer>) {
    for await (const frame of publications) {
      this.lastFrame = read(frame);
      const sealed = this.lastFrame.load;
      if (this.silent) continue;
      if (this.shared?.open(sealed) === undefined) await this.signIn();
      const load = toJs(this.shared?.open(sealed) ?? null);
      if (!load) continue;
      this.overheard.push(load);
      if (!load.tgt.includes(this.id)) continue;
      const [about] = load.arg;
      if (load.fun === 'test.ping') await this.give(load.jid, load.fun, true);
      if (load.fun === 'saltutil.find_job')
        await this.give(load.jid, load.fun, this.running.has(about) ? { jid: about } : {});
    }
  }

  #cipherIn(sealed: Buffer) {
    const text = decryptWith(this.keys.privateKey, 'sha1', sealed);
    return text && new Cipher(text.toString());
  }
}
