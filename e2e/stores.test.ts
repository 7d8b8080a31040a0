import { rmSync } from 'node:fs';
import { claimFormat, copyStore, StoreError } from '@brine/cache';
import { afterAll, beforeAll, beforeEach, expect, it } from 'vitest';
import { put, testStoreContract, textOf } from '../packages/cache/src/testing/store-contract.ts';
import { scratchFolder } from './support/commands.ts';
import { describeNeeding } from './support/sandbox.ts';
import { openStore, STORE_PROGRAMS, StoreServer } from './support/stores.ts';

function recorder() {
  const seen = [];
  return {
    seen,
    changed: (table, keys) => seen.push(...keys.map((key) => `${table} ${key}`)),
    gap: () => seen.push('gap'),
  };
}

for (const kind of ['redis', 'etcd']) {
  describeNeeding(`the ${kind} store`, { programs: [STORE_PROGRAMS[kind]] }, () => {
    let server: StoreServer;
    let folder: string;
    beforeAll(async () => {
      folder = scratchFolder();
      server = await StoreServer.start(kind);
    });
    beforeEach(async () => {
      if (!server.running.alive) await server.start();
    });
    afterAll(async () => {
      await server?.end();
      rmSync(folder, { recursive: true });
    });

    const open = (options = {}) => openStore({ ...server.options, ...options }, `${folder}/${options.folder ?? ''}`);

    testStoreContract((name) =>
      name ? open({ 'cache.redis.prefix': `${name}:`, 'etcd.path_prefix': `/${name}` }) : open(),
    );

    it('is not copied while another writes to it', async () => {
      const busy = { 'cache.redis.prefix': 'busy:', 'etcd.path_prefix': '/busy' };
      const [source, other] = [await open(busy), await open(busy)];
      await claimFormat(source, 'master store', 1);
      const beating = setInterval(() => other.commit([put('meta', 'beat')]), 200);
      const copy = copyStore(source, await open({ cache: 'sqlite', folder: 'unused' }));
      await expect(copy.finally(() => clearInterval(beating))).rejects.toThrow('in use');
    });

    it("reports another's changes in order, and only those that took effect", async () => {
      const [store, other, watcher] = [await open(), await open(), recorder()];
      await other.commit([put('one', 'early')]);
      await store.watch(['one', 'two'], watcher);
      await Promise.all([
        other.commit([put('two', 'é"\0'), put('unwatched', 'b'), put('one', 'c')]),
        other.commit([put('one', 'refused')], [{ table: 'one', key: 'early', revision: 0 }]),
        other.commit([{ kind: 'delete', table: 'one', key: 'early' }, put('two', 'd')]),
      ]);
      await expect.poll(() => watcher.seen).toEqual(['two é"\0', 'one c', 'one early', 'two d']);
    });

    it('keeps apart from a store under another prefix', async () => {
      const [store, other] = [await open(), await open({ 'cache.redis.prefix': 'else:', 'etcd.path_prefix': '/else' })];
      await store.commit([put('apart', 'a')]);
      await other.commit([{ kind: 'delete-prefix', table: 'apart', prefix: '' }]);
      expect([textOf(await store.get('apart', 'a')), await other.get('apart', 'a')]).toEqual(['x', undefined]);
    });

    it('names the server while it is down, sends nothing later, and recovers', async () => {
      const [store, watcher] = [await open(), recorder()];
      await store.watch(['outage'], watcher);
      await store.commit([put('outage', 'before')]);
      await server.stop();
      await expect(store.get('outage', 'before')).rejects.toThrow(StoreError);
      await expect(store.commit([put('outage', 'during')])).rejects.toThrow(
        new RegExp(`127.0.0.1:${server.port} failed.*ECONNREFUSED`),
      );
      await server.start();
      await expect
        .poll(() => store.commit([put('outage', 'after')]).then(() => watcher.seen))
        .toContain('outage after');
      expect((await store.list('outage', { limit: 9 })).map(({ key }) => key)).toEqual(['after', 'before']);
    });

    it('fails every waiting call when the server hangs, and lets none overtake a later one', async () => {
      const store = await open();
      await store.commit([put('hang', 'a', 'first')]);
      server.freeze();
      const calls = Array.from({ length: 100 }, () => [
        store.commit([put('hang', 'a', 'stale')]),
        store.get('hang', 'a'),
      ]);
      const outcomes = await Promise.allSettled(calls.flat()).finally(server.thaw);
      expect(outcomes.filter(({ reason }) => !(reason instanceof StoreError))).toEqual([]);
      await store.commit([put('hang', 'a', 'last')]);
      expect(textOf(await store.get('hang', 'a'))).toBe('last');
    });

    it('reports a gap when the server has lost its data', async () => {
      const [store, watcher] = [await open(), recorder()];
      await store.commit([put('lost', 'a')]);
      await store.watch(['lost'], watcher);
      await server.stop();
      rmSync(`${server.folder}/${kind === 'etcd' ? 'etcd' : 'appendonlydir'}`, { recursive: true });
      await server.start();
      await expect.poll(() => watcher.seen).toEqual(['gap']);
      await store.commit([put('lost', 'b')]);
      await expect.poll(() => watcher.seen).toEqual(['gap', 'lost b']);
    });
  });
}
