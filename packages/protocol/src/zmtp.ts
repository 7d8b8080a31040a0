import { once } from 'node:events';
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net';
import { describeFault, type Logger, ProtocolError } from '@brine/runtime';
import { BrineError, messageOf } from '@brine/value';
import { ByteBudget } from './byte-budget.ts';
import { MESSAGE_LIMITS } from './session.ts';
import { ConnectionError, formatAddress } from './socket.ts';

// The listening side of ZeroMQ's wire protocol, ZMTP 3.0 with the NULL mechanism (https://rfc.zeromq.org/spec/23/).
// ZeroMQ's own sockets take in any number of parts before they hand over a message, and cannot hang up on one peer.

const MORE = 1;
const LONG = 2;
const COMMAND = 4;
const GREETING = Buffer.from('\xff\0\0\0\0\0\0\0\x01\x7f\x03\0NULL'.padEnd(64, '\0'), 'latin1');
const EMPTY: Buffer = Buffer.alloc(0);

const MAX_COMMAND_BYTES = 4096;
const MAX_UNSENT_BYTES = 2 * MESSAGE_LIMITS.minion;
const GREETING_MS = 30_000;
/** A closed connection stays up this long, as ZeroMQ may drop the last messages of one that has ended. */
const LINGER_MS = 1000;
/** Parts over `bytes` share `totalBytes` while they arrive, and wait for their turn. Each has `ms` for both. */
const LARGE_PARTS = { bytes: 64 * 1024, totalBytes: 256 * 2 ** 20, ms: 120_000 };

export interface ZmtpHandlers {
  onMessage(parts: Buffer[]): void;
  onClosed(reason: string): void;
}

export interface ZmtpOptions {
  host: string;
  port: number;
  /** The option that sets the port. */
  option: string;
  /** What this side says that it is. */
  socketType: 'ROUTER' | 'PUB';
  log: Logger;
  /** The most bytes that the part after these may have, or `undefined` if none may follow. */
  partLimit(before: readonly Buffer[]): number | undefined;
  onConnection(connection: ZmtpConnection): ZmtpHandlers;
}

function frameHead(flags: number, length: number): Buffer {
  if (length < 256) return Buffer.from([flags, length]);
  const head = Buffer.alloc(9);
  head[0] = flags | LONG;
  head.writeUInt32BE(length, 5);
  return head;
}

function command(name: string, data: Buffer): Buffer {
  const body = Buffer.concat([Buffer.of(name.length), Buffer.from(name), data]);
  return Buffer.concat([frameHead(COMMAND, body.length), body]);
}

/** One peer. It is read only as fast as its messages are taken, and closed at the first byte past a limit. */
export class ZmtpConnection {
  readonly address: string;
  readonly #socket: Socket;
  readonly #options: ZmtpOptions;
  readonly #budget: ByteBudget;
  readonly #chunks: AsyncIterator<Buffer>;
  readonly #handlers: ZmtpHandlers;
  #unread = EMPTY;
  #isOpen = true;

  constructor(socket: Socket, options: ZmtpOptions, budget: ByteBudget) {
    this.address = socket.remoteAddress ?? 'an unknown address';
    this.#socket = socket;
    this.#options = options;
    this.#budget = budget;
    this.#chunks = socket[Symbol.asyncIterator]();
    this.#handlers = options.onConnection(this);
    socket.on('error', () => this.close('the connection closed'));
    this.#serve().catch((error) => {
      if (!(error instanceof BrineError) && !socket.destroyed) options.log.error(describeFault(error));
      this.close(socket.destroyed ? 'the connection closed' : messageOf(error));
    });
  }

  /** What the system has not taken yet, as the peer reads too slowly. */
  get unsentBytes(): number {
    return this.#socket.writableLength;
  }

  send(...parts: Uint8Array[]): void {
    if (!this.#isOpen) return;
    const socket = this.#socket;
    // All that is sent in one go takes one system call.
    if (socket.writableCorked === 0) {
      socket.cork();
      process.nextTick(() => {
        socket.uncork();
        if (this.unsentBytes > MAX_UNSENT_BYTES) this.close('the peer does not read what it is sent');
      });
    }
    for (const [index, part] of parts.entries()) {
      socket.write(frameHead(index < parts.length - 1 ? MORE : 0, part.length));
      socket.write(part);
    }
  }

  close(reason: string): void {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    setTimeout(() => this.#socket.destroy(), LINGER_MS).unref();
    this.#handlers.onClosed(reason);
  }

  async #serve(): Promise<void> {
    const { socketType } = this.#options;
    const properties = Buffer.from(`\x0bSocket-Type\0\0\0${String.fromCharCode(socketType.length)}${socketType}`);
    this.#socket.write(Buffer.concat([GREETING, command('READY', properties)]));
    const deadline = setTimeout(() => this.close('it sent no greeting'), GREETING_MS).unref();
    const greeting = await this.#read(GREETING.length).finally(() => clearTimeout(deadline));
    const isUnderstood = greeting[0] === 0xff && greeting.readUInt8(10) >= 3;
    if (!isUnderstood || !greeting.subarray(12, 32).equals(GREETING.subarray(12, 32))) {
      throw new ProtocolError('it does not speak plain ZMTP 3');
    }
    while (this.#isOpen) await this.#takeMessage();
  }

  async #takeMessage(): Promise<void> {
    const parts: Buffer[] = [];
    for (let flags = MORE; flags & MORE; ) {
      const head = await this.#read(2);
      flags = head.readUInt8(0);
      const length =
        flags & LONG ? Number(Buffer.concat([head, await this.#read(7)]).readBigUInt64BE(1)) : head.readUInt8(1);
      const isCommand = flags & COMMAND && parts.length === 0;
      const limit = isCommand ? MAX_COMMAND_BYTES : this.#options.partLimit(parts);
      if (limit === undefined) this.#refuse('a message had too many parts');
      if (length > limit) this.#refuse(`a message of ${length} bytes is over the limit of ${limit}`);
      const body = await (length > LARGE_PARTS.bytes ? this.#readLarge(length) : this.#read(length));
      if (isCommand) return this.#answerPing(body);
      parts.push(body);
    }
    if (this.#isOpen) this.#handlers.onMessage(parts);
  }

  #refuse(reason: string): never {
    this.#options.log.warning(`The connection from ${this.address} was closed: ${reason}`);
    throw new ProtocolError(reason);
  }

  /** No other command says anything that is needed here. */
  #answerPing(body: Buffer): void {
    if (body.toString('latin1', 0, 5) !== '\x04PING' || !this.#isOpen || this.unsentBytes > 0) return;
    this.#socket.write(command('PONG', body.subarray(7)));
  }

  async #readLarge(length: number): Promise<Buffer> {
    const deadline = setTimeout(() => this.close('a large message took too long'), LARGE_PARTS.ms).unref();
    return this.#budget.use(length, () => this.#read(length)).finally(() => clearTimeout(deadline));
  }

  async #read(length: number): Promise<Buffer> {
    if (length > 0 && this.#unread.length === 0) await this.#readChunk();
    if (length <= this.#unread.length) return this.#shift(length);
    const whole = Buffer.allocUnsafe(length);
    for (let filled = 0; filled < length; ) {
      if (this.#unread.length === 0) await this.#readChunk();
      filled += this.#shift(length - filled).copy(whole, filled);
    }
    return whole;
  }

  async #readChunk(): Promise<void> {
    const next = await this.#chunks.next();
    if (next.done) throw new ConnectionError('the connection closed');
    this.#unread = next.value;
  }

  #shift(length: number): Buffer {
    const taken = this.#unread.subarray(0, length);
    // An empty view would keep its whole chunk alive.
    this.#unread = length < this.#unread.length ? this.#unread.subarray(length) : EMPTY;
    return taken;
  }
}

export const portOf = (server: Server): number => (server.address() as AddressInfo).port;

export async function listenForZmtp(options: ZmtpOptions): Promise<Server> {
  const { host, port, option, log } = options;
  const budget = new ByteBudget(LARGE_PARTS.totalBytes);
  const server = createServer({ noDelay: true, keepAlive: true }, (socket) => {
    new ZmtpConnection(socket, options, budget);
  });
  try {
    await once(server.listen({ host, port, backlog: 4096 }), 'listening');
  } catch (cause) {
    throw new ConnectionError(`Cannot listen on ${formatAddress(host, port)} (${option}): ${messageOf(cause)}`, {
      cause,
    });
  }
  return server.on('error', (error) => log.error(`A connection could not be accepted: ${error.message}`));
}
