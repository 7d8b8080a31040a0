import { cpSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Fleet } from './fleet.ts';
import type { StoreServer } from './stores.ts';

/** Copies a folder while its program is frozen, as a disk's snapshot does. Gives the call that puts the copy back. */
function snapshot(folder: string, copy: string, { child }) {
  child.kill('SIGSTOP');
  cpSync(folder, copy, { recursive: true });
  child.kill('SIGCONT');
  return () => {
    empty(folder);
    cpSync(copy, folder, { recursive: true });
    rmSync(copy, { recursive: true });
  };
}

/** The folder itself stays, since it may be a mount point. */
export function empty(folder: string) {
  for (const name of readdirSync(folder)) rmSync(join(folder, name), { recursive: true });
}

export const dataOf = (fleet: Fleet) => fleet.path('master/var/lib/salt');

/** Gives the call that restores the store: a server's under the running masters, or SQLite's while its master is down. */
export function snapshotStore(fleet: Fleet, server?: StoreServer, startMaster = () => fleet.startMaster()) {
  const copy = fleet.path('snapshot');
  const putBack = server ? snapshot(server.folder, copy, server.running) : snapshot(dataOf(fleet), copy, fleet.master);
  return async () => {
    await (server ? server.stop() : fleet.master.kill());
    putBack();
    await (server ? server.start() : startMaster());
  };
}
