import { Dict, float, repr } from '@brine/value';
import { describe, expect, it } from 'vitest';
import { claimFormat, sealedBy } from './format.ts';
import { commitInParts, StoreDamagedError } from './store.ts';
import { Table } from './table.ts';
import { scratchStore } from './testing/scratch.ts';
import { put } from './testing/store-contract.ts';

/** Opens only what it sealed itself, at the same place. */
const sealerOf = (key) => ({
  seal: (place, plain) => Buffer.from(JSON.stringify([key, place, [...plain]])),
  open(place, sealed) {
    const [sealedWith, sealedAt, bytes] = JSON.parse(Buffer.from(sealed).toString());
    if (sealedWith !== key || sealedAt !== place) throw new Error('wrong key or place');
    return Uint8Array.from(bytes);
  },
});

async function keysOf(table, prefix?) {
  const keys = [];
  for await (const { key } of table.rows(prefix)) keys.push(key);
  return keys;
}

describe('a table', () => {
  it("keeps Python's values as they are", async () => {
    const store = scratchStore();
    const table = new Table(store, 't');
    await store.commit([table.put('a', new Dict().set(2, float(1)).set('__proto__', 2n ** 70n))]);
    expect(repr(await table.get('a'))).toBe("{2: 1.0, '__proto__': 1180591620717411303424}");
  });

  it.each([0, 499, 500, 1001])('gives all %i rows below a prefix, in order', async (count) => {
    const store = scratchStore();
    const table = new Table(store, 't');
    const keys = Array.from({ length: count }, (_, at) => `b/${at}`);
    await commitInParts(
      store,
      ['a', 'b0', ...keys].map((key) => table.put(key, 1)),
    );
    expect(await keysOf(table, 'b/')).toEqual(keys.toSorted());
  });

  it('lets one of two writers win who read the same row', async () => {
    const store = scratchStore();
    const table = new Table(store, 't');
    const race = (row) =>
      Promise.all(
        ['first', 'second'].map((value) => store.commit([table.put('a', value)], [table.unchanged('a', row)])),
      );
    expect(await race(undefined)).toEqual([true, false]);
    expect(await race(await table.row('a'))).toEqual([true, false]);
    expect(await table.get('a')).toBe('first');
  });

  it('takes a sealed record that was moved to another key for damage, and not for nothing', async () => {
    const store = scratchStore();
    const table = new Table(store, 't', sealerOf('k'));
    await store.commit([table.put('a', 1), { ...table.put('a', 1), key: 'b' }]);
    expect(await table.get('a')).toBe(1);
    await expect(table.get('b')).rejects.toThrow(StoreDamagedError);
    await expect(keysOf(table)).rejects.toThrow(/t\/b cannot be read.*brine restore/);
  });

  it('passes over a damaged record in a store that can do without it', async () => {
    const store = scratchStore();
    const discarded = [];
    store.discard = async (table, key) => void discarded.push(`${table}/${key}`);
    const table = new Table(store, 't');
    await store.commit([put('t', 'a', Buffer.of(0xc1)), table.put('b', 1)]);
    expect([await keysOf(table), discarded]).toEqual([['b'], ['t/a']]);
  });
});

describe("a store's label", () => {
  it('gives the same id to all who claim a new store at once', async () => {
    const store = scratchStore();
    expect(await Promise.all(['one', 'two'].map((id) => claimFormat(store, 'spool', 1, id)))).toEqual(['one', 'one']);
  });

  it('refuses another kind or version, and stays as it is', async () => {
    const store = scratchStore();
    const id = await claimFormat(store, 'spool', 2);
    await expect(claimFormat(store, 'spool', 1)).rejects.toThrow('is a spool of format 2, and this release reads');
    await expect(claimFormat(store, 'master store', 2)).rejects.toThrow('is a spool');
    expect(await claimFormat(store, 'spool', 2)).toBe(id);
  });

  it('remembers the first key that it met', async () => {
    const store = scratchStore();
    expect(await Promise.all(['one', 'two'].map((key) => sealedBy(store, sealerOf(key))))).toEqual([true, false]);
    expect(await sealedBy(store, sealerOf('one'))).toBe(true);
  });
});
