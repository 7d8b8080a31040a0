import { readFileSync, statSync } from 'node:fs';
import { basename } from 'node:path';
import { hashBytes, hashFile } from '@brine/runtime';
import { attempt } from './errors.ts';

export const HASH_TYPES = ['md5', 'sha1', 'sha224', 'sha256', 'sha384', 'sha512'] as const;
type HashType = (typeof HASH_TYPES)[number];

export interface Digest {
  type: HashType;
  hex: string;
}

const HEX_LENGTHS = [32, 40, 56, 64, 96, 128];

/** Below this, one blocking read is quicker than a stream. */
const SMALL_FILE_BYTES = 1024 * 1024;

export function digestOfFile(path: string, type: HashType = 'sha256'): Promise<string> {
  return attempt(`Cannot read ${path}`, () =>
    statSync(path).size < SMALL_FILE_BYTES ? hashBytes(readFileSync(path), type) : hashFile(path, type),
  );
}

/** Reads `HEX`, `TYPE=HEX` or `TYPE:HEX`. The length of the digits tells the type, and must agree with a named one. */
export function parseDigest(text: string): Digest | undefined {
  const [, named, hex = ''] = /^(?:(\w+)[=:])?([0-9a-f]+)$/.exec(text.trim().toLowerCase()) ?? [];
  const type = HASH_TYPES[HEX_LENGTHS.indexOf(hex.length)];
  return type && (named ?? type) === type ? { type, hex } : undefined;
}

/**
 * Finds a digest in a checksum file, be its lines `HEX  NAME`, `NAME HEX` or `TYPE (NAME) = HEX`. The first of `names`
 * that a line holds decides. If none does, it is the first digest in the file.
 */
export function findDigest(listing: string, names: readonly string[], type?: HashType): Digest | undefined {
  const entries = listing.split('\n').flatMap((line) => {
    for (const { 0: hex, index } of line.matchAll(/(?<![^\s=:\ufeff])[0-9a-f]{32,128}(?!\S)/gi)) {
      const digest = parseDigest(hex);
      if (!digest || (type ?? digest.type) !== digest.type) continue;
      const rest = (line.slice(0, index) + line.slice(index + hex.length)).trim();
      const name = /^[\w-]+ ?\((.*)\) ?=$/.exec(rest)?.[1] ?? rest.replace(/^\w+=\s*|\s+\w+=$/, '');
      return [{ digest, name: name.replace(/^\*/, '') }];
    }
    return [];
  });
  for (const wanted of names) {
    const entry = entries.find(({ name }) => name === wanted) ?? entries.find(({ name }) => basename(name) === wanted);
    if (entry) return entry.digest;
  }
  return entries[0]?.digest;
}
