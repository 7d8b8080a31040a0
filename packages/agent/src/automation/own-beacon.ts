// A beacon from `_beacons` lives in a worker, and the daemon holds a stand-in.

import { createContext, detachedAgent } from '@brine/execution';
import { type OfferedToTasks, runTaskIn } from '@brine/execution/tasks/run';
import { extensionFiles } from '@brine/extensions';
import { Resident, type ResidentServices, serveResident } from '@brine/extensions/resident';
import { Roots } from '@brine/files';
import { catalog } from '@brine/modules';
import { type OpenBeacon, openBeacon } from '@brine/modules/beacons';
import { type LogSink, nextJid } from '@brine/runtime';
import type { MainThread, WorkerPool } from '@brine/runtime/workers';
import type { Context, Watcher } from '@brine/sdk';
import type { Dict } from '@brine/value';
import type { BeaconTask } from '../jobs/task.ts';

const POLL_LIMIT_MS = 60_000;

export type BeaconPool = WorkerPool<BeaconTask, void>;

type Remote = Omit<OpenBeacon, 'watcher'> & { poll(grains: Dict, newPillar?: Dict): ReturnType<Watcher['poll']> };

/** The worker's side. */
export function serveBeacon(
  { beacon, declared, ...job }: BeaconTask,
  main: MainThread<OfferedToTasks & ResidentServices>,
): Promise<never> {
  const context = createContext(catalog, {
    ...job,
    jid: nextJid(),
    files: new Roots(new Map()),
    agent: detachedAgent('from a beacon'),
    signal: new AbortController().signal,
    log: (level, message) => main.tell('log', level, message),
    onGroup: (pid, running) => main.tell('onGroup', pid, running),
    pythonSocket: (saltPython) => main.ask('pythonSocket', saltPython),
  });
  async function open(pillar: Dict): Promise<Remote & { close(): void }> {
    const { watcher, ...settings } = await openBeacon(beacon, declared, context.derive({ pillar }));
    return {
      ...settings,
      close: () => watcher.close?.(),
      poll(grains, newPillar) {
        pillar = newPillar ?? pillar;
        context.facts.clear();
        return watcher.poll(context.derive({ grains, pillar }));
      },
    };
  }
  return serveResident({ open }, main);
}

/** `module` is the beacon's name in `_beacons`. */
export async function openOwnBeacon(
  module: string,
  task: Pick<BeaconTask, 'beacon' | 'declared'>,
  pool: BeaconPool,
  first: Context,
  pillar: () => Dict,
): Promise<OpenBeacon> {
  const stampIn = ({ opts }: Context): string =>
    extensionFiles(opts, 'beacons').find(({ names }) => names.includes(module))?.stamp ?? '';

  let sent: Dict;

  async function start(
    context: Context,
  ): Promise<{ resident: Resident; remote: Remote & { close(): void }; stamp: string }> {
    const { opts, grains, log } = context;
    const stamp = stampIn(context);
    sent = pillar();
    const sink: LogSink = (level, message) => log[level](message);
    const resident = new Resident(`The beacon '${module}'`, POLL_LIMIT_MS, (services, signal) =>
      runTaskIn(pool, { kind: 'beacon', ...task, opts, grains }, { ...services, log: sink }, { signal }),
    );
    return { resident, stamp, remote: await resident.open<Remote>('open', [sent]) };
  }

  let current = await start(first);
  const { poll: _, close, ...settings } = current.remote;
  if (!settings.enabled) close();
  const watcher: Watcher = {
    close: () => current.remote.close(),
    async poll(context) {
      if (current.resident.hasEnded || current.stamp !== stampIn(context)) {
        current.remote.close();
        current = await start(context);
      }
      const newPillar = pillar() === sent ? undefined : pillar();
      sent = pillar();
      return (await current.remote.poll(context.grains, newPillar)) ?? [];
    },
  };
  return { ...settings, watcher };
}
