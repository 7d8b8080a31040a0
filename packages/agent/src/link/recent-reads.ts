import { type Answer, type Reading, readingOf } from '@brine/files';
import { MAX_READINGS, revisionOf } from '@brine/protocol';

/** So that runs of different states, taken in turn, all stay warm. */
const KEPT_FOR_RUNS = 5;
const MAX_CONTENT_BYTES = 8 * 2 ** 20;

/** What the recent state runs read. None of it is used before the master has said what changed. */
export class RecentReads {
  readonly answers: ReadonlyMap<string, Answer>;
  readonly readings: Reading[];
  readonly revision: string;
  readonly #ages: ReadonlyMap<string, number>;

  constructor(answers = new Map<string, Answer>(), ages = new Map<string, number>(), alike?: RecentReads) {
    this.answers = answers;
    this.#ages = ages;
    this.readings = alike?.readings ?? [...answers.keys()].sort().map((key) => readingOf(answers.get(key) as Answer));
    this.revision = alike?.revision ?? revisionOf(this.readings);
  }

  /** The memory after a run that `used` some of the answers that it had. */
  after(current: ReadonlyMap<string, Answer>, used: ReadonlySet<string>): RecentReads {
    const answers = new Map<string, Answer>();
    const ages = new Map<string, number>();
    let room = MAX_CONTENT_BYTES;
    for (const key of new Set([...used, ...this.answers.keys()])) {
      const answer = current.get(key);
      const age = used.has(key) ? 0 : (this.#ages.get(key) ?? 0) + 1;
      if (!answer || age >= KEPT_FOR_RUNS || answers.size >= MAX_READINGS) continue;
      room -= answer.content?.length ?? 0;
      answers.set(key, room < 0 && answer.content ? { ...answer, content: undefined } : answer);
      ages.set(key, age);
    }
    const same =
      answers.size === this.answers.size && [...answers].every(([key, answer]) => this.answers.get(key) === answer);
    return new RecentReads(answers, ages, same ? this : undefined);
  }
}
