import { type Dict, didYouMean, isDict, str, traverse, typeName, type Value } from '@brine/value';
import { dataTerm, type Syntax } from './data.ts';
import { globTerm, listTerm, regexTerm, subnetTerm, TargetError, type Term, type Test } from './term.ts';

const MAX_NESTING = 100;
const MAX_WORDS = 100_000;
const OPERATORS = new Set(['and', 'or', 'not', '(', ')']);
const PREFIXED = /^(?:([GPIJ])(.)?|([LNSER]))@(.+)$/s;

/** Where a part of the expression stands. */
interface Scope {
  depth: number;
  negated: boolean;
  /** The nodegroups being expanded, outermost first. */
  groups: string[];
}

export const TOP: Scope = { depth: 0, negated: false, groups: [] };

/** The words of a compound expression. The items of a list are not split, so they may hold spaces. */
export function wordsOf(expression: Value, what: string): string[] {
  if (Array.isArray(expression)) return expression.map(str);
  if (expression === null || isDict(expression)) {
    throw new TargetError(`${what} must be text or a list, not ${typeName(expression)}`);
  }
  return str(expression).match(/\S+/g) ?? [];
}

/** An item of a nodegroup's list is one term, which may hold spaces, or an expression, or a piece of one. */
function wordsOfItem(item: string): string[] {
  // In `G@team:search and rescue`, the operator is part of the value.
  const isProse = /^[GPIJ]\S?@\S+( [\p{L} ]+)$/u.test(item) && !/ (and|or) not /.test(item);
  if (isProse) return [item];
  const pieces = item.split(/(?<!\S)(and|or|not|[()])(?!\S)/);
  if (pieces.length === 1) return [item];
  const words = pieces.map((piece) => piece.trim()).filter(Boolean);
  const isWhole = !/^\s*(and|or|not|\))\s|\s(and|or|not|\()\s*$/.test(` ${item} `);
  return isWhole && words.includes('or') ? ['(', ...words, ')'] : words;
}

/** `and` when `decisive` is false, `or` when it is true. An unknown operand matters only if no other decides. */
function combine(tests: [Test, ...Test[]], decisive: boolean): Test {
  if (tests.length === 1) return tests[0];
  return (minion) => {
    let result: boolean | undefined = !decisive;
    for (const test of tests) {
      const answer = test(minion);
      if (answer === decisive) return decisive;
      if (answer === undefined) result = undefined;
    }
    return result;
  };
}

function negate(test: Test): Test {
  return (minion) => {
    const answer = test(minion);
    return answer === undefined ? undefined : !answer;
  };
}

/** A nodegroup of bare names is a list, and one of a single word with brackets but no star is a regex. */
function shorthandTerm(words: string[]): Term | undefined {
  if (words.some((word) => OPERATORS.has(word) || /\*|^[A-Z]@/.test(word))) return undefined;
  if (!words.some((word) => /[()[\]{}\\?]/.test(word))) return listTerm(words.flatMap((word) => word.split(',')));
  return words.length === 1 ? regexTerm(words.join('')) : undefined;
}

/** Builds the test of one target, and notes what its terms read and name. */
export class Compiler {
  readonly needs = { grains: false, pillar: false, regex: false };
  readonly listed = new Set<string>();
  readonly #nodegroups: Dict | undefined;
  readonly #exactPillar: boolean;
  #wordCount = 0;

  constructor(nodegroups: Dict | undefined, exactPillar = false) {
    this.#nodegroups = nodegroups;
    this.#exactPillar = exactPillar;
  }

  /** A nodegroup is the operator's, so its patterns always hold. */
  pillarSyntax(asked: Syntax, { groups }: Scope): Syntax {
    if (!this.#exactPillar || groups.length > 0) return asked;
    if (asked === 'regex')
      throw new TargetError('a minion may match pillar by exact values only, not by regular expressions');
    return 'exact';
  }

  term({ test, reads, isRegex, ids = [] }: Term, scope: Scope): Test {
    if (reads) this.needs[reads] = true;
    if (isRegex) this.needs.regex = true;
    if (!scope.negated) for (const id of ids) this.listed.add(id);
    return test;
  }

  compound(words: string[], scope: Scope): Test {
    this.#wordCount += words.length;
    if (this.#wordCount > MAX_WORDS) throw new TargetError(`it has more than ${MAX_WORDS} words, with its nodegroups`);
    const pending = words.toReversed();
    const test = this.#anyOf(pending, scope);
    if (pending.length > 0) throw new TargetError(`')' closes nothing${placeOf(scope)}`);
    return test;
  }

  nodegroup(name: string, scope: Scope): Test {
    const groups = [...scope.groups, name];
    if (scope.groups.includes(name)) throw new TargetError(`nodegroups refer to each other: ${groups.join(' -> ')}`);
    const definition = this.#nodegroups && traverse(this.#nodegroups, [name]);
    if (definition === undefined) {
      const hint = didYouMean(name, Array.from(this.#nodegroups?.keys() ?? [], str));
      throw new TargetError(`there is no nodegroup '${name}'${placeOf(scope)}.${hint}`);
    }
    const items = wordsOf(definition, `nodegroup '${name}'`);
    const words = Array.isArray(definition) ? items.flatMap(wordsOfItem) : items;
    const shorthand = shorthandTerm(words);
    return shorthand ? this.term(shorthand, scope) : this.compound(words, { ...scope, groups, depth: scope.depth + 1 });
  }

  #anyOf(pending: string[], scope: Scope): Test {
    if (scope.depth > MAX_NESTING) throw new TargetError(`it nests more than ${MAX_NESTING} deep`);
    const tests: [Test, ...Test[]] = [this.#allOf(pending, scope)];
    while (take(pending, 'or')) tests.push(this.#allOf(pending, scope));
    const stray = pending.at(-1) ?? ')';
    if (stray !== ')') throw new TargetError(`expected 'and' or 'or' before '${stray}'${placeOf(scope)}`);
    return combine(tests, true);
  }

  #allOf(pending: string[], scope: Scope): Test {
    const tests: [Test, ...Test[]] = [this.#operand(pending, scope)];
    while (take(pending, 'and') || pending.at(-1) === 'not') tests.push(this.#operand(pending, scope));
    return combine(tests, false);
  }

  #operand(pending: string[], scope: Scope): Test {
    if (!take(pending, 'not')) return this.#primary(pending, scope);
    return negate(this.#primary(pending, { ...scope, negated: !scope.negated }));
  }

  #primary(pending: string[], scope: Scope): Test {
    if (take(pending, '(')) {
      const test = this.#anyOf(pending, { ...scope, depth: scope.depth + 1 });
      if (!take(pending, ')')) throw new TargetError(`'(' is never closed${placeOf(scope)}`);
      return test;
    }
    const word = pending.pop();
    if (word === undefined || OPERATORS.has(word)) {
      throw new TargetError(`expected a term ${word ? `before '${word}'` : 'at the end'}${placeOf(scope)}`);
    }
    // As a glob this would match nothing, and so every minion under `not`.
    if (/^(?:not)?\(/.test(word)) throw new TargetError(`put spaces around the '(' in '${word}'${placeOf(scope)}`);
    return word.startsWith('N@') ? this.nodegroup(word.slice(2), scope) : this.term(wordTerm(word, this, scope), scope);
  }
}

function wordTerm(word: string, compiler: Compiler, scope: Scope): Term {
  const [, dataPrefix, delimiter = ':', prefix, pattern = ''] = PREFIXED.exec(word) ?? [];
  if (dataPrefix) {
    const reads = 'GP'.includes(dataPrefix) ? 'grains' : 'pillar';
    const syntax = 'GI'.includes(dataPrefix) ? 'glob' : 'regex';
    return dataTerm(reads, reads === 'pillar' ? compiler.pillarSyntax(syntax, scope) : syntax, pattern, delimiter);
  }
  if (prefix === 'L') return listTerm(pattern.split(','));
  if (prefix === 'E') return regexTerm(pattern);
  if (prefix === 'S') return subnetTerm(pattern);
  if (prefix === 'R') throw new TargetError('range servers (R@) are not supported');
  return globTerm(word);
}

function take(pending: string[], word: string): boolean {
  return pending.at(-1) === word && pending.pop() !== undefined;
}

function placeOf({ groups }: Scope): string {
  return groups.length > 0 ? ` in nodegroup '${groups.at(-1)}'` : '';
}
