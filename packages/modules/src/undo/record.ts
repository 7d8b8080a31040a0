// The record of one run: sealed parts, appended as it goes. Before each stand its length, in four bytes, and its tag.
// Both are zero while it still grows. A part holds a mark and then frames, each a line of JSON and then as many bytes as
// its `length` says: a file's old content or, for a setting, the whole frame as msgpack.
// The types in this file are a stored format. Fields may be added; any other change needs a new folder name.
import { closeSync, constants, fstatSync, fsyncSync, futimesSync, openSync, statfsSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { type GrowingPart, TAG_BYTES, type Vault } from '@brine/crypto';
import { hashBytes } from '@brine/runtime';
import { ExecutionError, type Setting } from '@brine/sdk';
import type { Value } from '@brine/value';
import { pack, unpack } from '@brine/value/codec';
import { type Span, spanOfFile, writeAll } from '../shared/fs/spans.ts';

/** What is at a path. Nothing at all is `undefined`. */
export interface Node {
  /** As `find -type` has it. */
  type: string;
  mode: number;
  uid: number;
  gid: number;
  inode: string;
  /** Set for a file with several names. */
  isShared?: true;
  /** A link's target, or what tells one content of a file from another. Missing if only permissions were changed. */
  content?: string | undefined;
}

/** An edit of one stretch of a file that had `size` bytes. The texts are base64, and `digest` is of the removed bytes. */
export interface Splice {
  size: number;
  offset: number;
  removed: string;
  added: string;
  digest: string;
}

type Rights = Pick<Node, 'mode' | 'uid' | 'gid'>;

export interface Move {
  source: string;
  destination: string;
}

export type Frame =
  /** A file's content, if that is kept, is in `bytes`. Or it was set aside, and `aside` is `BATCH/NAME`. */
  | { kind: 'before'; path: string; node: Node | undefined; bytes?: Uint8Array | undefined; aside?: string }
  /** In a batch, the digest of what an edit has made of the content at `path`. */
  | { kind: 'edited'; path: string; digest: string }
  /** The state is about to change a path that has its `before` already. */
  | { kind: 'again'; path: string }
  /** For a path whose `before` has no content. */
  | { kind: 'spliced'; path: string; splice: Splice }
  /** With `aside`, the content is what that was `edited` to. */
  | { kind: 'after'; path: string; node: Node | undefined; states: string[]; aside?: string }
  /** Stands for a `before` with nothing, and an `after`. */
  | { kind: 'made'; path: string; node: Node | undefined; states: string[] }
  /** Stands for a `before` and an `after` of each of these paths, which differ only in their inodes. */
  | {
      kind: 'permitted';
      paths: string[];
      dev: number;
      inos: number[];
      before: Rights;
      after: Rights;
      type: 'f' | 'd';
      states: string[];
    }
  /** The folder is about to be moved to `aside`, with these paths below it. `not-taken` follows if that fails. */
  | { kind: 'taken'; path: string; aside: string; below: string[]; states: string[] }
  | { kind: 'not-taken' }
  /** Each path of the move has its own frames. */
  | ({ kind: 'moved' } & Move)
  /** No path of this move has. Frames for what it involves begin anew after it. */
  | ({ kind: 'renamed'; ino: number; states: string[] } & Move)
  | { kind: 'not-renamed'; source: string }
  | { kind: 'setting-before'; setting: Setting; value: Value }
  | { kind: 'setting-after'; setting: Setting; value: Value }
  /** A service was restarted or reloaded because of these states or, with none, because it listens. */
  | { kind: 'reaction'; service: string; action: 'restart' | 'reload' | 'force-reload'; triggers: string[] }
  | { kind: 'irreversible'; state: string };

/** A file's old content, or why that is gone. */
export type Kept = { read(): Uint8Array } | { lost: string };

export interface ReadFrame {
  frame: Frame;
  kept: Kept | undefined;
}

interface Growing {
  part: GrowingPart;
  position: number;
}

interface Part {
  position: number;
  end: number;
  plain: Buffer;
  hasTag: boolean;
}

const LENGTH_BYTES = 4;
const HEAD_BYTES = LENGTH_BYTES + TAG_BYTES;
/** A part is decrypted whole for any one content in it. */
const PART_BYTES = 64 * 1024;
/** No more is encrypted in one go, as fresh memory for a large content costs more than the work. */
const PIECE_BYTES = 256 * 1024;
/** In a part without its tag, only this tells frames from what another key makes of them. */
const MARK = Buffer.from('frames\n');
const placeOf = (path: string): string => `undo-1/${basename(path)}`;

const line = (fields: object): Buffer => Buffer.from(`${JSON.stringify(fields)}\n`);

/** A run writes frames for each changed path, and JSON costs it a fraction of what msgpack does. */
function encode(frame: Frame): Uint8Array[] {
  if ('setting' in frame) {
    const packed = pack(frame);
    return [line({ length: packed.length }), packed];
  }
  if (frame.kind !== 'before' || !frame.bytes) return [line(frame)];
  const { kind, path, node, bytes } = frame;
  return [line({ kind, path, node, length: bytes.length }), bytes];
}

/** Nothing for a frame that was cut short: what it announces was not done. */
function decode({ plain, hasTag }: Part, offset: number): { frame: Frame; end: number } | undefined {
  const start = plain.indexOf(0x0a, offset) + 1;
  if (start === 0) return undefined;
  const { length, ...frame } = JSON.parse(plain.toString('utf8', offset, start));
  if (length === undefined) return { frame, end: start };
  const end = start + length;
  if (end > plain.length) return undefined;
  const bytes = plain.subarray(start, end);
  if (!frame.kind) return { frame: unpack(bytes) as Frame, end };
  if (!hasTag && hashBytes(bytes) !== frame.node.content) throw new Error('A content does not fit its digest');
  return { frame: { ...frame, bytes }, end };
}

/** Where the part at `position` ends, and its tag. One that is unfinished or cut short has neither. */
function headAt(record: Span, position: number): { end: number; tag: Buffer } | undefined {
  const head = record.read(position, HEAD_BYTES);
  if (head.length < HEAD_BYTES) return undefined;
  const length = head.readUInt32BE();
  const end = position + HEAD_BYTES + length;
  return length > 0 && end <= record.size ? { end, tag: head.subarray(LENGTH_BYTES) } : undefined;
}

function isFinished(record: Span): boolean {
  let position: number | undefined = 0;
  while (position !== undefined && position < record.size) position = headAt(record, position)?.end;
  return position !== undefined;
}

export class RecordWriter {
  /** The room that the disk had when the record was opened. */
  readonly freeBytes: number;
  readonly #place: string;
  readonly #vault: Vault;
  readonly #file: number;
  readonly #waiting: Uint8Array[] = [];
  #waitingBytes = 0;
  #written: number;
  #growing: Growing | undefined;
  /** After a failed write, the last part can take neither more frames nor its tag, and no part can follow it. */
  #isBroken: boolean;

  /** A job that runs states more than once adds to its record. */
  constructor(path: string, vault: Vault) {
    const { bavail, bsize } = statfsSync(dirname(path));
    this.freeBytes = bavail * bsize;
    this.#place = placeOf(path);
    this.#vault = vault;
    this.#file = openSync(path, constants.O_RDWR | constants.O_CREAT, 0o600);
    this.#written = fstatSync(this.#file).size;
    this.#isBroken = !isFinished(spanOfFile(this.#file, 0, this.#written));
  }

  get size(): number {
    return this.#written + this.#waitingBytes;
  }

  add(frame: Frame): void {
    this.addLater(frame);
    this.flush();
  }

  /** It is written with the next frame, which costs far less than by itself. */
  addLater(frame: Frame): void {
    for (const piece of encode(frame)) {
      this.#waiting.push(piece);
      this.#waitingBytes += piece.length;
    }
    if (this.#waitingBytes >= PART_BYTES) this.flush();
  }

  flush(): void {
    if (this.#waiting.length === 0) return;
    const waiting = this.#waiting.splice(0);
    const pieces = this.#waitingBytes > PIECE_BYTES ? waiting : [Buffer.concat(waiting)];
    this.#waitingBytes = 0;
    if (this.#isBroken) throw new ExecutionError('An earlier write to its record has failed');
    this.#isBroken = true;
    this.#growing ??= this.#beginPart();
    for (const piece of pieces) {
      for (let at = 0; at < piece.length; at += PIECE_BYTES)
        this.#append(this.#growing.part.add(piece.subarray(at, at + PIECE_BYTES)));
    }
    if (this.#written - this.#growing.position >= PART_BYTES) {
      this.#endPart(this.#growing);
      // Until it is synced, the record must not look finished.
      this.#growing = this.#beginPart();
    }
    this.#isBroken = false;
  }

  sync(): void {
    this.flush();
    if (this.#growing && !this.#isBroken) this.#endPart(this.#growing);
    // Changes that were announced together can come long after the last write.
    const now = new Date(Date.now() + 1);
    futimesSync(this.#file, now, now);
    fsyncSync(this.#file);
  }

  close(): void {
    closeSync(this.#file);
  }

  #beginPart(): Growing {
    const position = this.#written;
    const part = this.#vault.growPart(this.#place, position);
    this.#append(Buffer.concat([Buffer.alloc(HEAD_BYTES), part.salt, part.add(MARK)]));
    return { part, position };
  }

  #endPart({ part, position }: Growing): void {
    const head = Buffer.concat([Buffer.alloc(LENGTH_BYTES), part.end()]);
    head.writeUInt32BE(this.#written - position - HEAD_BYTES);
    writeAll(this.#file, head, position);
    this.#growing = undefined;
  }

  #append(bytes: Uint8Array): void {
    writeAll(this.#file, bytes, this.#written);
    this.#written += bytes.length;
  }
}

export class RecordReader {
  /** When the run last wrote to it. */
  readonly writtenAt: number;
  /** False if the run was killed, or could not write all of it. */
  readonly isFinished: boolean;
  readonly #path: string;
  readonly #vault: Vault;
  readonly #file: number;
  readonly #bytes: Span;
  #last: Part | undefined;

  constructor(path: string, vault: Vault) {
    this.#path = path;
    this.#vault = vault;
    this.#file = openSync(path, 'r');
    const { size, mtimeMs } = fstatSync(this.#file);
    this.#bytes = spanOfFile(this.#file, 0, size);
    this.writtenAt = mtimeMs;
    this.isFinished = isFinished(this.#bytes);
  }

  *frames(): Generator<ReadFrame> {
    try {
      for (let position = 0; position + HEAD_BYTES < this.#bytes.size; ) {
        const part = this.#partAt(position);
        let offset = 0;
        for (let found = decode(part, 0); found; found = decode(part, offset)) {
          yield { frame: found.frame, kept: 'bytes' in found.frame ? this.#keptAt(position, offset) : undefined };
          offset = found.end;
        }
        position = part.end;
      }
    } catch (cause) {
      throw new ExecutionError(`The record ${this.#path} is damaged, or is under another storage key`, { cause });
    }
  }

  close(): void {
    closeSync(this.#file);
  }

  /** It is decrypted again when it is needed, so that not all contents are in memory at once. */
  #keptAt(position: number, offset: number): Kept {
    return {
      read: () => {
        const frame = decode(this.#partAt(position), offset)?.frame;
        if (frame?.kind === 'before' && frame.bytes) return frame.bytes;
        throw new ExecutionError(`The record ${this.#path} lacks the old content`);
      },
    };
  }

  #partAt(position: number): Part {
    if (this.#last?.position === position) return this.#last;
    const start = position + HEAD_BYTES;
    const head = headAt(this.#bytes, position);
    const end = head?.end ?? this.#bytes.size;
    const sealed = this.#bytes.read(start, end - start);
    const place = placeOf(this.#path);
    const opened = head
      ? this.#vault.openPart(place, position, Buffer.concat([sealed, head.tag]))
      : this.#vault.peekPart(place, position, sealed);
    if (!MARK.subarray(0, opened.length).equals(opened.subarray(0, MARK.length))) throw new Error('It has no mark');
    this.#last = { position, end, plain: Buffer.from(opened.subarray(MARK.length)), hasTag: head !== undefined };
    return this.#last;
  }
}
