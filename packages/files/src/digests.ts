import { readFileSync, type Stats, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { hashBytes, hashFile, ifPossible, makePrivateFolder } from '@brine/runtime';

/** Up to this size, reading at once is quicker than a trip through the thread pool. */
const SMALL_FILE_BYTES = 256 * 1024;
const MIN_REMEMBERED_BYTES = 4 * 2 ** 20;
/** File times are coarse: a file changed this recently could change again without its times showing it. */
const SETTLED_AFTER_MS = 2000;
/** The hex digits that name a note, so there are at most 4,096 of them. */
const NAME_DIGITS = 3;

export const isSettled = (stats: Stats): boolean => Math.abs(Date.now() - stats.ctimeMs) > SETTLED_AFTER_MS;

/** Differs after any change to a file, provided that the clock has moved on since the one before. */
export const fileStamp = (stats: Stats): string => `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`;

let notes: string | undefined;

/** From now on this thread keeps the digests of large files in `folder`, for other threads and processes too. */
export function rememberDigestsIn(folder: string | undefined): void {
  notes = folder;
}

/** A power cut can lose a file's content and keep its times, so a note holds for one boot. */
function subjectOf(stats: Stats, algorithm: string): string | undefined {
  const boot = ifPossible(() => readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim());
  return boot && `${boot} ${algorithm} ${stats.dev} ${fileStamp(stats)}`;
}

/** Reads a large file only if its inode, size or times are not those of the last reading. */
export async function currentDigest(path: string, algorithm = 'sha256'): Promise<string> {
  const stats = statSync(path);
  if (stats.size <= SMALL_FILE_BYTES) return hashBytes(readFileSync(path), algorithm);
  const subject = stats.size >= MIN_REMEMBERED_BYTES && isSettled(stats) && subjectOf(stats, algorithm);
  if (!notes || !subject) return hashFile(path, algorithm);

  const note = join(notes, hashBytes(`${algorithm} ${path}`).slice(0, NAME_DIGITS));
  // The last line tells a note of this file from another's, and from one that is torn.
  const noteFor = (digest: string): string => `${digest}\n${hashBytes(`${subject} ${digest}`)}`;
  const found = ifPossible(() => readFileSync(note, 'latin1')) ?? '';
  const [noted = ''] = found.split('\n');
  if (found === noteFor(noted)) return noted;

  const digest = await hashFile(path, algorithm);
  // A note is only a saving, so a full or read-only disk does not matter.
  ifPossible(() => {
    if (subjectOf(statSync(path), algorithm) !== subject) return;
    makePrivateFolder(dirname(note));
    writeFileSync(note, noteFor(digest), { mode: 0o600 });
  });
  return digest;
}
