import type { Call } from '@brine/cache';
import { CHUNK_BYTES } from '@brine/protocol';
import { isRefusal, maskDiff, type Secrets } from '@brine/runtime';
import { noteCall, traitsOf } from '@brine/sdk';
import { Dict, isDict, str, type Value } from '@brine/value';
import { pack } from '@brine/value/codec';
import type { Roster } from '../../fleet/roster.ts';
import type { Returns } from '../../jobs/returns.ts';
import type { Load } from './wire.ts';

interface ResultParts {
  roster: Pick<Roster, 'secretsOf'>;
  returns: Pick<Returns, 'announce' | 'chunk' | 'finish'>;
}

function maskDiffs(changes: Value, secrets: Secrets): void {
  if (!isDict(changes)) return;
  for (const [key, item] of changes) {
    if (key === 'diff' && typeof item === 'string') changes.set(key, maskDiff(item, secrets));
    else maskDiffs(item, secrets);
  }
}

/** Does to a state run's result what Brine's minion does before it sends one. */
function maskStates(result: Value, secrets: Secrets): Value {
  // A run that does not compile gives a list of messages.
  if (Array.isArray(result)) return result.map((item) => (typeof item === 'string' ? secrets.mask(item) : item));
  for (const state of isDict(result) ? result.values() : []) {
    if (!isDict(state) || !state.has('__run_num__')) continue;
    for (const field of ['comment', 'warnings'])
      if (state.has(field)) state.set(field, secrets.maskValue(state.get(field) ?? null));
    maskDiffs(state.get('changes') ?? null, secrets);
  }
  return result;
}

function callOf(fun: Value, given: Value | undefined): Call {
  const all = Array.isArray(given) ? given : [];
  const isKeywords = (item: Value): item is Dict => isDict(item) && item.has('__kwarg__');
  const kwargs = new Dict(all.filter(isKeywords).flatMap((item) => [...item]));
  kwargs.delete('__kwarg__');
  return { fun: str(fun), args: all.filter((item) => !isKeywords(item)), kwargs };
}

function callsOf(load: Load): Call[] {
  const fun = load.value('fun');
  const args = load.value('fun_args');
  if (!Array.isArray(fun)) return [callOf(load.text('fun'), args)];
  return fun.map((name, index) => callOf(name, Array.isArray(args) ? args[index] : undefined));
}

/** A job of several functions has a code and a verdict for each. */
function retcodeOf(load: Load): number {
  const each = (value: Value): Value[] => (isDict(value) || Array.isArray(value) ? [...value.values()] : [value]);
  const code = each(load.value('retcode')).find((item): item is number => Number.isSafeInteger(item) && item !== 0);
  return code ?? Number(each(load.value('success')).includes(false));
}

/** Stores what a stock minion returned. A job that this master did not send it is kept as one of the minion's own. */
export async function storeResult(id: string, load: Load, { returns, roster }: ResultParts): Promise<void> {
  const calls = callsOf(load);
  const secrets = roster.secretsOf([id]);
  for (const call of calls) noteCall(call, secrets);
  const result = load.value('return');
  for (const { fun } of calls.filter((call) => traitsOf(call.fun).compilesStates)) {
    if (calls.length === 1) load.fields.set('return', maskStates(result, secrets));
    else if (isDict(result)) result.set(fun, maskStates(result.get(fun) ?? null, secrets));
  }
  const bytes = pack(load.value('return'));
  const index = Math.ceil(bytes.length / CHUNK_BYTES) - 1;
  const chunk = (at: number): Uint8Array => bytes.subarray(at * CHUNK_BYTES, (at + 1) * CHUNK_BYTES);
  const store = async (jid: string): Promise<void> => {
    for (let at = 0; at < index; at++) await returns.chunk(jid, id, at, chunk(at));
    const last = { index, data: chunk(index), retcode: retcodeOf(load), outputter: load.optionalText('out') };
    await returns.finish(jid, id, last);
  };
  try {
    if (/^\d{20}$/.test(load.text('jid'))) return await store(load.text('jid'));
  } catch (error) {
    if (!isRefusal(error, 'unknown-job')) throw error;
  }
  // The answer to a question that an earlier run of the master asked.
  if (load.value('fun') === 'saltutil.find_job') return;
  await store(await returns.announce(id, calls, load.optionalText('user') ?? 'root'));
}
