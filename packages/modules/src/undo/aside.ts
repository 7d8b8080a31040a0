// Reading and encrypting take many times as long as deleting, so a run leaves most of that to another program.
import { linkSync, mkdirSync, mkdtempSync, renameSync, type Stats, statfsSync, statSync } from 'node:fs';
import { basename } from 'node:path';
import type { Vault } from '@brine/crypto';
import { ifPossible, makePrivateFolder } from '@brine/runtime';
import type { Context } from '@brine/sdk';
import { messageOf } from '@brine/value';
import type { JournalledEdit } from '../shared/fs/changing.ts';
import { lstatOf, nativePath } from '../shared/fs/paths.ts';
import { annexParent, annexPath } from './annex.ts';
import { asideFolder, checkedJid, undoFolder } from './folder.ts';
import { inodeOf, MAX_FILE_BYTES } from './nodes.ts';
import { sealOrDrop } from './seal.ts';
import { canSealLater, startSealer } from './sealer.ts';
import { surveyTree } from './survey.ts';

/** So much is encrypted in the time that starting the sealer takes. A file counts for more than its bytes. */
export const AT_ONCE_BYTES = 512 * 1024;
const BYTES_PER_FILE = 8 * 1024;
/** To replace such a file takes far longer than to encrypt it. */
const SMALL_BYTES = 16 * 1024;
const FRAME_BYTES = 200;
const BATCH_MS = 1000;
/** There, a link to a file of a lower layer copies it first. */
const OVERLAY_FS = 0x794c7630;

type Shelf = 'batch' | 'annex';

interface Taking {
  aside: string;
  below: string[];
  /** False, with nothing changed, if the system refuses. */
  move(): boolean;
}

interface Batch {
  name: string;
  folder: string;
  begunAt: number;
  timer: NodeJS.Timeout;
}

/** Keeps old files in a private folder, in batches, and hands each batch to a sealer within a second. */
export class Aside {
  /** Of all that was set aside. */
  size = 0;
  readonly #context: Context;
  readonly #vault: Vault;
  /** The batch of each inode that was linked to. */
  readonly #linked = new Map<string, string>();
  #offeredBytes = 0;
  #count = 0;
  /** By the file systems that files are taken from. */
  #shelves: Map<number, Shelf> | undefined;
  #batch: Batch | undefined;

  constructor(context: Context, vault: Vault) {
    this.#context = context;
    this.#vault = vault;
  }

  /** For a file that is about to lose its name. Gives `BATCH/NAME`, or nothing if the caller is to keep the content. */
  keepFile(path: string, stats: Stats): string | undefined {
    // It could still be written to by another name.
    if (stats.nlink > 1 || stats.size <= SMALL_BYTES || !this.#isWorthIt(1, stats.size)) return undefined;
    return ifPossible(() => {
      const shelf = this.#shelfFor(stats);
      if (!shelf) return undefined;
      const { batch, place, aside } = this.#nextPlace(shelf);
      linkSync(nativePath(path), place);
      this.#linked.set(inodeOf(stats), batch);
      this.size += stats.size;
      return aside;
    });
  }

  /** As `keepFile`, for one that is about to be edited. */
  keepJournal({ journal, before, after }: JournalledEdit): string | undefined {
    if (before.size <= SMALL_BYTES || after.size > MAX_FILE_BYTES || !this.#isWorthIt(1, before.size)) return undefined;
    return ifPossible(() => {
      const shelf = this.#shelfFor(statSync(journal));
      if (!shelf) return undefined;
      const { place, aside } = this.#nextPlace(shelf);
      const lengths = `-${before.size}-${after.size}`;
      linkSync(journal, place + lengths);
      this.size += before.size + after.size;
      return aside + lengths;
    });
  }

  /** Finds out whether a folder that is to be removed can be moved here instead, whole. */
  planFolder(path: string, maxBytes: number, maxPaths: number): Taking | undefined {
    return ifPossible(() => {
      const top = lstatOf(path);
      const shelf = top?.isDirectory() && this.#shelfFor(top);
      if (!top || !shelf) return undefined;
      const tree = surveyTree({ path, stats: top, depth: 0 }, maxBytes, maxPaths);
      if (!tree || !this.#isWorthIt(tree.below.length, tree.bytes) || !tree.isRemovable()) return undefined;
      const { place, aside } = this.#nextPlace(shelf);
      const move = (): boolean => {
        renameSync(nativePath(path), place);
        this.size += tree.bytes + tree.below.length * FRAME_BYTES;
        return true;
      };
      return { aside, below: tree.below, move: () => ifPossible(move) ?? false };
    });
  }

  /** For a file that has kept its name after all. A later write to it would change what was set aside. */
  sealIfLinked(stats: Stats | undefined): void {
    const batch = stats && this.#linked.get(inodeOf(stats));
    if (!stats || batch === undefined) return;
    this.#linked.delete(inodeOf(stats));
    if (batch === this.#batch?.name) this.#endBatch();
    sealOrDrop(this.#context, batch, this.#vault);
  }

  handOver(): void {
    const batch = this.#endBatch();
    try {
      if (batch && !startSealer(this.#context, [batch])) sealOrDrop(this.#context, batch, this.#vault);
    } catch (error) {
      this.#context.log.warning(`Old contents are not yet encrypted, in ${batch}: ${messageOf(error)}`);
    }
  }

  #isWorthIt(paths: number, bytes: number): boolean {
    this.#offeredBytes += bytes + paths * BYTES_PER_FILE;
    return this.#offeredBytes > AT_ONCE_BYTES;
  }

  #shelfFor({ dev }: Stats): Shelf | undefined {
    if (!this.#shelves) {
      this.#shelves = new Map();
      const folders = [
        ['annex', annexParent(this.#context)],
        ['batch', undoFolder(this.#context)],
      ] as const;
      for (const [shelf, folder] of canSealLater(this.#context) ? folders : []) {
        if (folder && statfsSync(folder).type !== OVERLAY_FS) this.#shelves.set(statSync(folder).dev, shelf);
      }
    }
    return this.#shelves.get(dev);
  }

  #nextPlace(shelf: Shelf): { batch: string; place: string; aside: string } {
    // No timer fires while a tree is walked.
    if (this.#batch && performance.now() - this.#batch.begunAt > BATCH_MS) this.handOver();
    this.#batch ??= this.#beginBatch();
    const { name: batch, folder } = this.#batch;
    const annex = shelf === 'annex' ? annexPath(this.#context, batch) : undefined;
    if (annex) mkdirSync(annex, { mode: 0o700, recursive: true });
    const name = this.#count++;
    return { batch, place: `${annex ?? folder}/${name}`, aside: `${batch}/${name}` };
  }

  #beginBatch(): Batch {
    const parent = asideFolder(this.#context);
    makePrivateFolder(parent);
    const folder = mkdtempSync(`${parent}/${checkedJid(this.#context.job.jid)}.`);
    const timer = setTimeout(() => this.handOver(), BATCH_MS);
    return { name: basename(folder), folder, begunAt: performance.now(), timer };
  }

  #endBatch(): string | undefined {
    const batch = this.#batch;
    this.#batch = undefined;
    clearTimeout(batch?.timer);
    return batch?.name;
  }
}
