import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Records, SqliteStore } from '@brine/cache';
import { Vault } from '@brine/crypto';
import { MASK, SecretNames } from '@brine/runtime';
import { Dict, dict } from '@brine/value';
import { expect, onTestFinished, test, vi } from 'vitest';
import { CompactDict } from './compact-dict.ts';
import { Roster } from './roster.ts';

const pillarOf = (id) => ({ data: dict({ db: { password: `Zq81-${id}-x7` }, site: 'Vr93kLm2' }), secrets: [] });

async function storeWith(ids) {
  const folder = mkdtempSync(join(tmpdir(), 'brine-test-'));
  const store = new SqliteStore(join(folder, 'store.sqlite'));
  onTestFinished(() => store.close().then(() => rmSync(folder, { recursive: true })));
  const { records } = await Records.open(store, new Vault(randomBytes(32)));
  const accept = (id) => store.commit([records.keys.put(id, { key: randomBytes(32), state: 'accepted' })]);
  await Promise.all(ids.map(accept));
  const start = async (names = new SecretNames()) => {
    const roster = new Roster(records, new Dict(), names);
    await roster.load();
    return roster;
  };
  return { store, records, accept, start };
}

test('ids stay in order, once each, as minions come, go and come back', async () => {
  const { store, records, accept, start } = await storeWith(['b', 'd']);
  const roster = await start();
  expect(roster.ids()).toEqual(['b', 'd']);
  await store.commit([records.keys.delete('b'), records.keys.delete('d'), records.grains.put('b', dict({ os: 'X' }))]);
  for (const id of ['b', 'd']) await roster.reload(id);
  for (const id of ['c', 'b', 'a', 'c']) await accept(id).then(() => roster.reload(id));
  expect(roster.ids()).toEqual(['a', 'b', 'c']);
  await store.commit([records.grains.put('c', dict({ os: 'X' }))]);
  await roster.reload('c');
  expect(roster.resolve({ target: 'os:X', targetType: 'grain' }, 'any').matched).toEqual(['b', 'c']);
});

test('a start searches a pillar for secrets only if it was stored without them, or under other options', async () => {
  const { store, records, start } = await storeWith(['new', 'old']);
  await store.commit([records.pillar.put('old', pillarOf('old'))]);
  await (await start()).setPillar('new', pillarOf('new'));
  const unpacked = vi.spyOn(CompactDict.prototype, 'unpack');
  expect((await start()).secretsOf(['new', 'old']).list()).toEqual(['Zq81-new-x7', 'Zq81-old-x7']);
  expect(unpacked).toHaveBeenCalledOnce();
  const stricter = await start(new SecretNames(dict({ secret_keys: ['site'] })));
  expect(stricter.get('new').secrets).toEqual(['Zq81-new-x7', 'Vr93kLm2']);
  expect(await records.pillar.get('new')).toMatchObject(pillarOf('new'));
});

test('grains and a pillar that have not changed are not written again', async () => {
  const { store, start } = await storeWith(['a']);
  const commit = vi.spyOn(store, 'commit');
  for (const _ of ['first start', 'second start']) {
    const running = await start();
    await running.setGrains('a', new CompactDict(dict({ os: 'X' })));
    await running.setPillar('a', pillarOf('a'));
  }
  expect(commit).toHaveBeenCalledTimes(2);
});

test("a job to a large fleet is masked by every target's secrets, and keeps only those that it shows", async () => {
  const ids = Array.from({ length: 450 }, (_, index) => `web${index}`);
  const roster = await (await storeWith(ids)).start();
  await Promise.all(ids.map((id) => roster.setPillar(id, pillarOf(id))));
  const args = ['echo Zq81-web3-x7', btoa('Zq81-web449-x7')];
  const secrets = await roster.secretsToMask(args, ids);
  expect(secrets.maskValue(args)).toEqual([`echo ${MASK}`, MASK]);
  expect(secrets.size).toBe(2);
});
