import { openRecords } from '@brine/cache';
import { type MasterConfig, optionsForMinions } from '@brine/config';
import { KeyFolder } from '@brine/crypto';
import { deferredFiles } from '@brine/files';
import type { JobOrder } from '@brine/protocol';
import { Listener } from '@brine/protocol/listener';
import { createLogger, type LogSink, SecretNames } from '@brine/runtime';
import { messageOf } from '@brine/value';
import { firePresenceEvents } from './automation/presence-events.ts';
import { Reactor } from './automation/reactor/reactor.ts';
import { actionsForPillar } from './automation/runs/actions.ts';
import { Runs } from './automation/runs/runs.ts';
import { MasterWorkers } from './automation/runs/workers.ts';
import { ownZone, startSchedule } from './automation/schedule.ts';
import { StoreClock } from './cluster/clock.ts';
import { EventBus } from './cluster/events.ts';
import { joinMasters } from './cluster/join.ts';
import { Membership } from './cluster/membership.ts';
import { ClusterRpc } from './cluster/rpc.ts';
import { Mine } from './content/mine/mine.ts';
import { PillarService } from './content/pillar/pillar.ts';
import { Sources } from './content/sources.ts';
import { openAdminSockets } from './doors/admin/sockets.ts';
import { minionRequests } from './doors/minions/requests.ts';
import { GrainApproval } from './fleet/grain-approval.ts';
import { KeyAcceptance } from './fleet/key-acceptance.ts';
import { LinkRouter } from './fleet/link-router.ts';
import { Presence } from './fleet/presence.ts';
import { Roster } from './fleet/roster.ts';
import { Sessions } from './fleet/sessions.ts';
import { History } from './jobs/history.ts';
import { Jobs } from './jobs/jobs.ts';
import { Returns } from './jobs/returns.ts';
import { JobSpecs, orderFor } from './jobs/specs.ts';
import { JobWatchers } from './jobs/watchers.ts';
import type { Services } from './services.ts';

/** Starts a master, and gives the call that stops it. */
export async function startMaster(config: MasterConfig, sink: LogSink, workerEntry: URL): Promise<() => Promise<void>> {
  const { settings } = config;
  const log = createLogger(sink);
  const keys = new KeyFolder(settings.pki_dir);
  const identity = await keys.identity();
  const { records, storeId } = await openRecords(settings, keys, log);
  const { quota = Number.POSITIVE_INFINITY } = await records.store.space();
  // The rest of a server's quota is for keys, open jobs, old revisions and its other clients.
  if (!config.explicit.has('job_cache_max_bytes')) {
    settings.job_cache_max_bytes = Math.min(settings.job_cache_max_bytes, Math.floor(quota / 4));
  }
  const silenceMs = settings.link_timeout * 1000;

  const clock = new StoreClock();
  const sharesSchedule = records.store.shared && settings.schedule.size > 0;
  const membership = new Membership(records, clock, log, sharesSchedule ? ownZone() : undefined);
  const rpc = new ClusterRpc(records, membership, log);
  const events = new EventBus();
  const sources = await Sources.open(settings, events, log);
  const watchers = new JobWatchers();
  const specs = new JobSpecs(records);
  const roster = new Roster(records, settings.nodegroups, new SecretNames(config.opts));
  const presence = new Presence(records, membership, log);
  const orderOf = async (jid: string, id: string): Promise<JobOrder> =>
    orderFor(jid, jobs.get(jid) ?? (await specs.get(jid)), id);
  const router = new LinkRouter(presence, membership, rpc, orderOf);
  const acceptance = new KeyAcceptance(records, settings, log);
  const host = settings.ipv6 && settings.interface === '0.0.0.0' ? '::' : settings.interface;
  const fleet = { config, log, records, roster, presence, router, acceptance, host, identity: identity.publicKey };
  const salt = settings.salt_minions
    ? await (await import('./doors/salt/index.ts')).openSaltSide({
        ...fleet,
        orderFor: orderOf,
        jobs: (): Jobs => jobs,
      })
    : undefined;
  const links = salt?.links ?? router;
  const approval = new GrainApproval(records, settings.trusted_grains);
  const history = new History({ records, specs, membership, clock, watchers, settings, log });
  const parts = {
    config,
    sources,
    log,
    records,
    membership,
    clock,
    events,
    roster,
    links,
    approval,
    watchers,
    specs,
    history,
  };
  const jobs: Jobs = new Jobs({
    ...parts,
    rpc,
    killRun: (jid) => services.runs.kill(jid),
    onRefused: (jid, id, reason) => returns.refused(jid, id, reason),
  });
  const reactor = new Reactor(parts, () => services);
  const returns = new Returns({ ...parts, jobs, reactor });
  const mine = new Mine(parts);
  const services: Services = {
    ...parts,
    jobs,
    returns,
    mine,
    runs: new Runs(parts, () => services),
    workers: new MasterWorkers(() => services, sink, workerEntry),
    reactor,
    pillar: new PillarService(config, sources.gitPillar, approval, mine, sink, workerEntry),
    files: deferredFiles(() => sources.backends.at()),
    keyChanged: (id) => sessions.changed([id]),
  };
  services.pillar.actionsFor = (id, signal) => actionsForPillar(id, signal, services);
  const options = optionsForMinions(config);
  // Each of these costs a request, which a minion makes only if told to.
  if (sources.backends.gitfs) options.set('__gitfs', true);
  if (settings.master_tops.size > 0) options.set('__master_tops', true);
  const sessions = new Sessions({
    ...parts,
    acceptance,
    presence,
    router,
    silenceMs,
    authEvents: settings.auth_events,
    maxMinions: settings.max_minions,
    welcome: { store: storeId, options },
    handlersFor: minionRequests(services),
  });
  roster.onRevoked = (id) => {
    presence.forget(id);
    jobs.keyDeleted(id);
    salt?.keyRevoked(id);
  };

  await joinMasters(services, { rpc, presence, sessions, router });
  sources.start(log);
  services.runs.runHistory.watchForOrphans();
  await services.reactor.start();
  if (settings.presence_events) firePresenceEvents(services);
  const listener = await Listener.open({
    host,
    salt: salt?.serve(services),
    port: settings.ret_port,
    identity,
    silenceMs,
    log,
    onSession: (session) => sessions.open(session),
  });
  const closeAdminSockets = await openAdminSockets(services);
  if (settings.schedule.size > 0) await startSchedule(services);
  log.info(`The master is listening on port ${listener.port}`);

  return async () => {
    closeAdminSockets();
    await reactor.stop();
    sources.stop();
    await membership.leave().catch((error) => log.error(messageOf(error)));
    // The port closes with the process, so the minions stay recorded as connected and are waited for at the next start.
    await records.store.close();
  };
}
