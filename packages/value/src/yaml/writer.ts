import { PIECE_LENGTH, type Pieces, slices } from '../pieces.ts';

export type ScalarStyle = '' | "'" | '"' | '|' | '>';

const NAMED_ESCAPES = new Map(
  Array.from('\0\x07\b\t\n\v\f\r\x1b"\\\x85\xa0\u2028\u2029', (character, at) => [character, '0abtnvfre"\\N_LP'[at]]),
);
// A line can fold only at a run of spaces, so other runs may come in several parts.
const RUNS = new RegExp(` +|\n+|[^ \n]{1,${PIECE_LENGTH}}`, 'gu');
const RUNS_IN_DOUBLE_QUOTES = new RegExp(` +|[^ ]{1,${PIECE_LENGTH}}`, 'gu');

// libyaml escapes everything beyond U+FFFF. It writes U+2028 and U+2029 as line breaks, which later YAML misreads.
const UNPRINTABLE = /[^\n -~\xa0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd]/u;
const NOT_ASCII = /[^\n -~]/u;

function escapeCharacter(character: string): string {
  const named = NAMED_ESCAPES.get(character);
  if (named) return `\\${named}`;
  const hex = (character.codePointAt(0) ?? 0).toString(16).toUpperCase();
  if (hex.length <= 2) return `\\x${hex.padStart(2, '0')}`;
  return hex.length <= 4 ? `\\u${hex.padStart(4, '0')}` : `\\U${hex.padStart(8, '0')}`;
}

/** Lays out YAML text: indentation, spacing, and scalars folded at the columns where libyaml folds them. */
export class Writer {
  /** The last block scalar keeps its final blank lines. */
  endsOpen = false;
  /** Nothing but indentation and `- `, `? ` or `: ` is on this line yet. */
  atLineHead = true;
  readonly #width: number;
  readonly #unprintable: RegExp;
  readonly #escaped: RegExp;
  #text = '';
  #column = 0;
  #spaced = true;

  constructor(width: number, allowUnicode: boolean) {
    this.#width = width;
    this.#unprintable = allowUnicode ? UNPRINTABLE : NOT_ASCII;
    this.#escaped = new RegExp(`["\\\\\\n]|${this.#unprintable.source}`, 'gu');
  }

  get isPastWidth(): boolean {
    return this.#column > this.#width;
  }

  get isFull(): boolean {
    return this.#text.length >= PIECE_LENGTH;
  }

  /** Hands over what has been written since the last time. */
  take(): Pieces {
    const taken = slices(this.#text);
    this.#text = '';
    return taken;
  }

  needsEscapes(text: string): boolean {
    return this.#unprintable.test(text);
  }

  /** Writes directly after what came before. */
  attach(text: string): void {
    this.#text += text;
    this.#column += text.length;
    this.#spaced = false;
    this.atLineHead = false;
  }

  word(text: string): void {
    this.attach(this.#spaced ? text : ` ${text}`);
  }

  openBracket(bracket: string): void {
    this.word(bracket);
    this.#spaced = true;
  }

  /** A `-`, `?` or `:` after which a nested block may start on the same line. */
  blockIndicator(indicator: string, indent: number): void {
    this.indentTo(indent);
    this.word(indicator);
    this.atLineHead = true;
  }

  /** Moves to a column, on a new line unless this one can still be used. */
  indentTo(indent: number): void {
    if (!this.atLineHead || this.#column > indent || (this.#column === indent && !this.#spaced)) this.#breaks(1);
    this.#text += ' '.repeat(indent - this.#column);
    this.#column = indent;
    this.#spaced = true;
  }

  /** For a key, which must stay on one line. */
  simpleScalar(text: string, style: ScalarStyle): void {
    this.word(style + this.#escape(text, style) + style);
  }

  /** Later lines start at `indent`. */
  *flowScalar(text: string, style: ScalarStyle, indent: number): Generator<string> {
    const body = text.length < PIECE_LENGTH ? this.#escape(text, style) : undefined;
    if (body !== undefined && this.#column + body.length < this.#width && !body.includes('\n')) {
      this.word(style + body + style);
      return;
    }
    this.word(style);
    for (const { 0: run, index } of text.matchAll(style === '"' ? RUNS_IN_DOUBLE_QUOTES : RUNS)) {
      const mayFold = run[0] === ' ' && this.isPastWidth && index > 0 && index < text.length - 1;
      if (run[0] === '\n' && style !== '"') {
        this.#breaks(run.length + 1);
        this.indentTo(indent);
      } else if (mayFold && (run === ' ' || style === '"')) {
        this.indentTo(indent);
        if (run !== ' ') this.attach(`\\${run.slice(1)}`);
      } else this.attach(this.#escape(run, style));
      if (this.isFull) yield* this.take();
    }
    this.attach(style);
  }

  #escape(text: string, style: ScalarStyle): string {
    if (style === '"') return text.replace(this.#escaped, escapeCharacter);
    return style === "'" ? text.replaceAll("'", "''") : text;
  }

  /** `step` is how far `indent` is past the enclosing block. */
  *blockScalar(text: string, style: ScalarStyle, indent: number, step: number): Generator<string> {
    const keeps = text === '\n' || text.endsWith('\n\n');
    const chomping = keeps ? '+' : text.endsWith('\n') ? '' : '-';
    this.word(`${style}${/^[ \n]/.test(text) ? step : ''}${chomping}`);
    this.#breaks(1);
    let previous = '';
    for (const [, blank = '', line = ''] of text.matchAll(/(\n*)([^\n]*)/g)) {
      // Between two lines that a reader would fold into one, a line break is written twice.
      const folds = style === '>' && /^[^ ]/.test(previous) && /^[^ ]/.test(line);
      if (blank) this.#breaks(blank.length + Number(folds));
      if (line) this.indentTo(indent);
      // Unlike libyaml, never fold an indented line: a reader would not undo it.
      if (style === '>' && /^[^ ]/.test(line)) this.#foldedLine(line, indent);
      else if (line) this.attach(line);
      previous = line;
      if (this.isFull) yield* this.take();
    }
    this.endsOpen = keeps;
  }

  #foldedLine(line: string, indent: number): void {
    for (const [index, words] of line.split(/ (?=[^ ])/).entries()) {
      if (index > 0 && this.isPastWidth) this.indentTo(indent);
      else if (index > 0) this.attach(' ');
      this.attach(words);
    }
  }

  #breaks(count: number): void {
    this.#text += '\n'.repeat(count);
    this.#column = 0;
    this.#spaced = true;
    this.atLineHead = true;
  }
}
