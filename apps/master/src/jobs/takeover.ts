import type { OpenJob, Records, Row } from '@brine/cache';
import { describeFault, type Logger } from '@brine/runtime';
import type { Membership } from '../cluster/membership.ts';
import { isTransient } from '../cluster/retry.ts';
import { sweepAfterLosses } from '../cluster/sweep.ts';
import type { DrivenJobs } from './driven.ts';
import type { Jobs } from './jobs.ts';
import type { JobSpecs } from './specs.ts';
import type { JobWatchers } from './watchers.ts';

const UNCONFIRMED = 'The store failed while the job was being recorded, so it was cancelled. It did not run here.';
const VANISHED =
  'The store no longer has the job: it was emptied, or restored from a backup. ' +
  'If the minion still has the result, it is stored under a new jid.';

interface TakeoverParts {
  records: Records;
  membership: Pick<Membership, 'id' | 'fence' | 'isAlive' | 'learnOf' | 'on'>;
  driven: Pick<DrivenJobs, 'drives'>;
  jobs: Pick<Jobs, 'adopt'>;
  specs: Pick<JobSpecs, 'forgetAll'>;
  watchers: Pick<JobWatchers, 'watched' | 'giveUp'>;
  log: Logger;
}

/** Sees to it that every open job has a master that drives it, and that nobody waits for one that the store has lost. */
export function takeOverJobs(parts: TakeoverParts): Promise<void> {
  const { records, membership, driven, jobs, specs, watchers, log } = parts;
  const { openJobs, store } = records;
  const claimed = new Set<string>();

  async function takeOver(row: Row<OpenJob>): Promise<void> {
    const { key: jid, value } = row;
    const isOwn = value.owner === membership.id;
    await membership.learnOf(value.owner);
    if (driven.drives(jid) || (!isOwn && membership.isAlive(value.owner))) return;
    const fence = membership.fence();
    if (!isOwn) claimed.add(jid);
    const claim = openJobs.put(jid, { ...value, owner: membership.id });
    if (await store.commit([claim], [openJobs.unchanged(jid, row), fence])) {
      // One of its own that this master does not drive is one whose submitter was told that it had failed.
      await jobs.adopt(jid, value, fence, claimed.has(jid) ? undefined : UNCONFIRMED);
    }
    claimed.delete(jid);
  }

  async function sweep(): Promise<void> {
    for await (const row of openJobs.rows()) {
      await takeOver(row).catch((error) => {
        if (isTransient(error)) throw error;
        log.error(`Job ${row.key} cannot be resumed: ${describeFault(error)}`);
      });
    }
    for (const jid of watchers.watched()) {
      if (!driven.drives(jid) && !(await records.jobs.get(jid))) watchers.giveUp(jid, VANISHED);
    }
  }

  membership.on('gone', (master) => {
    if (master === membership.id) specs.forgetAll();
  });
  return sweepAfterLosses(parts, 'Jobs without a master', sweep)();
}
