import { MASK, type Secrets } from '@brine/runtime';
import { Dict, isDict, str, type Value } from '@brine/value';
import { type ManifestEntry, traitsOf } from './manifest.ts';
import type { FunctionCall } from './on-master.ts';

/** What a function declares. The default knows the built-in ones. */
export type TraitsOf = (fun: string) => ManifestEntry;

/** Adds the secrets among a call's arguments to `secrets`. */
export function noteCall(call: FunctionCall, secrets: Secrets, declared: TraitsOf = traitsOf): void {
  const { args, kwargs } = call;
  secrets.add(call.secrets ?? []);
  secrets.addNamed([...args, kwargs]);
  for (const name of declared(call.fun).secretArguments ?? []) {
    const value = (typeof name === 'number' ? args[name] : kwargs.get(name)) ?? null;
    if (typeof value !== 'boolean') secrets.add(value);
  }
}

/** A call for another process, which cannot know the secrets that the caller has put into it. */
export function carrying(call: FunctionCall, secrets: Secrets): FunctionCall {
  const carried = secrets.within([call.args, call.kwargs]);
  return carried.length > 0 ? { ...call, secrets: carried } : call;
}

/** The view of a call that events and listings get. Adds the secrets that it finds to `secrets`. */
export function maskCall(call: FunctionCall, secrets: Secrets, declared: TraitsOf = traitsOf): FunctionCall {
  noteCall(call, secrets, declared);
  const { secretArguments = [] } = declared(call.fun);
  const shown = (name: string | number, value: Value, masked: Value): Value => {
    // Bytes are a file on its way to a minion.
    if (value instanceof Uint8Array) return MASK;
    return secretArguments.includes(name) ? secrets.maskValue(value, true) : masked;
  };
  const keywords = secrets.maskValue(call.kwargs) as Dict;
  return {
    fun: call.fun,
    args: call.args.map((value, position) => shown(position, value, secrets.maskValue(value))),
    kwargs: new Dict(
      Array.from(keywords, ([key, masked]) => [key, shown(str(key), call.kwargs.get(key) ?? masked, masked)]),
    ),
  };
}

export const hidesResult = ({ returnsSecret, returnsPrivate }: ManifestEntry): boolean =>
  returnsSecret === true || returnsPrivate === true;

/** The view of a job's result that listeners and returners get. Several calls have an entry each, under the function's name. */
export function maskResult(
  calls: readonly FunctionCall[],
  result: Value,
  secrets: Secrets,
  declared: TraitsOf = traitsOf,
): Value {
  const hidden = calls.map(({ fun }) => hidesResult(declared(fun)));
  if (calls.length === 1 || !isDict(result) || result.size !== calls.length) {
    return secrets.maskValue(result, hidden.includes(true));
  }
  const isHidden = (key: Value): boolean => calls.some(({ fun }, at) => hidden[at] && str(key).startsWith(fun));
  return new Dict(
    Array.from(result, ([key, value]) => [secrets.mask(str(key)), secrets.maskValue(value, isHidden(key))]),
  );
}

/** Salt's form of a job's function and arguments: keywords as a last, marked mapping, and lists for several calls. */
export function saltForm(calls: readonly FunctionCall[]): { fun: Value; arg: Value } {
  const argsOf = ({ args, kwargs }: FunctionCall): Value[] =>
    kwargs.size > 0 ? [...args, new Dict([['__kwarg__', true], ...kwargs])] : args;
  const [only] = calls;
  if (only && calls.length === 1) return { fun: only.fun, arg: argsOf(only) };
  return { fun: calls.map(({ fun }) => fun), arg: calls.map(argsOf) };
}
