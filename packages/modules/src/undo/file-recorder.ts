import type { Stats } from 'node:fs';
import { hashBytes } from '@brine/runtime';
import { ExecutionError } from '@brine/sdk';
import type {
  ChangeListener,
  Extent,
  InPlaceChange,
  JournalledEdit,
  NewContent,
  PermissionEdit,
} from '../shared/fs/changing.ts';
import { type Entry, lstatOf, walk } from '../shared/fs/paths.ts';
import { STAGING_PREFIX } from '../shared/fs/staging.ts';
import { type Aside, AT_ONCE_BYTES } from './aside.ts';
import {
  examiner,
  inodeOf,
  involves,
  liesIn,
  MAX_FILE_BYTES,
  nodeOf,
  placer,
  readNode,
  readWhole,
  realPlace,
  statsAt,
} from './nodes.ts';
import { isFolderStatus, isPlain, PermittedFrames } from './permitted.ts';
import type { Frame, Move, Node, RecordWriter } from './record.ts';
import { spliceFor } from './splices.ts';

const MAX_PATHS = 100_000;

/** What is about to happen to a file's content. One that is `discarded` loses its name, and is not written to. */
type Fate = 'edited' | 'discarded';

/** What a path holds as soon as it is no longer `oldInode`, or as soon as it has the `size` that an edit gives it. */
type Expected = { digest: string | undefined; oldInode: string | undefined } | { aside: string; size: number };

function pathsBelow(path: string): Iterable<Entry> {
  return statsAt(path)?.isDirectory() ? walk(path) : [];
}

function digestOf(content: NewContent): string | undefined {
  if (typeof content !== 'string' && !(content instanceof Uint8Array)) {
    return 'sha256' in content ? content.sha256 : undefined;
  }
  return content.length > MAX_FILE_BYTES ? undefined : hashBytes(content);
}

/** Writes down each path before a run first changes it, and again after each state that has. */
export class FileRecorder
  implements Omit<ChangeListener, 'aboutToSetPermissions' | 'aboutToMove' | 'hasMadeFolder' | 'takeFolder'>
{
  readonly #record: RecordWriter;
  readonly #aside: Aside | undefined;
  readonly #maxBytes: number;
  readonly #ownFolders: string[];
  /** Each path that has its `before`, and whether that covers the content. */
  readonly #known = new Map<string, boolean>();
  readonly #spliced = new Set<string>();
  readonly #touched = new Set<string>();
  readonly #trees = new Set<string>();
  readonly #linked = new Set<string>();
  readonly #expected = new Map<string, Expected>();
  /** The ends of all moves. Missing if none may go unkept, or if an earlier run of the job may have made others. */
  readonly #movedEnds: string[] | undefined;
  /** The real source of each move that is recorded as a rename, by the source that was given. */
  readonly #renamed = new Map<string, string>();
  /** How many paths lay below the folders that were taken. */
  #taken = 0;

  /** Without `aside`, each content is kept whole and at once. Nothing in `ownFolders`, which are real paths, is recorded. */
  constructor(record: RecordWriter, aside: Aside | undefined, maxBytes: number, ownFolders: string[]) {
    this.#aside = aside;
    this.#record = record;
    this.#maxBytes = maxBytes;
    this.#ownFolders = ownFolders;
    this.#movedEnds = aside && record.size === 0 ? [] : undefined;
  }

  aboutToChange(given: string, extent: Extent): void {
    const path = this.#recorded(given);
    if (path === undefined) return;
    const fate = extent === 'removal' ? 'discarded' : 'edited';
    this.#touch(path, extent === 'permissions' ? undefined : fate);
    if (extent === 'tree' || extent === 'removal') {
      this.#trees.add(path);
      for (const below of pathsBelow(path)) this.#touch(below.path, fate, below.stats);
    }
    this.#record.flush();
  }

  hasMadeFolder(given: string, stats: Stats | undefined, states: string[]): void {
    const path = this.#recorded(given);
    if (path === undefined) return;
    this.#record.addLater({ kind: 'made', path, node: readNode(path, false, stats ?? lstatOf(path)), states });
    // Writing takes as long as making the folder, and a kill before the next write leaves only that folder behind.
    if (this.#known.has(path)) this.#record.flush();
    this.#know(path, true);
  }

  aboutToEdit(given: string, edit: InPlaceChange): void {
    const path = this.#recorded(given);
    if (path === undefined) return;
    const stats = lstatOf(path);
    // Only a whole content can be put back whatever follows, so that is kept where it is cheap, or has to be sure.
    const isBulky = this.#aside && this.#record.size + (stats?.size ?? 0) > AT_ONCE_BYTES;
    const isFirst = !this.#known.get(path) && !this.#spliced.has(path);
    const splice = isBulky && isFirst ? spliceFor(stats, edit, this.#room()) : undefined;
    this.#touch(path, splice ? undefined : 'edited', stats, 'journal' in edit ? edit : undefined);
    if (splice) {
      this.#spliced.add(path);
      this.#record.addLater({ kind: 'spliced', path, splice });
    }
    this.#record.flush();
  }

  aboutToSetPermissions(edits: readonly PermissionEdit[], states: string[]): boolean[] {
    const permitted = new PermittedFrames(states);
    const place = placer();
    const noted = edits.map((edit) => {
      const path = this.#recorded(edit.path, place);
      if (path === undefined || this.#known.has(path) || !isPlain(edit.status)) return false;
      this.#know(path, isFolderStatus(edit.status));
      permitted.add(path, edit);
      return true;
    });
    for (const frame of permitted.frames) this.#record.addLater(frame);
    this.#record.flush();
    return noted;
  }

  aboutToReplace(given: string, content: NewContent): void {
    const path = this.#recorded(given);
    if (path === undefined) return;
    const stats = lstatOf(path);
    this.#touch(path, 'discarded', stats);
    this.#expected.set(path, { digest: digestOf(content), oldInode: stats && inodeOf(stats) });
    this.#record.flush();
  }

  aboutToMove(from: string, to: string, states: string[]): void {
    this.#renamed.delete(from);
    const move = this.#moveOf(from, to);
    const stats = move && lstatOf(move.source);
    if (move && stats && this.#canRenameBack(move, stats)) {
      this.#renamed.set(from, move.source);
      this.#recordRename(move, stats, states);
    } else this.#recordEachPath(from, to);
    if (move) this.#movedEnds?.push(move.source, move.destination);
  }

  notRenamed(from: string, to: string): void {
    const source = this.#renamed.get(from);
    if (source === undefined) return;
    this.#record.add({ kind: 'not-renamed', source });
    this.#recordEachPath(from, to);
  }

  aboutToLink(given: string): void {
    const path = this.#recorded(given);
    if (path === undefined) return;
    this.#touch(path, 'edited');
    this.#linked.add(path);
    this.#record.flush();
  }

  takeFolder(given: string, states: string[]): boolean {
    const path = this.#recorded(given);
    const taking = path && this.#aside?.planFolder(path, this.#room(), MAX_PATHS - this.#known.size - this.#taken);
    if (!taking) return false;
    this.#touch(path, 'discarded');
    this.#trees.add(path);
    const { aside, below } = taking;
    this.#record.add({ kind: 'taken', path, aside, below, states });
    if (!taking.move()) {
      this.#record.add({ kind: 'not-taken' });
      return false;
    }
    this.#taken += below.length;
    for (const rest of below) if (this.#known.has(path + rest)) this.#known.set(path + rest, true);
    return true;
  }

  /** Writes down what these states have left. */
  settle(states: string[]): void {
    for (const tree of this.#trees) {
      for (const { path } of pathsBelow(tree)) {
        if (!this.#known.has(path)) {
          this.#know(path, true);
          this.#record.addLater({ kind: 'before', path, node: undefined });
        }
        this.#touched.add(path);
      }
    }
    const inodes = new Set(this.#linked.size > 0 ? Array.from(this.#touched, (path) => statsAt(path)?.ino) : []);
    for (const path of this.#linked) if (inodes.has(statsAt(path)?.ino ?? -1)) this.#touched.add(path);
    // Only a change to another path can have put a link above this one.
    const examine = this.#touched.size === 1 ? lstatOf : examiner();
    for (const path of this.#touched) this.#settlePath(path, examine(path), states);
    // Only now is it known what they have made in a tree, and without that it could not be removed.
    if (this.#trees.size > 0) this.#record.flush();
    this.#touched.clear();
    this.#trees.clear();
    this.#expected.clear();
  }

  #settlePath(path: string, stats: Stats | undefined, states: string[]): void {
    this.#record.addLater({ kind: 'after', path, states, ...this.#leftAt(path, stats) });
    // A linked file may have been moved here.
    if (this.#linked.size > 0 && stats?.isFile() && stats.nlink > 1) this.#linked.add(path);
    this.#aside?.sealIfLinked(stats);
  }

  #moveOf(from: string, to: string): Move | undefined {
    const source = this.#recorded(from);
    const destination = this.#recorded(to);
    return source && destination ? { source, destination } : undefined;
  }

  /** Of moves that depend on each other, one might be renamed back and the other refused. */
  #canRenameBack(move: Move, stats: Stats): boolean {
    // A file with several names may be its own destination, and a rename then does nothing.
    const isBulky = stats.isDirectory() || (stats.size > AT_ONCE_BYTES && stats.ino !== lstatOf(move.destination)?.ino);
    if (!isBulky || !this.#movedEnds) return false;
    return ![...this.#movedEnds, ...this.#trees, ...this.#linked].some((path) => involves(move, path));
  }

  #recordRename(move: Move, { ino }: Stats, states: string[]): void {
    this.aboutToChange(move.destination, 'removal');
    this.#trees.delete(move.destination);
    for (const path of this.#known.keys()) {
      if (!involves(move, path)) continue;
      if (this.#touched.has(path)) {
        this.#settlePath(path, liesIn(move.destination, path) ? undefined : statsAt(path), states);
      }
      for (const paths of [this.#known, this.#spliced, this.#touched, this.#expected]) paths.delete(path);
    }
    this.#record.add({ kind: 'renamed', ...move, ino, states });
  }

  #recordEachPath(from: string, to: string): void {
    this.aboutToChange(from, 'tree');
    this.aboutToChange(to, 'removal');
    const move = this.#moveOf(from, to);
    if (move) this.#record.add({ kind: 'moved', ...move });
  }

  /** A file is read only if it is not known what it holds. */
  #leftAt(path: string, stats: Stats | undefined): { node: Node | undefined; aside?: string } {
    // In a tree, a state's own code or a program may have written too.
    const expected = stats && this.#trees.size === 0 ? this.#expected.get(path) : undefined;
    let digest: string | undefined;
    if (stats && expected) {
      if ('digest' in expected) digest = expected.oldInode === inodeOf(stats) ? undefined : expected.digest;
      else if (expected.size === stats.size) return { node: nodeOf(path, stats), aside: expected.aside };
    }
    return { node: readNode(path, this.#known.get(path) === true || this.#spliced.has(path), stats, digest) };
  }

  #recorded(given: string, place = realPlace): string | undefined {
    const path = place(given);
    if (path === undefined || path.includes(`/${STAGING_PREFIX}`) || /^\/(proc|sys)\//.test(path)) return undefined;
    return this.#ownFolders.some((folder) => liesIn(folder, path)) ? undefined : path;
  }

  #know(path: string, withContent: boolean): void {
    this.#known.set(path, withContent);
    if (this.#known.size + this.#taken > MAX_PATHS) throw new ExecutionError(`It changes more than ${MAX_PATHS} paths`);
  }

  /** Without a `fate`, the content stays as it is. */
  #touch(path: string, fate: Fate | undefined, stats?: Stats, edit?: JournalledEdit): void {
    const isFirst = !this.#touched.has(path);
    this.#touched.add(path);
    if (fate) this.#expected.delete(path);
    const known = this.#known.get(path);
    if (known === true || (known === false && !fate)) {
      if (isFirst) this.#record.addLater({ kind: 'again', path });
      else if (fate === 'edited') this.#aside?.sealIfLinked(stats ?? lstatOf(path));
      return;
    }
    const found = stats ?? lstatOf(path);
    this.#know(path, fate !== undefined || !found?.isFile());
    if (fate && found?.isFile()) this.#record.addLater(this.#withContent(path, found, fate, edit));
    else this.#record.addLater({ kind: 'before', path, node: found && nodeOf(path, found) });
  }

  #room(): number {
    return this.#maxBytes - this.#record.size - (this.#aside?.size ?? 0);
  }

  #withContent(path: string, stats: Stats, fate: Fate, edit: JournalledEdit | undefined): Frame {
    if (stats.size > Math.min(MAX_FILE_BYTES, this.#room())) {
      return { kind: 'before', path, node: readNode(path, true, stats) };
    }
    let aside: string | undefined;
    if (edit) aside = this.#aside?.keepJournal(edit);
    else if (fate === 'discarded') aside = this.#aside?.keepFile(path, stats);
    if (edit && aside) this.#expected.set(path, { aside, size: edit.after.size });
    if (aside) return { kind: 'before', path, node: nodeOf(path, stats), aside };
    return { kind: 'before', path, ...readWhole(path, stats) };
  }
}
