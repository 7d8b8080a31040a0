import type { DeliveryStatus } from '@brine/cache';
import type { Submission } from '@brine/protocol/admin';
import { describeFault, type Logger, pause } from '@brine/runtime';
import { Dict, isDict } from '@brine/value';
import { retryStore } from '../cluster/retry.ts';
import type { MinionLinks } from '../fleet/links.ts';
import type { Roster } from '../fleet/roster.ts';
import type { DrivenJobs } from './driven.ts';
import { awaitJob, ResultReader } from './gather.ts';
import type { History } from './history.ts';
import type { JobWatchers } from './watchers.ts';

/** Most results arrive within this time, and the minions that are left are asked together. */
const GATHER_MS = 3000;
/** Longer than a minion's longest pause between attempts to hand over a result. */
const RETRY_MS = 12_000;
const QUESTION = { fun: 'saltutil.running', args: [], kwargs: new Dict() };
const MISSING: DeliveryStatus = {
  state: 'lost',
  started: true,
  detail:
    'The job ran, but its result is not in the store, which may have been restored from a backup. ' +
    'If the result arrives later, it will be stored.',
};

interface AuditParts {
  roster: Pick<Roster, 'get'>;
  links: Pick<MinionLinks, 'isOnline'>;
  driven: Pick<DrivenJobs, 'isAwaited' | 'giveUp'>;
  watchers: Pick<JobWatchers, 'watch'>;
  history: Pick<History, 'read' | 'chunk'>;
  log: Logger;
  submit(submission: Submission, matched: string[], user: string): Promise<{ jid: string }>;
}

/**
 * A minion of 0.1.0 says that it has a job even when it has handed over the result, which a restore may since have
 * lost. So one that has a job which this master took up from the store is asked what it is still running.
 */
export class ResultAudit {
  readonly #parts: AuditParts;
  #suspects: { jid: string; id: string }[] = [];

  constructor(parts: AuditParts) {
    this.#parts = parts;
  }

  add(jid: string, id: string): void {
    const { roster, log } = this.#parts;
    if (roster.get(id)?.compact.grains?.get('brineversion') !== '0.1.0') return;
    this.#suspects.push({ jid, id });
    // The first suspect starts the audit that the others join.
    if (this.#suspects.length > 1) return;
    this.#audit().catch((error) => log.error(`Minions could not be asked about their jobs: ${describeFault(error)}`));
  }

  async #audit(): Promise<void> {
    const { links, driven, history, submit, log } = this.#parts;
    await pause(GATHER_MS);
    const suspects = this.#suspects.splice(0).filter(({ jid, id }) => driven.isAwaited(jid, id));
    const ids = [...new Set(suspects.map(({ id }) => id))];
    if (ids.length === 0) return;
    const answers = await retryStore(log, 'A question to minions is', async () => {
      const question = { target: ids, targetType: 'list', calls: [QUESTION], graceSeconds: 0, watch: false };
      const { jid } = await submit(question, ids, 'salt-master');
      return new ResultReader(history).answers(jid, await awaitJob(jid, this.#parts));
    });
    const running = new Map(answers.map(({ id, value }) => [id, value]));
    await pause(RETRY_MS);
    for (const { jid, id } of suspects) {
      // A minion that gave no list has lost its link, and is asked again when it is back.
      const listed = running.get(id);
      if (!Array.isArray(listed) || !links.isOnline(id)) continue;
      if (!listed.some((job) => isDict(job) && job.get('jid') === jid)) driven.giveUp(jid, id, MISSING);
    }
  }
}
