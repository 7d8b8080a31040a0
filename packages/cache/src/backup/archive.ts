import { createHash } from 'node:crypto';
import type { FileHandle } from 'node:fs/promises';
import { BrineError } from '@brine/value';
import { pack, unpack } from '@brine/value/codec';
import type { Label } from '../format.ts';
import type { Put } from '../store.ts';

// A backup, a stored format: the line `brine-backup-1`, then items in msgpack, each behind its length in four bytes,
// then a length of zero and the SHA-256 of all that came before. Fields may be added to an item.

const VERSION = 1;
const FIRST_LINE = Buffer.from(`brine-backup-${VERSION}\n`);
const DIGEST_BYTES = 32;
const BLOCK_BYTES = 2 ** 20;
export const MAX_ITEM_BYTES = 256 * 2 ** 20;

export class BackupError extends BrineError {}

export interface Heading {
  kind: 'heading';
  at: number;
  host: string;
  store: Label;
}

/** `path` is below `pki_dir`. */
export interface KeyFile {
  kind: 'file';
  path: string;
  mode: number;
  content: Uint8Array;
}

/** One heading, then the files, then the records. */
export type Item = Heading | KeyFile | Put;

function lengthOf(length: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(length);
  return bytes;
}

/** The bytes of a backup, in blocks. */
export async function* encodeBackup(items: AsyncIterable<Item>): AsyncGenerator<Buffer> {
  const hash = createHash('sha256');
  const parts: Uint8Array[] = [FIRST_LINE];
  let bytes = 0;
  const block = (): Buffer => {
    const joined = Buffer.concat(parts.splice(0));
    hash.update(joined);
    bytes = 0;
    return joined;
  };
  for await (const item of items) {
    const packed = pack(item);
    if (packed.length > MAX_ITEM_BYTES) throw new BackupError('A record is too large for a backup');
    parts.push(lengthOf(packed.length), packed);
    bytes += packed.length;
    if (bytes >= BLOCK_BYTES) yield block();
  }
  parts.push(lengthOf(0));
  yield block();
  yield hash.digest();
}

/** Reads a backup from its start, any number of times. */
export class BackupFile {
  readonly name: string;
  readonly #file: FileHandle;

  constructor(file: FileHandle, name: string) {
    this.#file = file;
    this.name = name;
  }

  /** Throws unless the file is whole. Nothing of it is decoded before that is known. */
  async verify(): Promise<void> {
    for await (const _ of this.#frames());
  }

  async *items(): AsyncGenerator<Item> {
    for await (const frame of this.#frames()) yield unpack(frame) as Item;
  }

  async *#frames(): AsyncGenerator<Buffer> {
    const { size } = await this.#file.stat();
    const hash = createHash('sha256');
    let unread = Buffer.alloc(0);
    let position = 0;
    const take = async (length: number): Promise<Buffer> => {
      if (length > MAX_ITEM_BYTES || length > unread.length + size - position) throw this.#damaged();
      while (unread.length < length) {
        const block = Buffer.allocUnsafe(Math.max(BLOCK_BYTES, length - unread.length));
        const { bytesRead } = await this.#file.read(block, 0, block.length, position);
        if (bytesRead === 0) throw this.#damaged();
        position += bytesRead;
        unread = Buffer.concat([unread, block.subarray(0, bytesRead)]);
      }
      const taken = unread.subarray(0, length);
      unread = unread.subarray(length);
      hash.update(taken);
      return taken;
    };

    this.#checkFirstLine(await take(Math.min(size, FIRST_LINE.length)));
    for (;;) {
      const length = (await take(4)).readUInt32BE();
      if (length === 0) break;
      yield await take(length);
    }
    const digest = hash.copy().digest();
    if (!digest.equals(await take(DIGEST_BYTES)) || position - unread.length !== size) throw this.#damaged();
  }

  #checkFirstLine(line: Buffer): void {
    if (line.equals(FIRST_LINE)) return;
    const version = /^brine-backup-(\d+)/.exec(String(line))?.[1];
    if (!version)
      throw new BackupError(`${this.name} was not made by 'brine backup', or is still compressed or encrypted`);
    if (Number(version) === VERSION) throw this.#damaged();
    throw new BackupError(
      `${this.name} is a backup of format ${version}, and this release reads format ${VERSION}. Use the release that wrote it.`,
    );
  }

  #damaged(): BackupError {
    return new BackupError(`The backup ${this.name} is damaged or cut off`);
  }
}
