import type { LinkRouter } from '../fleet/link-router.ts';
import type { Presence } from '../fleet/presence.ts';
import type { Sessions } from '../fleet/sessions.ts';
import { reportsFromOthers } from '../jobs/reports.ts';
import { takeOverJobs } from '../jobs/takeover.ts';
import type { Services } from '../services.ts';
import { type Follower, follow } from './follow.ts';
import { startRelay } from './relay.ts';
import type { ClusterRpc } from './rpc.ts';

interface Parts {
  rpc: ClusterRpc;
  presence: Presence;
  sessions: Sessions;
  router: LinkRouter;
}

/** Makes this master one of its store's masters. One that has the store to itself follows only its earlier runs. */
export async function joinMasters(services: Services, { rpc, presence, sessions, router }: Parts): Promise<void> {
  const { records, membership, jobs, history, log } = services;
  const relay = startRelay(services, rpc);
  rpc.handlersFor = (master) => ({
    ...router.handlers,
    ...relay(master),
    'job.cancel': ({ jid }) => jobs.killHere(jid),
    'job.abandonTarget': ({ jid, id, detail }) => jobs.abandonTargetHere(jid, id, detail),
  });
  await membership.join();
  const refresh = (): Promise<void> => membership.refresh();
  const leases: Follower = { tables: [records.leases], changed: refresh, rebuild: refresh };
  await follow(records.store, [leases, sessions, presence, reportsFromOthers(services), rpc], log, () =>
    membership.storeWentBack(),
  );
  await takeOverJobs(services);
  history.startPruning();
}
