import type { MinionApi, Remote, Session } from '@brine/protocol';
import { ClosedError, within } from '@brine/runtime';
import type { Prefetcher } from '../doors/minions/prefetch.ts';
import type { MinionLink } from './links.ts';

const PROBE_MS = 2000;

/** The link to a Brine daemon. */
export function sessionLink(
  session: Session,
  minion: Remote<MinionApi>,
  prefetcher: () => Prefetcher | undefined,
): MinionLink {
  return {
    deliver: (order) => prefetcher()?.deliver(minion, order) ?? minion.ask('job.run', order),
    taken: async (jids) => (await minion.ask('job.status', { jids })).taken,
    kill: (jid) => minion.ask('job.kill', { jid }),
    async answers() {
      const answered = minion.ask('probe', {}).then(
        () => true,
        (error) => !(error instanceof ClosedError),
      );
      return (await within(PROBE_MS, answered)) ?? false;
    },
    close: (reason) => session.close(reason),
  };
}
