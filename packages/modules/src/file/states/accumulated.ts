import { type Context, defineMemo, defineState, failed, param, settled } from '@brine/sdk';
import { Dict, equals, type Value } from '@brine/value';
import { dependentFileStates } from './run.ts';

interface Accumulator {
  items: Value[];
  /** The IDs or names of the states that it is meant for. */
  dependents: Set<string>;
}

/** By file, then by name. */
const accumulators = defineMemo(() => new Map<string, Map<string, Accumulator>>());

/** What has been gathered for a file, by name: all of it, unless some is meant for `stateId` in particular. */
export function accumulatedFor(context: Context, path: string, stateId?: string): Dict {
  const all = [...(accumulators.get(context).get(path) ?? [])];
  const own = all.filter(([, { dependents }]) => stateId !== undefined && dependents.has(stateId));
  return new Dict((own.length > 0 ? own : all).map(([name, { items }]) => [name, [...items]]));
}

export const forgetAccumulated = (context: Context): void => accumulators.forget(context);

export const accumulated = defineState({
  doc: 'Gathers text for a later `file.managed` template, as `accumulator[NAME]`, or for a later `file.blockreplace`.',
  params: {
    name: param.text('The name of the accumulator.'),
    filename: param.text('The file that it is for.'),
    text: param.list('What to add.'),
  },
  plan({ name, filename, text }, context) {
    const dependents = dependentFileStates(context);
    if (dependents.length === 0) {
      return failed(`Orphaned accumulator ${name}: give it a require_in or watch_in that names a file state`);
    }
    const ofFile = accumulators.get(context).get(filename) ?? new Map<string, Accumulator>();
    const accumulator = ofFile.get(name) ?? { items: [], dependents: new Set() };
    accumulators.get(context).set(filename, ofFile.set(name, accumulator));
    for (const dependent of dependents) accumulator.dependents.add(dependent);
    for (const item of text) if (!accumulator.items.some((held) => equals(held, item))) accumulator.items.push(item);
    return settled(`Accumulator ${name} for file ${filename} was charged by text`);
  },
});
