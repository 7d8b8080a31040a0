import { isUtf8 } from 'node:buffer';
import { readFileSync, statSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { currentDigest } from '@brine/files';
import type { Context } from '@brine/sdk';
import { Dict } from '@brine/value';
import { describeChange } from '../fs/diff.ts';
import { attempt } from '../fs/errors.ts';
import { type Digest, digestOfFile } from '../fs/hashes.ts';
import { statOf } from '../fs/paths.ts';
import { MAX_DIFF_BYTES } from '../fs/secret-lines.ts';
import { decodeText, encodeText, readBytes } from '../fs/text.ts';
import { redactUrl } from '../http/url.ts';
import { expectedDigest, fetchSource, locate, missingSource, type SourceOptions } from './sources.ts';

/** The master sends the content of such a file along with its hash. */
const MAX_UNCACHED_BYTES = 64 * 1024;

/** What a file should hold: bytes in memory, or a digest and a way to get the file that has it. */
export type Wanted = { bytes: Buffer; secret?: boolean } | KnownSource;

export interface KnownSource {
  digest: Digest;
  size?: number;
  fetch(): Promise<string>;
  /** The content, where it is small and can be had without a copy in the cache. */
  readSmall?(): Promise<Uint8Array | undefined>;
}

export interface Template {
  engine: string;
  variables: Dict;
}

interface TemplateArguments {
  template?: string | undefined;
  context?: Dict | undefined;
  defaults?: Dict | undefined;
}

/** `builtIn` gives way to `defaults`, and that to `context`, key by key at the top level. */
export function templateOf(args: TemplateArguments, builtIn: Dict = new Dict()): Template | undefined {
  if (!args.template) return undefined;
  const given = new Dict([...(args.defaults ?? []), ...(args.context ?? [])]);
  const variables = new Dict([...builtIn, ...given]);
  return { engine: args.template, variables: args.template === 'py' ? variables.set('context', given) : variables };
}

/** Kept, because even a repeated `import()` costs more than a small template. */
let renderer: Promise<typeof import('@brine/render')> | undefined;

export async function render(
  context: Context,
  text: string,
  template: Template,
  origin: { path?: string; saltenv?: string | undefined } = {},
): Promise<string> {
  renderer ??= import('@brine/render');
  const { renderTemplate } = await renderer;
  return renderTemplate(context, { text, ...origin, ...template });
}

/** The whole of a source, in memory, rendered if there is a template. */
export async function readSource(
  context: Context,
  url: string,
  options: SourceOptions,
  template?: Template,
): Promise<Buffer> {
  const location = locate(context, url, options.saltenv);
  const read =
    location.kind === 'salt' && !options.signing?.signature
      ? await context.files.read(location.environment, location.path)
      : await readBytes(await fetchSource(context, url, options));
  if (!read) throw missingSource(url, location);
  // A folder of templates may hold an archive or an image.
  const isBinary = (): boolean => read.includes(0) && !isUtf8(read);
  if (!template || isBinary()) return Buffer.from(read.buffer, read.byteOffset, read.length);
  const origin =
    location.kind === 'salt'
      ? { path: location.path, saltenv: location.environment }
      : { path: redactUrl(url), saltenv: options.saltenv };
  return encodeText(await render(context, decodeText(read), template, origin));
}

/** Finds out what a source holds, with no transfer where a digest is enough to tell that `destination` is right. */
export async function examineSource(context: Context, url: string, options: SourceOptions): Promise<KnownSource> {
  const location = locate(context, url, options.saltenv);
  const fetch = (): Promise<string> => fetchSource(context, url, options);
  if (location.kind === 'salt') {
    const info = await context.files.stat(location.environment, location.path);
    if (!info) throw missingSource(url, location);
    const pinned = options.verifyServerFile ? await expectedDigest(context, url, options) : undefined;
    if (pinned && pinned.hex !== info.hash) await fetch();
    const source: KnownSource = { digest: { type: 'sha256', hex: info.hash }, size: info.size, fetch };
    if (info.size > MAX_UNCACHED_BYTES || pinned || options.signing?.signature) return source;
    return { ...source, readSmall: () => context.files.read(location.environment, location.path) };
  }
  const expected = await expectedDigest(context, url, options);
  const { destination } = options;
  if (expected && destination && (await holds(destination, { digest: expected, fetch })))
    return { digest: expected, fetch };
  const path = await fetchSource(context, url, { ...options, sourceHash: expected?.hex });
  return { digest: expected ?? { type: 'sha256', hex: await digestOfFile(path) }, fetch: async () => path };
}

/** The permission bits of a salt:// or local source. */
export async function modeOfSource(context: Context, url: string, saltenv?: string): Promise<number | undefined> {
  const location = locate(context, url, saltenv);
  if (location.kind === 'http') return undefined;
  const info =
    location.kind === 'salt' ? await context.files.stat(location.environment, location.path) : statOf(location.path);
  return info && info.mode & 0o7777;
}

export async function holds(path: string, wanted: Wanted): Promise<boolean> {
  const stats = statOf(path);
  if (!stats?.isFile()) return false;
  // The kernel's files report a size that has nothing to do with their content.
  const sizeTells = stats.blocks > 0;
  const size = 'bytes' in wanted ? wanted.bytes.length : wanted.size;
  if (sizeTells && size !== undefined && stats.size !== size) return false;
  if ('bytes' in wanted) return (await readBytes(path))?.equals(wanted.bytes) ?? false;
  return (await attempt(`Cannot read ${path}`, () => currentDigest(path, wanted.digest.type))) === wanted.digest.hex;
}

/** The whole of a file that is small enough for a diff, and otherwise just enough to show that it is not. */
export function readForDiff(path: string): Promise<Buffer> {
  return attempt(`Cannot read ${path}`, async () => {
    if (statSync(path).size <= MAX_DIFF_BYTES) return readFileSync(path);
    const file = await open(path);
    try {
      return (await file.read(Buffer.alloc(MAX_DIFF_BYTES + 1))).buffer;
    } finally {
      await file.close();
    }
  });
}

/** The diff from a file, or from nothing, to what it should hold. */
export async function diffTo(context: Context, path: string | undefined, wanted: Wanted): Promise<string> {
  const before = path === undefined ? Buffer.alloc(0) : await readForDiff(path);
  if ('bytes' in wanted) return describeChange(context, before, wanted.bytes, { secret: wanted.secret });
  const small = await wanted.readSmall?.();
  return describeChange(context, before, small ? Buffer.from(small) : await readForDiff(await wanted.fetch()));
}
