import { Dict, dict, float, isDict, isNumber, str, toNumber, truthy, type Value } from '@brine/value';
import { fixed } from '../text.ts';

/** One state's result, with the parts of its key. */
export interface StateResult {
  module: string;
  id: string;
  name: string;
  function: string;
  result: boolean | null;
  changes: Value;
  /** All that the minion sent. */
  fields: Dict;
  /** How many results this stands for under `state_compress_ids`. */
  count: number;
}

const SEPARATOR = '_|-';

function readResult(key: Value, fields: Dict): StateResult | undefined {
  const [module = '', id = '', ...rest] = str(key).split(SEPARATOR);
  const result = fields.get('result');
  if (rest.length < 2 || (typeof result !== 'boolean' && result !== null)) return undefined;
  const name = rest.slice(0, -1).join(SEPARATOR);
  const changes = fields.get('changes') ?? null;
  return { module, id, name, function: rest.at(-1) ?? '', result, changes, fields, count: 1 };
}

function numberIn({ fields }: StateResult, name: string): number {
  const value = fields.get(name) ?? 0;
  return (isNumber(value) ? toNumber(value) : Number.parseFloat(str(value))) || 0;
}

export const durationOf = (state: StateResult): number => numberIn(state, 'duration');

/** The states of one minion in the order in which they ran, or `undefined` if `data` is something else. */
export function readResults(data: Value): StateResult[] | undefined {
  if (!isDict(data)) return undefined;
  const states: StateResult[] = [];
  for (const [key, fields] of data) {
    if (key === 'retcode' && data.size > 1) continue;
    const state = isDict(fields) ? readResult(key, fields) : undefined;
    if (!state) return undefined;
    states.push(state);
  }
  return states.sort((a, b) => numberIn(a, '__run_num__') - numberIn(b, '__run_num__'));
}

function combine(first: StateResult, group: StateResult[]): StateResult {
  const changed = group.filter((state) => truthy(state.changes));
  const byName = new Dict(changed.map((state) => [state.name, state.changes]));
  const onlyFirstChanged = changed.every((state) => state === first);
  const fields = first.fields.copy();
  fields.set(
    'duration',
    float(
      Number(
        fixed(
          group.reduce((sum, state) => sum + durationOf(state), 0),
          3,
        ),
      ),
    ),
  );
  return {
    ...first,
    id: `${first.id} (${group.length})`,
    name: ['state_compressed', fields.get('__sls__') ?? '', first.id, first.result].map(str).join('_'),
    changes: onlyFirstChanged ? first.changes : dict({ 'compressed changes': byName }),
    fields,
    count: group.length,
  };
}

/** Folds the states that one ID made through `names`, and that ended alike, into one. */
export function compressIds(states: StateResult[]): StateResult[] {
  const groups = new Map<string, StateResult[]>();
  for (const state of states) {
    const key = JSON.stringify([
      state.module,
      state.function,
      state.id,
      str(state.fields.get('__sls__') ?? ''),
      state.result,
    ]);
    const group = groups.get(key) ?? [];
    group.push(state);
    groups.set(key, group);
  }
  return [...groups.values()].flatMap((group) => (group[0] && group.length > 1 ? combine(group[0], group) : group));
}
