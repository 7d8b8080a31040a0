import { constants, readFileSync, statSync } from 'node:fs';
import { pipeline } from 'node:stream';
import { text } from 'node:stream/consumers';
import { crc32, createInflateRaw, inflateRawSync } from 'node:zlib';
import type { Context } from '@brine/sdk';
import yauzl, { type Entry, type ZipFile } from 'yauzl';
import { ArchiveError, type Member, type Visit } from './entry.ts';

const STORED = 0;
const DEFLATED = 8;
const CIPHER_HEADER_BYTES = 12;
const MAX_LINK_BYTES = 4096;
/** Up to these sizes, doing it at once is several times quicker than trips through the thread pool. */
const SMALL_BYTES = { archive: 32 * 2 ** 20, member: 2 ** 20 };

/** The traditional cipher of PKWARE's APPNOTE, section 6.1. `unzip` would need the password among its arguments. */
async function* deciphered(source: AsyncIterable<Buffer>, password: string): AsyncGenerator<Buffer> {
  const table = Int32Array.from({ length: 256 }, (_, byte) => ~crc32(Buffer.of(byte), 0xffffffff));
  const step = (key: number, byte: number): number => (table[(key ^ byte) & 0xff] ?? 0) ^ (key >>> 8);
  let first = 0x12345678;
  let second = 0x23456789;
  let third = 0x34567890;
  const absorb = (byte: number): number => {
    first = step(first, byte);
    second = (Math.imul(second + (first & 0xff), 134775813) + 1) | 0;
    third = step(third, second >>> 24);
    return byte;
  };
  Buffer.from(password).forEach(absorb);
  let header = CIPHER_HEADER_BYTES;
  for await (const chunk of source) {
    const plain = chunk.map((byte) => absorb(byte ^ ((Math.imul(third | 2, (third | 2) ^ 1) >>> 8) & 0xff)));
    yield Buffer.from(plain.subarray(header));
    header = Math.max(0, header - chunk.length);
  }
}

async function inflated(packed: AsyncIterable<Buffer>, entry: Entry): Promise<AsyncIterable<Buffer> | Buffer[]> {
  // A failure reaches the reader through the last stream.
  if (Math.max(entry.compressedSize, entry.uncompressedSize) > SMALL_BYTES.member)
    return pipeline(packed, createInflateRaw(), () => {});
  const pieces: Buffer[] = [];
  for await (const piece of packed) pieces.push(piece);
  return [inflateRawSync(Buffer.concat(pieces), { maxOutputLength: entry.uncompressedSize + 1 })];
}

async function* contentOf(zip: ZipFile, entry: Entry, password: string | undefined): AsyncGenerator<Buffer> {
  const { fileName, compressionMethod: method } = entry;
  if (method !== STORED && method !== DEFLATED)
    throw new ArchiveError(`'${fileName}' uses AES or an unusual compression (method ${method})`);
  if (entry.isEncrypted() && password === undefined)
    throw new ArchiveError('it is password-protected, but no password was specified');
  const stored = await zip.openReadStreamPromise(entry, { decodeFileData: false });
  const packed = entry.isEncrypted() ? deciphered(stored, password ?? '') : stored;
  const damaged = (cause?: unknown): ArchiveError =>
    new ArchiveError(`'${fileName}' is damaged${entry.isEncrypted() ? ', or the password is wrong' : ''}`, { cause });
  let checksum = 0;
  let size = 0;
  try {
    for await (const chunk of method === STORED ? packed : await inflated(packed, entry)) {
      size += chunk.length;
      if (size > entry.uncompressedSize) break;
      if (chunk.length > 0) checksum = crc32(chunk, checksum);
      yield chunk;
    }
  } catch (cause) {
    throw damaged(cause);
  }
  if (checksum !== entry.crc32 || size !== entry.uncompressedSize) throw damaged();
}

function memberOf(zip: ZipFile, entry: Entry, password: string | undefined): Member {
  const mode = entry.externalFileAttributes >>> 16;
  const isLink = (mode & constants.S_IFMT) === constants.S_IFLNK && entry.uncompressedSize <= MAX_LINK_BYTES;
  const kind = isLink ? 'symlink' : 'file';
  return {
    name: entry.fileName,
    kind: entry.fileName.endsWith('/') ? 'folder' : kind,
    mode: mode & 0o7777 || undefined,
    encrypted: entry.isEncrypted(),
    linkTarget: () => text(contentOf(zip, entry, password)),
    content: () => contentOf(zip, entry, password),
  };
}

export async function readZip(context: Context, path: string, visit: Visit, password?: string): Promise<void> {
  const isSmall = statSync(path).size <= SMALL_BYTES.archive;
  const zip = await (isSmall ? yauzl.fromBufferPromise(readFileSync(path)) : yauzl.openPromise(path));
  for await (const entry of zip.eachEntry()) {
    context.signal.throwIfAborted();
    await visit(memberOf(zip, entry, password));
  }
}
