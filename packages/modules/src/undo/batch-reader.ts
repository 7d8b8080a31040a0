import { readFileSync } from 'node:fs';
import type { Vault } from '@brine/crypto';
import { unlessMissingSync } from '@brine/runtime';
import { messageOf } from '@brine/value';
import { batchPath, type Configured, failurePath } from './folder.ts';
import { type Frame, type Kept, type Node, type ReadFrame, RecordReader } from './record.ts';
import { sealBatch } from './seal.ts';

type Taken = Extract<Frame, { kind: 'taken' }>;

interface Found {
  node: Node;
  kept: Kept | undefined;
  edited?: string;
}

interface Batch {
  found: Map<string, Found>;
  /** Why anything else is not there. */
  lost: string;
}

/** Stands for a path of which only the name is left. */
const UNKNOWN: Node = { type: 'f', mode: 0, uid: 0, gid: 0, inode: '', content: 'unknown' };

/** Finds the contents that a record says were set aside. It does not wait for their sealer, but does its work. */
export class BatchReader {
  readonly #context: Configured;
  readonly #vault: Vault;
  readonly #batches = new Map<string, Batch>();
  readonly #open: RecordReader[] = [];

  constructor(context: Configured, vault: Vault) {
    this.#context = context;
    this.#vault = vault;
  }

  /** Gives the frames that the run would have written if it had set nothing aside. */
  *fillIn(frames: Iterable<ReadFrame>): Generator<ReadFrame> {
    let taken: Taken | undefined;
    for (const read of frames) {
      const { frame } = read;
      if (taken && frame.kind !== 'not-taken') yield* this.#below(taken);
      taken = frame.kind === 'taken' ? frame : undefined;
      if (frame.kind === 'before' && frame.node && frame.aside !== undefined) {
        const { node, kept } = this.#find(frame.aside);
        yield { frame: { ...frame, node: { ...frame.node, content: node.content } }, kept };
      } else if (frame.kind === 'after' && frame.node && frame.aside !== undefined) {
        const content = this.#find(frame.aside).edited;
        // Without one, the edit would look like no change.
        if (content) yield { frame: { ...frame, node: { ...frame.node, content } }, kept: undefined };
      } else yield read;
    }
    if (taken) yield* this.#below(taken);
  }

  close(): void {
    for (const record of this.#open) record.close();
  }

  *#below({ path: folder, aside, below, states }: Taken): Generator<ReadFrame> {
    for (const rest of below) {
      const path = folder + rest;
      const { node, kept } = this.#find(aside + rest);
      yield { frame: { kind: 'before', path, node }, kept };
      yield { frame: { kind: 'after', path, node: undefined, states }, kept: undefined };
    }
  }

  #find(aside: string): Found {
    const [name = ''] = aside.split('/', 1);
    const batch = this.#batches.get(name) ?? this.#read(name);
    this.#batches.set(name, batch);
    return batch.found.get(aside.slice(name.length + 1)) ?? { node: UNKNOWN, kept: { lost: batch.lost } };
  }

  /** A batch that fails must not keep the rest of the run from being undone. */
  #read(name: string): Batch {
    try {
      sealBatch(this.#context, name, this.#vault);
      const failure = unlessMissingSync(() => readFileSync(failurePath(this.#context, name), 'utf8'));
      return { found: this.#contentsOf(name), lost: failure ?? 'It was unreadable, cut short or deleted' };
    } catch (error) {
      return { found: new Map(), lost: messageOf(error) };
    }
  }

  #contentsOf(name: string): Map<string, Found> {
    const found = new Map<string, Found>();
    const record = unlessMissingSync(() => new RecordReader(batchPath(this.#context, name), this.#vault));
    if (record) this.#open.push(record);
    // A batch has its name only once it is whole, so none of it is taken unauthenticated.
    for (const { frame, kept } of record?.isFinished ? record.frames() : []) {
      if (frame.kind === 'before' && frame.node) found.set(frame.path, { node: frame.node, kept });
      const journal = frame.kind === 'edited' && found.get(frame.path);
      if (journal) journal.edited = frame.digest;
    }
    return found;
  }
}
