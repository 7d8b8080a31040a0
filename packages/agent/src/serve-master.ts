import { constants } from 'node:os';
import { fitGrains } from '@brine/protocol';
import { within } from '@brine/runtime';
import { Dict, messageOf, str } from '@brine/value';
import { withDefaultReturners } from './jobs/default-returners.ts';
import type { JobIntake } from './jobs/intake.ts';
import type { JobRunner } from './jobs/runner.ts';
import type { LinkDaemon } from './link/link.ts';
import type { JobAccess, Minion, ProxiedDevice } from './minion.ts';

/** A minion comes online with its pillar, or without it after this long. */
const FIRST_PILLAR_MS = 5000;

interface Needs {
  minion: Pick<Minion, 'config' | 'log' | 'grains' | 'currentPillar'>;
  intake: Pick<JobIntake, 'accept' | 'taken'>;
  runner: Pick<JobRunner, 'signal' | 'jobs'>;
  device: Pick<ProxiedDevice, 'firstContact'> | undefined;
  /** For the jobs of this link. */
  access: JobAccess;
  /** The master now counts the minion as online, until the signal aborts. */
  onReady(disconnected: AbortSignal): void;
}

/** What the daemon answers on one link, and how it comes online there. */
export function serveMaster({ minion, intake, runner, device, access, onReady }: Needs): LinkDaemon {
  const { config, log } = minion;
  const { start_event_grains: shownNames, enable_legacy_startup_events: legacy } = config.settings;
  return {
    handlers: (store) => ({
      probe: () => {},
      'job.run': (order) => intake.accept(store, withDefaultReturners(order, config), access),
      'job.status': async ({ jids }) => ({ taken: await intake.taken(store, jids) }),
      'job.kill': async ({ jid }) => {
        await runner.signal(jid, constants.signals.SIGKILL);
      },
    }),
    isBusy: () => runner.jobs.length > 0,
    async onActive({ master, session }) {
      const pillar = minion.currentPillar(access.upstream).catch((error) => log.error(messageOf(error)));
      const prepared = pillar.then(() => device?.firstContact());
      await within(FIRST_PILLAR_MS, prepared);
      const shown = [...minion.grains].filter(([name]) => shownNames.includes(str(name)));
      const grains = shownNames.length > 0 ? fitGrains(new Dict(shown)).grains : undefined;
      await master.ask('ready', { grains, legacy });
      const disconnected = new AbortController();
      void session.closed.then(() => disconnected.abort());
      onReady(disconnected.signal);
    },
  };
}
