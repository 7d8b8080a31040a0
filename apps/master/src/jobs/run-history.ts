import { type Call, type Condition, commitInParts, type Records, type ResultStatus } from '@brine/cache';
import type { MasterConfig } from '@brine/config';
import { CHUNK_BYTES } from '@brine/protocol';
import { describeFault, type Logger, nextJid } from '@brine/runtime';
import { messageOf, str, type Value } from '@brine/value';
import { pack } from '@brine/value/codec';
import type { SameCommit } from '../cluster/claims.ts';
import { dismissed, type Membership } from '../cluster/membership.ts';
import { retryStore } from '../cluster/retry.ts';
import { sweepAfterLosses } from '../cluster/sweep.ts';
import { chunkKey, type History, targetKey, toReport } from './history.ts';
import type { JobWatchers } from './watchers.ts';

interface RunHistoryParts {
  config: MasterConfig;
  records: Records;
  membership: Pick<Membership, 'id' | 'isAlive' | 'learnOf' | 'on'>;
  history: Pick<History, 'closeJob'>;
  watchers: Pick<JobWatchers, 'post'>;
  log: Logger;
}

/** Keeps the master's own runs in the job history, each as a job whose one target is the master. */
export class RunHistory {
  readonly #parts: RunHistoryParts;
  readonly #id: string;

  constructor(parts: RunHistoryParts) {
    this.#parts = parts;
    this.#id = str(parts.config.opts.get('id') ?? null);
  }

  /** Gives the run its jid. */
  async open(masked: Call, user: string, sameCommit?: SameCommit): Promise<string> {
    const { records, membership } = this.#parts;
    for (const calls = [masked]; ; ) {
      const jid = nextJid();
      const writes = [
        records.jobs.put(jid, { at: Date.now(), user, calls, target: this.#id, targetType: 'list' }),
        records.specs.put(jid, { calls, targets: [[this.#id, { state: 'running' }]], graceSeconds: 0 }),
        records.openRuns.put(jid, { owner: membership.id, id: this.#id, user }),
        ...(sameCommit?.writes ?? []),
      ];
      if (await records.store.commit(writes, [records.jobs.unchanged(jid), ...(sameCommit?.conditions ?? [])]))
        return jid;
      if (!(await records.jobs.get(jid))) throw dismissed();
    }
  }

  async close(jid: string, result: Value, retcode: number, outputter: string | undefined): Promise<void> {
    const { records, log } = this.#parts;
    const packed = pack(result);
    const writes = Array.from({ length: Math.ceil(packed.length / CHUNK_BYTES) }, (_, index) =>
      records.results.put(
        chunkKey(jid, this.#id, index),
        packed.subarray(index * CHUNK_BYTES, (index + 1) * CHUNK_BYTES),
      ),
    );
    const size = packed.length;
    const resultStatus: ResultStatus = {
      state: 'returned',
      at: Date.now(),
      retcode,
      outputter,
      size,
      chunks: writes.length,
    };
    await retryStore(log, "A runner's result is", async () => {
      await commitInParts(records.store, writes);
      await this.#settle(jid, this.#id, resultStatus);
    }).catch(async (error) => {
      const detail = `The run ended, but its result could not be stored: ${messageOf(error)}`;
      log.error(`The result of run ${jid} could not be stored: ${describeFault(error)}`);
      await retryStore(log, "A runner's end is", () =>
        this.#settle(jid, this.#id, { state: 'lost', at: Date.now(), detail }),
      );
    });
  }

  /** From now on, a run whose master is gone is marked as lost. */
  watchForOrphans(): void {
    const { records, membership } = this.#parts;
    const sweep = async (): Promise<void> => {
      for await (const row of records.openRuns.rows()) {
        await membership.learnOf(row.value.owner);
        if (membership.isAlive(row.value.owner)) continue;
        const detail = 'The master stopped during the run. It is not run again.';
        await this.#settle(row.key, row.value.id, { state: 'lost', at: Date.now(), detail }, [
          records.openRuns.unchanged(row.key, row),
        ]);
      }
    };
    void sweepAfterLosses(this.#parts, 'Runs without a master', sweep)();
  }

  async #settle(jid: string, id: string, resultStatus: ResultStatus, conditions: Condition[] = []): Promise<void> {
    const { records, history, watchers } = this.#parts;
    const writes = [
      records.resultStatuses.put(targetKey(jid, id), resultStatus),
      records.openRuns.delete(jid),
      history.closeJob(jid, 'size' in resultStatus ? resultStatus.size : 0, 1),
    ];
    if (await records.store.commit(writes, conditions)) watchers.post(jid, [toReport(id, resultStatus)]);
  }
}
