import type { StatusReport } from '@brine/protocol/admin';
import { Refusal } from '@brine/runtime';
import type { MinionAnswer } from '@brine/sdk';
import type { Value } from '@brine/value';
import { CodecError, unpackValue } from '@brine/value/codec';
import { type History, toReport } from './history.ts';
import type { JobWatchers } from './watchers.ts';

interface AwaitParts {
  watchers: Pick<JobWatchers, 'watch'>;
  history: Pick<History, 'read'>;
}

const UNDER_WAY: StatusReport['state'][] = ['queued', 'delivered', 'running'];

/** Where each target of a job stands, once all have ended or `signal` aborts. Any master may be driving it. */
export async function awaitJob(
  jid: string,
  { watchers, history }: AwaitParts,
  signal?: AbortSignal,
): Promise<StatusReport[]> {
  const latest = new Map<string, StatusReport>();
  const open = new Set<string>();
  let wake = (): void => {};
  const note = (report: StatusReport): void => {
    if (latest.get(report.id)?.state === 'returned') return;
    latest.set(report.id, report);
    if (UNDER_WAY.includes(report.state)) open.add(report.id);
    else if (open.delete(report.id) && open.size === 0) wake();
  };
  const unwatch = watchers.watch(jid, { reports: (news) => news.forEach(note), progress: () => {} });
  const onAbort = (): void => wake();
  signal?.addEventListener('abort', onAbort);
  try {
    const { targets } = await history.read(jid);
    // What was heard while the store was being read is newer.
    for (const [id, status] of targets) if (!latest.has(id)) note(toReport(id, status));
    while (open.size > 0 && !signal?.aborted) {
      await new Promise<void>((resolve) => {
        wake = resolve;
      });
    }
    return Array.from(targets, ([id, status]) => latest.get(id) ?? toReport(id, status));
  } finally {
    signal?.removeEventListener('abort', onAbort);
    unwatch();
  }
}

export const whyNoResult = ({ state, detail, inDoubt }: StatusReport): string =>
  `Minion did not return. [${detail ?? (state === 'offline' && !inDoubt ? 'Not connected' : state)}]`;

/** Puts results together in the master, which holds no more than `maxBytes` of them for one reader. */
export class ResultReader {
  readonly #history: Pick<History, 'chunk'>;
  readonly #maxBytes: number;
  #bytes = 0;

  constructor(history: Pick<History, 'chunk'>, maxBytes = 256 * 2 ** 20) {
    this.#history = history;
    this.#maxBytes = maxBytes;
  }

  async read({ jid, id, chunks }: { jid: string; id: string; chunks: number }, known?: Uint8Array): Promise<Value> {
    const parts: Uint8Array[] = [];
    for (let index = 0; index < chunks; index++) {
      const part = known ?? (await this.#history.chunk(jid, id, index));
      this.#bytes += part.length;
      if (this.#bytes > this.#maxBytes) {
        const advice = `See 'salt-run jobs.lookup_jid ${jid}'`;
        throw new Refusal(
          'too-large',
          `The job ran, but its results are over ${this.#maxBytes / 2 ** 20} MiB. ${advice}.`,
        );
      }
      parts.push(part);
    }
    return unpackValue(Buffer.concat(parts));
  }

  async answers(jid: string, reports: StatusReport[]): Promise<MinionAnswer[]> {
    const answers: MinionAnswer[] = [];
    for (const report of reports) answers.push(await this.#answer(jid, report));
    return answers;
  }

  async #answer(jid: string, report: StatusReport): Promise<MinionAnswer> {
    const { id, state, inDoubt, chunks = 1, retcode = 1, outputter, result } = report;
    if (state !== 'returned')
      return {
        id,
        state: state === 'offline' && !inDoubt ? 'absent' : 'unanswered',
        value: whyNoResult(report),
        retcode,
      };
    try {
      return { id, state, value: await this.read({ jid, id, chunks }, result), retcode, outputter };
    } catch (error) {
      if (!(error instanceof CodecError)) throw error;
      return { id, state: 'unanswered', value: `The minion's result cannot be read. ${error.message}`, retcode: 1 };
    }
  }
}

/** By the answer's text, since a stock minion gives it the return code of any failure. */
export const lacksFunction = (fun: string, result: Value | undefined): boolean =>
  typeof result === 'string' && result.startsWith(`'${fun}' is not available`);
