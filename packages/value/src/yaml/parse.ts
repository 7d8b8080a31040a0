import { ParseError } from '../diagnostics.ts';
import { MAX_NESTING, MAX_TEXT_LENGTH, TOO_DEEP, TOO_LONG } from '../limits.ts';
import { type Located, locate, type Positions } from '../positions.ts';
import { type Dict, type Value, ValueError } from '../value.ts';
import { Anchors } from './anchors.ts';
import { MappingBuilder } from './mapping.ts';
import { blameNoBreakSpace } from './no-break-space.ts';
import { resolvePlain } from './schema.ts';
import { applyTag } from './tags.ts';
import { type Token, type TokenKind, tokenize } from './tokens.ts';

/** The indentation that stands for "none" inside brackets, and at the top of a document. */
const OUTSIDE = -1;
const FORBIDDEN = /[^\t\n\r -~\x85\xa0-\ufffd]/;

type ReadPlain = (text: string) => Value;

/** Builds values straight from tokens. The package's own document model would take several times as long. */
class Parser {
  readonly #text: string;
  readonly #tokens: Token[];
  readonly #positions: Positions | undefined;
  readonly #anchors: Anchors;
  readonly #readPlain: ReadPlain;
  readonly #lastWins: boolean;
  #index = 0;
  #next: Token;
  #depth = 0;
  #inFlow = false;

  constructor(text: string, positions: Positions | undefined, readPlain: ReadPlain, lastWins: boolean) {
    this.#text = text;
    this.#lastWins = lastWins;
    this.#readPlain = readPlain;
    this.#tokens = tokenize(text);
    this.#positions = positions;
    this.#anchors = new Anchors(text);
    this.#next = this.#tokens[0] as Token;
  }

  document(): Value {
    this.#accept('---');
    const value = this.#node(OUTSIDE);
    while (this.#accept('...'));
    if (this.#next.kind === '---') this.#fail("a second document starts here; remove this '---'");
    if (this.#next.kind !== 'end') this.#fail('the document has already ended here; check the indentation and quotes');
    return value;
  }

  /** `indent` is the column of the enclosing block. A mapping's value may be a list in that same column. */
  #node(indent: number, inMapping = false): Value {
    let anchor: Token | undefined;
    let tag: Token | undefined;
    while (this.#next.column > indent && !this.#next.startsKey) {
      if (this.#next.kind === 'anchor' && !anchor) anchor = this.#take();
      else if (this.#next.kind === 'tag' && !tag) tag = this.#take();
      else break;
    }
    if (anchor) this.#anchors.open(anchor);
    const { kind, column, startsKey } = this.#next;
    const inside = column > indent || (column === indent && (kind === 'block' || (kind === '-' && inMapping)));
    let value: Value = tag ? '' : null;
    if (inside) {
      if (startsKey || (kind === '?' && !this.#inFlow)) value = this.#blockMapping();
      else if (kind === 'plain') value = tag ? this.#take().text : this.#readPlain(this.#take().text);
      else if (kind === 'quoted' || kind === 'block') value = this.#take().text;
      else if (kind === '-' && !this.#inFlow) value = this.#blockList();
      else if (kind === '[' || kind === '{') value = this.#flowCollection();
      else if (kind === 'alias' && !anchor && !tag) value = this.#anchors.expand(this.#take(), this.#depth);
    }
    if (tag) {
      const tagged = applyTag(tag.text, value);
      value = tagged instanceof ValueError ? this.#fail(tagged.message, tag) : tagged;
    }
    if (anchor) this.#anchors.close(anchor, value);
    return value;
  }

  #blockMapping(): Dict {
    const first = this.#enter();
    const { column } = first;
    const mapping = new MappingBuilder(this.#text, this.#positions, this.#lastWins);
    while (this.#next.column === column) {
      const at = this.#next;
      if (at.startsKey) {
        at.startsKey = false;
        const key = this.#node(OUTSIDE);
        if (!this.#accept(':')) this.#fail("expected ':' after the key; if this is all one key, put it in quotes");
        mapping.add(key, this.#node(column, true), at);
      } else if (this.#accept('?')) {
        const keyAt = this.#next;
        const key = this.#node(column, true);
        mapping.add(key, this.#next.column === column && this.#accept(':') ? this.#node(column, true) : null, keyAt);
      } else if (at.kind === '-') this.#fail('a list item cannot stand among the keys of a mapping');
      else this.#fail("could not find expected ':'; a line at this indentation must be 'key: value'");
    }
    this.#leaveBlock(first, 'mapping');
    return mapping.finish();
  }

  #blockList(): Value[] {
    const first = this.#enter();
    const list: Value[] = [];
    while (this.#next.kind === '-' && this.#next.column === first.column) {
      const dash = this.#take();
      this.#positions?.record(list, list.length, (this.#next.line === dash.line ? this.#next : dash).offset);
      list.push(this.#node(first.column));
    }
    this.#leaveBlock(first, 'list');
    return list;
  }

  #leaveBlock(first: Token, what: string): void {
    this.#depth--;
    if (this.#next.column <= first.column) return;
    if (this.#tokens[this.#index - 1]?.line === this.#next.line) {
      this.#fail('the value has already ended here; if this is part of it, put the whole value in quotes');
    }
    this.#fail(`this line is indented by ${this.#next.column}, but the ${what} around it by ${first.column}`);
  }

  #flowCollection(): Value {
    const opening = this.#enter();
    const wasInFlow = this.#inFlow;
    this.#inFlow = true;
    this.#take();
    const closing = opening.kind === '[' ? ']' : '}';
    const mapping = closing === '}' ? new MappingBuilder(this.#text, this.#positions, this.#lastWins) : undefined;
    const list: Value[] = [];
    while (!this.#accept(closing)) {
      if (this.#next.column === OUTSIDE) this.#fail(`this '${opening.kind}' is never closed`, opening);
      if (!mapping) this.#positions?.record(list, list.length, this.#next.offset);
      this.#flowEntry(mapping ?? list);
      if (this.#next.kind !== closing && this.#next.column !== OUTSIDE && !this.#accept(',')) {
        this.#fail(`expected ',' or '${closing}'; an earlier '${opening.kind}' is still open`);
      }
    }
    this.#inFlow = wasInFlow;
    this.#depth--;
    return mapping?.finish() ?? list;
  }

  #flowEntry(into: MappingBuilder | Value[]): void {
    const explicit = this.#accept('?');
    const at = this.#next;
    const key = this.#node(OUTSIDE);
    if (this.#next === at && (!explicit || Array.isArray(into)))
      this.#fail('expected a value here; if this is meant as text, put it in quotes');
    const hasValue = (explicit || this.#next.line === at.line) && this.#accept(':');
    if (!Array.isArray(into)) into.add(key, hasValue ? this.#node(OUTSIDE) : null, at);
    else if (explicit || hasValue) {
      const pair = new MappingBuilder(this.#text, this.#positions, this.#lastWins);
      this.#enter();
      pair.add(key, hasValue ? this.#node(OUTSIDE) : null, at);
      this.#depth--;
      into.push(pair.finish());
    } else into.push(key);
  }

  #enter(): Token {
    if (++this.#depth > MAX_NESTING) this.#fail(TOO_DEEP);
    return this.#next;
  }

  #take(): Token {
    const taken = this.#next;
    this.#next = this.#tokens[++this.#index] ?? taken;
    return taken;
  }

  #accept(kind: TokenKind): boolean {
    if (this.#next.kind !== kind) return false;
    this.#take();
    return true;
  }

  #fail(problem: string, at = this.#next): never {
    throw new ParseError(problem, this.#text, at.offset);
  }
}

function read(text: string, positions?: Positions, readPlain: ReadPlain = resolvePlain, lastWins = false): Value {
  if (text.length > MAX_TEXT_LENGTH) throw new ParseError(TOO_LONG, text, 0);
  const forbidden = text.search(FORBIDDEN);
  if (forbidden !== -1) {
    const code = text.charCodeAt(forbidden).toString(16).toUpperCase().padStart(4, '0');
    const advice = code === '0000' ? 'is the file saved as UTF-16? Save it as UTF-8' : `write it as "\\u${code}"`;
    throw new ParseError(`the control character U+${code} is not allowed; ${advice}`, text, forbidden);
  }
  try {
    return new Parser(text.replace(/\r(?!\n)/g, '\n'), positions, readPlain, lastWins).document();
  } catch (error) {
    throw error instanceof ParseError ? blameNoBreakSpace(error, text) : error;
  }
}

/**
 * Reads one document in Salt's dialect. Mappings are ordered Dicts. Throws ParseError.
 * With `octal`, `0644` is 420, as it is to the other programs whose files Salt's serializer reads.
 * `readPlain` gives the value of each scalar without quotes. With `lastWins`, a key may be repeated.
 */
export function parseYaml(
  text: string,
  { octal = false, readPlain, lastWins }: { octal?: boolean; readPlain?: ReadPlain; lastWins?: boolean } = {},
): Value {
  return read(text, undefined, readPlain ?? ((plain) => resolvePlain(plain, octal)), lastWins);
}

export function parseYamlWithPositions(text: string): Located {
  return locate((positions) => read(text, positions));
}
