import { type JobOrder, type MinionApi, type Remote, type Session, UNDO } from '@brine/protocol';
import { ClosedError, within } from '@brine/runtime';
import type { MinionLink } from './links.ts';
import { refuseUndo } from './undo-support.ts';

const PROBE_MS = 2000;

/** Resolves when the minion has taken the job. */
export type Deliver = (minion: Remote<MinionApi>, order: JobOrder) => Promise<void>;

/** The link to a Brine daemon. */
export function sessionLink(session: Session, minion: Remote<MinionApi>, deliver: Deliver): MinionLink {
  return {
    address: session.remoteAddress.replace(/^::ffff:(?=.*\.)/, ''),
    async deliver(order) {
      if (!session.terms.capabilities.has(UNDO)) refuseUndo(order.calls, 'this older minion');
      await deliver(minion, order);
    },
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
