import { ParseError } from '../diagnostics.ts';
import type { Positions } from '../positions.ts';
import { str } from '../repr.ts';
import { Dict, isDict, type Value } from '../value.ts';
import type { Token } from './tokens.ts';

/** Collects the entries of one mapping, refusing repeated keys and honouring `<<`. */
export class MappingBuilder {
  readonly #text: string;
  readonly #positions: Positions | undefined;
  readonly #lastWins: boolean;
  readonly #own = Dict.ordered();
  readonly #entries: [key: Value, offset: number][] | undefined;
  #merges: { source: Dict; at: Token }[] | undefined;

  constructor(text: string, positions: Positions | undefined, lastWins: boolean) {
    this.#text = text;
    this.#lastWins = lastWins;
    this.#positions = positions;
    this.#entries = positions && [];
  }

  /** `at` is the first token of the key. */
  add(key: Value, value: Value, at: Token): void {
    if (key === '<<' && at.kind === 'plain') {
      this.#merge(value, at);
      return;
    }
    if (typeof key === 'object' && (isDict(key) || Array.isArray(key))) {
      this.#fail("a list or mapping cannot be a key; if this is text such as '{{ name }}', put it in quotes", at);
    }
    if (!this.#lastWins && this.#own.has(key))
      this.#fail(`found conflicting ID '${str(key)}': this mapping already has that key`, at);
    this.#own.set(key, value);
    this.#entries?.push([key, at.offset]);
  }

  finish(): Dict {
    const result = this.#merges ? Dict.ordered() : this.#own;
    for (const { source, at } of this.#merges ?? []) {
      for (const [key, value] of source) {
        if (this.#own.has(key)) continue;
        if (result.has(key)) this.#fail(`found conflicting ID '${str(key)}': two merged mappings have that key`, at);
        result.set(key, value);
        this.#entries?.push([key, at.offset]);
      }
    }
    if (this.#merges) for (const [key, value] of this.#own) result.set(key, value);
    if (this.#entries) for (const [key, offset] of this.#entries) this.#positions?.record(result, key, offset);
    return result;
  }

  #merge(value: Value, at: Token): void {
    this.#merges ??= [];
    for (const source of Array.isArray(value) ? value.toReversed() : [value]) {
      if (!isDict(source)) this.#fail("'<<' merges a mapping or a list of mappings, and this is neither", at);
      this.#merges.push({ source, at });
    }
  }

  #fail(problem: string, at: Token): never {
    throw new ParseError(problem, this.#text, at.offset);
  }
}
