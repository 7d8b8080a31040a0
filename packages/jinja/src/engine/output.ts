import type { TemplateLocation, TemplateSource } from '../errors.ts';
import { checkTextSize } from '../limits.ts';
import type { Statement } from '../syntax/ast.ts';
import { NO_PIECE, type SourceMap } from './source-map.ts';

/** Adding strings copies nothing, which is quickest for a macro's few. Many are joined, or each would stay an object. */
const PARTS_ADDED = 32;
const PARTS_PER_JOIN = 1024;

/** Rendered text, with where each piece of it came from. */
export class Output {
  readonly #map: SourceMap;
  #joined = '';
  #parts: string[] | undefined;
  #count = 0;
  #length = 0;
  #mappedLength = 0;
  #lastPiece = NO_PIECE;
  /** Kept only once it differs from the text. */
  #outline: string | undefined;

  constructor(map: SourceMap) {
    this.#map = map;
  }

  /** `origin` is the statement that gave the text, or the output of a macro that the text is a copy of. */
  write(text: string, source: TemplateSource, origin: Statement | Output, outline = text): void {
    if (this.#outline !== undefined || outline !== text) {
      this.#outline = this.outline() + outline;
      checkTextSize(this.#outline.length);
    }
    if (text.length === 0) return;
    const start = this.#length;
    this.#length += text.length;
    checkTextSize(this.#length);
    this.#append(text);
    if (this.#map.isFull) return;
    this.#lastPiece =
      origin instanceof Output
        ? this.#map.addCopy(this.#lastPiece, start, origin.#lastPiece)
        : this.#map.add(this.#lastPiece, start, source, origin);
    this.#mappedLength = this.#length;
  }

  #append(text: string): void {
    if (++this.#count <= PARTS_ADDED) {
      this.#joined += text;
      return;
    }
    this.#parts ??= [];
    if (this.#parts.push(text) === PARTS_PER_JOIN) this.text();
  }

  text(): string {
    if (this.#parts) {
      this.#joined += this.#parts.join('');
      this.#parts = undefined;
    }
    return this.#joined;
  }

  /** The text, with a `Shield`'s stand-ins. */
  outline(): string {
    return this.#outline ?? this.text();
  }

  /** An offset at the very end belongs to the last character. */
  locate(offset: number): TemplateLocation | undefined {
    const wanted = Math.min(offset, this.#length - 1);
    return wanted < this.#mappedLength ? this.#map.locate(this.#lastPiece, this.text(), wanted) : undefined;
  }
}
