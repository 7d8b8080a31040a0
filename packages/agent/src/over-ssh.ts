import { loadMinionConfig } from '@brine/config';
import { dispatcher, fitGrains, type MasterApi, masterApi, type Params, Remote } from '@brine/protocol';
import { peerOverPipes } from '@brine/protocol/local';
import { type ControllerApi, controllerApi, type HostApi, hostApi } from '@brine/protocol/ssh';
import { createLogger, describeFault, openLog, type Peer } from '@brine/runtime';
import type { JobRecord } from '@brine/sdk';
import { BrineError, Dict, str } from '@brine/value';
import { Caller } from './caller.ts';
import { tryFlock } from './flock.ts';
import type { Grains } from './grains.ts';
import { ProgressReporter } from './jobs/progress.ts';
import { packResult, upload } from './jobs/upload.ts';
import type { JobLink } from './link/job-link.ts';
import { NO_READINGS } from './link/remote-files.ts';
import { lockStatesWith } from './state-lock.ts';

type Order = Params<HostApi, 'host.run'>;

const SYNC = { fun: 'saltutil.sync_all', args: [], kwargs: new Dict([['refresh', false]]) };

function linkOver(master: Remote<MasterApi>, order: Order, options: JobLink['options'], grains: Grains): JobLink {
  const { changed, revision } = order.files ?? {};
  const files = changed && { revision: NO_READINGS, sent: Promise.resolve({ changed, revision }) };
  const connection = { master };
  let reported: Dict | undefined;
  return {
    options,
    connection,
    reachable: connection,
    masterOptions: order.options,
    prefetched: { get: () => ({ files }) },
    probe: () => Promise.reject(new BrineError('salt-ssh has no master')),
    // They go ahead of the next request, which saves a round trip.
    reportGrains: async () => {},
    ask(method, params) {
      if (reported !== grains.current) master.tell('grains.report', fitGrains(grains.current));
      reported = grains.current;
      return master.ask(method, params);
    },
  };
}

/** Sends what a state run does as it goes. A state is not broken off when the connection is, but no other starts. */
function recorder(peer: Peer): (record: JobRecord) => undefined {
  const controller = new Remote(controllerApi, peer);
  const records: Params<ControllerApi, 'job.records'>['records'] = [];
  const flush = (): void => {
    if (records.length > 0) controller.tell('job.records', { records: records.splice(0) });
  };
  return (record) => {
    if (record.kind === 'planned') records.push(record);
    else if (record.kind === 'finished') {
      records.push(record);
      // The next state's start nearly always follows in this turn, and takes this along.
      setImmediate(flush);
    } else if (record.kind === 'started') {
      if (process.stdin.readableEnded || process.stdout.errored) process.exit(1);
      records.push(record);
      flush();
    }
  };
}

async function run(order: Order, peer: Peer, folder: string): Promise<void> {
  const { jid, calls } = order;
  const overrides = new Dict([['root_dir', folder], ...order.config]);
  const config = await loadMinionConfig({ configDir: folder, overrides });
  const { settings } = config;
  const sink = openLog({ program: 'salt-ssh', consoleLevel: settings.log_level, format: 'text', file: undefined });
  const log = createLogger(sink);
  const master = new Remote(masterApi, peer);
  let progress: ProgressReporter | undefined;
  const open = (): Promise<Caller> =>
    Caller.open(config, sink, (grains) => {
      const link = linkOver(master, order, { settings, log }, grains);
      progress = new ProgressReporter(link, jid);
      return link;
    });
  let caller = await open();
  if (order.sync) {
    const { threw, value } = await caller.run([SYNC]);
    if (threw) log.error(`The tree's own modules were not synced: ${str(value)}`);
    // With the grains of `_grains`.
    caller = await open();
  }
  const services = {
    record: recorder(peer),
    reportProgress: async (step: string) => progress?.step(step),
    // That this connection lives says nothing of whether a new one would get in.
    probeMaster: undefined,
  };
  const result = await caller.run(calls, jid, services);
  progress?.end();
  await caller.sendToReturners({ jid, calls }, result);
  const packed = packResult(result);
  await upload(master, jid, packed, packed.bytes);
}

/** Runs the one job that `salt-ssh` sends on standard input. `folder` takes the place of a minion's `/`. */
export async function serveOverSsh(folder: string): Promise<void> {
  lockStatesWith(tryFlock);
  let job: Promise<void> | undefined;
  const handlers = {
    'host.run'(order: Order): Promise<void> {
      job ??= run(order, peer, folder);
      return job;
    },
  };
  const onFault = (error: unknown): void => console.error(describeFault(error));
  const peer: Peer = peerOverPipes(process.stdin, process.stdout, dispatcher(hostApi, handlers), onFault);
  await new Promise((resolve) => process.stdin.once('close', resolve));
  // The controller has been told of a failure, if it could still hear.
  await job?.catch(() => {});
}
