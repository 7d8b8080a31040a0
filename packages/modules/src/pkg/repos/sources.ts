import { readdirSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { unlessMissingSync } from '@brine/runtime';
import type { Context } from '@brine/sdk';
import { attempt } from '../../shared/fs/errors.ts';
import { editText, readTextFile, splitLines } from '../../shared/fs/text.ts';
import { formatStanza, isolate, parseStanza } from './deb822.ts';
import { type Entry, formatLine, parseLine } from './entry.ts';

export const MAIN_LIST = '/etc/apt/sources.list';
export const LIST_FOLDER = '/etc/apt/sources.list.d';

/** A line, or a stanza, with its line end. */
interface Block {
  text: string;
  entries: Entry[];
}

/** A file of apt's sources, edited in memory. What is not edited stays as it was written. */
export class SourceFile {
  readonly path: string;
  readonly deb822: boolean;
  #blocks: Block[];
  #edited = false;

  constructor(path: string, text: string) {
    this.path = path;
    this.deb822 = path.endsWith('.sources');
    const pieces = this.deb822 ? text.split(/\n(?:[ \t]*\n)+|\n$/).filter(Boolean) : splitLines(text);
    this.#blocks = pieces.map((piece) => this.#block(`${piece}\n`));
  }

  get entries(): Entry[] {
    return this.#blocks.flatMap(({ entries }) => entries);
  }

  get text(): string {
    return this.#blocks.map(({ text }) => text).join(this.deb822 ? '\n' : '');
  }

  add(entry: Entry): void {
    this.#blocks.push(this.#block(this.deb822 ? formatStanza(entry) : `${formatLine(entry)}\n`));
    this.#edited = true;
  }

  /** Replaces one of `entries`, or removes it. The other entries of its stanza are then new objects. */
  replace(entry: Entry, replacement: Entry | undefined): void {
    const rewrite = (text: string): string[] => {
      if (!this.deb822) return replacement ? [`${formatLine(replacement)}\n`] : [];
      const { own, others } = isolate(text, entry);
      return replacement ? [...others, formatStanza(replacement, own)] : others;
    };
    this.#blocks = this.#blocks.flatMap((block) =>
      block.entries.includes(entry) ? rewrite(block.text).map((text) => this.#block(text)) : block,
    );
    this.#edited = true;
  }

  clear(): void {
    this.#blocks = [];
    this.#edited = true;
  }

  /** A file of its own that has lost its last source is deleted. */
  async save(context: Context): Promise<void> {
    if (!this.#edited) return;
    await attempt(`Cannot write ${this.path}`, async () => {
      if (this.entries.length === 0 && this.path !== MAIN_LIST) return rm(this.path, { force: true });
      await mkdir(dirname(this.path), { recursive: true });
      await editText(context, this.path, () => this.text);
    });
  }

  #block(text: string): Block {
    return { text, entries: this.deb822 ? parseStanza(text) : [parseLine(text.trimEnd()) ?? []].flat() };
  }
}

const openSourceFile = async (path: string): Promise<SourceFile> =>
  new SourceFile(path, (await readTextFile(path)).text);

/** The files that apt reads, and `also`. */
export function readSourceFiles(also?: string): Promise<SourceFile[]> {
  const names = (unlessMissingSync(() => readdirSync(LIST_FOLDER)) ?? []).filter((name) =>
    /^[^.].*\.(list|sources)$/.test(name),
  );
  const paths = new Set([MAIN_LIST, ...names.sort().map((name) => join(LIST_FOLDER, name)), also ?? MAIN_LIST]);
  return Promise.all(Array.from(paths, openSourceFile));
}
