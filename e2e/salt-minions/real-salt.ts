import { delimiter, join } from 'node:path';
import { onTestFinished } from 'vitest';
import type { Fleet } from '../support/fleet.ts';

/** Folders that each hold one release of Salt's commands. The first one's master is used. */
export const RELEASES = process.env.BRINE_SALT_BINS?.split(delimiter).filter(Boolean) ?? [];
export const SLOWLY = { timeout: 400_000, interval: 1000 };

export function needRealSalt(skip: (reason: string) => void) {
  if (RELEASES.length > 0) return;
  process.stderr.write("Not run: real Salt minions. Set BRINE_SALT_BINS to the folders of Salt's commands.\n");
  skip('BRINE_SALT_BINS is not set');
}

export function startSalt(fleet: Fleet, release: string, command: string, folder: string) {
  const daemon = fleet.spawn([join(release, command), '-c', fleet.path(folder)]);
  // Salt's daemons are several processes, in the group of the one that was started.
  const stop = async () => {
    if (daemon.alive) process.kill(-daemon.child.pid, 'SIGKILL');
    await daemon.done;
  };
  onTestFinished(stop);
  return { daemon, stop };
}
