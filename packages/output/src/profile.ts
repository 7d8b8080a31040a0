import { Dict, dict, isDict, isNumber, type Pieces, str, toNumber, type Value } from '@brine/value';
import type { OutputOptions } from './options.ts';
import { table } from './table.ts';

const NAME_WIDTH = 50;
const LABELS = ['name', 'mod.fun', 'duration (ms)'];

function rowOf(tag: Value, state: Value): { name: string; fun: string; duration: number } {
  const fields = isDict(state) ? state : dict({ name: tag });
  const name = str(fields.get('name') ?? fields.get('__id__') ?? '<>').replace(/\s+/g, ' ');
  const parts = str(tag).split('_|-');
  const duration = fields.get('duration');
  return {
    name: name.length > NAME_WIDTH ? `${name.slice(0, NAME_WIDTH - 3)}...` : name,
    fun: `${parts[0]}.${parts.at(-1)}`,
    duration: isNumber(duration) ? toNumber(duration) : -1,
  };
}

/** A table of each minion's states, the slowest last. What is no state run, such as an error, is shown as it is. */
export function profile(data: Value, options: OutputOptions): Pieces {
  const tableOf = (results: Value): Value[] => {
    if (!isDict(results)) return [results].flat();
    const rows = Array.from(results, ([tag, state]) => rowOf(tag, state)).sort((a, b) => a.duration - b.duration);
    return [LABELS, ...rows.map(({ name, fun, duration }) => [name, fun, duration.toFixed(4)])];
  };
  return table(
    isDict(data) ? new Dict(Array.from(data, ([id, results]) => [id, tableOf(results)])) : tableOf(data),
    options,
  );
}
