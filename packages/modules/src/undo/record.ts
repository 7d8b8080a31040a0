// The record of one run: frames that are appended as it goes, each a length of four bytes and sealed msgpack.
// The types in this file are a stored format. Fields may be added; any other change needs a new folder name.
import { closeSync, fstatSync, fsyncSync, openSync, readSync, statfsSync, writeFileSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import type { Vault } from '@brine/crypto';
import { makePrivateFolder } from '@brine/runtime';
import { ExecutionError, type Setting } from '@brine/sdk';
import type { Value } from '@brine/value';
import { pack, unpack } from '@brine/value/codec';

/** What is at a path. Nothing at all is `undefined`. */
export interface Node {
  /** As `find -type` has it. */
  type: string;
  mode: number;
  uid: number;
  gid: number;
  inode: string;
  /** A link's target, or what tells one content of a file from another. Missing if only permissions were changed. */
  content?: string | undefined;
}

export type Frame =
  /** `bytes` is the file's content, if that is kept. */
  | { kind: 'before'; path: string; node: Node | undefined; bytes?: Uint8Array | undefined }
  /** The state is about to change a path that has its `before` already. */
  | { kind: 'again'; path: string }
  | { kind: 'after'; path: string; node: Node | undefined; states: string[] }
  | { kind: 'moved'; source: string; destination: string }
  | { kind: 'setting-before'; setting: Setting; value: Value }
  | { kind: 'setting-after'; setting: Setting; value: Value }
  /** A service was restarted or reloaded because of these states or, with none, because it listens. */
  | { kind: 'reaction'; service: string; action: 'restart' | 'reload' | 'force-reload'; triggers: string[] }
  | { kind: 'irreversible'; state: string };

export interface PlacedFrame {
  frame: Frame;
  position: number;
  end: number;
}

const LENGTH_BYTES = 4;
const placeOf = (path: string, position: number): string => `undo-1/${basename(path)}/${position}`;

export class RecordWriter {
  /** The room that the disk had when the record was opened. */
  readonly freeBytes: number;
  size: number;
  readonly #path: string;
  readonly #vault: Vault;
  readonly #file: number;

  /** A job that runs states more than once adds to its record. */
  constructor(path: string, vault: Vault) {
    makePrivateFolder(dirname(path));
    const { bavail, bsize } = statfsSync(dirname(path));
    this.freeBytes = bavail * bsize;
    this.#path = path;
    this.#vault = vault;
    this.#file = openSync(path, 'a', 0o600);
    this.size = fstatSync(this.#file).size;
  }

  add(frame: Frame): void {
    const sealed = this.#vault.seal(placeOf(this.#path, this.size), pack(frame));
    const length = Buffer.alloc(LENGTH_BYTES);
    length.writeUInt32BE(sealed.length);
    writeFileSync(this.#file, Buffer.concat([length, sealed]));
    this.size += LENGTH_BYTES + sealed.length;
  }

  sync(): void {
    fsyncSync(this.#file);
  }

  close(): void {
    closeSync(this.#file);
  }
}

export class RecordReader {
  /** When the run last wrote to it. */
  readonly writtenAt: number;
  readonly #path: string;
  readonly #vault: Vault;
  readonly #file: number;
  readonly #size: number;

  constructor(path: string, vault: Vault) {
    this.#path = path;
    this.#vault = vault;
    this.#file = openSync(path, 'r');
    const { size, mtimeMs } = fstatSync(this.#file);
    this.#size = size;
    this.writtenAt = mtimeMs;
  }

  /** A last frame that was cut short is left out: what it announces was not done. */
  *frames(): Generator<PlacedFrame> {
    for (let read = this.#at(0); read; read = this.#at(read.end)) yield read;
  }

  content(position: number): Uint8Array {
    const frame = this.#at(position)?.frame;
    if (frame?.kind === 'before' && frame.bytes) return frame.bytes;
    throw new ExecutionError(`The record ${this.#path} lacks the old content`);
  }

  close(): void {
    closeSync(this.#file);
  }

  #at(position: number): PlacedFrame | undefined {
    const start = position + LENGTH_BYTES;
    if (start > this.#size) return undefined;
    const end = start + this.#read(position, start).readUInt32BE();
    if (end > this.#size) return undefined;
    try {
      return {
        frame: unpack(this.#vault.open(placeOf(this.#path, position), this.#read(start, end))) as Frame,
        position,
        end,
      };
    } catch (cause) {
      throw new ExecutionError(`The record ${this.#path} is damaged, or is under another storage key`, { cause });
    }
  }

  #read(start: number, end: number): Buffer {
    const bytes = Buffer.alloc(end - start);
    readSync(this.#file, bytes, 0, bytes.length, start);
    return bytes;
  }
}
