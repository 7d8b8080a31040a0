import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createLogger } from '@brine/runtime';
import { expect, it } from 'vitest';
import { claimFormat } from '../format.ts';
import { Table } from '../table.ts';
import { scratchFolder } from '../testing/scratch.ts';
import { put } from '../testing/store-contract.ts';
import { SpoolStore } from './spool-store.ts';

function newSpool() {
  const folder = scratchFolder();
  const path = join(folder, 'spool');
  const logged = [];
  const log = createLogger((_, message) => logged.push(message));
  async function use(work, version = 1) {
    const spool = await SpoolStore.open(path, async (store) => void (await claimFormat(store, 'spool', version)), log);
    return work(spool, new Table(spool, 't')).finally(() => spool.close());
  }
  const asides = () => readdirSync(folder).filter((name) => /\.\d+$/.test(name));
  return { folder, path, logged, use, asides };
}

it.each(['', 'no database'.repeat(100)])(
  'begins anew in the place of a damaged file, and keeps that (%#)',
  async (junk) => {
    const { folder, path, logged, use, asides } = newSpool();
    writeFileSync(path, junk);
    await use((spool, table) => spool.commit([table.put('a', 1)]));
    expect(await use((_, table) => table.get('a'))).toBe(1);
    expect(asides().map((name) => readFileSync(join(folder, name), 'utf8'))).toEqual([junk]);
    expect(logged).toEqual([expect.stringContaining('is damaged')]);
  },
);

it('drops a record that cannot be read, and keeps the others', async () => {
  const { logged, use } = newSpool();
  await use((spool, table) => spool.commit([table.put('good', 1), put('t', 'bad', Buffer.of(0xc1))]));
  const read = async (_, table) => [await table.get('bad'), await table.get('good')];
  expect(await use(read)).toEqual([undefined, 1]);
  expect(await use(read)).toEqual([undefined, 1]);
  expect(logged).toEqual([expect.stringContaining('The record t/bad')]);
});

it('leaves the spool of a later release alone', async () => {
  const { use, asides } = newSpool();
  await use((spool, table) => spool.commit([table.put('a', 1)]), 2);
  await expect(use(async () => {})).rejects.toThrow('of format 2');
  expect([asides(), await use((_, table) => table.get('a'), 2)]).toEqual([[], 1]);
});
