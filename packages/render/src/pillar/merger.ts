import type { Context } from '@brine/sdk';
import { type Dict, deepCopy } from '@brine/value';
import { absorb } from '../merge.ts';
import { observer } from '../observer.ts';

/** Merges a copy of `source` into `target`, which it may change, by the configured strategy. */
export function mergePillar(context: Context, target: Dict, source: Dict): Dict {
  const strategy = context.options.pillar_source_merging_strategy;
  const merged = absorb(target, deepCopy(source), strategy, { mergeLists: context.options.pillar_merge_lists });
  observer.get(context).pillarMerged?.(merged, target, source, []);
  return merged;
}
