import { type KeyObject, sign } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { MasterSettings } from '@brine/config';
import { TcpConnection, tcpDoor } from '@brine/protocol/salt-tcp';
import { listenForZmtp, type ZmtpConnection, type ZmtpHandlers } from '@brine/protocol/zmtp';
import { type Logger, nextJid, pause, Turns, within } from '@brine/runtime';
import { messageOf, type Value } from '@brine/value';
import type { SharedKey } from './shared-key.ts';
import { encode } from './wire.ts';

/** Every minion is sent every publication, so those of one moment that differ only in their target become one. */
const GATHER_MS = 10;
const GREETING_MS = 500;
/**
 * A 3007 minion that lost its master over TCP signs in twice: anew, trying each second, and for its old subscription once
 * that connects. If the second is answered first, it never returns a result again.
 */
const TCP_HEAD_START_MS = 2500;
const SIGNING_HASHES = { 'PKCS1v15-SHA1': 'sha1', 'PKCS1v15-SHA224': 'sha224' };
const MAX_SUBSCRIPTION_BYTES = 1024;
const MAX_TCP_GREETING_BYTES = 16 * 1024;
const SUBSCRIBE = 1;
/** So that a publication to thousands does not hold up the master. */
const SENDS_PER_TURN = 100;

interface Publication {
  jid: string;
  fun: Value;
  arg: Value;
  user: string;
  /** The minion that asked for it, which a function sees as `__pub_id`. */
  id?: string | undefined;
  ret?: string;
  ret_config?: string;
  ret_kwargs?: Value;
}

interface Parts {
  settings: MasterSettings;
  sharedKey: SharedKey;
  masterKey: KeyObject;
  log: Logger;
}

/** Salt's `publish_port`. */
export class Publisher {
  readonly #parts: Parts;
  readonly #subscribers = new Set<ZmtpConnection | TcpConnection>();
  readonly #turns = new Turns();
  readonly #gathering = new Map<string, { jid: string; ids: Set<string>; sent: Promise<void> }>();
  /** By `jid/id`. */
  readonly #questions = new Map<string, { answer: Promise<Value | undefined>; resolve(answer: Value): void }>();
  #serial = 0;
  #isGreetingDue = false;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Call it once `ret_port` is open. */
  async listen(host: string): Promise<void> {
    const { settings, log } = this.#parts;
    if (settings.transport === 'tcp') await pause(TCP_HEAD_START_MS);
    await listenForZmtp({
      host,
      port: settings.publish_port,
      option: 'publish_port',
      socketType: 'PUB',
      log,
      partLimit: (before) => (before.length === 0 ? MAX_SUBSCRIPTION_BYTES : undefined),
      onConnection: (connection) => this.#adopt(connection),
      otherwise: tcpDoor({
        log,
        maxBodyBytes: MAX_TCP_GREETING_BYTES,
        onConnection: (connection) => ({
          // It needs no greeting, as it signs in again whenever it connects.
          onMessage: () => void this.#subscribers.add(connection),
          onClosed: () => void this.#subscribers.delete(connection),
        }),
      }),
    });
  }

  async publish(id: string, publication: Publication): Promise<void> {
    await this.#gather(publication.jid, id, () => publication).sent;
  }

  /** Runs a function outside the history, and gives its result, or `undefined` if the minion stays silent. */
  ask(id: string, fun: string, argument: string): Promise<Value | undefined> {
    const { settings, log } = this.#parts;
    const question = (): Publication => ({ jid: nextJid(), fun, arg: [argument], user: 'root' });
    const { jid, sent } = this.#gather(`${fun} ${argument}`, id, question);
    const key = `${jid}/${id}`;
    const asked = this.#questions.get(key);
    if (asked) return asked.answer;
    sent.catch((error) => log.error(`${fun} could not be published: ${messageOf(error)}`));
    let resolve = (_: Value): void => {};
    const answered = new Promise<Value>((settle) => {
      resolve = settle;
    });
    const answer = within(settings.gather_job_timeout * 1000, answered).finally(() => this.#questions.delete(key));
    this.#questions.set(key, { answer, resolve });
    return answer;
  }

  /** Whether this return is the answer to `ask`. */
  answered(jid: string, id: string, result: Value): boolean {
    const question = this.#questions.get(`${jid}/${id}`);
    question?.resolve(result);
    return question !== undefined;
  }

  #gather(subject: string, id: string, describe: () => Publication): { jid: string; sent: Promise<void> } {
    let group = this.#gathering.get(subject);
    if (!group) {
      const publication = describe();
      const ids = new Set<string>();
      const sent = pause(GATHER_MS).then(() => {
        this.#gathering.delete(subject);
        return this.#send(publication, [...ids]);
      });
      group = { jid: publication.jid, ids, sent };
      this.#gathering.set(subject, group);
    }
    group.ids.add(id);
    return group;
  }

  /** The master has resolved the target, so no minion decides by its own grains that a job is meant for it. */
  async #send(publication: Publication, ids: string[]): Promise<void> {
    const { sharedKey, masterKey, settings } = this.#parts;
    // A minion drops a publication whose serial is not above the last one's.
    const load = sharedKey.cipher.seal({ ret: '', ...publication, tgt: ids, tgt_type: 'list', serial: ++this.#serial });
    const algorithm = settings.publish_signing_algorithm;
    const frame = encode({
      enc: 'aes',
      load,
      sig: sign(SIGNING_HASHES[algorithm], load, masterKey),
      sig_algo: algorithm,
    });
    const parts = settings.zmq_filtering ? [Buffer.from('broadcast'), frame] : [frame];
    const body = encode(frame);
    await this.#turns.take('', async () => {
      for (const [index, subscriber] of [...this.#subscribers].entries()) {
        if (index > 0 && index % SENDS_PER_TURN === 0) await nextTurn();
        if (subscriber instanceof TcpConnection) subscriber.send(body);
        else subscriber.send(...parts);
      }
    });
  }

  /** Every minion subscribes to the one topic that is published, so topics are not kept. */
  #adopt(connection: ZmtpConnection): ZmtpHandlers {
    return {
      onMessage: ([notice]) => {
        if (notice?.[0] !== SUBSCRIBE) return;
        this.#subscribers.add(connection);
        this.#greetSoon();
      },
      onClosed: () => void this.#subscribers.delete(connection),
    };
  }

  /** A minion that comes back with an old key stays silent until it fails to read something. This is for nobody. */
  #greetSoon(): void {
    if (this.#isGreetingDue) return;
    this.#isGreetingDue = true;
    setTimeout(() => {
      this.#isGreetingDue = false;
      this.#send({ jid: nextJid(), fun: 'test.ping', arg: [], user: 'root' }, []).catch((error) =>
        this.#parts.log.error(`Nothing can be published: ${messageOf(error)}`),
      );
    }, GREETING_MS);
  }
}
