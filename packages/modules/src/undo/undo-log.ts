// What undos have done, in a file beside each record. Its entries are a stored format:
// `(moved-back NUMBER)` for a rename, and `(period FROM TO)` for the run and for each undo of it.
import { appendFileSync, readFileSync, statSync } from 'node:fs';
import { ifPossible, unlessMissingSync } from '@brine/runtime';
import { CUT_OFF_MS } from './candidates.ts';
import { type Configured, runPath, undoLogPath, undoLogs } from './folder.ts';
import type { RecordReader } from './record.ts';

/** The times of a file lag behind the clock by up to one tick of the kernel. */
const TICK_MS = 10;

/** An entry that was cut short lacks its bracket. */
function entriesOf(path: string, kind: string): number[][] {
  const text = unlessMissingSync(() => readFileSync(path, 'utf8')) ?? '';
  const entries = text.matchAll(new RegExp(`\\(${kind} ([\\d. ]+)\\)`, 'g'));
  return Array.from(entries, ([, numbers = '']) => numbers.split(' ').map(Number));
}

export class UndoLog {
  /** When the run last wrote to its record, and when it has surely made its last change. */
  readonly writtenAt: number;
  readonly endedAt: number;
  /** The numbers of the run's renames that are reversed. */
  readonly movedBack: number[];
  readonly #context: Configured;
  readonly #jid: string;
  readonly #begunAt = Date.now();
  #periods: number[][] | undefined;

  constructor(context: Configured, jid: string, { writtenAt, isFinished }: RecordReader) {
    this.#context = context;
    this.#jid = jid;
    this.writtenAt = writtenAt;
    this.endedAt = isFinished ? writtenAt : writtenAt + CUT_OFF_MS;
    this.movedBack = entriesOf(undoLogPath(context, jid), 'moved-back').flat();
  }

  /** Whether a change at this time was one of an undo, or of a run that has been undone. */
  isUndone(time: number): boolean {
    this.#periods ??= undoLogs(this.#context).flatMap((path) => entriesOf(path, 'period'));
    return this.#periods.some(([from = 0, to = 0]) => from <= time && time <= to);
  }

  noteMovedBack(number: number): void {
    this.#add(`(moved-back ${number})`);
    this.movedBack.push(number);
  }

  /** If this fails, as on a full disk, the undo of an earlier run only leaves more alone. */
  noteUndone(): void {
    ifPossible(() => {
      const startedAt = statSync(runPath(this.#context, this.#jid)).mtimeMs;
      this.#add(`(period ${startedAt} ${this.writtenAt}) (period ${this.#begunAt - TICK_MS} ${Date.now() + 1})`);
    });
  }

  #add(entries: string): void {
    appendFileSync(undoLogPath(this.#context, this.#jid), `${entries}\n`, { mode: 0o600, flush: true });
  }
}
