// A batch that a run has set aside holds files named NUMBER-SIZE, and whole folders named NUMBER.
// Sealed, it is a record with a `before` frame for each path in it.
import { existsSync, linkSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { KeyFolder, type Vault } from '@brine/crypto';
import { hashBytes, syncFolderSync, unlessMissingSync } from '@brine/runtime';
import { optionsOf } from '@brine/sdk';
import { messageOf } from '@brine/value';
import { type Entry, walk, withRegularFile } from '../shared/fs/paths.ts';
import { spanOfFile } from '../shared/fs/spans.ts';
import { asideFolder, batchPath, type Configured, pruneRecords } from './folder.ts';
import { MAX_FILE_BYTES, nodeOf, readNode } from './nodes.ts';
import { type Frame, type Kept, type Node, type ReadFrame, RecordReader, RecordWriter } from './record.ts';

interface Found {
  /** The rest of its path, after the name that it was set aside under. */
  below: string;
  node: Node;
  kept: Kept | undefined;
}

const CUT_SHORT = 'it was cut short';
/** Stands for all that a folder held, if not even the names are left. */
const UNKNOWN_FILES: Node = { type: 'f', mode: 0, uid: 0, gid: 0, inode: '', content: 'unknown' };

const failurePath = (context: Configured, batch: string): string => `${batchPath(context, batch)}.failed`;

/** `size` is what it was when it was set aside: a program that had the file open may have written on. */
function frameFor(name: string, { path, stats }: Omit<Entry, 'depth'>, size = stats.size): Frame {
  if (!stats.isFile() || size > MAX_FILE_BYTES)
    return { kind: 'before', path: name, node: readNode(path, true, stats) };
  const bytes = withRegularFile(path, (file) => spanOfFile(file, 0, size).read(0, size));
  return { kind: 'before', path: name, node: { ...nodeOf(path, stats), content: hashBytes(bytes) }, bytes };
}

function* framesOf(folder: string): Generator<Frame> {
  for (const { path, stats } of walk(folder, { maxDepth: 1 })) {
    const [name, size] = /^\d+(?:-(\d+))?$/.exec(basename(path)) ?? [];
    if (name === undefined) continue;
    // A power cut may have cut a copy short.
    if (size !== undefined && stats.isFile() && stats.size >= Number(size))
      yield frameFor(name, { path, stats }, Number(size));
    if (size !== undefined || !stats.isDirectory()) continue;
    for (const entry of walk(path)) yield frameFor(name + entry.path.slice(path.length), entry);
  }
}

function writeSealed(folder: string, sealed: string, vault: Vault): void {
  const draft = join(mkdtempSync(`${folder}/draft.`), basename(sealed));
  const record = new RecordWriter(draft, vault);
  try {
    for (const frame of framesOf(folder)) record.addLater(frame);
    record.sync();
  } finally {
    record.close();
  }
  // Unlike a rename, it leaves the work of a sealer that was quicker, and that has since been deleting the files.
  linkSync(draft, sealed);
  syncFolderSync(dirname(sealed));
}

/** Encrypts a batch, unless that is done, and deletes its files even if that fails. Several may do so at once. */
export function sealBatch(context: Configured, batch: string, vault: Vault | undefined): void {
  const folder = join(asideFolder(context), batch);
  const sealed = batchPath(context, batch);
  if (!existsSync(folder)) return;
  let failure: string | undefined;
  try {
    if (!vault) failure = 'the storage key was gone';
    else if (!existsSync(sealed)) writeSealed(folder, sealed, vault);
  } catch (error) {
    failure = messageOf(error);
  }
  rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  // Only now is there room, if the disk was full.
  if (failure !== undefined && !existsSync(sealed))
    writeFileSync(failurePath(context, batch), failure, { mode: 0o600 });
}

/** It outlives its run, so it makes no key or folder that a script has removed since, as for a machine's image. */
export async function sealBatches(context: Configured, batches: readonly string[]): Promise<void> {
  const vault = await new KeyFolder(optionsOf(context.opts).pki_dir).existingVault();
  for (const batch of batches) sealBatch(context, batch, vault);
  pruneRecords(context);
}

/** Finds the contents that a record says were set aside. It does not wait for their sealer, but does its work. */
export class BatchReader {
  readonly #context: Configured;
  readonly #vault: Vault;
  /** What each holds by name, or why it is lost. */
  readonly #batches = new Map<string, Map<string, Found[]> | string>();
  readonly #open: RecordReader[] = [];

  constructor(context: Configured, vault: Vault) {
    this.#context = context;
    this.#vault = vault;
  }

  *fillIn(frames: Iterable<ReadFrame>): Generator<ReadFrame> {
    for (const read of frames) {
      const { frame } = read;
      if (frame.kind === 'taken') yield* this.#below(frame.path, frame.aside);
      else if (frame.kind !== 'before' || !frame.node || frame.aside === undefined) yield read;
      else {
        const found = this.#find(frame.aside);
        const file = typeof found === 'string' ? undefined : found[0];
        const node = { ...frame.node, content: file?.node.content ?? 'unknown' };
        yield {
          frame: { ...frame, node },
          kept: file?.kept ?? { lost: typeof found === 'string' ? found : CUT_SHORT },
        };
      }
    }
  }

  close(): void {
    for (const record of this.#open) record.close();
  }

  *#below(folder: string, aside: string): Generator<ReadFrame> {
    const found = this.#find(aside);
    const all = typeof found === 'string' ? [{ below: '/*', node: UNKNOWN_FILES, kept: { lost: found } }] : found;
    for (const { below, node, kept } of all) {
      const path = folder + below;
      yield { frame: { kind: 'before', path, node }, kept };
      yield { frame: { kind: 'after', path, node: undefined, states: [] }, kept: undefined };
    }
  }

  #find(aside: string): Found[] | string {
    const [batch = '', name = ''] = aside.split('/');
    const contents = this.#batches.get(batch) ?? this.#read(batch);
    this.#batches.set(batch, contents);
    return typeof contents === 'string' ? contents : (contents.get(name) ?? []);
  }

  #read(batch: string): Map<string, Found[]> | string {
    sealBatch(this.#context, batch, this.#vault);
    const record = unlessMissingSync(() => new RecordReader(batchPath(this.#context, batch), this.#vault));
    if (!record)
      return unlessMissingSync(() => readFileSync(failurePath(this.#context, batch), 'utf8')) ?? 'it was deleted';
    this.#open.push(record);
    // A batch has its name only once it is whole, so none of it is taken unauthenticated.
    if (!record.isFinished) return CUT_SHORT;
    const contents = new Map<string, Found[]>();
    for (const { frame, kept } of record.frames()) {
      if (frame.kind !== 'before' || !frame.node) continue;
      const [name = ''] = frame.path.split('/', 1);
      const found = contents.get(name) ?? [];
      found.push({ below: frame.path.slice(name.length), node: frame.node, kept });
      contents.set(name, found);
    }
    return contents;
  }
}
