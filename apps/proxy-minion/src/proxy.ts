import { openSharedServices, type SharedServices, startAgent } from '@brine/agent/daemon';
import { type MinionConfig, proxyMinionConfig } from '@brine/config';
import { createLogger, describeFault, type LogSink, Slots, Turns } from '@brine/runtime';
import { WorkerPool } from '@brine/runtime/workers';
import type { DriverPool } from './drivers/own.ts';
import { ProxyMinion } from './proxy-minion.ts';

/** Starting makes keys and syncs them to disk, which must not crowd out the jobs of the devices that are up. */
const STARTING_AT_ONCE = 8;

type Stop = () => Promise<void>;

async function startProxyMinion(
  shared: SharedServices & { driverPool: DriverPool },
  config: MinionConfig,
  sink: LogSink,
  onIds?: (ids: string[]) => void,
): Promise<Stop> {
  const named: LogSink = (level, message) => sink(level, `[${config.settings.id}] ${message}`);
  const device = await ProxyMinion.open({
    config,
    spool: shared.spool,
    driverPool: shared.driverPool,
    log: createLogger(named),
    onIds,
  });
  const stop = await startAgent(shared, config, named, device);
  return () => stop().finally(() => device.close());
}

/** Starts the proxy minion that `--proxyid` names, and those that its pillar lists. Gives the call that stops them. */
export async function startProxy(config: MinionConfig, sink: LogSink, workerEntry: URL): Promise<Stop> {
  const onFault = (error: unknown): void => sink('error', describeFault(error));
  const driverPool: DriverPool = new WorkerPool({ entry: workerEntry, size: Number.POSITIVE_INFINITY, onFault });
  const shared = { ...(await openSharedServices(config, sink, workerEntry)), driverPool };
  const served = new Map<string, Stop>();
  const turns = new Turns();
  const starting = new Slots(STARTING_AT_ONCE);
  let wanted = new Set<string>();
  let stopping = false;

  async function settle(id: string): Promise<void> {
    const stop = served.get(id);
    if (stop && !wanted.has(id)) {
      served.delete(id);
      await stop();
      sink('info', `[${id}] No longer served`);
    } else if (!stop) {
      await starting.use(async () => {
        if (wanted.has(id)) served.set(id, await startProxyMinion(shared, proxyMinionConfig(config, id), sink));
      });
    }
  }

  function serve(ids: string[]): Promise<unknown> {
    const concerned = new Set([...wanted, ...served.keys(), ...ids]);
    wanted = new Set(ids.filter((id) => id !== config.settings.id));
    const each = (id: string): Promise<void> =>
      turns.take(id, () => settle(id)).catch((error) => sink('error', `[${id}] Not served: ${describeFault(error)}`));
    return Promise.all(Array.from(concerned, each));
  }

  const stopOwn = await startProxyMinion(shared, proxyMinionConfig(config, config.settings.id), sink, (ids) => {
    if (!stopping) void serve(ids);
  });
  return async () => {
    stopping = true;
    await Promise.all([stopOwn(), serve([])]);
    await shared.spool.store.close();
  };
}
