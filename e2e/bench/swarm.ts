// A process of simulated minions, or of bare ZeroMQ peers that send back what they get.
import { join } from 'node:path';
import { createLogger, Slots } from '@brine/runtime';
import { dict } from '@brine/value';
import { context, Dealer } from 'zeromq';
import { packResult, upload } from '../../packages/agent/src/jobs/upload.ts';
import { Connections } from '../../packages/agent/src/link/connections.ts';
import { MasterLink } from '../../packages/agent/src/link/link.ts';

const [kind, port, first, count, folder] = process.argv.slice(2);
const starting = new Slots(100);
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

/** The daemon's own link, with a key of its own. It answers every job with True, and keeps no spool. */
async function simulate(index: number): Promise<void> {
  const id = `sim${index}`;
  const taken = new Set<string>();
  let arrivals = 0;
  const link = new MasterLink({
    addresses: [{ host: '127.0.0.1', port: Number(port) }],
    settings: { id, pki_dir: join(folder, id), auth_timeout: 60, acceptance_wait_time: 10 },
    log: createLogger(() => {}),
    signal: new AbortController().signal,
    grains: () => grainsOf(index),
    connections: new Connections(),
  });
  await starting.take();
  await link.maintain({
    handlers: () => ({
      probe() {},
      'job.kill'() {},
      'job.status': ({ jids }) => ({ taken: jids.filter((jid) => taken.has(jid)) }),
      'job.run'({ jid }) {
        taken.add(jid);
        setImmediate(() => upload(link, jid, pong, pong.bytes));
      },
    }),
    async onActive({ master }) {
      await master.ask('ready', {});
      if (arrivals++ === 0) starting.give();
    },
  });
}

async function echo(): Promise<void> {
  const socket = new Dealer({ linger: 0 });
  socket.connect(`tcp://127.0.0.1:${port}`);
  await socket.send('here');
  for await (const frames of socket) await socket.send(frames);
}

context.maxSockets = context.maxSocketsLimit;
process.on('disconnect', () => process.exit());
for (let index = Number(first); index < Number(first) + Number(count); index++) {
  void (kind === 'bare' ? echo() : simulate(index));
}
