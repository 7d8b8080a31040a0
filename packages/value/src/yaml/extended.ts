// Salt's yamlex: YAML in which a key may be repeated, and the values marked `!aggregate` are then joined.
import { isAlias, isMap, isNode, isScalar, isSeq, parseDocument, type Scalar } from 'yaml';
import { equals } from '../compare.ts';
import { ParseError } from '../diagnostics.ts';
import { Dict, isDict, type Value, ValueError } from '../value.ts';
import { resolvePlain } from './schema.ts';
import { applyTag } from './tags.ts';

/** Aliases can make a short text stand for a vast one. */
const MAX_NODES = 1_000_000;
const MAX_DEPTH = 200;
const AGGREGATE = '!aggregate';

const aggregates = new WeakSet<object>();
const isAggregate = (value: Value | undefined): boolean =>
  typeof value === 'object' && value !== null && aggregates.has(value);

function marked<T extends Dict | Value[]>(value: T): T {
  aggregates.add(value);
  return value;
}

/** `later`, unless both were marked `!aggregate` and are of one kind. Changes neither. */
function aggregate(earlier: Value | undefined, later: Value): Value {
  if (!isAggregate(earlier) || !isAggregate(later)) return later;
  if (Array.isArray(earlier) && Array.isArray(later)) {
    return marked([...earlier, ...later.filter((item) => !earlier.some((known) => equals(known, item)))]);
  }
  if (!isDict(earlier) || !isDict(later)) return later;
  return marked(
    Dict.ordered([
      ...earlier,
      ...Array.from(later, ([key, value]) => [key, aggregate(earlier.get(key), value)] as const),
    ]),
  );
}

export function parseYamlex(text: string): Value {
  const document = parseDocument(text, { schema: 'failsafe', uniqueKeys: false, prettyErrors: false });
  const [error] = document.errors;
  if (error) throw new ParseError(error.message, text, error.pos[0]);
  let nodes = 0;

  function readMapping(pairs: { key: unknown; value: unknown }[], depth: number): Dict {
    const mapping = Dict.ordered();
    for (const pair of pairs) {
      const tag = isScalar(pair.key) ? pair.key.tag : undefined;
      const key = isScalar(pair.key) ? readScalar(pair.key) : read(pair.key, depth);
      const value = read(pair.value, depth, tag === AGGREGATE);
      if (key !== '<<') mapping.set(key, tag === '!reset' ? value : aggregate(mapping.get(key), value));
      else
        for (const [name, item] of [value]
          .flat()
          .filter(isDict)
          .flatMap((base) => [...base]))
          if (!mapping.has(name)) mapping.set(name, item);
    }
    return mapping;
  }

  function readScalar({ value, type, tag, range }: Scalar): Value {
    const source = String(value ?? '');
    if (!tag || tag === AGGREGATE || tag === '!reset') return type === 'PLAIN' ? resolvePlain(source) : source;
    const tagged = applyTag(tag.replace('tag:yaml.org,2002:', '!!'), source);
    if (tagged instanceof ValueError) throw new ParseError(tagged.message, text, range?.[0] ?? 0);
    return tagged;
  }

  function read(given: unknown, depth: number, isMarked = false): Value {
    if (++nodes > MAX_NODES || depth > MAX_DEPTH) throw new ParseError('it is too large or too deeply nested', text, 0);
    const node = isAlias(given) ? given.resolve(document) : given;
    if (isAlias(given) && !node)
      throw new ParseError(`there is no anchor '${given.source}'`, text, given.range?.[0] ?? 0);
    if (!isNode(node)) return null;
    let value: Value = null;
    if (isMap(node)) value = readMapping(node.items, depth + 1);
    else if (isSeq(node)) value = node.items.map((item) => read(item, depth + 1));
    else if (isScalar(node)) value = readScalar(node);
    if (!isMarked && node.tag !== AGGREGATE) return value;
    return marked(isDict(value) ? value : [value ?? []].flat());
  }

  return read(document.contents, 0);
}
