import {
  compareText,
  Dict,
  float,
  isDict,
  isInt,
  isNumber,
  repr,
  str,
  toNumber,
  truthy,
  typeName,
  type Value,
} from '@brine/value';
import { argumentsOf, type Declaration } from './declaration.ts';
import { throwIfAny } from './errors.ts';
import type { Tree } from './tree.ts';

/** One call of a state function: Salt's low chunk. */
export interface Chunk {
  id: string;
  module: string;
  fun: string;
  name: string;
  sls: string | undefined;
  /** Every argument and the fields above, under Salt's names. Its values are shared with other chunks. */
  low: Dict;
  declaration: Declaration;
  /** The `order` of its declaration, as a number. */
  order: number;
  /** Its place among the `names` of its declaration, from 1. Without `names`, or without an `order`, 0. */
  position: number;
  warnings: string[];
}

/** The key of a chunk's result. */
export function tagOf({ module, id, name, fun }: Pick<Chunk, 'module' | 'id' | 'name' | 'fun'>): string {
  return [module, id, name, fun].join('_|-');
}

export const isParallel = ({ low }: Chunk): boolean => truthy(low.get('parallel'));

export function labelOf({ module, id }: Chunk): string {
  return `${module}: ${id}`;
}

function chunksOfModule(declaration: Declaration, module: string, fun: string, items: Value[]): Chunk[] {
  const { id, origin } = declaration;
  const shared = Dict.ordered().set('state', module).set('name', id);
  if (origin.sls !== undefined) shared.set('__sls__', origin.sls);
  if (origin.saltenv !== undefined) shared.set('__env__', origin.saltenv);
  if (origin.includedFrom.length > 0) shared.set('__sls_included_from__', origin.includedFrom);
  shared.set('__id__', id);

  const names = new Map<string, [name: Value, own: Value]>();
  const warnings = [...declaration.warnings];
  for (const [argument, value] of argumentsOf(items)) {
    if (argument === 'names') {
      for (const entry of [value].flat()) {
        const [pair = [entry, null] as [Value, Value]] = isDict(entry) ? entry : [];
        names.set(repr(pair[0]), pair);
      }
    } else if (argument === 'name' && typeof value !== 'string') {
      if (value !== null) warnings.push(`The name is of type ${typeName(value)}, so the ID is used. Put it in quotes.`);
    } else if (argument !== 'state') shared.set(argument, value);
  }

  const chunkOf = (low: Dict, position: number): Chunk => {
    const name = str(low.set('fun', fun).get('name') ?? null);
    return { id, module, fun, name, sls: origin.sls, low, declaration, order: 0, position, warnings };
  };
  if (names.size === 0) return [chunkOf(shared, 0)];
  return Array.from(names.values(), ([name, own], index) => {
    const low = shared.copy().set('name', name);
    for (const [argument, value] of argumentsOf([own].flat())) low.set(argument, value);
    return chunkOf(low, index + 1);
  });
}

/** Gives each chunk the number that Salt shows for its `order`. */
function numberChunks(chunks: Chunk[]): void {
  let unordered = 1;
  for (const { low } of chunks) {
    const order = low.get('order');
    if (isInt(order) && order >= unordered) unordered = Number(order) + 100;
  }
  const last = unordered + 1_000_000;
  for (const chunk of chunks) {
    const written = chunk.low.get('order');
    if (written === undefined) chunk.position = 0;
    if (isNumber(written)) chunk.order = toNumber(written) + (toNumber(written) < 0 ? last : 0);
    else if (written === 'first') chunk.order = 0;
    else chunk.order = written === 'last' ? last : unordered;
    chunk.low.set('order', chunk.position > 0 ? float(chunk.order + chunk.position / 10_000) : chunk.order);
  }
}

function compareChunks(a: Chunk, b: Chunk): number {
  return (
    a.order - b.order || a.position - b.position || compareText(a.module + a.name + a.fun, b.module + b.name + b.fun)
  );
}

/** One chunk for each name of each state module of each ID, sorted by `order`. */
export function chunksOf(tree: Tree, report = throwIfAny): Chunk[] {
  const problems: string[] = [];
  const chunks = [...tree.declarations.values()].flatMap((declaration) =>
    [...declaration.modules].flatMap(([module, items]) => {
      const fun = items.find((item) => typeof item === 'string');
      if (fun !== undefined) return chunksOfModule(declaration, module, fun, items);
      problems.push(`ID '${declaration.id}' in ${declaration.where()} is extended with '${module}', but no function`);
      return [];
    }),
  );
  report(problems);
  numberChunks(chunks);
  return chunks.sort(compareChunks);
}
