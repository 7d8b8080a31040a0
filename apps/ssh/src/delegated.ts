import { Console } from 'node:console';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { complain, type Given, openLogFor } from '@brine/command';
import type { SshJob, SshOutcome } from '@brine/command/ssh';
import type { MinionAnswer } from '@brine/sdk';
import { pack, unpack } from '@brine/value/codec';
import { Controller } from './controller.ts';
import { type HOST_FLAGS, readConfig } from './flags.ts';
import type { Host } from './roster/host.ts';
import { Roster } from './roster/roster.ts';

function pickAtRandom(hosts: Host[], count: number): Host[] {
  const drawn = hosts.map((host) => ({ host, lot: Math.random() })).sort((a, b) => a.lot - b.lot);
  return drawn.slice(0, count).map(({ host }) => host);
}

/** The other end of `runOverSsh`. */
export async function serveDelegation(given: Given<typeof HOST_FLAGS>): Promise<number> {
  globalThis.console = new Console(process.stderr);
  const { target, targetType, call, raw, batch, subset, ...job } = unpack(await buffer(process.stdin)) as SshJob;
  const config = await readConfig(given, { roster: job.roster, roster_file: job.rosterFile });
  const sink = openLogFor('salt-ssh', config.settings, false);
  const roster = await Roster.load(config, sink);
  const { hosts, unknown } = roster.match(target, targetType);
  const controller = new Controller({ config, roster, sink, onLog: complain });
  const absent = (id: string, why: string): MinionAnswer => ({
    id,
    state: 'absent',
    value: `Minion did not return. [${why}]`,
    retcode: 1,
  });
  const outcome: SshOutcome = {
    jid: controller.jid,
    answers: unknown.map((id) => absent(id, 'Not in the roster')),
    secrets: [],
  };

  const waiting = subset ? pickAtRandom(hosts, subset) : hosts;
  const size = batch?.percent ? (batch.size * waiting.length) / 100 : (batch?.size ?? waiting.length);
  let failures = 0;
  const takeHosts = async (): Promise<void> => {
    for (let host = waiting.shift(); host; host = waiting.shift()) {
      if (failures >= (batch?.maxFailures ?? Number.POSITIVE_INFINITY)) {
        outcome.answers.push({ ...absent(host.id, 'Not started'), state: 'unanswered' });
        continue;
      }
      const { value, retcode, outputter, secrets = [] } = await controller.run(host, raw ? call.fun : [call]);
      outcome.answers.push({ id: host.id, state: 'returned', value, retcode, outputter });
      outcome.secrets.push(...secrets);
      if (retcode !== 0) failures++;
      if (batch && waiting.length > 0) await sleep(batch.waitSeconds * 1000);
    }
  };
  await Promise.all(Array.from({ length: Math.max(1, Math.min(waiting.length, Math.floor(size))) }, takeHosts));
  process.stdout.write(pack(outcome));
  return 0;
}
