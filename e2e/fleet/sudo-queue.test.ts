import { chmodSync } from 'node:fs';
import { expect, it } from 'vitest';
import { BIN } from '../support/commands.ts';
import { Fleet } from '../support/fleet.ts';

it('keeps the runs that wait under sudo_user in order, and starts no process for them', async () => {
  const fleet = await Fleet.start();
  // In the place of sudo, so that this needs no root.
  fleet.write({ 'bin/sudo': `#!/bin/sh\necho >> ${fleet.path('out/sudo')}\nshift 4\nexec "$@"\n` });
  chmodSync(fleet.path('bin/sudo'), 0o755);
  fleet.configureMinion('web', { sudo_user: 'anyone' });
  const PATH = [fleet.path('bin'), BIN, process.env.PATH].join(':');
  fleet.spawn(['salt-minion', '-c', fleet.path('web')], { env: { PATH } });
  await fleet.waitForUp(['web']);
  const calls = () => fleet.read('out/sudo')?.length ?? 0;
  const before = calls();
  const run = (line, ...more) => fleet.submit('web', 'state.single', 'cmd.run', line, ...more);

  await run(fleet.gate('first'));
  await fleet.waitForStart('first');
  const jids = [];
  for (const number of [1, 2, 3, 4]) jids.push(await run(`echo ${number} >> ${fleet.path('out/order')}`, 'queue=True'));
  await expect.poll(() => fleet.states(jids[3])).toEqual({ web: 'running' });
  expect(calls() - before).toBe(1);
  expect(JSON.stringify(await fleet.salt('web', 'state.single', 'test.nop', 'x'))).toContain('is running as PID');
  await fleet.run('brine', 'job', 'kill', jids[1]);
  await expect.poll(() => fleet.states(jids[1])).toEqual({ web: 'returned' });

  fleet.release('first');
  await expect.poll(() => fleet.read('out/order')).toBe('1\n3\n4\n');
});
