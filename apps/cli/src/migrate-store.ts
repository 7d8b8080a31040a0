import { join } from 'node:path';
import { copyStore, DAEMON_LOCK_FILE, openMasterStore, type Store, StoreError, tryLock } from '@brine/cache';
import { becomeUser } from '@brine/command';
import type { MasterConfig } from '@brine/config';
import type { Call } from '@brine/protocol';
import { ArgumentError, bindArguments, param } from '@brine/sdk';
import { Dict, dict } from '@brine/value';

const BACK_ENDS = ['sqlite', 'redis', 'etcd'] as const;

const PARAMS = {
  target: param.choice(BACK_ENDS, 'The back end to copy to. Its options come from the configuration.').optional(),
  source: param
    .choice(BACK_ENDS, 'The back end to copy from. Either is the configured one unless it is named.')
    .optional(),
};

export const MIGRATE_STORE = {
  doc: 'Copies the store to another back end. The master must be stopped.',
  params: PARAMS,
};

/** A copy of a store in use would lack later results, and bring back keys that were deleted since. */
export async function migrateStore({ settings }: MasterConfig, { fun, args, kwargs }: Call): Promise<Dict> {
  const bound = bindArguments(fun, PARAMS, args, kwargs);
  if (bound.unknown.length > 0) throw new ArgumentError(bound.unknown.join(' '));
  const { source = settings.cache, target = settings.cache } = bound.args;
  if (source === target)
    throw new ArgumentError(`Name a target other than ${source}, as in: cache.migrate target=redis`);
  await becomeUser(settings);
  const lock = tryLock(join(settings.data_dir, DAEMON_LOCK_FILE));
  if (!lock) throw new StoreError('The master is running. Stop it first: minions keep their results until it is back.');
  const opened: Store[] = [];
  const open = async (cache: typeof source): Promise<Store> => {
    const store = await openMasterStore({ ...settings, cache });
    opened.push(store);
    return store;
  };
  try {
    const copied = await copyStore(await open(source), await open(target));
    return dict({ source, target, copied: new Dict(copied) });
  } finally {
    await Promise.all(opened.map((store) => store.close()));
    lock.release();
  }
}
