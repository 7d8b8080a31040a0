import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Fleet } from '../support/fleet.ts';

const appending = (fleet, word) => ['state.single', 'cmd.run', `echo ${word} >> ${fleet.path('out/log')}`];

test('runs that wait for the state lock go in the order asked, and hold no worker', async () => {
  const fleet = await Fleet.start({ minions: { web1: { process_count_max: 2 } } });
  await fleet.submit('web1', 'state.single', 'cmd.run', fleet.gate('first'));
  await fleet.waitForStart('first');
  const tickets = () => readdirSync(fleet.path('web1/var/lib/salt/minion/state.queue')).length;
  const jids = [];
  for (const number of [1, 2, 3, 4, 5, 6]) {
    const args = [...appending(fleet, number), 'queue=True'];
    if (number % 3 === 2) fleet.call('web1', ...args);
    else jids.push(await fleet.submit('web1', ...args));
    await expect.poll(tickets).toBe(number);
  }
  // It needs the one worker that is left.
  expect(await fleet.salt('web1', 'file.file_exists', '/etc/passwd')).toEqual({ web1: true });
  await fleet.run('brine', 'job', 'kill', jids[2]);
  fleet.release('first');
  await expect.poll(() => fleet.read('out/log')).toBe('1\n2\n3\n5\n6\n');
});

test('state runs that were held for an offline minion run in order, and wait for a run that is going on', async () => {
  const fleet = await Fleet.start({ minions: ['web1'] });
  await fleet.minions.web1.kill();
  await fleet.waitForUp([]);
  for (const number of [1, 2, 3]) await fleet.submit('--queue-for', '1h', 'web1', ...appending(fleet, number));
  const first = fleet.call('web1', 'state.single', 'cmd.run', fleet.gate('first'));
  await fleet.waitForStart('first');
  const minion = fleet.startMinion('web1');
  await expect.poll(() => minion.stderr).toContain('Running job');
  fleet.release('first');
  await first;
  await expect.poll(() => fleet.read('out/log')).toBe('1\n2\n3\n');
});
