import { ArgumentError, type Context } from '@brine/sdk';
import { Dict, isDict, traverse, typeName, type Value } from '@brine/value';

const PREFIX = '__slot__:';
const TOKEN = /"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|\s+|[^\s"'()[\]{},=]+|./gsy;

interface Slot {
  fun: string;
  args: string[];
  keywords: Dict;
  /** What to take from the result. */
  path: string | undefined;
  suffix: string | undefined;
}

function malformed(text: string): ArgumentError {
  return new ArgumentError(`Malformed slot '${text}'. Write ${PREFIX}salt:MODULE.FUNCTION(ARGUMENTS).KEY ~ TEXT`);
}

/** Every argument is text, as in Salt. */
function parseSlot(text: string): Slot {
  const [, fun, inside] = /^__slot__:salt:\s*([\w.]+)\s*\((.*)$/s.exec(text) ?? [];
  if (fun === undefined || inside === undefined) throw malformed(text);
  const args: string[] = [];
  const keywords = new Dict();
  let [key, word, gap, depth]: [string | undefined, string | undefined, string, number] = [undefined, undefined, '', 0];
  for (const { 0: token, 1: double, 2: single, index } of inside.matchAll(TOKEN)) {
    if (depth === 0 && (token === ',' || token === ')')) {
      if (key !== undefined) keywords.set(key, word ?? '');
      else if (word !== undefined) args.push(word);
      key = undefined;
      word = undefined;
      if (token === ',') continue;
      const tail = /^(?:\.([^~]*))?(?:~(.*))?$/s.exec(inside.slice(index + 1).trim());
      if (!tail) break;
      return { fun, args, keywords, path: tail[1]?.trim(), suffix: tail[2]?.trim() };
    }
    if (depth === 0 && token === '=' && key === undefined) {
      key = word;
      word = undefined;
    } else if (token.trim() === '') gap = token;
    else {
      depth += Number('([{'.includes(token)) - Number(')]}'.includes(token));
      const piece = (double ?? single)?.replace(/\\(["'\\])/g, '$1') ?? token;
      word = word === undefined ? piece : word + gap + piece;
      gap = '';
    }
  }
  throw malformed(text);
}

async function evaluate(context: Context, text: string): Promise<Value> {
  const { fun, args, keywords, path, suffix } = parseSlot(text);
  const returned = await context.derive({ job: { ...context.job }, inTemplate: true }).call(fun, args, keywords);
  const value = path ? (traverse(returned, path, '.') ?? null) : returned;
  if (suffix === undefined) return value;
  if (typeof value === 'string') return value + suffix;
  throw new ArgumentError(`Cannot append to the slot '${text}': its value is of type ${typeName(value)}, not text`);
}

function hasSlot(value: Value): boolean {
  if (typeof value === 'string') return value.startsWith(PREFIX);
  return (Array.isArray(value) || isDict(value)) && [...value.values()].some(hasSlot);
}

/** The value with each slot in it replaced by what its function gives now. */
export async function fillSlots<T extends Value[] | Dict>(context: Context, value: T): Promise<T>;
export async function fillSlots(context: Context, value: Value): Promise<Value>;
export async function fillSlots(context: Context, value: Value): Promise<Value> {
  if (!hasSlot(value)) return value;
  if (typeof value === 'string') return evaluate(context, value);
  if (isDict(value)) {
    const filled = value.copy();
    for (const [key, item] of value) filled.set(key, await fillSlots(context, item));
    return filled;
  }
  const items: Value[] = [];
  for (const item of [value].flat()) items.push(await fillSlots(context, item));
  return items;
}
