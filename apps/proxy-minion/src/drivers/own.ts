import { extensionFiles } from '@brine/extensions';
import type { DriverTask } from '@brine/extensions/driver';
import type { WorkerPool } from '@brine/runtime/workers';
import type { Dict } from '@brine/value';
import type { Driver, Session } from '../driver.ts';

export type DriverPool = WorkerPool<DriverTask, void>;

/** The driver of that name in the synced `_proxy`. Each of its sessions has a worker to itself. */
export function ownDriver(name: string, opts: Dict, pool: DriverPool): Driver | undefined {
  const find = (): DriverTask['driver'] | undefined =>
    extensionFiles(opts, 'proxy').find(({ stem, path }) => stem === name && !path.endsWith('.py'));
  const driver = find();
  if (!driver) return undefined;
  return {
    async connect(settings, environment) {
      const { Resident } = await import('@brine/extensions/resident');
      const resident = new Resident(driver.label, environment.timeoutMs, (services, signal) =>
        pool.run({ kind: 'driver', driver }, services, signal),
      );
      const session = await resident.open<Session>('connect', [settings, environment]);
      return { ...session, closed: resident.closed, isOutdated: () => find()?.stamp !== driver.stamp };
    },
  };
}
