import { join } from 'node:path';
import { claimFormat, type Sealer, SpoolStore, type Store, sealedBy } from '@brine/cache';
import type { Logger } from '@brine/runtime';

// `SpooledJob` is a stored format. Fields may be added; any other change needs a new version and a migration.
const FORMAT_VERSION = 1;

/** The one database of a process, for what must outlive it. */
export interface Spool {
  store: Store;
  sealer: Sealer;
}

export async function openSpool(dataDir: string, sealer: Sealer, log: Logger): Promise<Spool> {
  const claim = async (store: Store): Promise<string | undefined> => {
    await claimFormat(store, 'minion spool', FORMAT_VERSION);
    // Deleting pki_dir is the usual way to give a minion a new key, and must not keep it from starting.
    return (await sealedBy(store, sealer))
      ? undefined
      : 'The spool was encrypted under a key that is gone from pki_dir.';
  };
  return { store: await SpoolStore.open(join(dataDir, 'spool.sqlite'), claim, log), sealer };
}
