import type { TargetStatus } from '@brine/cache';
import type { Follower } from '../cluster/follow.ts';
import type { Services } from '../services.ts';
import { chunkKey, toReport } from './history.ts';

/** Brings what other masters have stored about a job to its driver and its watchers here. */
export function reportsFromOthers({ records, jobs, watchers, history }: Services): Follower {
  async function pass(jid: string, id: string, status: TargetStatus): Promise<void> {
    const isSmall = status.state === 'returned' && status.chunks === 1 && watchers.isWatched(jid);
    const result = isSmall ? await records.results.get(chunkKey(jid, id, 0)) : undefined;
    // A driver knows its own delivery statuses better than the store does.
    if ('at' in status || !jobs.drives(jid)) watchers.post(jid, [{ ...toReport(id, status), result }]);
    if ('at' in status) jobs.reported(jid, id, status);
  }
  const matters = (jid: string, id: string): boolean =>
    jobs.drives(jid) ? jobs.isAwaited(jid, id) : watchers.isWatched(jid);

  async function readTarget(key: string): Promise<void> {
    const [jid = '', id = ''] = key.split('/');
    if (!matters(jid, id)) return;
    const resultStatus = await records.resultStatuses.get(key);
    const status = resultStatus ?? (jobs.drives(jid) ? undefined : await records.deliveryStatuses.get(key));
    if (status) await pass(jid, id, status);
  }

  return {
    tables: [records.deliveryStatuses, records.resultStatuses],
    changed: (keys) => Promise.all(keys.map(readTarget)),
    async rebuild() {
      for (const jid of new Set([...jobs.driven(), ...watchers.watched()])) {
        const statuses = [...(await history.statuses(jid))].filter(([id]) => matters(jid, id));
        await Promise.all(statuses.map(([id, status]) => pass(jid, id, status)));
      }
    },
  };
}
