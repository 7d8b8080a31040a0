import { type MasterAddress, type MinionConfig, mastersToDial } from '@brine/config';
import { renderPillarIn } from '@brine/execution/tasks/pillar';
import { collectGrains } from '@brine/grains';
import { mendEdits } from '@brine/modules';
import { addJidOfRun } from '@brine/modules/undo';
import type { Call } from '@brine/protocol';
import { createLogger, type LogSink, pause, within } from '@brine/runtime';
import { messageOf } from '@brine/value';
import { Automation } from './automation/automation.ts';
import type { RunLocalJob } from './automation/section-runner.ts';
import { runStartupStates } from './automation/startup-states.ts';
import { serveControl } from './control.ts';
import { Grains } from './grains.ts';
import { keepGrainsCurrent } from './grains-refresh.ts';
import { JobIntake } from './jobs/intake.ts';
import { JobJournals } from './jobs/journal.ts';
import { ResultSender } from './jobs/result-sender.ts';
import { JobRunner } from './jobs/runner.ts';
import { SpooledJobs } from './jobs/spooled-jobs.ts';
import type { PackedResult } from './jobs/upload.ts';
import { Connections } from './link/connections.ts';
import type { LinkOptions, MasterLink } from './link/link.ts';
import { localPillarTask } from './local-sources.ts';
import { keepMineCurrent } from './mine-updates.ts';
import { type AutomationAccess, Minion, type ProxiedDevice } from './minion.ts';
import { watchReverts } from './reverts.ts';
import { serveMaster } from './serve-master.ts';
import { openSharedServices, type SharedServices } from './shared-services.ts';
import { createUpstream, type LocalPillar, type Upstream } from './upstream.ts';

export type { JobScope, ProxiedDevice } from './minion.ts';
export { openSharedServices, type SharedServices } from './shared-services.ts';

/** How long a daemon that is stopping waits for its spool and its returners. */
const SETTLE_MS = 10_000;
/** How long it then waits for results to be sent. The next start sends the rest. */
const SEND_MS = 3000;

/** Lets the running jobs finish first. */
type Stop = () => Promise<void>;

/** Starts a minion. `workerEntry` is a module that imports `@brine/agent/worker`. */
export async function startMinion(config: MinionConfig, sink: LogSink, workerEntry: URL): Promise<Stop> {
  const shared = await openSharedServices(config, sink, workerEntry);
  const stop = await startAgent(shared, config, sink);
  return () => stop().finally(() => shared.spool.store.close());
}

/** One for each master or, under `master_type: failover`, one for them all. None is dialled yet. */
async function createLinks(masters: MasterAddress[], options: Omit<LinkOptions, 'addresses'>): Promise<MasterLink[]> {
  if (masters.length === 0) return [];
  const { MasterLink } = await import('./link/link.ts');
  const groups = options.settings.master_type === 'failover' ? [masters] : masters.map((one) => [one]);
  return groups.map((addresses) => new MasterLink({ ...options, addresses }));
}

/** Starts one of the minions of a process: the machine's own or, with `device`, a proxy minion. */
export async function startAgent(
  shared: SharedServices,
  config: MinionConfig,
  sink: LogSink,
  device?: ProxiedDevice,
): Promise<Stop> {
  const { opts, settings } = config;
  const log = createLogger(sink);
  const stopping = new AbortController();
  const stopped = new AbortController();

  const grains = await Grains.load({
    opts,
    log,
    collect: () => device?.collectGrains() ?? collectGrains(opts, log),
    runOwn: async (task) =>
      (await import('@brine/execution/tasks/grains')).addOwnGrainsIn(shared.grainsPool, task, sink),
  });
  const prefix = device ? `${settings.id}/` : '';
  const { jobs: spooled, unreported } = await SpooledJobs.open(shared.spool, prefix, settings.spool_max_bytes);
  mendEdits({ opts, log });

  // Where files and pillar come from.
  const masters = mastersToDial(config, 'daemon');
  const hasMaster = masters.length > 0;
  const connections = new Connections(masters.length);
  const links = await createLinks(masters, {
    settings,
    log,
    connections,
    signal: stopped.signal,
    grains: () => grains.current,
    trusted: shared.keys,
  });
  const localPillar: LocalPillar = async (request) =>
    renderPillarIn(shared.pillarPool, await localPillarTask(config, grains.current, request, log), sink);
  const upstreams = links.map((link) => createUpstream(config, link, localPillar, log));
  const fallback = upstreams[0] ?? createUpstream(config, undefined, localPillar, log);
  const reachable = (): Upstream => upstreams.find(({ link }) => link?.connection) ?? fallback;

  const minion = new Minion({ config, log, grains, links, device });
  device?.on('facts', () => minion.refresh(reachable(), { grains: true, pillar: true }));

  // The way of a job.
  const runner = new JobRunner(minion, sink, shared.jobPool);
  const sender = new ResultSender(connections, spooled, log, (ownJid, jid) => addJidOfRun({ opts, log }, ownJid, jid));
  const intake = new JobIntake({
    spooled,
    journals: new JobJournals(settings.data_dir, shared.spool.sealer),
    runner,
    sender,
    log,
    stopping: stopping.signal,
    async sendToReturners(order, upstream, result) {
      const { sendToReturners } = await import('./jobs/returners.ts');
      await sendToReturners(minion, upstream, order, result, (task) =>
        shared.returnerPool.send(task, result.size, sink),
      );
    },
  });
  intake.recover(unreported);

  // What the minion does unasked.
  const ownTarget = { target: settings.id, targetType: 'glob' };
  const localJobs =
    (automation: AutomationAccess) =>
    (...[order, report]: Parameters<RunLocalJob>): Promise<PackedResult> =>
      intake.runLocal({ ...order, ...ownTarget }, { upstream: reachable(), automation }, report && hasMaster);
  const automation = new Automation({
    minion,
    upstream: reachable,
    start: {
      async schedule(automation) {
        const { startSchedule } = await import('./automation/schedule.ts');
        return startSchedule(minion, localJobs(automation), stopping.signal);
      },
      async beacons(automation) {
        const { Beacons } = await import('./automation/beacons.ts');
        return new Beacons({
          minion,
          log,
          sink,
          connections,
          hasMaster,
          pool: shared.beaconPool,
          signal: stopping.signal,
          access: () => ({ upstream: reachable(), automation }),
        });
      },
    },
  });
  const startMine = (upstream: Upstream, signal: AbortSignal): void => {
    const run = async (call: Call): Promise<PackedResult> => {
      await device?.firstContact();
      return intake.runLocal({ calls: [call], user: 'mine', ...ownTarget }, { upstream, automation }, false);
    };
    void keepMineCurrent(minion, upstream, run, signal);
  };
  let areStartupStatesDue = Boolean(settings.startup_states);
  const runStartupStatesOnce = (): void => {
    if (areStartupStatesDue && !stopping.signal.aborted) void runStartupStates(minion, localJobs(automation));
    areStartupStatesDue = false;
  };

  // All is built, and jobs may come.
  const startupDelay = pause(Math.random() * settings.random_startup_delay * 1000, stopping.signal);
  for (const upstream of upstreams) {
    const onReady = (disconnected: AbortSignal): void => {
      startMine(upstream, AbortSignal.any([disconnected, stopping.signal]));
      runStartupStatesOnce();
    };
    const served = serveMaster({ minion, intake, runner, device, access: { upstream, automation }, onReady });
    void startupDelay.then(() => upstream.link?.maintain(served));
  }
  if (!hasMaster || settings.file_client === 'local') {
    // It may hold a schedule or beacons, and no master is needed for it.
    void minion.currentPillar(fallback).catch((error) => log.error(messageOf(error)));
    void startupDelay.then(runStartupStatesOnce);
  }
  void keepGrainsCurrent(minion, reachable, stopping.signal);
  if (!hasMaster) startMine(fallback, stopping.signal);
  if (!device) {
    watchReverts({
      opts,
      log,
      signal: stopping.signal,
      probeMaster: (timeoutMs) => minion.probeMaster(timeoutMs),
      isRunning: (jid) => runner.jobs.some(({ order }) => order.jid === jid),
      run: localJobs(automation),
    });
  }
  const control = device ? undefined : await serveControl(minion, runner, { upstream: fallback, automation });
  if (!device && settings.engines.length > 0) {
    const { startEngines } = await import('./automation/engines.ts');
    const runJob = localJobs(automation);
    startEngines({ minion, sink, pool: shared.enginePool, signal: stopping.signal, upstream: reachable, runJob });
  }
  log.info(`The minion ${settings.id} is running${hasMaster ? '' : ' without a master'}`);

  return async () => {
    stopping.abort();
    spooled.stop();
    await within(SETTLE_MS, intake.settled());
    // The link stays up, as a run needs its files.
    if (runner.jobs.length > 0) {
      await (await import('./jobs/drain.ts')).drain(runner, log);
      await within(SETTLE_MS, intake.settled());
    }
    await within(SEND_MS, sender.sent());
    stopped.abort();
    control?.close();
  };
}
