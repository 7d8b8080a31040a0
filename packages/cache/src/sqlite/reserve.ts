import { randomBytes } from 'node:crypto';
import { rmSync, statfsSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type Logger, makePrivateFolder } from '@brine/runtime';
import { troubleOf } from './database.ts';

const SLICES = 32;
/** Of a small file system, the reserve takes no more than this share. */
const MAX_SHARE = 1 / 8;
/** This many slices are for starting, stopping and deleting alone, and as many are left free on the disk. */
const LAST_SLICES = 4;
/** What a start creates: journals, sockets and a pid file. */
const STARTING_FILES = 8;
const REFILL_MS = 5000;

/**
 * Files that hold room on a store's disk. They are given up one at a time, since whatever filled the disk may take
 * all that is freed and not used at once.
 */
export class Reserve {
  readonly #folder: string;
  readonly #log: Logger | undefined;
  readonly #sliceBytes: number;
  readonly #timer: NodeJS.Timeout;
  #slices = 0;
  #drawn = false;

  constructor(folder: string, bytes: number, log: Logger | undefined) {
    this.#folder = folder;
    this.#log = log;
    makePrivateFolder(dirname(folder));
    const { blocks, bsize } = statfsSync(dirname(folder));
    this.#sliceBytes = Math.ceil(Math.min(bytes, blocks * bsize * MAX_SHARE || bytes) / SLICES);
    while (this.#slices < SLICES && statSync(this.#path(this.#slices), { throwIfNoEntry: false })?.size) this.#slices++;
    while (this.diskIsFull && this.draw(true));
    this.#timer = setInterval(() => this.refill(), REFILL_MS).unref();
  }

  get bytes(): number {
    return this.#sliceBytes * SLICES;
  }

  get isHalfSpent(): boolean {
    return this.#slices <= SLICES / 2;
  }

  get diskIsFull(): boolean {
    const { bavail, bsize, files, ffree } = statfsSync(dirname(this.#folder));
    return bavail * bsize < this.#sliceBytes || (files > 0 && ffree < STARTING_FILES);
  }

  /** What the disk has beyond a whole reserve, and as much again for a journal and its checkpoint. May be negative. */
  spare(): number {
    return this.available() - (2 * SLICES - this.#slices) * this.#sliceBytes;
  }

  /** Frees a slice. False if there is none to give. */
  draw(vital: boolean): boolean {
    if (this.#slices <= (vital ? 0 : LAST_SLICES)) return false;
    rmSync(this.#path(--this.#slices), { force: true });
    if (!this.#drawn) {
      this.#log?.error(
        `The disk of ${dirname(this.#folder)} is full. Jobs continue in reserved space, and large results wait.`,
      );
    }
    this.#drawn = true;
    return true;
  }

  refill(leftFree = LAST_SLICES * this.#sliceBytes): void {
    // Random, so that a file system that compresses gives it its full size.
    let filling: Buffer | undefined;
    try {
      while (this.#slices < SLICES && this.available() >= leftFree + this.#sliceBytes && !this.diskIsFull) {
        filling ??= randomBytes(this.#sliceBytes);
        makePrivateFolder(this.#folder);
        writeFileSync(this.#path(this.#slices), filling, { mode: 0o600 });
        this.#slices++;
      }
    } catch (error) {
      if (troubleOf(error) !== 'full') this.#log?.warning(`Cannot reserve disk space: ${String(error)}`);
      return;
    }
    if (this.#drawn && this.#slices === SLICES) {
      this.#log?.warning(`The disk of ${dirname(this.#folder)} has room again`);
      this.#drawn = false;
    }
  }

  /** Takes back all that it can, for the next start. */
  close(): void {
    clearInterval(this.#timer);
    this.refill(0);
  }

  available(): number {
    const { bavail, bsize } = statfsSync(dirname(this.#folder));
    return bavail * bsize;
  }

  #path(slice: number): string {
    return join(this.#folder, String(slice));
  }
}
