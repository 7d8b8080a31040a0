import { once } from 'node:events';
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net';
import { type Logger, ProtocolError } from '@brine/runtime';
import { messageOf } from '@brine/value';
import { ByteBudget } from './byte-budget.ts';
import { Connection, LARGE_PARTS } from './connection.ts';
import type { TcpDoor } from './salt-tcp.ts';
import { ConnectionError, formatAddress } from './socket.ts';

// The listening side of ZeroMQ's wire protocol, ZMTP 3.0 with the NULL mechanism (https://rfc.zeromq.org/spec/23/).
// ZeroMQ's own sockets take in any number of parts before they hand over a message, and cannot hang up on one peer.

const MORE = 1;
const LONG = 2;
const COMMAND = 4;
const GREETING = Buffer.from('\xff\0\0\0\0\0\0\0\x01\x7f\x03\0NULL'.padEnd(64, '\0'), 'latin1');

const MAX_COMMAND_BYTES = 4096;
const GREETING_MS = 30_000;

export interface ZmtpHandlers {
  /** If it gives a promise, the next message is handed over only then. */
  turn?(): Promise<void> | undefined;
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
  /** Takes the peers that start with anything but ZeroMQ's greeting. */
  otherwise?: TcpDoor | undefined;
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

export class ZmtpConnection extends Connection {
  readonly #options: ZmtpOptions;
  readonly #handlers: ZmtpHandlers;

  constructor(socket: Socket, options: ZmtpOptions, budget: ByteBudget) {
    super(socket, options.log, budget);
    this.#options = options;
    this.#handlers = options.onConnection(this);
    this.start(() => this.#serve(), this.#handlers.onClosed);
  }

  send(...parts: Uint8Array[]): void {
    this.write(...parts.flatMap((part, index) => [frameHead(index < parts.length - 1 ? MORE : 0, part.length), part]));
  }

  async #serve(): Promise<void> {
    await this.#greet();
    while (this.isOpen) await this.#takeMessage();
  }

  async #greet(): Promise<void> {
    const { socketType } = this.#options;
    const properties = Buffer.from(`\x0bSocket-Type\0\0\0${String.fromCharCode(socketType.length)}${socketType}`);
    this.write(Buffer.concat([GREETING, command('READY', properties)]));
    const deadline = setTimeout(() => this.close('it sent no greeting'), GREETING_MS).unref();
    const greeting = await this.read(GREETING.length);
    clearTimeout(deadline);
    const isUnderstood = greeting[0] === 0xff && greeting.readUInt8(10) >= 3;
    if (!isUnderstood || !greeting.subarray(12, 32).equals(GREETING.subarray(12, 32))) {
      throw new ProtocolError('it does not speak plain ZMTP 3');
    }
  }

  async #takeMessage(): Promise<void> {
    const parts: Buffer[] = [];
    for (let flags = MORE; flags & MORE; ) {
      const head = await this.read(2);
      flags = head.readUInt8(0);
      const length =
        flags & LONG ? Number(Buffer.concat([head, await this.read(7)]).readBigUInt64BE(1)) : head.readUInt8(1);
      const isCommand = flags & COMMAND && parts.length === 0;
      const limit = isCommand ? MAX_COMMAND_BYTES : this.#options.partLimit(parts);
      if (limit === undefined) this.refuse('a message had too many parts');
      if (length > limit) this.refuse(`a message of ${length} bytes is over the limit of ${limit}`);
      const body = await this.read(length);
      if (isCommand) return this.#answerPing(body);
      parts.push(body);
    }
    const turn = this.#handlers.turn?.();
    if (turn) await turn;
    if (this.isOpen) this.#handlers.onMessage(parts);
  }

  /** No other command says anything that is needed here. */
  #answerPing(body: Buffer): void {
    if (body.toString('latin1', 0, 5) !== '\x04PING' || !this.isOpen || this.unsentBytes > 0) return;
    this.write(command('PONG', body.subarray(7)));
  }
}

/** Shows the first byte, and leaves it to be read. */
function peek(socket: Socket, onByte: (byte: number | undefined) => void): void {
  const deadline = setTimeout(() => socket.destroy(), GREETING_MS).unref();
  socket.on('error', () => socket.destroy());
  socket.once('readable', () => {
    clearTimeout(deadline);
    const chunk: Buffer | null = socket.read();
    if (!chunk) return void socket.destroy();
    socket.unshift(chunk);
    onByte(chunk[0]);
  });
}

export const portOf = (server: Server): number => (server.address() as AddressInfo).port;

export async function listenForZmtp(options: ZmtpOptions): Promise<Server> {
  const { host, port, option, log, otherwise } = options;
  const budget = new ByteBudget(LARGE_PARTS.totalBytes);
  const server = createServer({ noDelay: true, keepAlive: true }, (socket) => {
    const adopt = (): void => void new ZmtpConnection(socket, options, budget);
    if (!otherwise) return adopt();
    peek(socket, (first) => (first === GREETING[0] ? adopt() : otherwise(socket, budget)));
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
