import type { Setting } from '@brine/sdk';
import type { PlainRecord, Value } from '@brine/value';
import { involves, liesInEitherEnd, sameNode } from './nodes.ts';
import { spelledOut } from './permitted.ts';
import type { Frame, Kept, Move, Node, ReadFrame, Splice } from './record.ts';
import { keyOf } from './settings.ts';

export interface PathChange {
  path: string;
  before: Node | undefined;
  kept: Kept | undefined;
  /** An edit that came before `kept`, and the digest of what its state left. */
  spliced?: { splice: Splice; left?: string | undefined };
  /** Missing if the run was cut off while it was changing the path. */
  after?: { node: Node | undefined } | undefined;
  states: Set<string>;
  /** It had several names, and was changed under all of them. */
  reachesOthers?: boolean;
}

/** A folder or large file that was moved whole. */
export interface Rename extends Move {
  /** Its place among the record's. */
  number: number;
  ino: number;
  states: string[];
  /** What the run had done until then to the paths that it involves. That is undone after it. */
  earlier: PathChange[];
}

/** What is known of a rename beyond its record. */
export interface RenameFates {
  isMovedBack(rename: Omit<Rename, 'earlier'>): boolean;
  /** For one that a record ends with: the run may have been killed before it made it. */
  isUnmade(rename: Rename): boolean;
}

export interface SettingChange {
  setting: Setting;
  before: Value;
  /** Missing if the run was cut off. */
  after?: Value;
}

/** What a run changed, from first to last. */
export interface RunChanges {
  paths: Map<string, PathChange>;
  /** The files whose content the record lacks, as the run found them. */
  unkept: { path: string; node: Node }[];
  moves: Move[];
  renames: Rename[];
  /** The renames that an earlier undo has reversed. */
  movedBack: Omit<Rename, 'earlier'>[];
  settings: Map<string, SettingChange>;
  reactions: Extract<Frame, { kind: 'reaction' }>[];
  irreversible: Set<string>;
}

/** One line of an undo's result: what is to be done, or why it is not. */
export type UndoStep = { subject: string; name: string } & (
  | { expected: string; done: string; changes: PlainRecord; act(): Promise<unknown> }
  | { refusal: string }
);

export const CHANGED_SINCE = 'Left alone: it has changed again since the run';

export const isReadable = (kept: Kept | undefined): kept is Extract<Kept, { read: unknown }> =>
  kept !== undefined && 'read' in kept;

function addBefore(run: RunChanges, path: string, node: Node | undefined, kept: Kept | undefined): PathChange {
  const change = run.paths.get(path);
  if (!change) {
    const first: PathChange = { path, before: node, kept, states: new Set() };
    run.paths.set(path, first);
    return first;
  }
  change.after = undefined;
  // Only its permissions had been changed until now.
  if (change.before && change.before.content === undefined) {
    change.before.content = node?.type === 'f' ? node.content : 'unknown';
    change.kept = kept;
  }
  return change;
}

function addAfter(run: RunChanges, change: PathChange, node: Node | undefined, states: string[]): void {
  const { path, before, spliced } = change;
  change.after = { node };
  if (spliced && before?.content === undefined) spliced.left ??= node?.content;
  for (const state of states) change.states.add(state);
  if (!before?.isShared) return;
  if (node?.inode === before.inode) change.reachesOthers = !sameNode(before, node);
  // Only a search of the whole disk would find them now.
  else if (change.reachesOthers) run.irreversible.add(`changing the other hard links of ${path}`);
}

function addRename(run: RunChanges, rename: Omit<Rename, 'earlier'>): void {
  const earlier = [...run.paths.values()].filter(({ path }) => involves(rename, path));
  for (const { path } of earlier) run.paths.delete(path);
  run.renames.push({ ...rename, earlier });
}

function dropRename(run: RunChanges, source: string): void {
  const failed = run.renames.find((rename) => rename.source === source);
  run.renames = run.renames.filter((rename) => rename !== failed);
  for (const change of failed?.earlier ?? []) run.paths.set(change.path, change);
}

export function readChanges(frames: Iterable<ReadFrame>, log: RenameFates): RunChanges {
  const run: RunChanges = {
    paths: new Map(),
    unkept: [],
    moves: [],
    renames: [],
    movedBack: [],
    settings: new Map(),
    reactions: [],
    irreversible: new Set(),
  };
  let renames = 0;
  let last: Frame | undefined;
  for (const { frame, kept } of spelledOut(frames)) {
    last = frame;
    if (frame.kind === 'before' && frame.node?.type === 'f' && frame.node.content && !isReadable(kept)) {
      run.unkept.push({ path: frame.path, node: frame.node });
    }
    // That was undone first, and its path now means another file.
    if ('path' in frame && run.movedBack.some((move) => liesInEitherEnd(move, frame.path))) continue;
    const change = 'path' in frame ? run.paths.get(frame.path) : undefined;
    switch (frame.kind) {
      case 'before':
        addBefore(run, frame.path, frame.node, kept);
        break;
      case 'made':
        addAfter(run, addBefore(run, frame.path, undefined, undefined), frame.node, frame.states);
        break;
      case 'again':
        if (change) change.after = undefined;
        break;
      case 'spliced':
        // A job's later run does not know what its first has kept. After two edits, no content fits the first.
        if (change?.before && change.before.content === undefined) change.spliced ??= { splice: frame.splice };
        break;
      case 'after':
        if (change) addAfter(run, change, frame.node, frame.states);
        break;
      case 'setting-before':
      case 'setting-after': {
        const { setting, value } = frame;
        const { before } = run.settings.get(keyOf(setting)) ?? { before: value };
        if (frame.kind === 'setting-before') run.settings.set(keyOf(setting), { setting, before });
        else if (run.settings.has(keyOf(setting))) run.settings.set(keyOf(setting), { setting, before, after: value });
        break;
      }
      case 'moved':
        run.moves.push(frame);
        break;
      case 'renamed': {
        const rename = { ...frame, number: ++renames };
        if (log.isMovedBack(rename)) run.movedBack.push(rename);
        else addRename(run, rename);
        break;
      }
      case 'not-renamed':
        dropRename(run, frame.source);
        break;
      case 'reaction':
        run.reactions.push(frame);
        break;
      case 'irreversible':
        run.irreversible.add(frame.state);
    }
  }
  const rename = run.renames.at(-1);
  if (last?.kind === 'renamed' && rename?.number === renames && log.isUnmade(rename)) dropRename(run, rename.source);
  return run;
}
