import { commitInParts, type LastHighstate, type Records, type Row, type Write } from '@brine/cache';
import { pack } from '@brine/value/codec';
import type { History } from '../history.ts';
import { Postings } from '../postings.ts';
import { countsKey, countTargets } from './counts.ts';
import { openStatesKey, summarise } from './highstates.ts';
import {
  actionsIn,
  FAILED,
  isHighstate,
  jobTerms,
  MAX_FILED_TARGETS,
  readResult,
  runsStates,
  tellsOfMinion,
} from './terms.ts';

const JOBS_AT_ONCE = 200;
const MINIONS_AT_ONCE = 50;
/** A larger list of open states is read from the result itself. */
const MAX_OPEN_BYTES = 64 * 1024;
const MIN_FREE_BYTES = 8 * 2 ** 20;
/** The thread is handed back after this long. */
const TURN_MS = 5;
/** What an entry takes in a store, beside its list of targets. */
const POSTING_BYTES = 150;

export type JobReader = Pick<History, 'statuses' | 'chunk'>;

/** Files closed jobs under their terms, some time after they have ended, and moves them to `indexedJobs`. */
class Batch {
  readonly #records: Records;
  readonly #history: JobReader;
  readonly #postings: Postings;
  readonly #writes: Write[] = [];
  readonly #highstates = new Map<string, LastHighstate>();
  #turnEnds = 0;

  constructor(records: Records, history: JobReader, postings: Postings) {
    this.#records = records;
    this.#history = history;
    this.#postings = postings;
  }

  /** Gives the bytes that it has added. */
  async index(rows: Row<number>[]): Promise<number> {
    const { store, closedJobs, indexedJobs } = this.#records;
    const filed = new Set<string>();
    const moves: Write[][] = [];
    let added = 0;
    for (const { key, value } of rows) {
      const jid = key.split('/')[1] ?? '';
      // A job is closed again by each late result, and the first of its rows to be pruned takes all of it.
      const { digests, bytes } = filed.has(jid) ? { digests: [], bytes: 0 } : await this.#file(jid);
      filed.add(jid);
      added += bytes;
      moves.push([closedJobs.delete(key), indexedJobs.put(key, { bytes: value + bytes, digests })]);
    }
    await this.#noteHighstates();
    await commitInParts(store, this.#writes);
    await Promise.all(moves.map((writes) => store.commit(writes)));
    return added;
  }

  async #noteHighstates(): Promise<void> {
    const { highstates, keys } = this.#records;
    const note = async ([id, last]: [string, LastHighstate]): Promise<void> => {
      const [known, key] = await Promise.all([highstates.get(id), keys.get(id)]);
      if (key && (known?.jid ?? '') <= last.jid) this.#writes.push(highstates.put(id, last));
    };
    const all = [...this.#highstates];
    for (let at = 0; at < all.length; at += MINIONS_AT_ONCE) {
      await this.#yieldThread();
      await Promise.all(all.slice(at, at + MINIONS_AT_ONCE).map(note));
    }
  }

  async #file(jid: string): Promise<{ digests: string[]; bytes: number }> {
    const { jobs, specs, results } = this.#records;
    const [summary, spec, statuses] = await Promise.all([jobs.get(jid), specs.get(jid), this.#history.statuses(jid)]);
    if (!summary) return { digests: [], bytes: 0 };
    const targets = new Map([...(spec?.targets ?? []), ...statuses]);
    const terms = new Map(jobTerms(summary, targets).map((term): [string, string[]] => [term, []]));
    const counts = countTargets(targets.values());
    if (counts.failed > 0) terms.set(FAILED, []);
    if (targets.size > MAX_FILED_TARGETS) this.#writes.push(results.put(countsKey(jid), pack(counts)));
    let bytes = 0;
    for (const [id, status] of runsStates(summary.calls) ? statuses : []) {
      if (!('at' in status)) continue;
      await this.#yieldThread();
      const result = status.state === 'returned' ? await readResult(this.#history, jid, id, status) : undefined;
      for (const term of new Set(actionsIn(summary.calls, result).flatMap((action) => action.terms))) {
        if (!terms.get(term)?.push(id)) terms.set(term, [id]);
        bytes += id.length + 1;
      }
      if (!isHighstate(summary.calls) || !(await tellsOfMinion(summary.calls, status, async () => result))) continue;
      const { summary: last, open } = summarise(jid, status, result);
      if ((this.#highstates.get(id)?.jid ?? '') <= jid) this.#highstates.set(id, last);
      const packed = open?.size ? pack(open) : undefined;
      if (!packed || packed.length > MAX_OPEN_BYTES) continue;
      this.#writes.push(results.put(openStatesKey(jid, id), packed));
      bytes += packed.length;
    }
    const digests: string[] = [];
    for (const [term, ids] of terms) {
      await this.#yieldThread();
      const digest = this.#postings.digestOf(term);
      digests.push(digest);
      this.#writes.push(this.#postings.put(digest, jid, ids));
    }
    return { digests, bytes: bytes + digests.length * POSTING_BYTES };
  }

  async #yieldThread(): Promise<void> {
    if (performance.now() < this.#turnEnds) return;
    await new Promise(setImmediate);
    this.#turnEnds = performance.now() + TURN_MS;
  }
}

/** Indexes the jobs that have waited longest. Gives the bytes added, or `undefined` if none was waiting. */
export async function indexSomeJobs(records: Records, history: JobReader): Promise<number | undefined> {
  const rows: Row<number>[] = [];
  let bytes = 0;
  for await (const row of records.closedJobs.rows()) {
    bytes += row.value;
    if (rows.push(row) === JOBS_AT_ONCE || bytes > 2 ** 24) break;
  }
  // The room that a full store has left is for jobs.
  if (rows.length === 0 || (await records.store.space()).free < MIN_FREE_BYTES) return undefined;
  return new Batch(records, history, await Postings.open(records)).index(rows);
}

/** The jobs that the index does not have yet, or not whole. In this order, a job that moves on meanwhile is not missed. */
export async function unindexedJobs({ openJobs, openRuns, closedJobs }: Records): Promise<Set<string>> {
  const jids = new Set<string>();
  for (const table of [openJobs, openRuns]) for await (const { key } of table.rows()) jids.add(key);
  for await (const { key } of closedJobs.rows()) jids.add(key.split('/')[1] ?? '');
  return jids;
}
