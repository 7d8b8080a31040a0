import { locationIn, type TemplateLocation, type TemplateSource } from '../errors.ts';
import { checkTextSize, LIMITS } from '../limits.ts';
import type { Statement } from '../syntax/ast.ts';

const PARTS_PER_JOIN = 4096;

/** Rendered text, with where each piece of it came from. */
export class Output {
  #joined = '';
  #parts: string[] = [];
  #length = 0;
  #mappedLength = 0;
  /** Kept only once it differs from the text. */
  #outline: string | undefined;
  readonly #starts: number[] = [];
  readonly #sources: TemplateSource[] = [];
  readonly #origins: (Statement | Output)[] = [];

  /** `origin` is the statement that gave the text, or the output of a macro that the text is a copy of. */
  write(text: string, source: TemplateSource, origin: Statement | Output, outline = text): void {
    if (this.#outline !== undefined || outline !== text) {
      this.#outline = this.outline() + outline;
      checkTextSize(this.#outline.length);
    }
    if (text === '') return;
    const start = this.#length;
    this.#length += text.length;
    checkTextSize(this.#length);
    if (this.#parts.push(text) === PARTS_PER_JOIN) this.text();
    if (this.#starts.length === LIMITS.items) return;
    this.#starts.push(start);
    this.#sources.push(source);
    this.#origins.push(origin);
    this.#mappedLength = this.#length;
  }

  text(): string {
    if (this.#parts.length > 0) {
      this.#joined += this.#parts.join('');
      this.#parts = [];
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
    const index = this.#starts.findLastIndex((start) => start <= wanted);
    const origin = this.#origins[index];
    const source = this.#sources[index];
    if (!origin || !source || wanted >= this.#mappedLength) return undefined;
    const within = wanted - (this.#starts[index] ?? 0);
    if (origin instanceof Output) return origin.locate(within);
    if (origin.kind !== 'text') return locationIn(source, origin.at);
    const addedReturns = origin.text.slice(0, within + 1).split('\r\n').length - 1;
    return locationIn(source, origin.at + within - addedReturns);
  }
}
