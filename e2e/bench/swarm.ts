// A process of simulated minions, or of bare ZeroMQ peers that send back what they get.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import type { JobOrder } from '@brine/protocol';
import { createLogger, Slots } from '@brine/runtime';
import { Dict, dict, traverse } from '@brine/value';
import { context, Dealer } from 'zeromq';
import { type PackedResult, packResult, upload } from '../../packages/agent/src/jobs/upload.ts';
import { Connections } from '../../packages/agent/src/link/connections.ts';
import { MasterLink } from '../../packages/agent/src/link/link.ts';
import { createUpstream, type Upstream } from '../../packages/agent/src/upstream.ts';
import { range } from './tree.ts';

const [kind, port, first, count, folder] = process.argv.slice(2);
const SETTINGS = { auth_timeout: 60, acceptance_wait_time: 10, cachedir: join(folder, 'cache') };
const starting = new Slots(50);
const pong = packResult({ value: true, retcode: 0 });

/** About as many as a real machine has. */
function grainsOf(index: number) {
  return dict({
    os: index % 2 === 0 ? 'Debian' : 'Rocky',
    roles: [index % 5 === 0 ? 'db' : 'web', 'monitored'],
    ipv4: ['127.0.0.1', `10.0.${index >> 8}.${index & 255}`],
    cpu_flags: Array.from({ length: 100 }, (_, flag) => `flag${flag}`),
    ...Object.fromEntries(Array.from({ length: 60 }, (_, fact) => [`fact${fact}`, `value ${fact} of ${index}`])),
  });
}

/** Reads what a real highstate of 50 files would, and gives a result like that of a run with nothing to change. */
async function highstate(id: string, upstream: Upstream): Promise<PackedResult> {
  const files = upstream.files();
  assert.equal(traverse((await upstream.pillar({}, true)).data, 'host:name'), id);
  const paths = ['top.sls', 'common/map.jinja'];
  const states = new Dict();
  for (const app of range(5)) {
    paths.push(`app${app}/init.sls`);
    for (const n of range(10)) {
      const name = `/etc/app${app}/${n}.conf`;
      paths.push(`app${app}/files/${n}.conf.j2`);
      const result = { name, changes: {}, result: true, comment: `File ${name} is in the correct state` };
      const place = { __sls__: `app${app}`, __run_num__: states.size, __id__: `app${app}-${n}` };
      const times = { start_time: '12:00:00.000000', duration: 0.5 };
      states.set(`file_|-app${app}-${n}_|-${name}_|-managed`, dict({ ...result, ...place, ...times }));
    }
  }
  for (const path of paths) assert(await files.read('base', path), path);
  await files.finish([]);
  const packed = packResult({ value: states, retcode: 0, outputter: 'highstate' });
  return { ...packed, applied: upstream.applied() };
}

/** The daemon's own link, with a key of its own. It keeps no spool, and answers any other job with True. */
async function simulate(index: number): Promise<void> {
  const id = `sim${index}`;
  const taken = new Set<string>();
  const settings = { ...SETTINGS, id, pki_dir: join(folder, id) };
  const log = createLogger(() => {});
  const link = new MasterLink({
    addresses: [{ host: '127.0.0.1', port: Number(port) }],
    settings,
    log,
    signal: new AbortController().signal,
    grains: () => grainsOf(index),
    connections: new Connections(),
  });
  const upstream = createUpstream({ settings }, link, undefined, log);
  const run = async (order: JobOrder): Promise<void> => {
    const result = order.calls[0].fun === 'state.apply' ? await highstate(id, upstream.forJob(order)) : pong;
    await upload(link, order.jid, result, result.bytes);
  };
  let isFirstArrival = true;
  await starting.take();
  await link.maintain({
    handlers: () => ({
      probe() {},
      'job.kill'() {},
      'job.status': ({ jids }) => ({ taken: jids.filter((jid) => taken.has(jid)) }),
      'job.run'(order) {
        taken.add(order.jid);
        setImmediate(run, order);
      },
    }),
    async onActive({ master }) {
      // As a real minion does, it keeps its pillar through a reconnection.
      if (isFirstArrival) await upstream.pillar({}, true);
      await master.ask('ready', {});
      if (isFirstArrival) starting.give();
      isFirstArrival = false;
    },
  });
}

async function echo(): Promise<void> {
  const socket = new Dealer({ linger: 0 });
  socket.connect(`tcp://127.0.0.1:${port}`);
  await socket.send('here');
  for await (const frames of socket) await socket.send(frames);
}

// A figure says little of the master if it is this process that cannot keep up.
let lastTick = performance.now();
setInterval(() => {
  const seconds = (performance.now() - lastTick) / 1000;
  if (seconds > 5) console.error(`The simulated minions from ${first} on stalled for ${seconds.toFixed(0)} s`);
  lastTick = performance.now();
}, 1000).unref();

context.maxSockets = context.maxSocketsLimit;
process.on('disconnect', () => process.exit());
for (let index = Number(first); index < Number(first) + Number(count); index++) {
  void (kind === 'bare' ? echo() : simulate(index));
}
