import { LruCache } from '../lru-cache.ts';
import { classBody, literal } from './characters.ts';
import { type Range, RegexError } from './syntax.ts';

type Matcher = (text: string) => boolean;

const MAX_LENGTH = 10_000;

/** A run of stars, a set (whose first member may be `]`), or one character. A `[` that nothing closes is itself. */
const TOKEN = /\*+|\[(?:!|(?!!)).[^\]]*\]|./gsu;

function setSource(token: string): string {
  const negated = token[1] === '!';
  const ranges: Range[] = [];
  for (const [, first = '', last = first] of token.slice(negated ? 2 : 1, -1).matchAll(/(.)(?:-(.))?/gsu)) {
    const range: Range = [first.codePointAt(0) ?? 0, last.codePointAt(0) ?? 0];
    if (range[0] <= range[1]) ranges.push(range);
  }
  return `[${negated ? '^' : ''}${classBody(ranges)}]`;
}

/** The stretches between stars, each of which matches a fixed number of characters. */
function stretchesOf(pattern: string): string[] {
  const stretches = [''];
  for (const [token] of pattern.matchAll(TOKEN)) {
    if (token[0] === '*') stretches.push('');
    else if (token === '?') stretches[stretches.length - 1] += '[^]';
    else if (token[0] === '[' && token.length > 1) stretches[stretches.length - 1] += setSource(token);
    else stretches[stretches.length - 1] += literal(token.codePointAt(0) ?? 0);
  }
  return stretches;
}

function buildMatcher(pattern: string): Matcher {
  if (!isGlob(pattern)) return (text) => text === pattern;
  const prefix = pattern.slice(0, -1);
  if (pattern.endsWith('*') && !isGlob(prefix)) return (text) => text.startsWith(prefix);
  if (pattern.length > MAX_LENGTH)
    throw new RegexError(`longer than ${MAX_LENGTH} characters`, pattern, { what: 'glob' });
  // Taking the earliest place for each stretch never spoils a match, so nothing has to be tried twice.
  const steps = stretchesOf(pattern).map(
    (source, index, { length }) => new RegExp(index === length - 1 ? `${source}$` : source, index === 0 ? 'uy' : 'gu'),
  );
  return (text) => {
    let at = 0;
    for (const step of steps) {
      step.lastIndex = at;
      if (!step.test(text)) return false;
      at = step.lastIndex;
    }
    return true;
  };
}

const REMEMBERED_PATTERNS = 1024;
const matchers = new LruCache<string, Matcher>(REMEMBERED_PATTERNS);

export function isGlob(text: string): boolean {
  return /[*?[]/.test(text);
}

/** A test for Python's `fnmatch` patterns, in which `*` and `?` also match `/` and a leading dot. */
export function compileGlob(pattern: string): Matcher {
  return matchers.remember(pattern, () => buildMatcher(pattern));
}

/** As Python's `fnmatch.fnmatchcase`. */
export function matchesGlob(text: string, pattern: string): boolean {
  return compileGlob(pattern)(text);
}
