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
import { ReactorRules } from './automation/reactor/rules.ts';
import { bankRunners } from './automation/runners/banks.ts';
import { cacheRunners } from './automation/runners/cache.ts';
import { syncRunners } from './automation/runners/custom.ts';
import { driftRunners } from './automation/runners/drift.ts';
import { fileserverRunners } from './automation/runners/fileserver.ts';
import { forwardedRunners } from './automation/runners/forwarded.ts';
import { historyRunners } from './automation/runners/history.ts';
import { inspectionRunners } from './automation/runners/inspect.ts';
import { jobRunners } from './automation/runners/jobs.ts';
import { manageRunners } from './automation/runners/manage.ts';
import { mineRunners } from './automation/runners/mine.ts';
import { orchestrationRunners } from './automation/runners/orchestration.ts';
import { planRunners } from './automation/runners/plans.ts';
import { reactorRunners } from './automation/runners/reactor.ts';
import { runnerTable } from './automation/runners/run.ts';
import { surveyRunners } from './automation/runners/survey.ts';
import { vaultRunners } from './automation/runners/vault.ts';
import { winrepoRunners } from './automation/runners/winrepo.ts';
import { MasterActions } from './automation/runs/actions.ts';
import { JobClient } from './automation/runs/job-client.ts';
import { Runs } from './automation/runs/runs.ts';
import { MasterWorkers } from './automation/runs/workers.ts';
import { ownZone, startSchedule } from './automation/schedule.ts';
import { wheelTable } from './automation/wheel/run.ts';
import { StoreClock } from './cluster/clock.ts';
import { EventBus } from './cluster/events.ts';
import { followStore } from './cluster/follow.ts';
import { Membership } from './cluster/membership.ts';
import { startRelay } from './cluster/relay.ts';
import { ClusterRpc } from './cluster/rpc.ts';
import { Mine } from './content/mine/mine.ts';
import { PillarService } from './content/pillar/pillar.ts';
import { describeApplied } from './content/plans/revision.ts';
import { PlanStore } from './content/plans/store.ts';
import { Sources } from './content/sources.ts';
import type { AdminConnection, ConnectionParts } from './doors/admin/connection.ts';
import { eventHandlers } from './doors/admin/events.ts';
import { jobHandlers } from './doors/admin/jobs.ts';
import { keyHandlers } from './doors/admin/keys.ts';
import { runHandlers } from './doors/admin/runs.ts';
import { openAdminSockets } from './doors/admin/sockets.ts';
import { statusHandlers } from './doors/admin/status.ts';
import { jobGuard } from './doors/auth/job-guard.ts';
import { fireFromMinion } from './doors/minions/events.ts';
import { Peers } from './doors/minions/peers.ts';
import { planRequests } from './doors/minions/plans.ts';
import { minionRequests } from './doors/minions/requests.ts';
import { revokeAndAnswer } from './doors/minions/revoke.ts';
import { viewHandlers } from './doors/views/handlers.ts';
import { GrainApproval } from './fleet/grain-approval.ts';
import { KeyAcceptance } from './fleet/key-acceptance.ts';
import { LinkRouter } from './fleet/link-router.ts';
import { Presence } from './fleet/presence.ts';
import { Roster } from './fleet/roster.ts';
import { Sessions } from './fleet/sessions.ts';
import { ActiveRuns } from './jobs/active-runs.ts';
import { DrivenJobs } from './jobs/driven.ts';
import { History } from './jobs/history.ts';
import { Jobs } from './jobs/jobs.ts';
import { Outbox } from './jobs/outbox.ts';
import { reportsFromOthers } from './jobs/reports.ts';
import { Returns } from './jobs/returns.ts';
import { RunHistory } from './jobs/run-history.ts';
import { JobSpecs, orderFor } from './jobs/specs.ts';
import { takeOverJobs } from './jobs/takeover.ts';
import { JobWatchers } from './jobs/watchers.ts';

/**
 * Starts a master, and gives the call that stops it. Each part is built once, after the parts that it is handed.
 * Three callbacks name a later part, where work really goes round: `handlersFor` of the RPC, `onRefused` and
 * `startRun`. None is called before all parts are built.
 */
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
  const host = settings.ipv6 && settings.interface === '0.0.0.0' ? '::' : settings.interface;

  // Cluster
  const clock = new StoreClock();
  const sharesSchedule = records.store.shared && settings.schedule.size > 0;
  const membership = new Membership(records, clock, log, sharesSchedule ? ownZone() : undefined);
  const events = new EventBus();
  // The parts that send requests to other masters also answer theirs.
  const rpc: ClusterRpc = new ClusterRpc(records, membership, log, (master) => ({
    ...router.handlers,
    ...relayHandlers(master),
    'job.cancel': ({ jid }) => jobs.killHere(jid),
    'job.steer': ({ jid, action }) => jobs.steerHere(jid, action),
    'job.abandonTarget': ({ jid, id, detail }) => jobs.abandonTargetHere(jid, id, detail),
  }));

  // Where files and jobs are looked up. Sessions and links need these before the rest of their floors.
  const sources = await Sources.open(settings, events, log);
  const { backends } = sources;
  const files = deferredFiles(() => backends.at());
  const specs = new JobSpecs(records);
  const driven = new DrivenJobs();
  const orderOf = async (jid: string, id: string): Promise<JobOrder> =>
    orderFor(jid, driven.get(jid) ?? (await specs.get(jid)), id);

  // Fleet
  const roster = new Roster(records, settings.nodegroups, new SecretNames(config.opts));
  const acceptance = new KeyAcceptance(records, settings, log);
  const approval = new GrainApproval(records, settings.trusted_grains);
  const presence = new Presence(records, membership, log);
  const router = new LinkRouter(presence, membership, rpc, orderOf);
  const hasSaltKeys = settings.salt_minions || settings.master_sign_pubkey;
  const saltKeyFiles = hasSaltKeys ? await import('./doors/salt/master-keys.ts') : undefined;
  const saltKeys = await saltKeyFiles?.openSaltKeys(settings, identity.publicKey);
  const saltDoor = settings.salt_minions ? await import('./doors/salt/index.ts') : undefined;
  const saltParts = { config, records, roster, presence, router, driven, orderFor: orderOf, host, log };
  const salt = saltKeys && (await saltDoor?.openSaltSide(saltKeys, saltParts));
  const links = salt?.links ?? router;
  const options = optionsForMinions(config);
  const sessions = new Sessions({
    records,
    events,
    roster,
    acceptance,
    presence,
    router,
    log,
    silenceMs,
    authEvents: settings.auth_events,
    maxMinions: settings.max_minions,
    welcome: { store: storeId, options },
  });
  roster.on('revoked', (id) => {
    presence.forget(id);
    driven.keyDeleted(id);
    salt?.keyRevoked(id);
  });

  // Jobs
  const watchers = new JobWatchers();
  const history = new History({
    settings,
    records,
    membership,
    clock,
    specs,
    watchers,
    log,
    indexSomeJobs: async (from) => (await import('./jobs/index/indexer.ts')).indexSomeJobs(records, from),
  });
  const outbox = new Outbox({ config, records, events, log });
  const activeRuns = new ActiveRuns();
  const runHistory = new RunHistory({ config, records, membership, history, watchers, log });
  const jobs: Jobs = new Jobs({
    guard: jobGuard(settings, roster),
    records,
    membership,
    rpc,
    clock,
    events,
    roster,
    links,
    presence,
    approval,
    specs,
    driven,
    activeRuns,
    history,
    watchers,
    outbox,
    log,
    // A minion's refusal is stored as its result, and a result can start a job.
    onRefused: (jid, id, reason) => returns.refused(jid, id, reason),
  });
  const relayHandlers = startRelay({ membership, rpc, events, watchers, log });

  // Content, with what its templates may ask of the master
  const jobClient = new JobClient({ settings, roster, jobs, history, watchers, log });
  // A template can start a runner, and a runner can render a template.
  const actions: MasterActions = new MasterActions({
    events,
    roster,
    jobClient,
    startRun: (...run) => runs.start(...run),
  });
  const mine = new Mine({ config, records, roster, approval });
  const pillar = new PillarService({
    config,
    git: sources.gitPillar,
    approval,
    roster,
    mine,
    actionsFor: (id, signal) => actions.forPillar(id, signal),
    sink,
    workerEntry,
  });
  const plans = new PlanStore(records, clock);

  // Automation
  const workers = new MasterWorkers({
    config,
    events,
    backends,
    pillar,
    mine,
    actions,
    activeRuns,
    log,
    sink,
    workerEntry,
  });
  const rules = new ReactorRules(settings.reactor);
  const planParts = { settings, records, clock, plans, roster, sources, jobs, history, jobClient };
  const builtInRunners = {
    ...reactorRunners({ rules }),
    ...orchestrationRunners({ config, events, jobClient, workers, log }),
    ...jobRunners({ records, roster, history }),
    ...historyRunners({ records, roster, history }),
    ...manageRunners({ config, records, events, roster, links, sessions, presence, log }),
    ...inspectionRunners({ config, roster, pillar }),
    ...surveyRunners({ jobClient }),
    ...forwardedRunners({ workers }),
    ...fileserverRunners({ sources }),
    ...driftRunners({ records, roster, sources, history, jobClient }),
    ...planRunners(planParts),
    ...mineRunners({ roster, mine, jobClient }),
    ...cacheRunners({ records, roster, mine }),
    ...bankRunners({ records, roster, mine }),
    ...vaultRunners({ roster, pillar }),
    ...winrepoRunners({ settings, workers, log }),
    ...syncRunners({ config, files, pillar, log }),
  };
  const prepare = {
    runner: runnerTable(builtInRunners, { config, workers }),
    wheel: wheelTable({ config, records, events, roster, approval, links, sessions, log }),
  };
  const runs = new Runs({ events, roster, activeRuns, runHistory, history, prepare, log });
  const reactor = new Reactor({
    config,
    records,
    membership,
    events,
    roster,
    rules,
    files,
    specs,
    jobClient,
    runs,
    workers,
    log,
  });

  // Doors, and the results that come in through them
  // An event that tells of a commit is kept in that commit, for the reactor and for export.
  const lasting: Pick<Reactor, 'wants' | 'fireOnceStored'> = {
    wants: (tag) => reactor.wants(tag) || outbox.wantsEvent(tag),
    fireOnceStored: (event, commit) =>
      reactor.fireOnceStored(event, (writes) => commit([...writes, ...outbox.keepEvent(event)])),
  };
  const returns = new Returns({
    records,
    events,
    roster,
    describeApplied: (applied) => describeApplied({ sources, plans }, applied),
    specs,
    driven,
    jobs,
    history,
    watchers,
    outbox,
    log,
    fireOnceStored: lasting.fireOnceStored,
  });
  const peers = new Peers({ config, records, roster, specs, history, jobClient, runs, log });
  const serveMinion = minionRequests({
    settings,
    roster,
    backends,
    pillar,
    mine,
    returns,
    log,
    planHandlers: planRequests({ plans, sources, pillar }),
    fireEvent: (id, event) => fireFromMinion(id, event, { records, events, roster, reactor: lasting }),
    revokeKey: (id) => revokeAndAnswer(id, { settings, records, events, sessions, log }),
    peerHandlers: (id) => peers.handlersFor(id),
  });
  const masterKey = identity.publicKey;
  const viewParts = { ...planParts, config, masterKey, links, presence, approval, specs, watchers, prepare, log };
  const adminHandlers = (connection: AdminConnection): ReturnType<ConnectionParts['handlersFor']> => ({
    ...jobHandlers(connection, { records, roster, specs, jobs, activeRuns, history, watchers, log }),
    ...runHandlers(connection, { roster, specs, runs, log }),
    ...eventHandlers(connection, { events, roster, specs, log }),
    ...keyHandlers({ records, events, roster, approval, sessions, log }),
    ...statusHandlers({ records, membership, roster, links }),
    ...viewHandlers(connection, viewParts),
  });

  // A master that has the store to itself joins too, and takes over from its earlier runs.
  await membership.join();
  const reports = reportsFromOthers({ records, driven, watchers, history });
  await followStore(records, membership, [sessions, presence, reports, rpc], log);
  const exporter = outbox.returners.length > 0 ? await import('./automation/export/exporter.ts') : undefined;
  outbox.start();
  const stopExports = exporter?.startExports({ config, records, membership, outbox, workers, log });
  await takeOverJobs({ records, membership, driven, jobs, specs, watchers, log });
  history.startPruning();
  plans.startSweeping(log);
  sources.start(log);
  runHistory.watchForOrphans();
  await reactor.start();
  if (settings.presence_events) firePresenceEvents({ roster, links, membership, events });
  const listener = await Listener.open({
    host,
    salt: salt?.serve({ events, roster, acceptance, sessions, backends, returns, pillar, peers, serveMinion }),
    port: settings.ret_port,
    identity,
    voucher: saltKeys?.voucher,
    silenceMs,
    log,
    onSession: (session) => sessions.open(session, serveMinion),
  });
  await salt?.openPublishPort();
  const closeAdminSockets = await openAdminSockets({ settings, records, handlersFor: adminHandlers, log });
  if (settings.schedule.size > 0) await startSchedule({ config, records, membership, clock, runs, log });
  const engines = settings.engines.length > 0 ? await import('./automation/engines.ts') : undefined;
  const stopEngines = engines?.startEngines({ config, workers, log });
  log.info(`The master is listening on port ${listener.port}`);

  return async () => {
    stopEngines?.();
    closeAdminSockets();
    await Promise.all([reactor.stop(), stopExports?.()]);
    sources.stop();
    await membership.leave().catch((error) => log.error(messageOf(error)));
    // The port closes with the process, so the minions stay recorded as connected and are waited for at the next start.
    await records.store.close();
  };
}
