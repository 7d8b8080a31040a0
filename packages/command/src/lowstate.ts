// Reads Salt's form of a command, which the REST API and the clients for scripts take.

import type { Call } from '@brine/protocol';
import type { Submission } from '@brine/protocol/admin';
import { Refusal } from '@brine/runtime';
import { meansRevertIn } from '@brine/sdk';
import { Dict, isDict, nearest, str, type Value } from '@brine/value';
import { parseArguments } from '@brine/value/arguments';
import { UsageError } from './flags.ts';
import { isSet, ROLLOUT_FLAGS, readRolloutFields } from './rollout.ts';

/** The fields of a chunk that are for the API. For a runner or a wheel function, every other is a keyword argument. */
const RESERVED = new Set<Value>(
  'client fun arg args kwarg token eauth username password timeout full_return'.split(' '),
);
const DEFAULT_BATCH = '10%';

const badRequest = (message: string): Refusal => new Refusal('bad-request', message);

const listOf = (value: Value | undefined): Value[] => (Array.isArray(value) ? value : value == null ? [] : [value]);

/** Text of the form `key=value` is a keyword argument. It is read here, so that the master's rules see what will run. */
function callOf(fun: Value | undefined, given: Value[], keywords: Value | undefined): Call {
  if (typeof fun !== 'string' || !fun) throw badRequest("'fun' must name a function");
  if (keywords != null && !isDict(keywords)) throw badRequest("'kwarg' must be a mapping");
  const args: Value[] = [];
  const kwargs = new Dict();
  for (const item of given) {
    const named = typeof item === 'string' ? parseArguments([item]).kwargs : item;
    const isKeyword = isDict(named) && (typeof item === 'string' ? named.size > 0 : named.get('__kwarg__') === true);
    if (isKeyword) for (const [name, value] of named) kwargs.set(name, value);
    else args.push(item);
  }
  for (const [name, value] of keywords ?? []) kwargs.set(name, value);
  kwargs.delete('__kwarg__');
  return { fun, args, kwargs };
}

export function masterCall(chunk: Dict): Call {
  // Debian's pepper sends positional arguments as `args`.
  const call = callOf(chunk.get('fun'), listOf(chunk.get('arg') ?? chunk.get('args')), chunk.get('kwarg'));
  for (const [name, value] of chunk) if (!RESERVED.has(name)) call.kwargs.set(name, value);
  return call;
}

function numberIn(value: Value | undefined, name: string): number | undefined {
  if (value == null) return undefined;
  if (/^\d{1,9}(\.\d+)?$/.test(str(value))) return Number(str(value));
  throw badRequest(`'${name}' must be a number from 0 up`);
}

/** As in Salt, unknown fields are passed over. But not one that was meant to keep a job from harming all minions. */
function refuseSlips(chunk: Dict): void {
  for (const name of Array.from(chunk.keys(), str)) {
    if (Object.hasOwn(ROLLOUT_FLAGS, name)) continue;
    if (meansRevertIn(name)) throw badRequest(`There is no field '${name}'. Give 'revert_in' in 'kwarg'.`);
    const alike = Object.keys(ROLLOUT_FLAGS).filter((flag) => flag[0] === name[0]?.toLowerCase());
    const meant = /^batch.size$/.test(name) ? 'batch' : nearest(name, alike);
    if (meant) throw badRequest(`There is no field '${name}'. Did you mean '${meant}'?`);
  }
}

function rolloutOf(chunk: Dict, usualBatch: string | undefined): Pick<Submission, 'batch' | 'rollout'> {
  refuseSlips(chunk);
  try {
    return readRolloutFields(chunk, usualBatch);
  } catch (error) {
    throw error instanceof UsageError ? badRequest(error.message) : error;
  }
}

function returningOf(chunk: Dict): Submission['returning'] {
  const names = listOf(chunk.get('ret')).flatMap((text) => str(text).match(/[^,\s]+/g) ?? []);
  if (names.length === 0) return undefined;
  const kwargs = chunk.get('ret_kwargs') || new Dict();
  if (!isDict(kwargs)) throw badRequest("'ret_kwargs' must be a mapping");
  return { names, config: str(chunk.get('ret_config') ?? '') || undefined, kwargs };
}

export function submissionOf(chunk: Dict, client: string, usualTimeout: number): Submission {
  const target = chunk.get('tgt') ?? null;
  if (target === null) throw badRequest("'tgt' must name the minions");
  const fun = chunk.get('fun');
  const arg = listOf(chunk.get('arg'));
  const [first, ...others] = Array.isArray(fun)
    ? fun.map((name, index) => callOf(name, listOf(arg[index]), chunk.get('kwarg')))
    : [callOf(fun, arg, chunk.get('kwarg'))];
  if (!first) throw badRequest("'fun' must name a function");
  const delimiter = chunk.get('delimiter') ?? null;
  return {
    target,
    targetType: str(chunk.get('tgt_type') ?? chunk.get('expr_form') ?? 'glob'),
    delimiter: delimiter === null ? undefined : str(delimiter),
    calls: [first, ...others],
    graceSeconds: numberIn(chunk.get('timeout'), 'timeout') ?? usualTimeout,
    // A client that asks for a batch never means all at once.
    ...rolloutOf(chunk, client === 'local_batch' ? DEFAULT_BATCH : undefined),
    subset: client === 'local_subset' ? Math.ceil(numberIn(chunk.get('subset'), 'subset') || 3) : undefined,
    follow: isSet(chunk, 'follow') || undefined,
    returning: returningOf(chunk),
    watch: client !== 'local_async',
  };
}
