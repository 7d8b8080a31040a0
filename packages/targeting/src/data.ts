import { type Dict, isDict, str, traverse, type Value } from '@brine/value';
import { compileGlob } from '@brine/value/glob';
import { compileRegex, RegexError } from '@brine/value/regex';
import { readAlong, TargetError, type Term, type Wanted } from './term.ts';

export type Syntax = 'glob' | 'regex' | 'exact';

const MAX_STEPS = 100;

/**
 * A place in `a:b:c` at which the keys may end and the pattern begin. The data decides which place it is, since a
 * value may hold the delimiter too.
 */
interface Tail {
  text: string;
  /** Its first part, as a path for `traverse`. */
  step: [string];
  next: Tail | undefined;
  accepts: (lowerCase: string) => boolean;
}

function comparison(pattern: string, syntax: Syntax): Tail['accepts'] | RegexError {
  const lowered = pattern.toLowerCase();
  if (syntax === 'exact') return (text) => text === lowered;
  if (syntax === 'glob') return compileGlob(lowered);
  try {
    const regex = compileRegex(pattern, { ignoreCase: true });
    return (text) => regex.match(text) !== undefined;
  } catch (error) {
    if (error instanceof RegexError) return error;
    throw error;
  }
}

function parsePath(expression: string, delimiter: string, syntax: Syntax): Tail {
  const [first = '', ...steps] = expression.split(delimiter);
  if (steps.length === 0) throw new TargetError(`'${expression}' needs a key and a value, as in key${delimiter}value`);
  if (steps.length >= MAX_STEPS) throw new TargetError(`a key may have at most ${MAX_STEPS} parts`);
  const errors: RegexError[] = [];
  let next: Tail | undefined;
  for (const step of steps.toReversed()) {
    const text: string = next ? step + delimiter + next.text : step;
    const accepts = comparison(text, syntax);
    if (accepts instanceof RegexError && text !== '*') errors.push(accepts);
    next = { text, step: [step], next, accepts: accepts instanceof RegexError ? () => false : accepts };
  }
  // A cut through `(?:a|b)` leaves a broken pattern, so only a failure at every place is the operator's mistake.
  if (errors.length === steps.length) throw errors[0];
  return { text: expression, step: [first], next, accepts: () => false };
}

const textMatches = (value: Value, tail: Tail): boolean => tail.accepts(str(value).toLowerCase());

function matchesBelow(parent: Value, { step, next }: Tail): boolean {
  if (!next) return false;
  const child = traverse(parent, step);
  if (child === undefined) return false;
  if (isDict(child)) return child.size > 0 && dictMatches(child, next);
  if (!Array.isArray(child)) return textMatches(child, next);
  if (child.some((item) => (isDict(item) && dictMatches(item, next)) || textMatches(item, next))) return true;
  return /^[+-]?\d+$/.test(next.step[0]) && matchesBelow(child, next);
}

/** A `*` in the place of a key stands for any one key, or for none. */
function wildcardMatches(data: Dict, { step, next }: Tail): boolean {
  if (step[0] !== '*' || !next) return false;
  if (dictMatches(data, next)) return true;
  for (const value of data.values()) {
    if (isDict(value) ? dictMatches(value, next) : [value].flat().some((item) => textMatches(item, next))) return true;
  }
  return false;
}

function dictMatches(data: Dict, tail: Tail): boolean {
  return tail.text === '*' || data.has(tail.text) || matchesBelow(data, tail) || wildcardMatches(data, tail);
}

function wantedBy({ step: [step], text, next }: Tail): Wanted | undefined {
  return step === '*' ? undefined : { step, rest: text, below: next && wantedBy(next) };
}

/** Keys match exactly. Values match by their text, in any letter case, and a list matches by any of its items. */
export function dataTerm(reads: 'grains' | 'pillar', syntax: Syntax, expression: string, delimiter: string): Term {
  if (delimiter === '') throw new TargetError('the delimiter is empty');
  const path = parsePath(expression, delimiter, syntax);
  const wanted = wantedBy(path);
  return {
    reads,
    isRegex: syntax === 'regex',
    test: (minion) => {
      const known = minion[reads];
      if (!known) return undefined;
      const data = readAlong(known, wanted);
      return data.size > 0 && (matchesBelow(data, path) || wildcardMatches(data, path));
    },
  };
}
