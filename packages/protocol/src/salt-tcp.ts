import type { Socket } from 'node:net';
import type { Logger } from '@brine/runtime';
import { Dict } from '@brine/value';
import { dumpMsgpack, lengthFieldOf, MsgpackCursor } from '@brine/value/msgpack';
import type { ByteBudget } from './byte-budget.ts';
import { Connection } from './connection.ts';

// Salt's TCP transport: a stream of msgpack mappings, each with a `head` and a `body`, and no length before them.

const BEFORE_HEAD = Buffer.from('\x82\xa4head', 'latin1');
const BEFORE_BODY = Buffer.from('\xa4body', 'latin1');
const NO_HEAD = dumpMsgpack(new Dict());
const MAX_HEAD_BYTES = 1024;
/** All but a few fields of a body are inside one encrypted item. */
const MAX_ITEMS = 100;
/** What a body may hold beside its one large item. */
const MAX_SMALL_BYTES = 16 * 1024;

export type TcpDoor = (socket: Socket, budget: ByteBudget) => void;

interface TcpHandlers {
  /** `head` and `body` are msgpack. The next message is read when this one is done. */
  onMessage(head: Buffer, body: Buffer): void | Promise<void>;
  onClosed(): void;
}

interface TcpOptions {
  log: Logger;
  maxBodyBytes: number;
  onConnection(connection: TcpConnection): TcpHandlers;
}

export class TcpConnection extends Connection {
  constructor(socket: Socket, { log, maxBodyBytes, onConnection }: TcpOptions, budget: ByteBudget) {
    super(socket, log, budget);
    const { onMessage, onClosed } = onConnection(this);
    this.start(async () => {
      while (this.isOpen) {
        await this.#expect(BEFORE_HEAD);
        const head = await this.#readValue(MAX_HEAD_BYTES);
        await this.#expect(BEFORE_BODY);
        await onMessage(head, await this.#readValue(maxBodyBytes));
        await this.drained();
      }
    }, onClosed);
  }

  /** Both are msgpack. An answer repeats the head of its request. */
  send(body: Uint8Array, head: Uint8Array = NO_HEAD): void {
    this.write(BEFORE_HEAD, head, BEFORE_BODY, body);
  }

  async #expect(bytes: Buffer): Promise<void> {
    if (!bytes.equals(await this.read(bytes.length))) this.refuse("it speaks neither ZeroMQ nor Salt's TCP transport");
  }

  async #readValue(maxBytes: number): Promise<Buffer> {
    const parts: Buffer[] = [];
    let [total, largest] = [0, 0];
    for (let owed = 1, items = 1; owed > 0; owed--, items++) {
      const type = await this.read(1);
      const cursor = new MsgpackCursor(Buffer.concat([type, await this.read(lengthFieldOf(type.readUInt8()))]));
      owed += cursor.step();
      total += cursor.at;
      largest = Math.max(largest, cursor.at);
      if (total > maxBytes) this.refuse(`a message is over the limit of ${maxBytes} bytes`);
      if (items > MAX_ITEMS || total - largest > MAX_SMALL_BYTES) this.refuse('a message had too many parts');
      parts.push(cursor.bytes, await this.read(cursor.at - cursor.bytes.length));
    }
    return Buffer.concat(parts);
  }
}

export const tcpDoor =
  (options: TcpOptions): TcpDoor =>
  (socket, budget) =>
    void new TcpConnection(socket, options, budget);
