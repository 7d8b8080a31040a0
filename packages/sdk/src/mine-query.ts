import { Dict, str, type Value } from '@brine/value';
import type { MineQuery } from './master-calls.ts';
import { type Args, param } from './params.ts';

// What `mine.get` is on a minion and as a runner alike.

export const mineQueryParams = {
  tgt: param.value('The minions to ask about.'),
  fun: param.value('A name, or several as a list or with commas, which gives a mapping for each.'),
  tgt_type: param.text('The kind of target.').alias('expr_form').default('glob'),
};

type Asked = Args<typeof mineQueryParams>;

const namesIn = (fun: Value): string[] => [...new Set(Array.isArray(fun) ? fun.map(str) : str(fun).split(','))];

export function queryOf({ tgt, fun, tgt_type }: Asked): MineQuery {
  return { target: tgt, targetType: tgt_type.toLowerCase(), names: namesIn(fun) };
}

export function shapeAnswer(byName: Dict, { fun }: Asked): Value {
  if (Array.isArray(fun) || namesIn(fun).length > 1) return byName;
  return byName.values().next().value ?? new Dict();
}
