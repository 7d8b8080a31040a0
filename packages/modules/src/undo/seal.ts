// A batch that a run has set aside holds files and whole folders, each named by a number.
// Some may be in its annex. A file named `NUMBER-LENGTH-LENGTH` is the journal of an edit, with the old content and then the new.
// Sealed, it is a record with a `before` frame for each path in it.
import { existsSync, linkSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { KeyFolder, type Vault } from '@brine/crypto';
import { hashBytes, ifPossible, syncFolderSync } from '@brine/runtime';
import { ExecutionError, optionsOf } from '@brine/sdk';
import { messageOf } from '@brine/value';
import { type Entry, walk, withRegularFile } from '../shared/fs/paths.ts';
import { hashSpan, spanOfFile } from '../shared/fs/spans.ts';
import { findAnnex } from './annex.ts';
import { asideFolder, batchPath, type Configured, failurePath, pruneRecords } from './folder.ts';
import { nodeOf, readWhole } from './nodes.ts';
import { type Frame, RecordWriter } from './record.ts';

const NAME = /^\d+(?:-(\d+)-(\d+))?$/;

function* entriesOf(folder: string): Generator<Entry> {
  for (const entry of walk(folder, { maxDepth: 1 })) {
    if (!NAME.test(basename(entry.path))) continue;
    yield entry;
    if (entry.stats.isDirectory()) yield* walk(entry.path);
  }
}

function framesFor({ path, stats }: Entry, name: string): Frame[] {
  const [, before, after] = NAME.exec(name) ?? [];
  if (before === undefined) return [{ kind: 'before', path: name, ...readWhole(path, stats) }];
  return withRegularFile(path, (file): Frame[] => {
    const bytes = spanOfFile(file, 0, Number(before)).read(0, Infinity);
    const digest = hashSpan(spanOfFile(file, Number(before), Number(after)));
    const node = { ...nodeOf(path, stats), content: hashBytes(bytes) };
    return [
      { kind: 'before', path: name, node, bytes },
      { kind: 'edited', path: name, digest },
    ];
  });
}

function writeSealed(folder: string, annex: string | undefined, sealed: string, vault: Vault): void {
  const draft = join(mkdtempSync(`${folder}/draft.`), basename(sealed));
  const record = new RecordWriter(draft, vault);
  try {
    for (const place of annex ? [folder, annex] : [folder]) {
      for (const entry of entriesOf(place)) {
        // Undo names what is missing.
        const frames = ifPossible(() => framesFor(entry, entry.path.slice(place.length + 1)));
        for (const frame of frames ?? []) record.addLater(frame);
      }
    }
    record.sync();
  } finally {
    record.close();
  }
  // Unlike a rename, it leaves the work of a sealer that was quicker, and that has since been deleting the files.
  linkSync(draft, sealed);
  syncFolderSync(dirname(sealed));
}

/** What stays is found by `resumeSealing`, which logs it. */
function removeAside(context: Configured, batch: string): void {
  ifPossible(() => {
    for (const place of [findAnnex(context, batch), join(asideFolder(context), batch)]) {
      if (place) rmSync(place, { recursive: true, force: true, maxRetries: 3 });
    }
  });
}

/** Encrypts a batch, unless that is done, and deletes its files. Several may do so at once. */
export function sealBatch(context: Configured, batch: string, vault: Vault): void {
  const folder = join(asideFolder(context), batch);
  const sealed = batchPath(context, batch);
  const isWaiting = (): boolean => existsSync(folder) && !existsSync(sealed);
  try {
    if (isWaiting()) writeSealed(folder, findAnnex(context, batch), sealed, vault);
  } catch (cause) {
    if (isWaiting()) throw new ExecutionError(`${folder} cannot be encrypted: ${messageOf(cause)}`, { cause });
  }
  removeAside(context, batch);
}

function dropBatch(context: Configured, batch: string, error: unknown): void {
  // First, as that makes room on a disk that is full.
  removeAside(context, batch);
  ifPossible(() => writeFileSync(failurePath(context, batch), messageOf(error), { mode: 0o600 }));
}

/** The files were meant to be gone, so they do not stay unencrypted. */
export function sealOrDrop(context: Configured, batch: string, vault: Vault): void {
  try {
    sealBatch(context, batch, vault);
  } catch (error) {
    dropBatch(context, batch, error);
  }
}

/** It outlives its run, so it makes no key or folder that a script has removed since, as for a machine's image. */
export async function sealBatches(context: Configured, batches: readonly string[]): Promise<void> {
  try {
    const vault = await new KeyFolder(optionsOf(context.opts).pki_dir).existingVault();
    if (!vault) throw new ExecutionError('The storage key was gone');
    for (const batch of batches) sealOrDrop(context, batch, vault);
  } catch (error) {
    for (const batch of batches) dropBatch(context, batch, error);
  }
  pruneRecords(context);
}
