import { rmSync } from 'node:fs';
import { claimFormat, commitInParts, copyStore, StoreError } from '@brine/cache';
import fc from 'fast-check';
import { afterAll, beforeAll, beforeEach, expect, it } from 'vitest';
import { scratchFolder } from './support/commands.ts';
import { describeNeeding } from './support/sandbox.ts';
import { openStore, STORE_PROGRAMS, StoreServer } from './support/stores.ts';

const bytes = (text: string) => Buffer.from(text);
const put = (table, key, value = 'x', expiresInSeconds?) => ({
  kind: 'put',
  table,
  key,
  value: Buffer.from(value),
  expiresInSeconds,
});
const byBytes = (one, other) => Buffer.compare(bytes(one), bytes(other));
const textOf = (entry) => entry && String(Buffer.from(entry.value));

function recorder() {
  const seen = [];
  return {
    seen,
    changed: (table, keys) => seen.push(...keys.map((key) => `${table} ${key}`)),
    gap: () => seen.push('gap'),
  };
}

for (const kind of ['sqlite', 'redis', 'etcd']) {
  describeNeeding(`the ${kind} store`, { programs: kind === 'sqlite' ? [] : [STORE_PROGRAMS[kind]] }, () => {
    let server: StoreServer;
    let folder: string;
    beforeAll(async () => {
      folder = scratchFolder();
      if (kind !== 'sqlite') server = await StoreServer.start(kind);
    });
    beforeEach(async () => {
      if (server && !server.running.alive) await server.start();
    });
    afterAll(async () => {
      await server?.end();
      rmSync(folder, { recursive: true });
    });

    const open = (options = {}) => openStore({ ...server?.options, ...options }, `${folder}/${options.folder ?? ''}`);

    it('behaves as a sorted map does, whatever the keys and however commits are grouped', async () => {
      const store = await open();
      const letter = fc.constantFrom('a', 'b', '/', '.', '*', '[', '\0', 'é', '\uffee', '😀');
      const key = fc.string({ unit: letter, maxLength: 2 });
      const write = fc.record({ kind: fc.constantFrom('put', 'put', 'put', 'delete'), key, value: fc.string() });
      const commit = fc.record({
        writes: fc.oneof(
          { weight: 5, arbitrary: fc.uniqueArray(write, { selector: (each) => each.key, maxLength: 4 }) },
          { weight: 1, arbitrary: key.map((prefix) => [{ kind: 'delete-prefix', prefix }]) },
        ),
        guards: fc.array(key, { maxLength: 1 }),
      });
      const page = fc.record({
        prefix: key,
        after: fc.option(key, { nil: undefined }),
        limit: fc.integer({ min: 0, max: 5 }),
      });
      const rounds = fc.array(fc.record({ commits: fc.array(commit, { maxLength: 8 }), page, probe: key }), {
        maxLength: 6,
      });
      let run = 0;
      const property = fc.asyncProperty(rounds, async (steps) => {
        const table = `model${run++}`;
        const model = new Map();
        let newest = 0;
        for (const { commits, page, probe } of steps) {
          const before = new Map([...model].map(([key, { revision }]) => [key, revision]));
          const expected = [];
          const outcomes = commits.map(({ writes, guards }) => {
            const conditions = guards.map((key) => ({ table, key, revision: before.get(key) ?? 0 }));
            const holds = conditions.every(({ key, revision }) => (model.get(key)?.revision ?? 0) === revision);
            expected.push(holds);
            for (const { kind, key, value, prefix } of holds ? writes : []) {
              if (kind === 'put') model.set(key, { value, revision: -1 });
              else
                for (const each of model.keys())
                  if (each === key || (kind !== 'delete' && each.startsWith(prefix))) model.delete(each);
            }
            return store.commit(
              writes.map((each) => ({ ...each, table, value: bytes(each.value ?? '') })),
              conditions,
            );
          });
          expect(await Promise.all(outcomes)).toEqual(expected);
          const all = await store.list(table, { limit: 1000 });
          const keys = [...model.keys()].sort(byBytes);
          expect(all.map((entry) => [entry.key, textOf(entry)])).toEqual(
            keys.map((key) => [key, model.get(key).value]),
          );
          for (const { key, revision } of all) {
            if (model.get(key).revision < 0) expect(revision).toBeGreaterThan(newest);
            else expect(revision).toBe(model.get(key).revision);
            model.get(key).revision = revision;
          }
          newest = Math.max(newest, ...all.map(({ revision }) => revision));
          const paged = keys.filter(
            (key) => key.startsWith(page.prefix) && (page.after === undefined || byBytes(key, page.after) > 0),
          );
          expect((await store.list(table, page)).map(({ key }) => key)).toEqual(paged.slice(0, page.limit));
          expect(textOf(await store.get(table, probe))).toBe(model.get(probe)?.value);
        }
      });
      await fc.assert(property, { seed: 6, numRuns: 30 });
    });

    it('keeps values that no request to etcd could carry', async () => {
      const store = await open();
      const large = Buffer.from(Uint32Array.from({ length: 1_400_000 }, (_, index) => index).buffer);
      const many = Array.from({ length: 50 }, (_, index) =>
        put('large', `part${index}`, large.subarray(index, 40_000)),
      );
      await Promise.all([store.commit([put('large', 'one', large)]), store.commit(many)]);
      await store.tidy?.();
      expect(large.equals((await store.get('large', 'one')).value)).toBe(true);
      const listed = await store.list('large', { prefix: 'part', limit: 100 });
      expect(
        listed.filter(({ key, value }) => large.subarray(Number(key.slice(4)), 40_000).equals(value)),
      ).toHaveLength(50);
    });

    it('takes thousands of commits and reads at once, of every size, in order', async () => {
      const store = await open();
      const commits = Array.from({ length: 2000 }, (_, index) =>
        store.commit(
          Array.from({ length: index % 100 ? 1 : 50 }, (_, at) => put('burst', `${index % 500}/${at}`, `${index}`)),
        ),
      );
      expect(await Promise.all(commits)).not.toContain(false);
      const read = await Promise.all(commits.map((_, index) => store.get('burst', `${index % 500}/0`)));
      expect(read.map(textOf)).toEqual(commits.map((_, index) => `${1500 + (index % 500)}`));
    });

    it('ends a record at its time, unless it was written again', async () => {
      const store = await open();
      await store.commit([put('brief', 'a', 'x', 1), put('brief', 'b', 'x', 1), put('brief', 'c', 'x', 3600)]);
      await store.commit([put('brief', 'b')]);
      await expect.poll(() => store.get('brief', 'a'), { interval: 200 }).toBeUndefined();
      expect((await store.list('brief', { limit: 2 })).map(({ key }) => key)).toEqual(['b', 'c']);
      expect(await store.commit([put('brief', 'a')], [{ table: 'brief', key: 'a', revision: 0 }])).toBe(true);
    });

    it('is copied whole, lifetimes included, and never over a store', async () => {
      const elsewhere = (name) =>
        open({ 'cache.redis.prefix': `${name}:`, 'etcd.path_prefix': `/${name}`, folder: name });
      const [source, target, back] = [
        await open({ cache: 'sqlite', folder: 'from' }),
        await elsewhere('copy'),
        await open({ cache: 'sqlite', folder: 'back' }),
      ];
      const id = await claimFormat(source, 'master store', 1);
      await commitInParts(source, [
        ...Array.from({ length: 450 }, (_, at) => put('a', `${at}`)),
        put('a-b', 'k', 'v', 600),
      ]);

      const failing = Object.assign(Object.create(null), {
        shared: false,
        watch: async () => {},
        tables: () => source.tables(),
        get: (...args) => source.get(...args),
      });
      failing.list = (table, page) => (table === 'a' ? source.list(table, page) : Promise.reject(new Error('cut off')));
      await expect(copyStore(failing, target)).rejects.toThrow('cut off');
      await expect(claimFormat(target, 'master store', 1)).rejects.toThrow('unfinished copy');

      await source.commit([{ kind: 'delete', table: 'a', key: '7' }]);
      await copyStore(source, target);
      expect(Object.fromEntries(await copyStore(target, back))).toEqual({ a: 449, 'a-b': 1, meta: 1 });
      expect(await claimFormat(back, 'master store', 1)).toBe(id);
      expect((await back.list('a-b', { limit: 1, withExpiry: true }))[0].expiresInSeconds).toBeCloseTo(600, -2);
      await expect(copyStore(source, target)).rejects.toThrow('a copy of this store');
    });

    it('gives a snapshot of one moment, whatever is written meanwhile', async () => {
      const place = { 'cache.redis.prefix': 'moment:', 'etcd.path_prefix': '/moment', folder: 'moment' };
      const [store, other] = [await open(place), await open(place)];
      const large = 'x'.repeat(1_100_000);
      const before = ['a', 'b', 'c'].flatMap((table) => Array.from({ length: 120 }, (_, at) => put(table, `${at}`)));
      await commitInParts(other, [...before, put('d', 'large', large), put('e', 'brief', 'x', 600)]);
      const seen = new Map();
      for await (const record of store.snapshot()) {
        if (seen.size === 0) {
          await commitInParts(
            other,
            before.slice(0, 240).map((write) => ({ ...write, value: bytes('later') })),
          );
          await other.commit([{ kind: 'delete-prefix', table: 'c', prefix: '' }, put('b', 'new'), put('f', 'new')]);
          await other.commit([put('b', '99', 'latest'), put('d', 'large'), put('e', 'brief', 'later', 600)]);
        }
        seen.set(`${record.table}/${record.key}`, record);
      }
      expect([...seen].map(([place, record]) => [place, textOf(record).length]).sort()).toEqual(
        [...before.map(({ table, key }) => [`${table}/${key}`, 1]), ['d/large', large.length], ['e/brief', 1]].sort(),
      );
      expect(seen.get('e/brief').expiresInSeconds).toBeCloseTo(600, -2);
    });

    if (kind === 'sqlite') return;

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
