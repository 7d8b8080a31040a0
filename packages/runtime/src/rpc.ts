import { BrineError, messageOf } from '@brine/value';

// These numbers are part of the wire protocol.
const REQUEST = 0;
const REPLY = 1;
const REFUSAL = 2;
const NOTICE = 3;

/** A request was turned down or failed. `code` is for programs, and survives the trip between peers. */
export class Refusal extends BrineError {
  readonly code: string;

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** The connection ended, so whether a request took effect is unknown. */
export class ClosedError extends BrineError {}

/** The other side broke the protocol. The connection cannot go on. */
export class ProtocolError extends BrineError {}

export const isRefusal = (error: unknown, code: string): error is Refusal =>
  error instanceof Refusal && error.code === code;

export type Dispatch = (method: string, params: unknown) => unknown;

export interface PeerOptions {
  /** With `holdMs`, the message may wait that long for another to travel with. */
  send(envelope: unknown[], holdMs?: number): void;
  /** The `holdMs` of the answer to a request that has succeeded. */
  answerHoldMs?(method: string, params: unknown): number;
  dispatch: Dispatch;
  /** Told of a failure that the other side cannot be told of, or that is a fault in this program. */
  onFault(error: unknown): void;
}

/** Requests and notices in both directions, many at a time, over anything that carries messages in order. */
export class Peer {
  readonly #options: PeerOptions;
  readonly #waiting = new Map<unknown, { resolve(result: unknown): void; reject(error: Error): void }>();
  #lastId = 0;
  #closed: Error | undefined;

  constructor(options: PeerOptions) {
    this.#options = options;
  }

  request(method: string, params: unknown): Promise<unknown> {
    if (this.#closed) return Promise.reject(this.#closed);
    const id = ++this.#lastId;
    const answer = new Promise((resolve, reject) => {
      this.#waiting.set(id, { resolve, reject });
      this.#options.send([REQUEST, id, method, params]);
    });
    return answer.finally(() => this.#waiting.delete(id));
  }

  notify(method: string, params: unknown): void {
    if (!this.#closed) this.#options.send([NOTICE, 0, method, params]);
  }

  receive(envelope: unknown): void {
    if (this.#closed) return;
    const [kind, id, head, tail]: unknown[] = Array.isArray(envelope) ? envelope : [];
    if (typeof id !== 'number') throw new ProtocolError('A message has no valid envelope');
    if (kind === REPLY) this.#waiting.get(id)?.resolve(head);
    else if (typeof head !== 'string') throw new ProtocolError('A message names no method');
    else if (kind === REFUSAL) this.#waiting.get(id)?.reject(new Refusal(head, String(tail)));
    else if (kind === REQUEST || kind === NOTICE) void this.#serve(head, tail, kind === REQUEST ? id : undefined);
    else throw new ProtocolError('A message is of an unknown kind');
  }

  close(reason: Error): void {
    this.#closed ??= reason;
    for (const { reject } of this.#waiting.values()) reject(reason);
  }

  async #serve(method: string, params: unknown, id: number | undefined): Promise<void> {
    const answer = (envelope: unknown[], holdMs?: number): void => {
      if (id !== undefined && !this.#closed) this.#options.send(envelope, holdMs);
    };
    try {
      const result = await this.#options.dispatch(method, params);
      answer([REPLY, id, result], this.#options.answerHoldMs?.(method, params));
    } catch (error) {
      // A notice from a newer peer may be unknown here, and that is no fault.
      const unheard = id === undefined && !isRefusal(error, 'unknown-request');
      if (unheard || !(error instanceof BrineError)) this.#options.onFault(error);
      answer([REFUSAL, id, error instanceof Refusal ? error.code : 'failed', messageOf(error)]);
    }
  }
}

/** The whole story of an error, for a log: one that Brine did not raise on purpose comes with its stack. */
export function describeFault(error: unknown): string {
  return error instanceof Error && !(error instanceof BrineError) ? (error.stack ?? error.message) : messageOf(error);
}
