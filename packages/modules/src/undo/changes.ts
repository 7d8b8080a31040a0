import type { Setting } from '@brine/sdk';
import type { PlainRecord, Value } from '@brine/value';
import type { Frame, Kept, Node, ReadFrame, Splice } from './record.ts';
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
  moves: Extract<Frame, { kind: 'moved' }>[];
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

export function readChanges(frames: Iterable<ReadFrame>): RunChanges {
  const run: RunChanges = { paths: new Map(), moves: [], settings: new Map(), reactions: [], irreversible: new Set() };
  for (const { frame, kept } of frames) {
    const change = 'path' in frame ? run.paths.get(frame.path) : undefined;
    switch (frame.kind) {
      case 'before': {
        if (!change) {
          run.paths.set(frame.path, { path: frame.path, before: frame.node, kept, states: new Set() });
          break;
        }
        change.after = undefined;
        // Only its permissions had been changed until now.
        if (change.before && change.before.content === undefined) {
          change.before.content = frame.node?.type === 'f' ? frame.node.content : 'unknown';
          change.kept = kept;
        }
        break;
      }
      case 'again':
        if (change) change.after = undefined;
        break;
      case 'spliced':
        // A job's later run does not know what its first has kept. After two edits, no content fits the first.
        if (change?.before && change.before.content === undefined) change.spliced ??= { splice: frame.splice };
        break;
      case 'after':
        if (change) change.after = { node: frame.node };
        if (change?.spliced && change.before?.content === undefined) change.spliced.left ??= frame.node?.content;
        for (const state of frame.states) change?.states.add(state);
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
      case 'reaction':
        run.reactions.push(frame);
        break;
      case 'irreversible':
        run.irreversible.add(frame.state);
    }
  }
  return run;
}
