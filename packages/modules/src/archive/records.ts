import { createHash } from 'node:crypto';
import { join, relative } from 'node:path';
import { hashBytes, makePrivateFolder } from '@brine/runtime';
import type { Context } from '@brine/sdk';
import { type Digest, digestOfFile } from '../shared/fs/hashes.ts';
import { type KeptFile, keptFile } from '../shared/fs/kept-file.ts';
import { isFile } from '../shared/fs/paths.ts';
import { readBytes, readLines } from '../shared/fs/text.ts';
import { replaceFile } from '../shared/fs/write.ts';
import { cacheFolder } from '../shared/os/data-folder.ts';
import { cachePath } from '../shared/sources/cache.ts';
import { locate } from '../shared/sources/sources.ts';
import { stepsOf } from './entry.ts';
import { type Archive, type Listed, readArchive } from './read.ts';

const NOTES = 'archive_notes';

/** The digest that was last extracted from a source to a target. */
export function lastDigest(context: Context, target: string, url: string): KeptFile {
  const name = `${hashBytes(`${target}\0${url}`)}.digest`;
  return keptFile(context, join('archives-1', name), join(NOTES, name));
}

/** What Salt noted of a source, on a minion that it ran on before. */
export async function digestNotedBySalt(context: Context, url: string, type: string): Promise<string | undefined> {
  const cached = cachePath(context, url);
  const name =
    locate(context, url).kind === 'local'
      ? join('local', cached)
      : `${relative(cacheFolder(context, '.'), cached)}.hash`;
  const lines = await readLines(join(cacheFolder(context, 'archive_hash'), name));
  return lines.find((line) => line.startsWith(`${type}:`))?.slice(type.length + 1);
}

/** The listing of the archive with this digest, which spares later runs from fetching and decompressing it. */
export function rememberedListing(
  context: Context,
  { hex }: Digest,
): { read(): Promise<Listed[] | undefined>; write(members: Listed[]): Promise<void> } {
  const folder = cacheFolder(context, NOTES);
  const path = join(folder, `${hex}.members.json`);
  return {
    read: () => readBytes(path).then((bytes) => (bytes?.length ? JSON.parse(bytes.toString()) : undefined)),
    write(members) {
      makePrivateFolder(folder);
      return replaceFile(context, path, JSON.stringify(members));
    },
  };
}

/** Whether a file below `target` has other content than the archive's. `strip` leading steps are dropped from names. */
export async function differsFromArchive(
  context: Context,
  archive: Archive,
  target: string,
  { strip, excludes }: { strip: number; excludes: readonly string[] },
): Promise<boolean> {
  const digests = new Map<string, string>();
  await readArchive(context, archive, 'read', async (member) => {
    if (member.kind !== 'file' || excludes.includes(member.name)) return;
    const hash = createHash('sha256');
    for await (const piece of member.content()) hash.update(piece);
    digests.set(join(target, ...stepsOf(member.name.split('/').slice(strip).join('/'))), hash.digest('hex'));
  });
  for (const [path, hex] of digests) if (isFile(path) && (await digestOfFile(path)) !== hex) return true;
  return false;
}
