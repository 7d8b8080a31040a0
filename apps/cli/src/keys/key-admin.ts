import { join } from 'node:path';
import type { KeyAction, ListedKey } from '@brine/cache';
import { becomeUser } from '@brine/command';
import { connectToMaster, type MasterClient, tryMaster } from '@brine/command/master';
import type { MasterConfig } from '@brine/config';
import { KeyFolder } from '@brine/crypto';
import { Backoff } from '@brine/runtime';

const STARTING_MASTER_MS = 10_000;

export interface KeyAdmin {
  list(): Promise<ListedKey[]>;
  /** For each key, whether it was still as listed. */
  change(action: KeyAction, keys: ListedKey[]): Promise<boolean[]>;
  invite(seconds: number): Promise<string>;
  /** False if the id has a key. */
  offer(id: string, key: Uint8Array): Promise<boolean>;
}

function through({ master }: MasterClient): KeyAdmin {
  return {
    list: () => master.ask('keys.list', {}),
    change: (action, keys) => master.ask('keys.change', { action, keys }),
    offer: (id, key) => master.ask('keys.offer', { id, key }),
    invite: (seconds) => master.ask('keys.invite', { seconds }),
  };
}

/** The lock is held for each step only, so that a master can start while `salt-key` waits at its prompt. */
async function withAdmin<T>(config: MasterConfig, step: (admin: KeyAdmin) => Promise<T>): Promise<T> {
  const { settings } = config;
  const backoff = new Backoff(20, 500);
  for (const deadline = performance.now() + STARTING_MASTER_MS; performance.now() < deadline; await backoff.wait()) {
    const client = await tryMaster(config);
    if (client) return step(through(client)).finally(client.close);
    const { DAEMON_LOCK_FILE, KeyRing, openRecords, tryLock } = await import('@brine/cache');
    await becomeUser(settings);
    const lock = tryLock(join(settings.data_dir, DAEMON_LOCK_FILE));
    if (!lock) continue;
    const { records } = await openRecords(settings, new KeyFolder(settings.pki_dir));
    try {
      const ring = new KeyRing(records);
      return await step({
        list: () => ring.list(),
        change: (action, keys) => Promise.all(keys.map((key) => ring.change(action, key))),
        offer: (id, key) => ring.offer(id, key),
        invite: (seconds) => ring.invite(seconds),
      });
    } finally {
      await records.store.close();
      lock.release();
    }
  }
  return step(through(await connectToMaster(config)));
}

/** Works through the master, so that a change takes effect at once, and on the store itself while none runs. */
export function keyAdmin(config: MasterConfig): KeyAdmin {
  return {
    list: () => withAdmin(config, (admin) => admin.list()),
    change: (action, keys) => withAdmin(config, (admin) => admin.change(action, keys)),
    offer: (id, key) => withAdmin(config, (admin) => admin.offer(id, key)),
    invite: (seconds) => withAdmin(config, (admin) => admin.invite(seconds)),
  };
}
