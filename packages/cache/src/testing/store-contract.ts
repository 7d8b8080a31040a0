import fc from 'fast-check';
import { expect, it } from 'vitest';
import { claimFormat } from '../format.ts';
import { copyStore } from '../migrate.ts';
import { commitInParts, type Store } from '../store.ts';
import { scratchStore } from './scratch.ts';

const bytes = (text: string) => Buffer.from(text);
export const put = (table, key, value = 'x', expiresInSeconds?) => ({
  kind: 'put',
  table,
  key,
  value: Buffer.from(value),
  expiresInSeconds,
});
const byBytes = (one, other) => Buffer.compare(bytes(one), bytes(other));
export const textOf = (entry) => entry && String(Buffer.from(entry.value));

/** What every back end must do. `open` connects anew to the store of that name, until the test ends. */
export function testStoreContract(open: (name?: string) => Promise<Store>) {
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
        expect(all.map((entry) => [entry.key, textOf(entry)])).toEqual(keys.map((key) => [key, model.get(key).value]));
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
    const many = Array.from({ length: 50 }, (_, index) => put('large', `part${index}`, large.subarray(index, 40_000)));
    await Promise.all([store.commit([put('large', 'one', large)]), store.commit(many)]);
    await store.tidy?.();
    expect(large.equals((await store.get('large', 'one')).value)).toBe(true);
    const listed = await store.list('large', { prefix: 'part', limit: 100 });
    expect(listed.filter(({ key, value }) => large.subarray(Number(key.slice(4)), 40_000).equals(value))).toHaveLength(
      50,
    );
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
    const [source, target, back] = [scratchStore(), await open('copy'), scratchStore()];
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
    const [store, other] = [await open('moment'), await open('moment')];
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
}
