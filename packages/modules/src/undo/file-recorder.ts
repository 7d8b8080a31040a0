import type { Stats } from 'node:fs';
import { ExecutionError } from '@brine/sdk';
import type { ChangeListener, Extent } from '../shared/fs/changing.ts';
import { type Entry, lstatOf, walk } from '../shared/fs/paths.ts';
import { STAGING_PREFIX } from '../shared/fs/staging.ts';
import { examiner, readNode, realPlace, statsAt } from './nodes.ts';
import type { RecordWriter } from './record.ts';

const MAX_PATHS = 100_000;

function pathsBelow(path: string): Iterable<Entry> {
  return statsAt(path)?.isDirectory() ? walk(path) : [];
}

/** Writes down each path before a run first changes it, and again after each state that has. */
export class FileRecorder implements ChangeListener {
  readonly #record: RecordWriter;
  readonly #maxBytes: number;
  readonly #ownFolders: string[];
  /** Each path that has its `before`, and whether that covers the content. */
  readonly #known = new Map<string, boolean>();
  readonly #touched = new Set<string>();
  readonly #trees = new Set<string>();
  readonly #linked = new Set<string>();

  /** Nothing in `ownFolders`, which are real paths, is recorded. */
  constructor(record: RecordWriter, maxBytes: number, ownFolders: string[]) {
    this.#record = record;
    this.#maxBytes = maxBytes;
    this.#ownFolders = ownFolders;
  }

  aboutToChange(given: string, extent: Extent): void {
    const path = this.#recorded(given);
    if (path === undefined) return;
    this.#touch(path, extent !== 'permissions');
    if (extent === 'tree') {
      this.#trees.add(path);
      for (const below of pathsBelow(path)) this.#touch(below.path, true, below.stats);
    }
    this.#record.flush();
  }

  aboutToMove(from: string, to: string): void {
    this.aboutToChange(from, 'tree');
    this.aboutToChange(to, 'tree');
    const source = this.#recorded(from);
    const destination = this.#recorded(to);
    if (source && destination) this.#record.add({ kind: 'moved', source, destination });
  }

  aboutToLink(target: string): void {
    const path = this.#recorded(target);
    if (path === undefined) return;
    this.#touch(path, true);
    this.#linked.add(path);
    this.#record.flush();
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
    for (const path of this.#touched) {
      const { node } = readNode(path, this.#known.get(path) === true, examine(path));
      this.#record.addLater({ kind: 'after', path, node, states });
    }
    // Only now is it known what they have made in a tree, and without that it could not be removed.
    if (this.#trees.size > 0) this.#record.flush();
    this.#touched.clear();
    this.#trees.clear();
  }

  #recorded(given: string): string | undefined {
    const path = realPlace(given);
    if (path === undefined || path.includes(`/${STAGING_PREFIX}`) || /^\/(proc|sys)\//.test(path)) return undefined;
    // `isWithin` would normalise both paths again, for each change.
    return this.#ownFolders.some((folder) => `${path}/`.startsWith(`${folder}/`)) ? undefined : path;
  }

  #know(path: string, withContent: boolean): void {
    this.#known.set(path, withContent);
    if (this.#known.size > MAX_PATHS) throw new ExecutionError(`It changes more than ${MAX_PATHS} paths`);
  }

  #touch(path: string, withContent: boolean, stats?: Stats): void {
    const isFirst = !this.#touched.has(path);
    this.#touched.add(path);
    const known = this.#known.get(path);
    if (known === true || known === withContent) {
      if (isFirst) this.#record.addLater({ kind: 'again', path });
      return;
    }
    const { node, bytes } = readNode(path, withContent, stats ?? lstatOf(path));
    const fits = bytes && this.#record.size + bytes.length <= this.#maxBytes;
    this.#know(path, withContent || node?.type !== 'f');
    this.#record.addLater({ kind: 'before', path, node, bytes: fits ? bytes : undefined });
  }
}
