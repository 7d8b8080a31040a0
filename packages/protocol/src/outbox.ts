import { errorCode, pause } from '@brine/runtime';
import { messageOf } from '@brine/value';
import { MESSAGE_LIMITS } from './session.ts';

const MAX_WAITING_BYTES = 2 * MESSAGE_LIMITS.minion;
const RETRY_MS = { first: 2, last: 250 };

interface Socket {
  send(frame: Uint8Array): Promise<void>;
}

/** Sends frames in order, on a socket that allows one call at a time and never waits. */
export class Outbox {
  readonly #socket: Socket;
  readonly #onBroken: (reason: string) => void;
  readonly #frames: Uint8Array[] = [];
  #bytes = 0;

  constructor(socket: Socket, onBroken: (reason: string) => void) {
    this.#socket = socket;
    this.#onBroken = onBroken;
  }

  push(frame: Uint8Array): void {
    this.#bytes += frame.length;
    if (this.#bytes > MAX_WAITING_BYTES) this.#onBroken('the master does not read what it is sent');
    // Starting in a later microtask keeps a sender from being re-entered by its own `onBroken`.
    else if (this.#frames.push(frame) === 1) queueMicrotask(() => void this.#pump());
  }

  async #pump(): Promise<void> {
    let retryMs = RETRY_MS.first;
    for (let frame = this.#frames[0]; frame; frame = this.#frames[0]) {
      try {
        await this.#socket.send(frame);
        this.#frames.shift();
        this.#bytes -= frame.length;
        retryMs = RETRY_MS.first;
      } catch (error) {
        if (errorCode(error) !== 'EAGAIN') return this.#onBroken(messageOf(error));
        await pause(retryMs);
        retryMs = Math.min(RETRY_MS.last, retryMs * 2);
      }
    }
  }
}
