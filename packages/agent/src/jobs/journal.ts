import { randomBytes } from 'node:crypto';
import {
  closeSync,
  existsSync,
  fchmodSync,
  fdatasync,
  fstatSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  statfsSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { Sealer } from '@brine/cache';
import { CryptoError, type SealAt, Vault } from '@brine/crypto';
import { errorCode, hashBytes, makePrivateFolder, syncFolder, unlessMissingSync } from '@brine/runtime';
import type { JobRecord } from '@brine/sdk';
import { CodecError, pack, unpack } from '@brine/value/codec';

// A job's journal is a file of frames: four bytes of length, then sealed msgpack. The first frame is a `Header`, under
// the spool's key, and the others are lists of records, under the header's. A record is written before the job acts
// again, which is all that a killed process needs. Syncs, which only a power cut needs, follow in the background.

const FORMAT_VERSION = 1;
const SEAL_LABEL = 'journal';
const SYNC_EVERY_MS = 1000;
/** A journal leaves this much of the disk free, so that it does not use up the spool's reserve. */
const SPARED_BYTES = 16 * 2 ** 20;
const UNCHECKED_BYTES = 64 * 1024;
const BYTES_PER_TURN = 2 ** 20;
/** Marks a journal that stops short of what the job did. Unlike a last record, that takes no room on a full disk. */
const INCOMPLETE_MODE = 0o400;

interface Header {
  version: number;
  key: Uint8Array;
  boot: string;
}

/** All that a thread needs to write a journal. */
export interface JournalFile {
  path: string;
  key: Uint8Array;
  header: Uint8Array;
}

function frame(content: Uint8Array): Buffer {
  const length = Buffer.alloc(4);
  length.writeUInt32BE(content.length);
  return Buffer.concat([length, content]);
}

function remove(path: string): void {
  try {
    if (existsSync(path)) unlinkSync(path);
  } catch {
    // The disk has turned read-only. The result must still be sent, and the next start tries again.
  }
}

/** For the thread that runs the job. A job that records nothing makes no file. */
export class JournalWriter {
  readonly #target: JournalFile;
  #seal: SealAt | undefined;
  #descriptor: number | undefined;
  readonly #pending: JobRecord[] = [];
  #flushing: NodeJS.Immediate | undefined;
  #size = 0;
  #allowance = UNCHECKED_BYTES;
  #isOpen = true;
  #timer: NodeJS.Timeout | undefined;
  #synced: Promise<unknown> | undefined;

  constructor(file: JournalFile) {
    this.#target = file;
  }

  readonly record = (record: JobRecord): number | undefined => {
    if (!this.#isOpen) return undefined;
    this.#pending.push(record);
    if (record.kind !== 'finished') return this.#flush();
    // The next state's start nearly always follows in this turn, and one frame for both costs half as much.
    this.#flushing ??= setImmediate(() => {
      this.#flushing = undefined;
      this.#flush();
    });
    return this.#size;
  };

  /** After one failure it writes no more, so the records never have a gap. */
  #flush(): number | undefined {
    if (this.#pending.length === 0) return undefined;
    try {
      const plain = pack(this.#pending.splice(0));
      this.#descriptor ??= this.#create();
      this.#seal ??= new Vault(this.#target.key).sealParts(SEAL_LABEL);
      const bytes = frame(this.#seal(this.#size, plain));
      if (this.#hasRoomFor(bytes.length)) {
        writeFileSync(this.#descriptor, bytes);
        this.#timer ??= setTimeout(() => this.#sync(), SYNC_EVERY_MS).unref();
        this.#size += bytes.length;
        return this.#size - bytes.length;
      }
    } catch (error) {
      if (errorCode(error) === undefined && !(error instanceof CodecError)) throw error;
    }
    this.#giveUp();
    return undefined;
  }

  close(): void {
    this.#flush();
    const file = this.#descriptor;
    this.#isOpen = false;
    this.#descriptor = undefined;
    clearTimeout(this.#timer);
    if (file === undefined) return;
    if (this.#synced) void this.#synced.then(() => closeSync(file));
    else closeSync(file);
  }

  #create(): number {
    const { path, header } = this.#target;
    makePrivateFolder(dirname(path));
    this.#descriptor = openSync(path, 'w', 0o600);
    const first = frame(header);
    writeFileSync(this.#descriptor, first);
    this.#size = first.length;
    return this.#descriptor;
  }

  #hasRoomFor(size: number): boolean {
    this.#allowance -= size;
    if (this.#allowance >= 0) return true;
    const { bavail, bsize } = statfsSync(this.#target.path);
    this.#allowance = Math.min(BYTES_PER_TURN, bavail * bsize - SPARED_BYTES - size);
    return this.#allowance >= 0;
  }

  #giveUp(): void {
    try {
      if (this.#descriptor !== undefined) fchmodSync(this.#descriptor, INCOMPLETE_MODE);
    } catch {
      // The disk has turned read-only, and the job must still run.
    }
    this.close();
  }

  #sync(): void {
    const file = this.#descriptor as number;
    const before = this.#synced ?? syncFolder(dirname(this.#target.path));
    this.#timer = undefined;
    // Whether the disk works is for the spool to find out, when it stores the result.
    this.#synced = before.then(() => promisify(fdatasync)(file)).catch(() => {});
  }
}

/** One job's journal, as the main thread sees it. */
export interface JobJournal {
  file: JournalFile;
  /** Up to the first that is torn or damaged. Returns whether those are all that the job has made. */
  records(from?: number): AsyncGenerator<JobRecord, boolean>;
  remove(): void;
}

/** The journals of one minion's running jobs. */
export class JobJournals {
  readonly #folder: string;
  readonly #sealer: Sealer;
  readonly #key = randomBytes(32);
  readonly #boot = unlessMissingSync(() => readFileSync('/proc/sys/kernel/random/boot_id', 'utf8')) ?? '';
  readonly #header: Uint8Array;

  constructor(dataDir: string, sealer: Sealer) {
    const header: Header = { version: FORMAT_VERSION, key: this.#key, boot: this.#boot };
    this.#folder = join(dataDir, 'journals');
    this.#sealer = sealer;
    this.#header = sealer.seal(SEAL_LABEL, pack(header));
  }

  of({ store = '', jid }: { store?: string | undefined; jid: string }): JobJournal {
    const path = join(this.#folder, `${jid}-${hashBytes(store).slice(0, 8)}`);
    return {
      file: { path, key: this.#key, header: this.#header },
      records: (from) => this.#read(path, from),
      remove: () => remove(path),
    };
  }

  keepOnly(journals: JobJournal[]): void {
    const kept = new Set(journals.map(({ file }) => file.path));
    for (const name of unlessMissingSync(() => readdirSync(this.#folder)) ?? []) {
      if (!kept.has(join(this.#folder, name))) remove(join(this.#folder, name));
    }
  }

  async *#read(path: string, from?: number): AsyncGenerator<JobRecord, boolean> {
    const file = unlessMissingSync(() => openSync(path, 'r'));
    if (file === undefined) return true;
    try {
      const { size, mode } = fstatSync(file);
      const first = await framesIn(file, 0, size).next();
      if (first.done) return false;
      const header = unpack(this.#sealer.open(SEAL_LABEL, first.value)) as Header;
      if (header.version !== FORMAT_VERSION) return false;
      const vault = new Vault(header.key);
      let position = from ?? 4 + first.value.length;
      for await (const sealed of framesIn(file, position, size)) {
        yield* unpack(vault.openPart(SEAL_LABEL, position, sealed)) as JobRecord[];
        position += 4 + sealed.length;
      }
      return header.boot === this.#boot && (mode & 0o777) !== INCOMPLETE_MODE;
    } catch (error) {
      if (error instanceof CryptoError) return false;
      throw error;
    } finally {
      closeSync(file);
    }
  }
}

async function* framesIn(file: number, from: number, size: number): AsyncGenerator<Buffer> {
  const length = Buffer.alloc(4);
  let turnBegan = from;
  for (let at = from; readSync(file, length, 0, 4, at) === 4 && at + 4 + length.readUInt32BE() <= size; ) {
    const content = Buffer.allocUnsafe(length.readUInt32BE());
    readSync(file, content, 0, content.length, at + 4);
    at += 4 + content.length;
    yield content;
    if (at - turnBegan < BYTES_PER_TURN) continue;
    turnBegan = at;
    await nextTurn();
  }
}
