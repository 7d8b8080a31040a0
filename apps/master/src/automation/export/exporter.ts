import { commitInParts, type Exported, type Records, type Row } from '@brine/cache';
import { EXPORT_DATABASES, type MasterConfig, returnersOf } from '@brine/config';
import { Backoff, type Logger, nextJid, pause, Secrets, within } from '@brine/runtime';
import { Dict, messageOf, type Value } from '@brine/value';
import type { Membership } from '../../cluster/membership.ts';
import { OUTBOX_PAGE_ROWS, type Outbox, outboxKey } from '../../jobs/outbox.ts';
import type { Run } from '../runs/origin.ts';
import type { MasterWorkers } from '../runs/workers.ts';
import type { Destination, Outgoing } from './destination.ts';
import { ownReturner } from './own-returner.ts';
import { SqlDestination } from './sql.ts';

const BATCH = { entries: 256, bytes: 4 * 2 ** 20 };
const POLL_MS = 500;
const PRUNE_EVERY_MS = 10 * 60_000;
const WORKER_MS = 120_000;
const STOP_MS = 3000;
/** An entry that is rejected this often goes to the end of the line, so that it holds up no other. */
const MAX_REJECTIONS = 5;

interface ExporterParts {
  config: MasterConfig;
  records: Records;
  membership: Pick<Membership, 'leads'>;
  outbox: Pick<Outbox, 'returners' | 'freed'>;
  workers: Pick<MasterWorkers, 'run'>;
  log: Logger;
}

/** Moves one returner's entries from the outbox to its destination. Only the leading master does. */
class Exporter {
  readonly #returner: string;
  readonly #destination: Destination;
  readonly #parts: ExporterParts;
  /** Halved at a rejection, which singles out the entry that is to blame. */
  #batchSize = BATCH.entries;
  #rejections = 0;
  #pruneAt = 0;

  constructor(returner: string, destination: Destination, parts: ExporterParts) {
    this.#returner = returner;
    this.#destination = destination;
    this.#parts = parts;
  }

  async run(signal: AbortSignal): Promise<void> {
    const { membership, log } = this.#parts;
    const backoff = new Backoff(200, 10_000);
    let isFailing = false;
    while (!signal.aborted) {
      try {
        if (membership.leads && (await this.#isWaiting())) {
          if (!(await this.#send())) continue;
          if (isFailing) log.warning(`The export to ${this.#returner} works again`);
          isFailing = false;
          backoff.reset();
          continue;
        }
        if (membership.leads) await this.#pruneIfDue();
        this.#destination.rest();
        await pause(POLL_MS, signal);
      } catch (error) {
        isFailing = true;
        log.error(`The export to ${this.#returner} failed, and is kept for another try: ${messageOf(error)}`);
        this.#destination.rest();
        await backoff.wait(signal);
      }
    }
    this.#destination.rest();
  }

  async #isWaiting(): Promise<boolean> {
    const { store, outbox } = this.#parts.records;
    return (await store.list(outbox.name, { prefix: `${this.#returner}/`, limit: 1 })).length > 0;
  }

  /** False if a smaller batch is to be tried at once. */
  async #send(): Promise<boolean> {
    const { records, outbox } = this.#parts;
    const batch: Row<Exported>[] = [];
    const { count, rejection } = await this.#destination.write(() => this.#take(batch));
    const written = batch.slice(0, count);
    const removals = written.map(({ key }) => records.outbox.delete(key));
    await commitInParts(records.store, removals);
    for (const { size } of written) outbox.freed(size);
    const [rejected, ...untried] = batch.slice(count);
    if (rejection === undefined || !rejected) {
      this.#rejections = 0;
      this.#batchSize = Math.min(BATCH.entries, this.#batchSize * 2);
      return true;
    }
    this.#batchSize = Math.max(1, untried.length >> 1);
    if (untried.length > 0) return false;
    if (++this.#rejections >= MAX_REJECTIONS) {
      this.#rejections = 0;
      const { key, value } = rejected;
      await records.store.commit([records.outbox.delete(key), records.outbox.put(outboxKey(this.#returner), value)]);
    }
    throw new Error(rejection);
  }

  /** Fills `batch` with the oldest entries, and first records that they may be written from now on. */
  async #take(batch: Row<Exported>[]): Promise<Outgoing[]> {
    const { store, outbox, outboxMarks } = this.#parts.records;
    const mark = await outboxMarks.row(this.#returner);
    const tried = mark?.value ?? '';
    let bytes = 0;
    for await (const row of outbox.rows(`${this.#returner}/`, undefined, OUTBOX_PAGE_ROWS)) {
      bytes += row.size;
      if (batch.push(row) >= this.#batchSize || bytes >= BATCH.bytes) break;
    }
    const last = batch.at(-1)?.key ?? '';
    if (last > tried) await store.commit([outboxMarks.put(this.#returner, last)]);
    return batch.map(({ key, value }) => ({ ...value, inDoubt: key <= tried }));
  }

  async #pruneIfDue(): Promise<void> {
    const { config, log } = this.#parts;
    const isJobCache = returnersOf(config.settings.master_job_cache, config.settings).includes(this.#returner);
    if (!isJobCache || performance.now() < this.#pruneAt) return;
    this.#pruneAt = performance.now() + PRUNE_EVERY_MS;
    await this.#destination
      .prune()
      .catch((error) => log.error(`Old jobs could not be removed from ${this.#returner}: ${messageOf(error)}`));
  }
}

function destinationOf(returner: string, { config, workers, log }: ExporterParts): Destination {
  const newRun = (): Run => ({
    jid: nextJid(),
    user: 'salt-master',
    signal: AbortSignal.timeout(WORKER_MS),
    secrets: new Secrets(),
    untrustedInput: false,
    depth: 0,
  });
  const database = EXPORT_DATABASES.find((name) => name === returner);
  if (!database) return ownReturner(returner, async (work) => (await workers.run(work, newRun())).value);
  const lookUp = async (uri: string): Promise<Value> => {
    const call = { fun: 'sdb.get', args: [uri], kwargs: new Dict() };
    return (await workers.run({ kind: 'call', call, fenced: false }, newRun())).value;
  };
  return new SqlDestination(database, { config, lookUp, log });
}

/** Gives the call that stops the exports. What is left stays in the store. */
export function startExports(parts: ExporterParts): () => Promise<void> {
  const stop = new AbortController();
  const running = parts.outbox.returners.map((returner) =>
    new Exporter(returner, destinationOf(returner, parts), parts).run(stop.signal),
  );
  return async () => {
    stop.abort();
    await within(STOP_MS, Promise.all(running));
  };
}
