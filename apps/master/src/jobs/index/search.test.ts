import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Records, SqliteStore } from '@brine/cache';
import { Vault } from '@brine/crypto';
import { Dict, toValue } from '@brine/value';
import { pack } from '@brine/value/codec';
import { expect, it, onTestFinished } from 'vitest';
import { History } from '../history.ts';
import { indexSomeJobs } from './indexer.ts';
import { search } from './search.ts';

const START = Date.UTC(2026, 0, 1);
const jidAt = (at: number) => `${new Date(at).toISOString().replace(/\D/g, '')}000`;

/** Jobs as release 0.1.0 stored them, which is with no index. */
async function storedJobs() {
  const folder = mkdtempSync(join(tmpdir(), 'brine-index-'));
  const store = new SqliteStore(join(folder, 'store.sqlite'));
  onTestFinished(() => store.close().then(() => rmSync(folder, { recursive: true })));
  const { records } = await Records.open(store, new Vault(randomBytes(32)));
  const settings = { keep_jobs_seconds: 0, job_cache_max_bytes: 2 ** 30 };
  const parts = {
    indexSomeJobs: (from) => indexSomeJobs(records, from),
    specs: { forget() {} },
    membership: { leads: true },
    clock: Date,
    log: { warning() {}, error: console.error },
  };
  const history = new History({ ...parts, records, settings, watchers: { isWatchedAnywhere: () => false } } as never);
  const rows = [];
  const commits = [];
  for (let index = 0; index < 120; index++) {
    const at = START + index * 1000;
    const jid = jidAt(at);
    const user = ['ann', 'bob', 'sudo_ann'][index % 3];
    const fun = index % 4 === 0 ? 'test.ping' : 'state.apply';
    const ids = Array.from(
      { length: index % 50 === 1 ? 110 : 1 + (index % 3) },
      (_, n) => `web${(n + index) % (index % 50 === 1 ? 200 : 7)}`,
    );
    const calls = [{ fun, args: [], kwargs: new Dict() }];
    commits.push([
      records.jobs.put(jid, { at, user, calls, target: '*', targetType: 'glob' }),
      records.specs.put(jid, { calls, targets: ids.map((id) => [id, { state: 'delivered' }]), graceSeconds: 0 }),
      history.closeJob(jid, 100, ids.length),
    ]);
    for (const [n, id] of ids.entries()) {
      const result = (index + n) % 5 === 0 ? null : true;
      const path = `/etc/app${(index + n) % 2}/secret-name`;
      const changes = (index + n) % 7 === 0 ? {} : n === 1 ? { removed: path } : { diff: 'x' };
      const value = fun === 'test.ping' || { [`file_|-conf_|-${path}_|-managed`]: { result, changes, __sls__: 'app' } };
      commits.push([
        records.results.put(`${jid}/${id}/0`, pack(toValue(value))),
        records.resultStatuses.put(`${jid}/${id}`, { state: 'returned', at, retcode: 0, size: 100, chunks: 1 }),
      ]);
      rows.push({
        jid,
        at,
        id,
        user,
        fun,
        path: value !== true && result && (changes.diff || changes.removed) ? path : undefined,
        isRemoved: n === 1,
      });
    }
  }
  await Promise.all(commits.map((writes) => store.commit(writes)));
  const find = async (query, sees = async (_jid: string) => true) => {
    const found: string[] = [];
    for await (const { jid, id } of search({ records, history }, query, sees)) found.push(`${jid} ${id}`);
    return found;
  };
  rows.sort((a, b) => b.at - a.at || (a.id < b.id ? -1 : 1));
  return { records, store, settings, history, rows, find };
}

it('finds what a scan finds, before the jobs are indexed and after', async () => {
  const { records, history, rows, find } = await storedJobs();
  const cases = [
    [{}, () => true],
    [{ minion: 'web3' }, (row) => row.id === 'web3'],
    [{ minion: 'web150' }, (row) => row.id === 'web150'],
    [{ user: 'ann', function: 'state.*' }, (row) => row.user.endsWith('ann') && row.fun === 'state.apply'],
    [
      { user: 'bob', function: 'test.ping', minion: 'web4' },
      (row) => row.user === 'bob' && row.fun === 'test.ping' && row.id === 'web4',
    ],
    [{ path: '/etc/app1/secret-name', minion: 'web5' }, (row) => row.path?.includes('app1') && row.id === 'web5'],
    [{ path: '/etc/app1/secret-name/inside' }, (row) => row.path?.includes('app1') && row.isRemoved],
    [{ path: '/etc/app0/', state: 'app' }, (row) => row.path?.includes('app0')],
    [
      { state: 'conf', since: START + 9000, until: START + 51_000 },
      (row) => row.path && row.at >= START + 9000 && row.at <= START + 51_000,
    ],
  ] as const;
  for (const isIndexed of [false, true]) {
    while (isIndexed && (await indexSomeJobs(records, history)) !== undefined);
    for (const [query, fits] of cases) {
      const expected = rows.filter(fits).map(({ jid, id }) => `${jid} ${id}`);
      expect(expected).not.toEqual([]);
      expect(await find(query), JSON.stringify(query)).toEqual(expected);
    }
    expect(await find({ path: '/etc/app' })).toEqual([]);
    expect(await find({ state: 'conf' }, async () => false)).toEqual([]);
  }
});

it('puts no name into a key, and goes with the history', async () => {
  const { records, store, settings, history } = await storedJobs();
  while ((await indexSomeJobs(records, history)) !== undefined);
  const entries = () => store.list(records.postings.name, { limit: 10_000 });
  const stored = await entries();
  expect(stored.length).toBeGreaterThan(500);
  expect(stored.map(({ key, value }) => key + Buffer.from(value).toString('latin1')).join()).not.toMatch(
    /secret-name|web150|sudo_ann/,
  );
  settings.job_cache_max_bytes = 0;
  history.startPruning();
  await expect.poll(async () => (await entries()).length).toBe(0);
  await expect.poll(() => store.tables()).not.toContain('results');
});
