import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type KeyRecord, type Records, Table, type Write } from '@brine/cache';
import { KEY_SECTIONS } from '@brine/cache/key-listing';
import { readSaltCache } from '@brine/cache/salt-cache';
import type { MasterSettings } from '@brine/config';
import { fingerprint, toSaltKey } from '@brine/crypto';
import { isValidMinionId } from '@brine/protocol';
import { type Logger, Slots, unlessMissing } from '@brine/runtime';
import { messageOf } from '@brine/value';
import { mineEntries } from './mine.ts';

// What a Salt master leaves behind. Its files are only read, so that going back to it stays possible.

const IMPORTS_AT_ONCE = 32;

/** A stock minion sends its grains and mine only now and then, and targets must match it before that. */
async function cachedFacts(records: Records, cachedir: string, id: string): Promise<Write[]> {
  const { grains, pillar, mine } = await readSaltCache(cachedir, id);
  return [
    ...(grains ? [records.grains, records.approvedGrains].map((table) => table.put(id, grains.set('id', id))) : []),
    ...(pillar ? [records.pillar.put(id, { data: pillar, secrets: [] })] : []),
    ...(mine ? [records.mine.put(id, mineEntries(mine))] : []),
  ];
}

/** Each key is taken once, so one that has since been deleted or replaced does not come back from its file. */
export async function importKeys(records: Records, settings: MasterSettings, log: Logger): Promise<void> {
  const { keys, store } = records;
  const imported = new Table<true>(store, 'salt-imports');
  const importOne = async (id: string, state: KeyRecord['state'], key: Uint8Array): Promise<boolean> => {
    const mark = `${id}/${fingerprint(key)}`;
    if (await imported.get(mark)) return false;
    const row = await keys.row(id);
    // Anyone could have sent a pending key.
    const isFree = !row || (row.value.state === 'pending' && state !== 'pending');
    const writes = isFree ? [keys.put(id, { key, state })] : [];
    if (isFree && state === 'accepted') {
      const facts = await cachedFacts(records, settings.cachedir, id).catch((error) => {
        log.warning(`What Salt had cached about ${id} is left out: ${messageOf(error)}`);
        return [];
      });
      if (row && !facts.some(({ table }) => table === records.approvedGrains.name))
        writes.push(records.approvedGrains.delete(id));
      writes.push(...facts);
    }
    const isStored = await store.commit([...writes, imported.put(mark, true)], [keys.unchanged(id, row)]);
    return isStored ? isFree : importOne(id, state, key);
  };

  const slots = new Slots(IMPORTS_AT_ONCE);
  // In Salt a rejected key outranks an accepted one.
  for (const state of ['rejected', 'accepted', 'pending'] as const) {
    const folder = join(settings.pki_dir, KEY_SECTIONS[state]);
    const importFile = async (id: string): Promise<boolean> => {
      const key = await readFile(join(folder, id), 'utf8')
        .then(toSaltKey)
        .catch((error) => log.warning(`${join(folder, id)} is left out: ${messageOf(error)}`));
      return key ? importOne(id, state, key) : false;
    };
    const ids = ((await unlessMissing(readdir(folder))) ?? []).filter((id) => isValidMinionId(id) && id[0] !== '.');
    const taken = (await Promise.all(ids.map((id) => slots.use(() => importFile(id))))).filter(Boolean);
    if (taken.length > 0) log.info(`Took over ${taken.length} ${state} keys from ${folder}`);
  }
}
