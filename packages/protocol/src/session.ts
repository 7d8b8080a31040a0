import { type Ciphers, MAX_NOISE_PAYLOAD } from '@brine/crypto';
import { ClosedError, type Dispatch, Peer, ProtocolError, Refusal } from '@brine/runtime';
import { messageOf } from '@brine/value';
import { packBriefly, unpack } from '@brine/value/codec';
import { PAIRED_FRAMES, type Terms } from './versions.ts';

/** The most that one message may hold, by who reads it. */
export const MESSAGE_LIMITS = { unknownPeer: 2 ** 20, master: 16 * 2 ** 20, minion: 64 * 2 ** 20 };

// The first byte of each decrypted frame.
const LAST = 0;
const MORE = 1;
const HEARTBEAT = 2;
/** A byte of length, an answer of that length, and a whole message. */
const PAIR = 3;
const MAX_HELD_BYTES = 255;
const FRAGMENT_BYTES = MAX_NOISE_PAYLOAD - 1;

/**
 * How much of the time that a link may be silent passes before a heartbeat. A minion answers the master's, and sends
 * its own only if none came: answers reach the master in batches, which costs it far less than one at a time.
 */
const HEARTBEAT_SHARE = { master: 0.55, minion: 0.7 };

/** One for all sessions, since each new buffer of this size brings the next full garbage collection nearer. */
const plainFrame = Buffer.allocUnsafeSlow(MAX_NOISE_PAYLOAD);

const never = (): number => 0;

export interface SessionOptions {
  ciphers: Ciphers;
  remoteKey: Uint8Array;
  remoteAddress: string;
  terms: Terms;
  silenceMs: number;
  /** Set on the minion's side. */
  answersHeartbeats?: boolean;
  sendLimit: number;
  receiveLimit: number;
  /** It must not pack anything before it returns: the rest of the message is still in the codec's buffer. */
  transmit(frame: Uint8Array): void;
  onFault(error: unknown): void;
}

/** An encrypted, ordered conversation with one proven key. Any fault ends it, and nothing else. */
export class Session {
  readonly peer: Peer;
  readonly remoteKey: Uint8Array;
  readonly remoteAddress: string;
  readonly terms: Terms;
  /** Resolves with the reason when the session ends. */
  readonly closed: Promise<string>;
  dispatch: Dispatch = () => undefined;
  /** How long the answer to a request may wait, to share the frame of the next message. */
  answerHoldMs: (method: string, params: unknown) => number = never;
  receiveLimit: number;
  isOpen = true;
  /** A message was over `receiveLimit`, which ended the session. */
  wasOverLimit = false;

  readonly #options: SessionOptions;
  #lastHeard = performance.now();
  #lastSent = performance.now();
  #hasWaitingFrame = false;
  #fragments: Uint8Array[] = [];
  #fragmentBytes = 0;
  #held: { answer: Uint8Array; timer: NodeJS.Timeout } | undefined;
  #announceClosed: (reason: string) => void = () => {};

  constructor(options: SessionOptions) {
    this.#options = options;
    this.remoteKey = options.remoteKey;
    this.remoteAddress = options.remoteAddress;
    this.terms = options.terms;
    this.receiveLimit = options.receiveLimit;
    this.closed = new Promise((resolve) => {
      this.#announceClosed = resolve;
    });
    this.peer = new Peer({
      send: (envelope, holdMs) => this.#send(packBriefly(envelope), holdMs),
      answerHoldMs: (method, params) => this.answerHoldMs(method, params),
      dispatch: (method, params) => this.dispatch(method, params),
      onFault: options.onFault,
    });
  }

  /** How long nothing has been heard. */
  get silentMs(): number {
    return performance.now() - this.#lastHeard;
  }

  /** A frame has come, and waits for its turn. However long that takes, it is not the peer that is silent. */
  noteWaitingFrame(): void {
    this.#hasWaitingFrame = !this.#closeIfSilent();
  }

  receive(frame: Uint8Array): void {
    // What lay in the socket while this process was stopped is stale: the other side has given the session up.
    if (!this.isOpen || this.#closeIfSilent()) return;
    try {
      const plain = this.#options.ciphers.receiving.decrypt(frame);
      this.#lastHeard = performance.now();
      this.#hasWaitingFrame = false;
      if (plain[0] === PAIR) this.#takePair(plain);
      else if (plain[0] !== HEARTBEAT) this.#assemble(plain);
      else if (this.#options.answersHeartbeats) this.#sendFrame(HEARTBEAT);
    } catch (error) {
      this.close(`a message was invalid: ${messageOf(error)}`);
    }
  }

  /** Call several times within the silence limit. */
  tick(): void {
    if (!this.isOpen || this.#closeIfSilent()) return;
    const quietMs = performance.now() - this.#lastSent;
    const { silenceMs, answersHeartbeats } = this.#options;
    if (quietMs >= silenceMs * HEARTBEAT_SHARE[answersHeartbeats ? 'minion' : 'master']) this.#sendFrame(HEARTBEAT);
  }

  close(reason: string): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    this.#takeHeld();
    this.#fragments = [];
    this.#announceClosed(reason);
    this.peer.close(new ClosedError(`The link closed: ${reason}`));
  }

  #closeIfSilent(): boolean {
    const { silenceMs } = this.#options;
    // If this side has been silent too, the peer has given the session up.
    const isBehind = this.#hasWaitingFrame && performance.now() - this.#lastSent <= silenceMs;
    if (!isBehind && this.silentMs > silenceMs) this.close(`nothing was heard for ${silenceMs / 1000} s`);
    return !this.isOpen;
  }

  #takePair(plain: Uint8Array): void {
    if (this.#fragments.length > 0) throw new ProtocolError('A frame came in the middle of a message');
    const cut = 2 + (plain[1] ?? 0);
    this.peer.receive(unpack(plain.subarray(2, cut)));
    this.peer.receive(unpack(plain.subarray(cut)));
  }

  #assemble(plain: Uint8Array): void {
    const complete = plain[0] === LAST;
    if (!complete && (plain[0] !== MORE || plain.length !== MAX_NOISE_PAYLOAD)) {
      throw new ProtocolError('A frame is of an unknown kind');
    }
    this.#fragmentBytes += plain.length - 1;
    this.wasOverLimit = this.#fragmentBytes > this.receiveLimit;
    if (this.wasOverLimit) throw new ProtocolError(`It is over ${this.receiveLimit} bytes long`);
    this.#fragments.push(plain.subarray(1));
    if (!complete) return;
    const message = this.#fragments.length === 1 ? plain.subarray(1) : Buffer.concat(this.#fragments);
    this.#fragments = [];
    this.#fragmentBytes = 0;
    this.peer.receive(unpack(message));
  }

  #send(message: Uint8Array, holdMs = 0): void {
    const { sendLimit } = this.#options;
    if (message.length > sendLimit) {
      throw new Refusal(
        'too-large',
        `A message of ${message.length} bytes is over the limit of ${sendLimit / 2 ** 20} MiB`,
      );
    }
    const held = this.#takeHeld();
    if (!held && holdMs > 0 && message.length <= MAX_HELD_BYTES) {
      const answer = Buffer.from(message);
      const timer = setTimeout(() => this.#sendFrame(LAST, this.#takeHeld() ?? answer), holdMs);
      this.#held = { answer, timer };
    } else if (held && held.length + message.length < FRAGMENT_BYTES && this.terms.capabilities.has(PAIRED_FRAMES)) {
      this.#sendFrame(PAIR, Uint8Array.of(held.length), held, message);
    } else {
      if (held) this.#sendFrame(LAST, held);
      this.#sendInFragments(message);
    }
  }

  #sendInFragments(message: Uint8Array): void {
    for (let at = 0; at < message.length; at += FRAGMENT_BYTES) {
      this.#sendFrame(at + FRAGMENT_BYTES < message.length ? MORE : LAST, message.subarray(at, at + FRAGMENT_BYTES));
    }
  }

  #takeHeld(): Uint8Array | undefined {
    const held = this.#held;
    clearTimeout(held?.timer);
    this.#held = undefined;
    return held?.answer;
  }

  #sendFrame(kind: number, ...body: Uint8Array[]): void {
    this.#lastSent = performance.now();
    let length = plainFrame.writeUInt8(kind);
    for (const part of body) {
      plainFrame.set(part, length);
      length += part.length;
    }
    this.#options.transmit(this.#options.ciphers.sending.encrypt(plainFrame.subarray(0, length)));
  }
}

/** How often to call `tick`. */
export const tickInterval = (silenceMs: number): number => silenceMs / 12;
