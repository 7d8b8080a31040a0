// The record of one run: lists of frames, appended as it goes, each a length of four bytes and a sealed part.
// That is a line of JSON, and then the last frame's `bytes` or, if that frame is about a setting, all of it as msgpack.
// The types in this file are a stored format. Fields may be added; any other change needs a new folder name.
import { closeSync, fstatSync, fsyncSync, openSync, readSync, statfsSync, writeFileSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import type { SealAt, Vault } from '@brine/crypto';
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
  /** That of its list, in which only the last frame can hold content. */
  position: number;
}

const LENGTH_BYTES = 4;
const MAX_WAITING_FRAMES = 256;
const placeOf = (path: string): string => `undo-1/${basename(path)}`;

/** A run writes a list for each changed path, and JSON costs it a fraction of what msgpack does. */
function encode(frames: Frame[]): Buffer {
  const last = frames.at(-1);
  const line = (listed: object[]): Buffer => Buffer.from(`${JSON.stringify(listed)}\n`);
  const others = frames.slice(0, -1);
  if (last && 'setting' in last) return Buffer.concat([line(others), pack(last)]);
  if (last?.kind !== 'before' || !last.bytes) return line(frames);
  return Buffer.concat([line([...others, { ...last, bytes: true }]), last.bytes]);
}

function decode(part: Uint8Array): Frame[] {
  const cut = part.indexOf(0x0a) + 1;
  const frames: Frame[] = JSON.parse(Buffer.from(part.subarray(0, cut)).toString());
  const last = frames.at(-1);
  if (last?.kind === 'before' && last.bytes) last.bytes = part.subarray(cut);
  else if (cut < part.length) frames.push(unpack(part.subarray(cut)) as Frame);
  return frames;
}

export class RecordWriter {
  /** The room that the disk had when the record was opened. */
  readonly freeBytes: number;
  size: number;
  readonly #seal: SealAt;
  readonly #file: number;
  readonly #waiting: Frame[] = [];

  /** A job that runs states more than once adds to its record. */
  constructor(path: string, vault: Vault) {
    makePrivateFolder(dirname(path));
    const { bavail, bsize } = statfsSync(dirname(path));
    this.freeBytes = bavail * bsize;
    this.#seal = vault.sealParts(placeOf(path));
    this.#file = openSync(path, 'a', 0o600);
    this.size = fstatSync(this.#file).size;
  }

  add(frame: Frame): void {
    this.#waiting.push(frame);
    this.flush();
  }

  /** For what has happened already. It is written with the next frame, which costs far less than by itself. */
  addLater(frame: Extract<Frame, { path: string }> & { bytes?: never }): void {
    if (this.#waiting.push(frame) >= MAX_WAITING_FRAMES) this.flush();
  }

  flush(): void {
    if (this.#waiting.length === 0) return;
    const sealed = this.#seal(this.size, encode(this.#waiting.splice(0)));
    const length = Buffer.alloc(LENGTH_BYTES);
    length.writeUInt32BE(sealed.length);
    writeFileSync(this.#file, Buffer.concat([length, sealed]));
    this.size += LENGTH_BYTES + sealed.length;
  }

  sync(): void {
    this.flush();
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

  /** A last list that was cut short is left out: what it announces was not done. */
  *frames(): Generator<PlacedFrame> {
    for (let list = this.#at(0); list; list = this.#at(list.end)) {
      for (const frame of list.frames) yield { frame, position: list.position };
    }
  }

  content(position: number): Uint8Array {
    const frame = this.#at(position)?.frames.at(-1);
    if (frame?.kind === 'before' && frame.bytes) return frame.bytes;
    throw new ExecutionError(`The record ${this.#path} lacks the old content`);
  }

  close(): void {
    closeSync(this.#file);
  }

  #at(position: number): { frames: Frame[]; position: number; end: number } | undefined {
    const start = position + LENGTH_BYTES;
    if (start > this.#size) return undefined;
    const end = start + this.#read(position, start).readUInt32BE();
    if (end > this.#size) return undefined;
    try {
      return {
        frames: decode(this.#vault.openPart(placeOf(this.#path), position, this.#read(start, end))),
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
