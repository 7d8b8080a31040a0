import { type Answer, keyOf, type Question } from '@brine/files';
import { isRefusal, Shared, Turns } from '@brine/runtime';
import type { JobLink } from './job-link.ts';

/** After this many requests for files, a job gets what lies near each, and then the rest of the tree too. */
const MISSES_BEFORE = { near: 2, wide: 5 };
/** An answer in bulk was worth its cost if this much of it was new. */
const USEFUL_SHARE = 0.1;
const PLAIN_PATH = /^(?!.*(^|\/)\.{0,2}(\/|$))/s;

interface Folder {
  names: ReadonlySet<string>;
  fetched: boolean;
}

/** By hash. The devices of a proxy mostly read the same files, and each remembers what it read. */
const contents = new Shared<Uint8Array>();

function withSharedContent(answer: Answer): Answer {
  const { info, content } = answer;
  if (!info || !content) return answer;
  // A view of a message would keep all of that message in memory, and copy it all to a worker.
  const isView = content.length < content.buffer.byteLength;
  const shared = contents.get(info.hash, () => (isView ? new Uint8Array(content) : content));
  return shared === content ? answer : { ...answer, content: shared };
}

/** The master's tree as one job knows it. No question is asked twice, and most are answered before they come up. */
export class TreeView {
  readonly answers = new Map<string, Answer>();
  /** The git revision that every request names. Set before the first. */
  revision: string | undefined;
  readonly #link: JobLink;
  readonly #folders = new Map<string, Map<string, Folder>>();
  readonly #turns = new Turns();
  #misses: number;
  /** The count of misses at which to ask for neighbours again, after an answer that brought next to nothing new. */
  #askAgainAt = 0;
  #misspent = 0;

  /** An `eager` view fetches in bulk from its first request on. */
  constructor(link: JobLink, eager: boolean) {
    this.#link = link;
    this.#misses = eager ? MISSES_BEFORE.near : 0;
  }

  learn(answers: Iterable<Answer>): void {
    for (const answer of answers) {
      const key = keyOf(answer);
      if (this.answers.has(key)) continue;
      this.answers.set(key, withSharedContent(answer));
    }
  }

  async answer(question: Question): Promise<Answer> {
    const key = keyOf(question);
    // Files wait for each other, since the first one's neighbours are likely to be the others.
    if (!this.answers.has(key)) {
      await this.#turns.take(question.kind === 'file' ? '' : key, async () => {
        if (!this.answers.has(key)) this.learn([await this.#fetch(question)]);
      });
    }
    return this.answers.get(key) as Answer;
  }

  async #fetch(question: Question): Promise<Answer> {
    const { kind, environment, path } = question;
    const { revision } = this;
    const place = { environment, path, revision };
    if (kind === 'environments')
      return { ...question, environments: await this.#link.ask('files.environments', { revision }) };
    const absent = this.#isAbsent(question);
    if (kind === 'list') {
      const empty = { files: [], folders: [], links: [] };
      return { ...question, listing: absent ? empty : await this.#link.ask('files.list', place) };
    }
    if (absent) return question;
    const [found] = await Promise.all([this.#link.ask('files.stat', place), this.#fetchNear(question)]);
    return { ...question, ...found };
  }

  async #fetchNear({ environment, path }: Question): Promise<void> {
    const folders = this.#folders.get(environment) ?? new Map<string, Folder>();
    // A file that a fetched folder lacks is a large one, and has no neighbours left to fetch.
    if (!PLAIN_PATH.test(path) || folders.get(path.split('/').slice(0, -1).join('/'))?.fetched) return;
    if (++this.#misses <= MISSES_BEFORE.near || this.#misses < this.#askAgainAt) return;
    const reach = this.#misses > MISSES_BEFORE.wide ? 'wide' : 'near';
    const fetched = [...folders].filter(([, folder]) => folder.fetched).map(([name]) => name);
    try {
      const nearby = await this.#link.ask('files.nearby', {
        environment,
        path,
        reach,
        fetched,
        revision: this.revision,
      });
      const before = this.answers.size;
      this.learn(nearby.answers);
      const isMisspent = reach === 'wide' && this.answers.size - before < nearby.answers.length * USEFUL_SHARE;
      if (isMisspent) this.#askAgainAt = this.#misses + 2 ** ++this.#misspent;
      for (const folder of nearby.folders) folders.set(folder.path, { ...folder, names: new Set(folder.names) });
      this.#folders.set(environment, folders);
    } catch (error) {
      if (!isRefusal(error, 'unknown-request')) throw error;
      this.#misses = -Infinity;
    }
  }

  /** True if a folder on the way is known not to hold the next step. */
  #isAbsent({ environment, path }: Question): boolean {
    const folders = this.#folders.get(environment);
    if (!folders || !PLAIN_PATH.test(path)) return false;
    const steps = path.split('/');
    return steps.some((step, depth) => folders.get(steps.slice(0, depth).join('/'))?.names.has(step) === false);
  }
}
