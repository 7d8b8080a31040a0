import type { Records, TargetStatus } from '@brine/cache';
import type { Follower } from '../cluster/follow.ts';
import type { DrivenJobs } from './driven.ts';
import { chunkKey, type History, isResultStatus, toReport } from './history.ts';
import type { JobWatchers } from './watchers.ts';

interface ReportParts {
  records: Records;
  driven: Pick<DrivenJobs, 'drives' | 'jids' | 'isAwaited' | 'reported'>;
  watchers: Pick<JobWatchers, 'isWatched' | 'watched' | 'post'>;
  history: Pick<History, 'statuses'>;
}

/** Brings what other masters have stored about a job to its driver and its watchers here. */
export function reportsFromOthers({ records, driven, watchers, history }: ReportParts): Follower {
  async function pass(jid: string, id: string, status: TargetStatus): Promise<void> {
    const isSmall = status.state === 'returned' && status.chunks === 1 && watchers.isWatched(jid);
    const result = isSmall ? await records.results.get(chunkKey(jid, id, 0)) : undefined;
    // A driver knows its own delivery statuses better than the store does.
    if (isResultStatus(status) || !driven.drives(jid)) watchers.post(jid, [{ ...toReport(id, status), result }]);
    if (isResultStatus(status)) driven.reported(jid, id, status);
  }
  const matters = (jid: string, id: string): boolean =>
    driven.drives(jid) ? driven.isAwaited(jid, id) : watchers.isWatched(jid);

  async function readTarget(key: string): Promise<void> {
    const [jid = '', id = ''] = key.split('/');
    if (!matters(jid, id)) return;
    const resultStatus = await records.resultStatuses.get(key);
    const status = resultStatus ?? (driven.drives(jid) ? undefined : await records.deliveryStatuses.get(key));
    if (status) await pass(jid, id, status);
  }

  return {
    tables: [records.deliveryStatuses, records.resultStatuses],
    changed: (keys) => Promise.all(keys.map(readTarget)),
    async rebuild() {
      for (const jid of new Set([...driven.jids(), ...watchers.watched()])) {
        const statuses = [...(await history.statuses(jid))].filter(([id]) => matters(jid, id));
        await Promise.all(statuses.map(([id, status]) => pass(jid, id, status)));
      }
    },
  };
}
