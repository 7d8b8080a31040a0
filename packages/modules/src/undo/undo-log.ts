// What undos have done, in a file beside each record. Its entries are a stored format: `(moving-back NUMBER INODE)` and
// `(moved-back NUMBER)` for a rename, and `(period FROM TO)` for the run and for each undo of it. Others mean nothing.
import { appendFileSync, readFileSync, statSync } from 'node:fs';
import { ifPossible, unlessMissingSync } from '@brine/runtime';
import { messageOf } from '@brine/value';
import { CUT_OFF_MS } from './candidates.ts';
import type { Rename, RenameFates } from './changes.ts';
import { type Configured, runPath, undoLogPath, undoLogs } from './folder.ts';
import { statsAt } from './nodes.ts';
import type { RecordReader } from './record.ts';

/** The times of a file lag behind the clock by up to one tick of the kernel. */
const TICK_MS = 10;

type Numbered = Pick<Rename, 'number' | 'source' | 'destination'>;

/** An entry that was cut short lacks its bracket. */
function entriesOf(path: string, kind: string): number[][] {
  const text = unlessMissingSync(() => readFileSync(path, 'utf8')) ?? '';
  const entries = text.matchAll(new RegExp(`\\(${kind} ([\\d. ]+)\\)`, 'g'));
  return Array.from(entries, ([, numbers = '']) => numbers.split(' ').map(Number));
}

/** Of those with one beginning, the last counts. */
const periodsOf = (path: string): [number, number][] => [
  ...new Map(entriesOf(path, 'period').map(([from = 0, to = 0]) => [from, to])),
];

export class UndoLog implements RenameFates {
  /** When the run last wrote to its record, and when it has surely made its last change. */
  readonly writtenAt: number;
  readonly endedAt: number;
  readonly #context: Configured;
  readonly #jid: string;
  readonly #path: string;
  readonly #isFinished: boolean;
  readonly #tried: number[][];
  readonly #movedBack: number[];
  #periods: [number, number][] | undefined;
  #acting: { from: number; to: number } | undefined;

  constructor(context: Configured, jid: string, { writtenAt, isFinished }: RecordReader) {
    this.#context = context;
    this.#jid = jid;
    this.#path = undoLogPath(context, jid);
    this.#isFinished = isFinished;
    this.writtenAt = writtenAt;
    this.endedAt = isFinished ? writtenAt : writtenAt + CUT_OFF_MS;
    this.#tried = entriesOf(this.#path, 'moving-back');
    this.#movedBack = entriesOf(this.#path, 'moved-back').flat();
  }

  /** Whether a change at this time was one of an undo, or of a run that has been undone. */
  isUndone(time: number): boolean {
    this.#periods ??= undoLogs(this.#context).flatMap(periodsOf);
    return this.#periods.some(([from, to]) => from <= time && time <= to);
  }

  /** An undo that could not note its steps could not be repeated, should it stop halfway. */
  whyUnwritable(): string | undefined {
    try {
      this.#add('writable');
      return undefined;
    } catch (error) {
      return `Left alone: the undo cannot be noted. ${messageOf(error)}`;
    }
  }

  isMovedBack({ number, source, destination }: Numbered): boolean {
    if (this.#movedBack.includes(number)) return true;
    // An undo may have been cut off right after the rename.
    const isDone = this.#tried.some(
      ([tried, ino]) => tried === number && statsAt(source)?.ino === ino && !statsAt(destination),
    );
    if (isDone) this.#noteMovedBack(number);
    return isDone;
  }

  isUnmade(rename: Rename): boolean {
    const isUnmade = !this.#isFinished && statsAt(rename.source)?.ino === rename.ino;
    // The undo may remove the folder, and a second one would then miss it.
    if (isUnmade) ifPossible(() => this.#noteMovedBack(rename.number));
    return isUnmade;
  }

  async movingBack({ number, destination }: Numbered, move: () => Promise<void>): Promise<void> {
    this.#add(`moving-back ${number} ${statsAt(destination)?.ino}`);
    await move();
    this.#noteMovedBack(number);
  }

  /** The period reaches ahead, in case this undo is killed. */
  noteActing(): void {
    const now = Date.now();
    if (this.#acting && this.#acting.to - now > CUT_OFF_MS / 2) return;
    this.#acting = { from: this.#acting?.from ?? now - TICK_MS, to: now + CUT_OFF_MS };
    this.#notePeriod(this.#acting.from, this.#acting.to);
  }

  noteEnd(): void {
    if (this.#acting) this.#notePeriod(this.#acting.from, Date.now() + 1);
  }

  /** For a run of which nothing was left alone. */
  noteUndone(): void {
    const run = statSync(runPath(this.#context, this.#jid), { throwIfNoEntry: false });
    if (run) this.#notePeriod(run.mtimeMs, this.writtenAt);
  }

  #noteMovedBack(number: number): void {
    this.#add(`moved-back ${number}`);
    this.#movedBack.push(number);
  }

  /** If this fails, as on a full disk, a later undo only leaves more alone. */
  #notePeriod(from: number, to: number): void {
    ifPossible(() => this.#add(`period ${from} ${to}`));
  }

  #add(entry: string): void {
    appendFileSync(this.#path, `(${entry})\n`, { mode: 0o600, flush: true });
  }
}
