import type { Span } from './spans.ts';

/** Finds many texts in one pass, at a cost that does not grow with their number. */
export class TextIndex<Entry> {
  readonly #width: number;
  readonly #entries = new Map<string, Entry>();
  /** By the hash of how a text begins, the lengths of the texts that begin so. */
  readonly #lengths = new Map<number, number[]>();

  /** Texts shorter than `width` are never found. */
  constructor(width: number) {
    this.#width = width;
  }

  add(text: string, entry: Entry): void {
    if (text.length < this.#width) return;
    this.#entries.set(text, entry);
    const hash = this.#hash(text, 0);
    const lengths = this.#lengths.get(hash);
    if (!lengths) this.#lengths.set(hash, [text.length]);
    else if (!lengths.includes(text.length)) lengths.push(text.length);
  }

  find(text: string): (Span & { entry: Entry })[] {
    const found: (Span & { entry: Entry })[] = [];
    if (this.#entries.size === 0) return found;
    for (let start = 0; start + this.#width <= text.length; start++) {
      const lengths = this.#lengths.get(this.#hash(text, start));
      if (!lengths) continue;
      for (const length of lengths) {
        const end = start + length;
        const entry = end <= text.length ? this.#entries.get(text.slice(start, end)) : undefined;
        if (entry !== undefined) found.push({ start, end, entry });
      }
    }
    return found;
  }

  #hash(text: string, start: number): number {
    let hash = 0;
    for (let at = start; at < start + this.#width; at++) hash = (hash * 131 + text.charCodeAt(at)) & 0x3fffffff;
    return hash;
  }
}
