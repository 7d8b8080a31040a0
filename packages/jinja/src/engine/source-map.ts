import { locationIn, type TemplateLocation, type TemplateSource } from '../errors.ts';
import { LIMITS } from '../limits.ts';
import type { Statement } from '../syntax/ast.ts';

export const NO_PIECE = -1;

// The numbers of one piece.
/** The piece before it in the same output. */
const PREVIOUS = 0;
/** Its offset in that output. */
const START = 1;
/** Twice the index of its template, plus 1 for literal text; or COPY. */
const KIND = 2;
/** Its offset in the template or, for a copy, the last piece of the output that it copies. */
const ORIGIN = 3;
const WIDTH = 4;
const COPY = -1;

/**
 * Where each piece of a render's outputs came from. It holds only numbers, so that the output of each macro call
 * need not be kept: collecting garbage around those took a third of a long render.
 */
export class SourceMap {
  #pieces = new Int32Array(16 * WIDTH);
  #end = 0;
  readonly #sources: TemplateSource[] = [];
  #sourceIndex = -1;

  get isFull(): boolean {
    return this.#end === LIMITS.items * WIDTH;
  }

  /** Notes text that a statement gave, and gives the new piece. */
  add(previous: number, start: number, source: TemplateSource, statement: Statement): number {
    if (this.#sourceIndex === -1 || this.#sources[this.#sourceIndex] !== source) {
      const known = this.#sources.lastIndexOf(source);
      this.#sourceIndex = known === -1 ? this.#sources.push(source) - 1 : known;
    }
    return this.#push(previous, start, 2 * this.#sourceIndex + (statement.kind === 'text' ? 1 : 0), statement.at);
  }

  /** Notes a copy of the output that ends with the piece `last`. */
  addCopy(previous: number, start: number, last: number): number {
    return this.#push(previous, start, COPY, last);
  }

  #push(previous: number, start: number, kind: number, origin: number): number {
    const piece = this.#end;
    if (piece === this.#pieces.length) {
      const larger = new Int32Array(piece * 4);
      larger.set(this.#pieces);
      this.#pieces = larger;
    }
    const pieces = this.#pieces;
    pieces[piece + PREVIOUS] = previous;
    pieces[piece + START] = start;
    pieces[piece + KIND] = kind;
    pieces[piece + ORIGIN] = origin;
    this.#end += WIDTH;
    return piece;
  }

  /** Where an offset came from, in the output that holds `text` and ends with the piece `last`. */
  locate(last: number, text: string, offset: number): TemplateLocation | undefined {
    let piece = last;
    const read = (field: number): number => this.#pieces[piece + field] as number;
    while (piece !== NO_PIECE && read(START) > offset) piece = read(PREVIOUS);
    if (piece === NO_PIECE) return undefined;
    const passed = text.slice(read(START), offset + 1);
    const within = offset - read(START);
    if (read(KIND) === COPY) return this.locate(read(ORIGIN), passed, within);
    const source = this.#sources[read(KIND) >> 1] as TemplateSource;
    if (read(KIND) % 2 === 0) return locationIn(source, read(ORIGIN));
    const addedReturns = passed.split('\r\n').length - 1;
    return locationIn(source, read(ORIGIN) + within - addedReturns);
  }
}
