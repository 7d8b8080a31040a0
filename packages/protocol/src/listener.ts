import type { Server } from 'node:net';
import { Handshake, type KeyPair, MAX_NOISE_MESSAGE, type Voucher } from '@brine/crypto';
import { describeFault, type Logger, Pacer, RateLimit } from '@brine/runtime';
import { messageOf } from '@brine/value';
import type { TcpDoor } from './salt-tcp.ts';
import { MESSAGE_LIMITS, Session, tickInterval } from './session.ts';
import { ConnectionError, GOODBYE } from './socket.ts';
import { type Offer, OUR_OFFER, PROLOGUE, readOffer, settle, type Terms, writeOffer } from './versions.ts';
import { listenForZmtp, portOf, type ZmtpConnection, type ZmtpHandlers } from './zmtp.ts';

const HANDSHAKES_PER_SECOND = 1000;
const MAX_OPEN_HANDSHAKES = 10_000;
const HANDSHAKE_MS = 10_000;
const ROUND_LEAD_MS = 1000;
const MAX_OFFER_BYTES = 4096;

/** Serves stock Salt minions, which share the port. */
export interface SaltPort {
  maxMessageBytes: number;
  tcp: TcpDoor;
  /** Never rejects. */
  answer(message: Uint8Array): Promise<Uint8Array>;
}

export interface ListenerOptions {
  salt?: SaltPort | undefined;
  voucher?: Voucher | undefined;
  host: string;
  port: number;
  identity: KeyPair;
  silenceMs: number;
  offer?: Offer;
  log: Logger;
  /** The peer has proved a key. Whether that key is welcome is for the caller to say. */
  onSession(session: Session): void;
}

interface Opening {
  handshake: Handshake;
  terms: Terms;
  startedAt: number;
}

/** The master's port: turns connections into sessions. */
export class Listener {
  readonly #options: ListenerOptions;
  readonly #connections = new Set<ZmtpConnection>();
  readonly #openings = new Map<ZmtpConnection, Opening>();
  readonly #sessions = new Map<ZmtpConnection, Session>();
  /** The connections in Salt's protocol of which a request is being answered. */
  readonly #answering = new Set<ZmtpConnection>();
  readonly #saltHints = new RateLimit(1 / 60, 1);
  readonly #handshakeRate = new RateLimit(HANDSHAKES_PER_SECOND, HANDSHAKES_PER_SECOND);
  /** Apart, so that a fleet that is connecting holds up neither the minions that are there nor a command. */
  readonly #pacers = { handshakes: new Pacer(), messages: new Pacer(), heartbeats: new Pacer() };
  #server: Server | undefined;
  #ticker: NodeJS.Timeout | undefined;

  private constructor(options: ListenerOptions) {
    this.#options = options;
  }

  static async open(options: ListenerOptions): Promise<Listener> {
    const { host, port, log } = options;
    const listener = new Listener(options);
    listener.#server = await listenForZmtp({
      host,
      port,
      log,
      option: 'ret_port',
      socketType: 'ROUTER',
      partLimit: (before) => listener.#partLimit(before),
      onConnection: (connection) => listener.#adopt(connection),
      otherwise: options.salt?.tcp,
    });
    listener.#ticker = setInterval(() => void listener.#tick(), tickInterval(options.silenceMs));
    return listener;
  }

  get port(): number {
    return this.#server ? portOf(this.#server) : this.#options.port;
  }

  close(): void {
    clearInterval(this.#ticker);
    this.#server?.close();
    for (const connection of this.#connections) hangUp(connection, 'the master is stopping');
  }

  /** Our own messages have one part. Salt's REQ socket puts an empty one before each request. */
  #partLimit(before: readonly Buffer[]): number | undefined {
    if (before.length === 0) return MAX_NOISE_MESSAGE;
    if (before.length > 1 || before[0]?.length !== 0) return undefined;
    return this.#options.salt?.maxMessageBytes ?? MAX_NOISE_MESSAGE;
  }

  #adopt(connection: ZmtpConnection): ZmtpHandlers {
    this.#connections.add(connection);
    return {
      turn: () => this.#turnOf(connection),
      onMessage: ([frame, request]) => {
        const session = this.#sessions.get(connection);
        if (request && !session && !this.#openings.has(connection)) void this.#answerSalt(connection, request);
        else if (!frame?.length) connection.close('the connection closed');
        else if (session) session.receive(frame);
        else this.#shakeHands(connection, frame);
      },
      onClosed: (reason) => {
        this.#sessions.get(connection)?.close(reason);
        this.#sessions.delete(connection);
        this.#openings.delete(connection);
        this.#connections.delete(connection);
      },
    };
  }

  #turnOf(connection: ZmtpConnection): Promise<void> | undefined {
    // Behind a fleet's first messages, a handshake that is half made would run out of time, and so would they all.
    if (this.#openings.has(connection)) return undefined;
    const session = this.#sessions.get(connection);
    const turn = this.#pacers[session ? 'messages' : 'handshakes'].turn();
    if (turn) session?.noteWaitingFrame();
    return turn;
  }

  async #answerSalt(connection: ZmtpConnection, request: Uint8Array): Promise<void> {
    const { salt, log } = this.#options;
    if (!salt) {
      if (this.#saltHints.allows())
        log.warning('A stock Salt minion is trying to connect. To serve it, set salt_minions: True.');
      return;
    }
    // A REQ socket asks one thing at a time, and reads the answer first.
    if (this.#answering.has(connection) || connection.unsentBytes > 0) return;
    this.#answering.add(connection);
    connection.send(new Uint8Array(), await salt.answer(request));
    this.#answering.delete(connection);
  }

  #shakeHands(connection: ZmtpConnection, frame: Uint8Array): void {
    const opening = this.#openings.get(connection);
    this.#openings.delete(connection);
    try {
      if (opening) this.#establish(connection, opening, frame);
      else this.#answer(connection, frame);
    } catch (error) {
      this.#options.log.warning(`A handshake from ${connection.address} was refused: ${messageOf(error)}`);
      hangUp(connection, messageOf(error));
    }
  }

  #answer(connection: ZmtpConnection, frame: Uint8Array): void {
    const { identity, silenceMs, voucher, offer = OUR_OFFER } = this.#options;
    if (frame.length > MAX_OFFER_BYTES) throw new ConnectionError('It is no Brine handshake');
    if (this.#openings.size >= MAX_OPEN_HANDSHAKES || !this.#handshakeRate.allows()) {
      throw new ConnectionError('Too many are being made at once. The peers will try again.');
    }
    const handshake = new Handshake('responder', identity, PROLOGUE);
    const theirs = readOffer(handshake.read(frame));
    // The answer goes out even if no version is shared, so that the minion can say why it cannot connect.
    connection.send(handshake.write(writeOffer({ ...offer, silenceMs, voucher })));
    this.#openings.set(connection, { handshake, terms: settle(theirs, offer), startedAt: performance.now() });
  }

  #establish(connection: ZmtpConnection, { handshake, terms }: Opening, frame: Uint8Array): void {
    handshake.read(frame);
    const session = new Session({
      ciphers: handshake.split(),
      remoteKey: handshake.remoteKey,
      remoteAddress: connection.address,
      terms,
      silenceMs: this.#options.silenceMs,
      sendLimit: MESSAGE_LIMITS.minion,
      receiveLimit: MESSAGE_LIMITS.unknownPeer,
      transmit: (sealed) => connection.send(sealed),
      onFault: (error) => this.#options.log.error(describeFault(error)),
    });
    this.#sessions.set(connection, session);
    void session.closed.then((reason) => hangUp(connection, reason));
    this.#options.onSession(session);
  }

  /** A round gives way to other work only while it is on time. A busy master must not fall silent, and lose its fleet. */
  async #tick(): Promise<void> {
    const sessions = [...this.#sessions.values()];
    const stepMs = tickInterval(this.#options.silenceMs) / sessions.length;
    const began = performance.now();
    for (const [at, session] of sessions.entries()) {
      const isOnTime = performance.now() - began <= ROUND_LEAD_MS + at * stepMs;
      const turn = isOnTime ? this.#pacers.heartbeats.turn() : undefined;
      if (turn) await turn;
      session.tick();
    }
    for (const [connection, { startedAt }] of this.#openings) {
      if (performance.now() - startedAt > HANDSHAKE_MS) hangUp(connection, 'the handshake took too long');
    }
  }
}

function hangUp(connection: ZmtpConnection, reason: string): void {
  connection.send(GOODBYE);
  connection.close(reason);
}
