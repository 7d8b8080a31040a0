import { sortedIfComparable } from '../order.ts';
import type { Pieces } from '../pieces.ts';
import { formatFloat, str } from '../repr.ts';
import { type Dict, HostObject, isDict, isFloat, isTuple, toNumber, type Value } from '../value.ts';
import { disguisedEntryAt } from './no-break-space.ts';
import { readsAsText } from './schema.ts';
import { type ScalarStyle, Writer } from './writer.ts';

export interface DumpYamlOptions {
  /** `true`: all in brackets. `false`: all in blocks. By default, only collections of scalars are in brackets. */
  flowStyle?: boolean | null;
  indent?: number | null;
  /** Lines fold at the first chance past this column; never, if it is negative. */
  width?: number | null;
  allowUnicode?: boolean;
  /** On by default. An ordered Dict keeps its order either way. */
  sortKeys?: boolean;
  /** One of `"`, `'`, `|` and `>`, used for every scalar that can be written so. */
  defaultStyle?: string | null;
  explicitStart?: boolean;
  explicitEnd?: boolean;
}

type Collection = Value[] | Dict;
type Place = 'block' | 'value' | 'flow';

const NO_INDENT = -1;
const MAX_SIMPLE_KEY_BYTES = 128;
const LINE_BREAK = /[\n\r\x85\u2028\u2029]/;
const NOT_PLAIN = /^(?:[ #,[\]{}&*!|>'"%@`]|---|\.\.\.|[?-](?: |$))|:(?: |$)| #| $|\n/;
const NOT_PLAIN_IN_FLOW = /[,?[\]{}:]/;

const isCollection = (value: Value): value is Collection => Array.isArray(value) || isDict(value);
const isBlock = (style: ScalarStyle): boolean => style === '|' || style === '>';
const isEmpty = (value: Collection): boolean => (isDict(value) ? value.size : value.length) === 0;

function scalarText(value: Value): string {
  if (value instanceof Uint8Array)
    return Buffer.from(value)
      .toString('base64')
      .replace(/.{1,76}/g, '$&\n');
  if (value instanceof HostObject) return /^date(time)?$/.test(value.typeName) ? value.str() : 'NULL';
  if (!isFloat(value)) return value === null || typeof value === 'boolean' ? String(value) : str(value);
  return formatFloat(toNumber(value))
    .replace(/inf|nan/, '.$&')
    .replace(/^(-?\d)e/, '$1.0e');
}

class Dumper {
  readonly #options: DumpYamlOptions;
  readonly #step: number;
  readonly #style: ScalarStyle;
  readonly #writer: Writer;
  /** A list or dict that occurs twice is written once, with an anchor. */
  readonly #anchors = new Map<Collection, string>();
  readonly #written = new Set<Collection>();

  constructor(options: DumpYamlOptions) {
    const indent = options.indent ?? 2;
    const width = options.width ?? 80;
    this.#options = options;
    this.#step = indent > 1 && indent < 10 ? indent : 2;
    this.#style = (['"', "'", '|', '>'] as const).find((style) => style === options.defaultStyle) ?? '';
    const usableWidth = width > this.#step * 2 ? width : 80;
    this.#writer = new Writer(width < 0 ? Number.POSITIVE_INFINITY : usableWidth, options.allowUnicode ?? true);
  }

  *document(value: Value): Generator<string> {
    const writer = this.#writer;
    this.#findShared(value, new Set());
    if (this.#options.explicitStart) writer.word('---');
    yield* this.#node(value, NO_INDENT, 'block');
    writer.indentTo(0);
    yield* writer.take();
    if (this.#options.explicitEnd || writer.endsOpen) yield '...\n';
  }

  #findShared(value: Value, seen: Set<Collection>): void {
    if (!isCollection(value) || (isTuple(value) && isEmpty(value)) || this.#anchors.has(value)) return;
    if (seen.has(value)) this.#anchors.set(value, `id${String(this.#anchors.size + 1).padStart(3, '0')}`);
    else {
      seen.add(value);
      for (const item of this.#children(value)) this.#findShared(item, seen);
    }
  }

  #children(value: Collection): Value[] {
    return isDict(value) ? this.#keys(value).flatMap((key) => [key, value.get(key) as Value]) : value;
  }

  #keys(dict: Dict): Value[] {
    const keys = [...dict.keys()];
    return dict.ordered || this.#options.sortKeys === false ? keys : (sortedIfComparable(keys) ?? keys);
  }

  /** `outer` is the indentation of the collection that holds `value`. */
  *#node(value: Value, outer: number, place: Place): Generator<string> {
    if (this.#writer.isFull) yield* this.#writer.take();
    const inner = Math.max(0, outer) + this.#step;
    if (!isCollection(value)) {
      yield* this.#scalar(value, inner, place === 'flow');
      return;
    }
    const anchor = this.#anchors.get(value);
    if (anchor) {
      const isRepeat = this.#written.has(value);
      this.#written.add(value);
      this.#writer.word((isRepeat ? '*' : '&') + anchor);
      if (isRepeat) return;
    }
    const blockIndent = outer === NO_INDENT ? 0 : inner;
    if (place === 'flow' || this.#prefersFlow(value)) yield* this.#flow(value, inner);
    else if (isDict(value)) yield* this.#blockMapping(value, blockIndent);
    else {
      const indent = place === 'value' && !this.#writer.atLineHead ? outer : blockIndent;
      for (const item of value) {
        this.#writer.blockIndicator('-', indent);
        yield* this.#node(item, indent, 'block');
      }
    }
  }

  #prefersFlow(value: Collection): boolean {
    const isBare = (item: Value): boolean => !this.#style && !isCollection(item) && !(item instanceof Uint8Array);
    return isEmpty(value) || (this.#options.flowStyle ?? this.#children(value).every(isBare));
  }

  *#blockMapping(dict: Dict, indent: number): Generator<string> {
    for (const key of this.#keys(dict)) {
      this.#writer.indentTo(indent);
      if (!this.#simpleKey(key, false)) {
        this.#writer.blockIndicator('?', indent);
        yield* this.#node(key, indent, 'value');
        this.#writer.blockIndicator(':', indent);
      }
      yield* this.#node(dict.get(key) as Value, indent, 'value');
    }
  }

  *#flow(value: Collection, indent: number): Generator<string> {
    const writer = this.#writer;
    writer.openBracket(isDict(value) ? '{' : '[');
    for (const [index, item] of (isDict(value) ? this.#keys(value) : value).entries()) {
      if (index > 0) writer.attach(',');
      if (writer.isPastWidth) writer.indentTo(indent);
      if (isDict(value) && !this.#simpleKey(item, true)) {
        writer.word('?');
        yield* this.#node(item, indent, 'flow');
        if (writer.isPastWidth) writer.indentTo(indent);
        writer.word(':');
      }
      yield* this.#node(isDict(value) ? (value.get(item) as Value) : item, indent, 'flow');
    }
    writer.attach(isDict(value) ? '}' : ']');
  }

  /** Writes `key:`, unless the key is too long or complex for that form. */
  #simpleKey(key: Value, inFlow: boolean): boolean {
    if (isCollection(key)) return false;
    const text = scalarText(key);
    if (LINE_BREAK.test(text) || Buffer.byteLength(text) > MAX_SIMPLE_KEY_BYTES) return false;
    const style = this.#beginScalar(key, text, inFlow);
    this.#writer.simpleScalar(text, isBlock(style) ? '"' : style);
    this.#writer.attach(':');
    return true;
  }

  *#scalar(value: Value, indent: number, inFlow: boolean): Generator<string> {
    const text = scalarText(value);
    const style = this.#beginScalar(value, text, inFlow);
    if (!isBlock(style)) yield* this.#writer.flowScalar(text, style, indent);
    else if (inFlow || /^$| $/.test(text)) yield* this.#writer.flowScalar(text, '"', indent);
    else yield* this.#writer.blockScalar(text, style, indent, this.#step);
  }

  /** Chooses the style, and writes the tag that it calls for. */
  #beginScalar(value: Value, text: string, inFlow: boolean): ScalarStyle {
    const isBytes = value instanceof Uint8Array;
    let style = isBytes ? '|' : this.#style;
    const wouldMislead = typeof value === 'string' && (!readsAsText(text) || disguisedEntryAt(text) !== -1);
    if (style === '' && (wouldMislead || NOT_PLAIN.test(text) || (inFlow && NOT_PLAIN_IN_FLOW.test(text)))) style = "'";
    if (this.#writer.needsEscapes(text) || text.includes(' \n') || (style === "'" && text.includes('\n '))) style = '"';
    if (isBytes) this.#writer.word('!!binary');
    else if (style !== '' && typeof value !== 'string') this.#writer.word('!');
    return style;
  }
}

/** Writes what `salt.utils.yaml.safe_dump` writes, final line break included. */
export function dumpYaml(value: Value, options: DumpYamlOptions = {}): string {
  return [...dumpYamlPieces(value, options)].join('');
}

export function dumpYamlPieces(value: Value, options: DumpYamlOptions = {}): Pieces {
  return new Dumper(options).document(value);
}
