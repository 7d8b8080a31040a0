import { constants } from 'node:os';
import { type MinionConfig, mastersToDial } from '@brine/config';
import { renderPillarIn } from '@brine/execution/tasks/pillar';
import { mendEdits } from '@brine/modules';
import { type Call, fitGrains } from '@brine/protocol';
import { createLogger, type LogSink, within } from '@brine/runtime';
import { Dict, messageOf, str } from '@brine/value';
import { serveControl } from './control.ts';
import { type Host, openHost } from './host.ts';
import { Courier } from './jobs/courier.ts';
import { JobDesk, type Returns } from './jobs/desk.ts';
import { Journals } from './jobs/journal.ts';
import { Ledger } from './jobs/ledger.ts';
import { JobRunner } from './jobs/runner.ts';
import type { PackedResult } from './jobs/upload.ts';
import { withUsualReturners } from './jobs/usual-returners.ts';
import { Connections } from './link/connections.ts';
import type { MasterLink } from './link/link.ts';
import { localGitPillar } from './local-git.ts';
import { keepMineCurrent } from './mine-updates.ts';
import { Minion, type Proxied, type Refresh } from './minion.ts';
import type { RunGrains } from './own-grains.ts';
import type { Duties } from './standing/duties.ts';
import { Standing } from './standing/standing.ts';
import { runStartupStates } from './standing/startup.ts';
import { createUpstream, type LocalPillar, type Upstream } from './upstream.ts';

export { type Host, openHost } from './host.ts';
export type { JobScope, Proxied } from './minion.ts';

/** A minion comes online with its pillar, or without it after this long. */
const FIRST_PILLAR_MS = 5000;
/** How long a daemon that is stopping waits for its spool and its returners. */
const SETTLE_MS = 10_000;
/** How long it then waits for results to be sent. The next start sends the rest. */
const SEND_MS = 3000;

export interface RunningAgent {
  refresh(what: Refresh): Promise<void>;
  /** Lets the running jobs finish first. */
  stop(): Promise<void>;
}

/** Starts a minion, and gives the call that stops it. `workerEntry` is a module that imports `@brine/agent/worker`. */
export async function startMinion(config: MinionConfig, sink: LogSink, workerEntry: URL): Promise<() => Promise<void>> {
  const host = await openHost(config, sink, workerEntry);
  const agent = await startAgent(host, config, sink);
  return () => agent.stop().finally(() => host.spool.store.close());
}

/** Starts one of the minions of a process: the machine's own or, with `proxied`, a proxy minion. */
export async function startAgent(
  host: Host,
  config: MinionConfig,
  sink: LogSink,
  proxied?: Proxied,
): Promise<RunningAgent> {
  const { settings } = config;
  const log = createLogger(sink);
  const stopping = new AbortController();
  const stopped = new AbortController();
  const runGrains: RunGrains = async (task) =>
    (await import('@brine/execution/tasks/grains')).addOwnGrainsIn(host.grainsPool, task, sink);
  const minion = await Minion.create(config, log, runGrains, proxied);
  const { ledger, left } = await Ledger.open(host.spool, proxied ? `${settings.id}/` : '', settings.spool_max_bytes);
  mendEdits({ opts: config.opts, log });
  const runner = new JobRunner(minion, sink, host.jobPool);

  const localPillar: LocalPillar = async (request) =>
    renderPillarIn(
      host.pillarPool,
      {
        kind: 'pillar',
        opts: config.opts,
        grains: minion.grains,
        roots: [...settings.pillar_roots],
        git: await localGitPillar(settings, log),
        request,
      },
      sink,
    );

  const startMine = (upstream: Upstream, signal: AbortSignal): void => {
    const run = async (call: Call): Promise<PackedResult> => {
      await proxied?.introduced();
      return desk.runOwn({ calls: [call], user: 'mine', target: settings.id, targetType: 'glob' }, upstream, false);
    };
    void keepMineCurrent(minion, upstream, run, signal);
  };

  const upstreams: Upstream[] = [];
  const masters = mastersToDial(config, 'daemon');
  const connections = new Connections(masters.length);
  const connect = async (): Promise<MasterLink[]> => {
    const { MasterLink } = await import('./link/link.ts');
    const groups = settings.master_type === 'failover' ? [masters] : masters.map((one) => [one]);
    return groups.map((addresses) => {
      const link = new MasterLink({
        addresses,
        settings,
        log,
        signal: stopped.signal,
        grains: () => minion.grains,
        connections,
        trusted: host.keys,
        daemon: {
          handlers: (store) => ({
            probe: () => {},
            'job.run': (order) => desk.accept(store, withUsualReturners(order, config), upstream),
            'job.status': async ({ jids }) => ({ taken: await desk.taken(store, jids) }),
            'job.kill': async ({ jid }) => void (await runner.signal(jid, constants.signals.SIGKILL)),
          }),
          async onDuty({ master, session }) {
            const pillar = minion.currentPillar(upstream).catch((error) => log.error(messageOf(error)));
            await within(
              FIRST_PILLAR_MS,
              pillar.then(() => proxied?.introduced()),
            );
            const shown = [...minion.grains].filter(([name]) => settings.start_event_grains.includes(str(name)));
            const grains = settings.start_event_grains.length > 0 ? fitGrains(new Dict(shown)).grains : undefined;
            await master.ask('ready', { grains, legacy: settings.enable_legacy_startup_events });
            const offDuty = new AbortController();
            void session.closed.then(() => offDuty.abort());
            startMine(upstream, AbortSignal.any([offDuty.signal, stopping.signal]));
            beginOnce();
          },
        },
      });
      const upstream = createUpstream(config, link, localPillar, log);
      upstreams.push(upstream);
      return link;
    });
  };
  minion.links = masters.length > 0 ? await connect() : [];

  const courier = new Courier(connections, ledger, log);
  const returns: Returns = async (order, upstream, result) =>
    (await import('./jobs/returns.ts')).sendToReturners(minion, upstream, order, result, (task) =>
      host.returnPool.send(task, result.size, sink),
    );
  const journals = new Journals(settings.data_dir, host.spool.sealer);
  const desk = new JobDesk({ ledger, journals, runner, courier, returns, log, stopping: stopping.signal });
  desk.recover(left);
  for (const link of minion.links) void link.maintain();

  const fallback = upstreams[0] ?? createUpstream(config, undefined, localPillar, log);
  const reachable = (): Upstream => upstreams.find(({ link }) => link?.connection) ?? fallback;
  const duties: Duties = {
    beaconPool: host.beaconPool,
    minion,
    sink,
    connections,
    signal: stopping.signal,
    upstream: reachable,
    run: (order, report) =>
      desk.runOwn({ ...order, target: settings.id, targetType: 'glob' }, reachable(), report && upstreams.length > 0),
  };
  const standing = new Standing(duties);
  minion.standing = standing;
  let begun = false;
  const beginOnce = (): void => {
    if (!begun && settings.startup_states && !stopping.signal.aborted) void runStartupStates(duties);
    begun = true;
  };
  if (upstreams.length === 0 || settings.file_client === 'local') {
    // It may hold a schedule or beacons, and no master is needed for it.
    void minion.currentPillar(fallback).catch((error) => log.error(messageOf(error)));
    beginOnce();
  }
  if (upstreams.length === 0) startMine(fallback, stopping.signal);
  const control = proxied ? undefined : await serveControl(minion, runner, standing, fallback);
  log.info(`The minion ${settings.id} is running${minion.links.length > 0 ? '' : ' without a master'}`);

  const stop = async (): Promise<void> => {
    stopping.abort();
    await within(SETTLE_MS, desk.settled());
    // The link stays up, as a run needs its files.
    if (runner.jobs.length > 0) {
      await (await import('./jobs/drain.ts')).drain(runner, log);
      await within(SETTLE_MS, desk.settled());
    }
    await within(SEND_MS, courier.sent());
    stopped.abort();
    control?.close();
  };
  return { stop, refresh: (what) => minion.refresh(reachable(), what) };
}
