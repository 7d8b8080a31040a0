import type { Call } from '@brine/cache';
import type { Secrets } from '@brine/runtime';
import { hidesResult, maskCall } from '@brine/sdk';
import { Dict, isDict, type Value } from '@brine/value';
import type { Roster } from '../../fleet/roster.ts';
import type { PreparedCall } from './origin.ts';

/** `value`, with the masked form of each argument of the forwarded call wherever that argument stands. */
function replacing(value: Value, masked: Map<Value, Value>): Value {
  if (masked.has(value)) return masked.get(value) ?? null;
  if (Array.isArray(value)) return value.map((item) => replacing(item, masked));
  return isDict(value) ? new Dict(Array.from(value, ([key, item]) => [key, replacing(item, masked)])) : value;
}

/** The view of a runner's call that events and listings get, and whether they get none of its result's values. */
export function maskRun(
  call: Call,
  { declared, forwarded }: PreparedCall,
  secrets: Secrets,
  roster: Pick<Roster, 'ids' | 'traitsOn'>,
): { masked: Call; hidden: boolean } {
  if (!forwarded) return { masked: maskCall(call, secrets, () => declared), hidden: hidesResult(declared) };
  const inner = roster.traitsOn(roster.ids())(forwarded.fun);
  const argumentsOf = ({ args, kwargs }: Call): Value[] => [...args, ...kwargs.values()];
  const shown = argumentsOf(maskCall(forwarded, secrets, () => inner));
  const masked = new Map(argumentsOf(forwarded).map((value, at): [Value, Value] => [value, shown[at] ?? null]));
  const [args, kwargs] = replacing([call.args, call.kwargs], masked) as [Value[], Dict];
  return { masked: maskCall({ ...call, args, kwargs }, secrets, () => declared), hidden: hidesResult(inner) };
}
