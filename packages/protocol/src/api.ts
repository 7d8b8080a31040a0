import { type Dispatch, type Peer, ProtocolError, Refusal } from '@brine/runtime';
import { Dict, type Value, WholeFloat } from '@brine/value';
import * as v from 'valibot';

/** Methods by name. Their schemas drop unknown fields, so a newer peer may add some. */
export type Api = Record<string, { params: v.GenericSchema; result: v.GenericSchema }>;
export type Params<A extends Api, Method extends keyof A> = v.InferOutput<A[Method]['params']>;
export type Result<A extends Api, Method extends keyof A> = v.InferOutput<A[Method]['result']>;
export type Handlers<A extends Api> = {
  [Method in keyof A]: (params: Params<A, Method>) => Result<A, Method> | Promise<Result<A, Method>>;
};

function isValue(data: unknown): boolean {
  if (Array.isArray(data)) return data.every(isValue);
  if (typeof data !== 'object' || data === null) return data !== undefined;
  // The codec puts nothing but values in a Dict.
  return data instanceof Dict || data instanceof WholeFloat || data instanceof Uint8Array;
}

export const value = v.custom<Value>(isValue);
export const mapping = v.instance(Dict);
export const bytes = v.custom<Uint8Array>((data) => data instanceof Uint8Array);
export const count = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
export const shortText = v.pipe(v.string(), v.maxLength(4096));
export const jid = v.pipe(v.string(), v.regex(/^\d{20}$/));
export const call = v.object({
  fun: shortText,
  args: v.array(value),
  kwargs: mapping,
  secrets: v.optional(v.array(v.string())),
});

/** The returners that a job's result also goes to. `extra` has further fields for them. */
export const returning = v.object({
  names: v.array(shortText),
  config: v.optional(shortText),
  kwargs: v.optional(mapping),
  extra: v.optional(mapping),
});

/** For a method with nothing to say. A later version may give it a result. */
const nothing = v.custom<void>(() => true);

export function method<P extends v.ObjectEntries, R extends v.GenericSchema = typeof nothing>(
  params: P,
  result?: R,
): { params: v.ObjectSchema<P, undefined>; result: R } {
  return { params: v.object(params), result: result ?? (nothing as v.GenericSchema as R) };
}

/** Names the field at fault but not its value, which may be a secret. */
export function parse<Schema extends v.GenericSchema>(
  schema: Schema,
  data: unknown,
  what: string,
): v.InferOutput<Schema> {
  const parsed = v.safeParse(schema, data, { abortEarly: true, message: 'invalid' });
  if (parsed.success) return parsed.output;
  throw new ProtocolError(`${what} is malformed at '${v.getDotPath(parsed.issues[0]) ?? '.'}'`);
}

export function dispatcher<A extends Api>(api: A, handlers: Handlers<A>): Dispatch {
  return (name, params) => {
    const declared = Object.hasOwn(api, name) ? api[name] : undefined;
    if (!declared)
      throw new Refusal('unknown-request', `This release does not know the request '${name.slice(0, 80)}'`);
    return handlers[name]?.(parse(declared.params, params, `The request ${name}`) as never);
  };
}

/** The other side of a connection, typed by the methods that it offers. */
export class Remote<A extends Api> {
  readonly #api: A;
  readonly #peer: Peer;

  constructor(api: A, peer: Peer) {
    this.#api = api;
    this.#peer = peer;
  }

  async ask<Method extends keyof A & string>(name: Method, params: Params<A, Method>): Promise<Result<A, Method>> {
    const { result } = this.#api[name] as A[Method];
    return parse(result, await this.#peer.request(name, params), `The answer to ${name}`);
  }

  /** Sends without waiting for, or getting, an answer. */
  tell<Method extends keyof A & string>(name: Method, params: Params<A, Method>): void {
    this.#peer.notify(name, params);
  }
}
