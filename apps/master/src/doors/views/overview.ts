import { KeyRing } from '@brine/cache';
import type { Views } from '@brine/protocol/views';
import { timeOfJid } from '../../cluster/clock.ts';
import { countTargets } from '../../jobs/index/counts.ts';
import { unindexedJobs } from '../../jobs/index/indexer.ts';
import { candidates, jidAt } from '../../jobs/index/search.ts';
import { EVERY, FAILED } from '../../jobs/index/terms.ts';
import { Postings } from '../../jobs/postings.ts';
import { planRows } from './changes.ts';
import { memory } from './memory.ts';
import { minionRows } from './minions.ts';
import type { Query } from './query.ts';
import type { Viewer } from './viewer.ts';

const HOUR_MS = 3_600_000;
const HOURS = 24;
const MAX_ROLLOUTS = 20;
/** How long the jobs of a restricted user are checked, one by one. */
const COUNTING_MS = 400;
const RECOUNT_MS = 600_000;

/** How many jobs each hour has. One that is over only loses them, as the history is pruned. */
const counted = memory<{ counts?: Map<string, number> }>(1);

const hourOf = (jid: string): string => jid.slice(0, 10);

async function countByHour(oldest: string, postings: Postings, unindexed: Set<string>): Promise<Map<string, number>> {
  const indexed = (await postings.since(EVERY, oldest)).filter((jid) => !unindexed.has(jid));
  const counts = new Map<string, number>();
  for (const jid of [...indexed, ...unindexed]) {
    if (jid >= oldest) counts.set(hourOf(jid), (counts.get(hourOf(jid)) ?? 0) + 1);
  }
  return counts;
}

/** Those that are paused, and those of the last day that halted by themselves. */
async function stalledRollouts({ context }: Viewer): Promise<Views['overview']['rollouts']> {
  const { records, limits } = context;
  const stalled = new Map<string, string | undefined>();
  for await (const { key, value } of records.rollouts.rows('', jidAt(Date.now() - HOURS * HOUR_MS, '000'))) {
    if (value.halted && !value.aborted) stalled.set(key, value.halted);
  }
  for await (const { key, value } of records.openJobs.rows()) {
    const state = await records.rollouts.get(key);
    if (!state?.halted && !value.aborted && (state ?? value).paused) stalled.set(key, undefined);
  }
  const rollouts: Views['overview']['rollouts'] = [];
  for (const [jid, halted] of [...stalled].sort(([a], [b]) => (a < b ? 1 : -1))) {
    const summary = (await limits.seesJob(jid)) ? await records.jobs.get(jid) : undefined;
    if (!summary) continue;
    const fun = summary.calls.map((call) => call.fun).join();
    const why = halted ?? 'It waits to be resumed or aborted.';
    if (rollouts.push({ jid, fun, why, isHalted: halted !== undefined }) === MAX_ROLLOUTS) break;
  }
  return rollouts;
}

async function waitingKeys(viewer: Viewer): Promise<Views['overview']['keys']> {
  if (!viewer.mayCall('wheel', 'key.list_all')) return undefined;
  const all = await new KeyRing(viewer.context.records).list();
  return {
    pending: all.filter(({ state }) => state === 'pending').length,
    denied: all.filter(({ state }) => state === 'denied').length,
    unapproved: all.filter(({ unapproved }) => unapproved).length,
  };
}

export async function overview(_: Query, viewer: Viewer): Promise<Views['overview']> {
  const rows = await minionRows(viewer.visible(viewer.context.roster.ids()), viewer);
  const minions = { all: rows.length, online: 0, offline: 0, clean: 0, drifted: 0, failed: 0, unchecked: 0 };
  for (const { online, verdict } of rows) {
    minions[online ? 'online' : 'offline']++;
    minions[verdict]++;
  }
  const plans = (await planRows(viewer)).filter(({ status }) => status === 'unapproved' || status === 'ready');
  return { minions, plans, keys: await waitingKeys(viewer), rollouts: await stalledRollouts(viewer) };
}

/** It counts the keys of the index, and so reads no job that has been indexed. */
export async function activity(_: Query, viewer: Viewer): Promise<Views['activity']> {
  const { records, history, limits } = viewer.context;
  const now = Date.now();
  const start = (Math.floor(now / HOUR_MS) - HOURS + 1) * HOUR_MS;
  const hours = Array.from({ length: HOURS }, (_, index) => ({ at: start + index * HOUR_MS, jobs: 0, failed: 0 }));
  const byHour = new Map(hours.map((hour) => [hourOf(jidAt(hour.at, '')), hour]));
  const oldest = jidAt(start, '000');
  const unindexed = await unindexedJobs(records);
  const postings = await Postings.open(records);
  const failed = new Set(await postings.since(FAILED, oldest));
  const deadline = performance.now() + COUNTING_MS;
  let since: number | undefined;
  async function* seen(): AsyncGenerator<string> {
    const user = viewer.seesOnlyOwn ? viewer.name : undefined;
    for await (const { jid } of candidates(records, { user, since: start })) {
      if (performance.now() > deadline) {
        since = timeOfJid(jid);
        return;
      }
      if (await limits.seesJob(jid)) yield jid;
    }
  }

  if (viewer.seesAll) {
    const day = counted(String(Math.floor(now / RECOUNT_MS)), () => ({}));
    day.counts ??= await countByHour(oldest, postings, unindexed);
    const latest = await countByHour(jidAt(start + (HOURS - 1) * HOUR_MS, '000'), postings, unindexed);
    for (const [name, hour] of byHour) hour.jobs = latest.get(name) ?? day.counts.get(name) ?? 0;
  }
  for await (const jid of viewer.seesAll ? new Set([...failed, ...unindexed]) : seen()) {
    const hour = byHour.get(hourOf(jid));
    if (!hour) continue;
    if (!viewer.seesAll) hour.jobs++;
    const isRead = unindexed.has(jid);
    hour.failed += Number(isRead ? countTargets((await history.statuses(jid)).values()).failed > 0 : failed.has(jid));
  }
  return { hours, since };
}
