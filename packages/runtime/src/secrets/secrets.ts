import { isUtf8 } from 'node:buffer';
import { Dict, isDict, isNumber, str, type Value } from '@brine/value';
import { createLogger, type Logger } from '../log.ts';
import { base64Readings, originsOfUnquoted, unquoted } from './encodings.ts';
import { type Place, SecretNames, TOP } from './names.ts';
import { OrdinaryWords } from './ordinary-words.ts';
import { TextIndex } from './search.ts';
import { findBlockValues, findInlineValues, findSecretSpans, findShapes } from './shapes.ts';
import { MASK, maskSpans, type Span } from './spans.ts';
import { isOrdinary } from './texts.ts';

const MIN_DISTINCT_LENGTH = 6;
const MIN_ORDINARY_LENGTH = 3;
/** The start of a longer line is as good for recognising it, and a search for it stays cheap. */
const PIECE_LENGTH = 256;
/** Base64 within base64, as in a Kubernetes secret that holds a registry's login. */
const MAX_BASE64_DEPTH = 2;

/** A line such as `listen 80;` or `[client]`, which a secret file shares with many others. */
const isBoilerplate = (line: string): boolean =>
  /^-----.*-----$/.test(line) || (line.length < 16 && line.split(/\W+/).every(isOrdinary));

const piecesOf = (text: string): string[] =>
  Array.from({ length: Math.ceil(text.length / PIECE_LENGTH) }, (_, at) =>
    text.slice(Math.max(0, Math.min(at * PIECE_LENGTH, text.length - PIECE_LENGTH))).slice(0, PIECE_LENGTH),
  );

/** Two keys that differ only in a secret must stay two entries. */
function distinctKey(key: string, isTaken: (key: string) => boolean, counts: Map<string, number>): string {
  let distinct = key;
  while (isTaken(distinct)) {
    const count = (counts.get(key) ?? 1) + 1;
    counts.set(key, count);
    distinct = key.replace(MASK, `${MASK}#${count}`);
  }
  return distinct;
}

type Found = Span & { entry: string };

/** The secrets that one job knows of, and the masked view of text and data that people and outside systems get. */
export class Secrets {
  readonly names: SecretNames;
  readonly #texts = new Set<string>();
  /** Most jobs never search for their secrets, so these wait until one does. */
  #unindexed: string[] = [];
  readonly #distinct = new TextIndex<string>(MIN_DISTINCT_LENGTH);
  readonly #ordinary = new TextIndex<string>(MIN_ORDINARY_LENGTH);
  readonly #words = new OrdinaryWords();

  constructor(texts: Iterable<string> = [], names = new SecretNames()) {
    this.names = names;
    for (const text of texts) this.#addText(text);
  }

  /** Marks every text and number in `value` as secret. */
  add(value: Value): void {
    if (Array.isArray(value) || isDict(value)) for (const item of value.values()) this.add(item);
    else if (typeof value === 'string' || isNumber(value)) this.#addText(str(value));
    else if (value instanceof Uint8Array && isUtf8(value)) this.#addText(Buffer.from(value).toString());
  }

  /** Marks what `data` holds that is secret by its key or by its shape. */
  addNamed(data: Value): void {
    let noted: readonly Value[] = [];
    this.names.walk(data, (value, place) => {
      // Neighbours share most of their path.
      for (let at = 0; place.path !== noted && at < place.path.length; at++) {
        const key = place.path[at];
        if (typeof key === 'string' && key !== noted[at]) this.#words.noteName(key);
      }
      noted = place.path;
      if (this.names.isSecret(place, value)) return this.add(value);
      if (typeof value !== 'string') return;
      const shaped = findBlockValues(value).concat(findShapes(value));
      if (shaped.length > 0) this.#addSpans(value, shaped);
      const isSetting = place.kind === 'setting' || place.kind === 'holder';
      if (isSetting && shaped.length === 0) this.#words.noteName(value);
    });
  }

  /** Grows whenever a secret is added. */
  get size(): number {
    return this.#texts.size;
  }

  /** For another thread or process. It would not know which ordinary words are names too, so those are left out. */
  list(): string[] {
    return [...this.#texts].filter((text) => !this.#isName(text));
  }

  /** The known secrets that `value` shows, for whoever is to mask it next. */
  within(value: Value): string[] {
    const found = new Set<string>();
    const visit = (item: Value): void => {
      if (isDict(item)) for (const key of item.keys()) visit(key);
      if (isDict(item) || Array.isArray(item)) for (const inner of item.values()) visit(inner);
      else for (const { entry } of this.#findKnown(textOf(item))) found.add(entry);
    };
    if (this.#texts.size > 0) visit(value);
    return [...found].filter((text) => !this.#isName(text));
  }

  /** The known secrets that `text` contains, an ordinary word even where it would not be masked. */
  containedIn(text: string): string[] {
    return [...this.#findKnown(text), ...this.#ordinary.find(text)].map(({ entry }) => entry);
  }

  /** Whether `data` may hold a secret. Here an ordinary word counts wherever it is a whole value. */
  isIn(data: Value): boolean {
    let found = false;
    this.names.walk(data, (value, place) => {
      const text = textOf(value);
      found ||= this.names.isSecret(place, value) || this.#texts.has(text.trim()) || this.find(text).length > 0;
    });
    return found;
  }

  /** Where `text` shows a secret: a known one in any encoding, one with a shape, or the value of `password=`. */
  find(text: string): Span[] {
    if (text.length < MIN_DISTINCT_LENGTH) return [];
    return [...this.#findKnown(text), ...findShapes(text), ...findInlineValues(text)];
  }

  /** As `find`, for the known secrets alone. */
  findKnown(text: string): Span[] {
    return this.#findKnown(text);
  }

  /** As `find`, for the lines of a configuration file. */
  findInConfig(text: string): Span[] {
    return [...this.#findKnown(text), ...findSecretSpans(text)];
  }

  mask(text: string): string {
    return maskSpans(text, this.find(text));
  }

  logTo(log: Logger): Logger {
    return createLogger((level, message) => log[level](this.mask(message)));
  }

  maskConfig(text: string): string {
    return maskSpans(text, this.findInConfig(text));
  }

  /** A copy with every entry in its place, and without secrets. With `whole`, every value counts as one. */
  maskValue(value: Value, whole = false): Value {
    return this.#maskAt(value, whole ? { ...TOP, kind: 'credential', option: 'secret_keys' } : TOP);
  }

  #maskAt(value: Value, place: Place): Value {
    if (Array.isArray(value)) return value.map((item) => this.#maskAt(item, place));
    if (isDict(value)) return this.#maskEntries(value, place);
    if (this.names.isSecret(place, value)) return MASK;
    if (typeof value === 'string') return this.mask(value);
    return this.find(textOf(value)).length > 0 ? MASK : value;
  }

  #maskEntries(entries: Dict, place: Place): Dict {
    const masked = new Dict();
    masked.ordered = entries.ordered;
    const counts = new Map<string, number>();
    const isTaken = (key: string): boolean => masked.has(key) || entries.has(key);
    for (const [key, item] of entries) {
      const shown = typeof key === 'string' ? this.mask(key) : key;
      const name = shown === key ? key : distinctKey(str(shown), isTaken, counts);
      masked.set(name, this.#maskAt(item, this.names.below(place, key, entries)));
    }
    return masked;
  }

  #isName(text: string): boolean {
    return isOrdinary(text) && this.#words.isInName(text);
  }

  #addText(given: string): void {
    const text = given.trim();
    if (text === '' || this.#texts.has(text)) return;
    this.#texts.add(text);
    this.#unindexed.push(text);
  }

  #addSpans(text: string, spans: readonly Span[]): void {
    for (const { start, end } of spans) this.#addText(text.slice(start, end));
  }

  #index(secret: string): void {
    // A secret of several lines is often indented or cut into lines on its way into a file.
    const lines = secret.split(/[\r\n\t]+/);
    if (lines.length > 1) this.#addSpans(secret, findSecretSpans(secret));
    for (const line of lines.map((untrimmed) => untrimmed.trim())) {
      if (lines.length > 1 && isBoilerplate(line)) continue;
      if (isOrdinary(line)) this.#ordinary.add(line, line);
      else for (const form of new Set([line, unquoted(line)])) this.#indexDistinct(form, line);
    }
  }

  #indexDistinct(form: string, line: string): void {
    if (form.length <= PIECE_LENGTH) this.#distinct.add(form, line);
    else for (const piece of piecesOf(form)) this.#distinct.add(piece, line);
  }

  #findKnown(text: string, depth = 0): Found[] {
    if (this.#texts.size === 0 || text.length < MIN_DISTINCT_LENGTH) return [];
    while (this.#unindexed.length > 0) for (const secret of this.#unindexed.splice(0)) this.#index(secret);
    const found = this.#distinct.find(text);
    for (const one of this.#ordinary.find(text)) if (this.#words.isMaskedAt(text, one)) found.push(one);

    const bare = unquoted(text);
    const quoted = bare === text ? [] : this.#distinct.find(bare);
    if (quoted.length > 0) {
      const originOf = originsOfUnquoted(text);
      for (const one of quoted) found.push({ ...originOf(one), entry: one.entry });
    }
    if (depth === MAX_BASE64_DEPTH) return found;
    for (const { readings, ...span } of base64Readings(text)) {
      for (const reading of readings) {
        const whole = this.#texts.has(reading.trim()) ? [{ entry: reading.trim() }] : [];
        for (const { entry } of [...whole, ...this.#findKnown(reading, depth + 1)]) found.push({ ...span, entry });
      }
    }
    return found;
  }
}

function textOf(value: Value): string {
  if (value instanceof Uint8Array) return Buffer.from(value).toString();
  return typeof value === 'string' || isNumber(value) ? str(value) : '';
}
