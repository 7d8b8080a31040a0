import type { Switchboard } from '../fleet/link-router.ts';
import type { Presence } from '../fleet/presence.ts';
import type { Sessions } from '../fleet/sessions.ts';
import { reportsFromOthers } from '../jobs/reports.ts';
import { takeOverJobs } from '../jobs/takeover.ts';
import type { Services } from '../services.ts';
import { type Follower, follow } from './follow.ts';
import { startRelay } from './relay.ts';
import type { Mail } from './rpc.ts';

interface Parts {
  mail: Mail;
  presence: Presence;
  sessions: Sessions;
  switchboard: Switchboard;
}

/** Makes this master one of its store's masters. One that has the store to itself follows only its earlier runs. */
export async function joinMasters(services: Services, { mail, presence, sessions, switchboard }: Parts): Promise<void> {
  const { records, members, jobs, history, log } = services;
  const relay = startRelay(services, mail);
  mail.handlersFor = (master) => ({
    ...switchboard.handlers,
    ...relay(master),
    'job.cancel': ({ jid }) => jobs.killHere(jid),
    'job.abandonTarget': ({ jid, id, detail }) => jobs.abandonTargetHere(jid, id, detail),
  });
  await members.join();
  const refresh = (): Promise<void> => members.refresh();
  const leases: Follower = { tables: [records.leases], changed: refresh, rebuild: refresh };
  await follow(records.store, [leases, sessions, presence, reportsFromOthers(services), mail], log, () =>
    members.storeWentBack(),
  );
  await takeOverJobs(services);
  history.startPruning();
}
