import { once } from 'node:events';
import type { Socket } from 'node:net';
import { describeFault, type Logger, ProtocolError } from '@brine/runtime';
import { BrineError, messageOf } from '@brine/value';
import type { ByteBudget } from './byte-budget.ts';
import { MESSAGE_LIMITS } from './session.ts';
import { ConnectionError } from './socket.ts';

const EMPTY: Buffer = Buffer.alloc(0);
const MAX_UNSENT_BYTES = 2 * MESSAGE_LIMITS.minion;
/** Up to this size, joining parts costs less than writing each. */
const COPIED_BYTES = 4096;
/** A closed connection stays up this long, as ZeroMQ may drop the last messages of one that has ended. */
const LINGER_MS = 1000;
/** Parts over `bytes` share `totalBytes` while they arrive, and wait for their turn. Each has `ms` for both. */
export const LARGE_PARTS = { bytes: 64 * 1024, totalBytes: 256 * 2 ** 20, ms: 120_000 };

/** One peer of a port. It is read only as fast as its messages are taken, and closed at the first byte past a limit. */
export abstract class Connection {
  readonly address: string;
  readonly #socket: Socket;
  readonly #log: Logger;
  readonly #budget: ByteBudget;
  #wake: (() => void) | undefined;
  #onClosed: ((reason: string) => void) | undefined;
  #unread = EMPTY;

  constructor(socket: Socket, log: Logger, budget: ByteBudget) {
    this.address = socket.remoteAddress ?? 'an unknown address';
    this.#socket = socket;
    this.#log = log;
    this.#budget = budget;
  }

  /** What the system has not taken yet, as the peer reads too slowly. */
  get unsentBytes(): number {
    return this.#socket.writableLength;
  }

  close(reason: string): void {
    const onClosed = this.#onClosed;
    if (!onClosed) return;
    this.#onClosed = undefined;
    setTimeout(() => this.#socket.destroy(), LINGER_MS).unref();
    onClosed(reason);
  }

  protected get isOpen(): boolean {
    return this.#onClosed !== undefined;
  }

  /** The connection is open until `serve` fails. */
  protected start(serve: () => Promise<void>, onClosed: (reason: string) => void): void {
    const socket = this.#socket;
    this.#onClosed = onClosed;
    socket.on('error', () => this.close('the connection closed'));
    const wake = (): void => this.#wake?.();
    socket.on('end', wake).on('close', wake);
    socket.on('data', (chunk: Buffer) => {
      const isBehind = this.#unread.length > 0;
      this.#unread = isBehind ? Buffer.concat([this.#unread, chunk]) : chunk;
      if (isBehind) socket.pause();
      wake();
    });
    serve().catch((error) => {
      if (!(error instanceof BrineError) && !socket.destroyed) this.#log.error(describeFault(error));
      this.close(socket.destroyed ? 'the connection closed' : messageOf(error));
    });
  }

  /** In one system call. */
  protected write(...parts: Uint8Array[]): void {
    if (!this.isOpen) return;
    const socket = this.#socket;
    if (parts.every(({ length }) => length <= COPIED_BYTES)) socket.write(Buffer.concat(parts));
    else {
      socket.cork();
      for (const part of parts) socket.write(part);
      socket.uncork();
    }
    // Later, or the sender would be told of the end in the middle of its message.
    if (this.unsentBytes > MAX_UNSENT_BYTES)
      process.nextTick(() => this.close('the peer does not read what it is sent'));
  }

  protected async drained(): Promise<void> {
    if (this.#socket.writableNeedDrain) await once(this.#socket, 'drain');
  }

  protected refuse(reason: string): never {
    this.#log.warning(`The connection from ${this.address} was closed: ${reason}`);
    throw new ProtocolError(reason);
  }

  protected read(length: number): Buffer | Promise<Buffer> {
    if (length <= this.#unread.length) return this.#shift(length);
    return length > LARGE_PARTS.bytes ? this.#readLarge(length) : this.#read(length);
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
    const socket = this.#socket;
    while (this.#unread.length === 0) {
      if (socket.destroyed || socket.readableEnded) throw new ConnectionError('the connection closed');
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
        if (socket.isPaused()) socket.resume();
      });
    }
  }

  #shift(length: number): Buffer {
    const taken = this.#unread.subarray(0, length);
    // An empty view would keep its whole chunk alive.
    this.#unread = length < this.#unread.length ? this.#unread.subarray(length) : EMPTY;
    return taken;
  }
}
