import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Records, SqliteStore } from '@brine/cache';
import { Vault } from '@brine/crypto';
import { createLogger } from '@brine/runtime';
import { expect, onTestFinished, test, vi } from 'vitest';
import { chunkKey, History } from './history.ts';

test("a fleet's results are pruned a few megabytes at a time, and the job goes last", async () => {
  const folder = mkdtempSync(join(tmpdir(), 'brine-test-'));
  const store = new SqliteStore(join(folder, 'store.sqlite'));
  onTestFinished(() => store.close().then(() => rmSync(folder, { recursive: true })));
  const { records } = await Records.open(store, new Vault(randomBytes(32)));
  const history = new History({
    records,
    settings: { job_cache_max_bytes: 1000, keep_jobs_seconds: 0 },
    specs: { forget() {} },
    membership: { leads: true },
    clock: { now: () => 1 },
    watchers: { isWatchedAnywhere: () => false },
    log: createLogger(() => {}),
  });
  const ids = Array.from({ length: 40 }, (_, index) => `web${index}`);
  const left = async () => (await store.list(records.results.name, { limit: 100 })).length;
  await store.commit([
    records.specs.put('1', { targets: ids.map((id) => [id, { state: 'delivered' }]) }),
    ...ids.map((id) => records.results.put(chunkKey('1', id, 0), Buffer.of(1))),
  ]);
  const commit = store.commit.bind(store);
  const counts = [];
  await commit([history.closeJob('1', 16 * 2 ** 20, 0)]).then(() => {
    vi.spyOn(store, 'commit').mockImplementation(async (...args) => {
      counts.push(await left());
      return commit(...args);
    });
  });
  history.startPruning();
  await vi.waitFor(async () => expect(await records.specs.get('1')).toBeUndefined(), 10_000);
  expect(counts).toEqual([40, 30, 20, 10, 0]);
});
