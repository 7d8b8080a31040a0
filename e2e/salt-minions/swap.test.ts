import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { REPOSITORY } from '../support/commands.ts';
import { ONE, OTHER, PKI, takeOver } from './take-over.ts';

it('swaps minions in batches, and stops at the first that does not come back', async () => {
  const { fleet, one, two, client, publish_port } = await takeOver(
    {},
    { [`${PKI}/minions/unreached`]: OTHER.pub, [`${PKI}/minions/windows`]: OTHER.pub },
  );
  cpSync(join(REPOSITORY, 'packaging/swap'), fleet.path('states/brine'), { recursive: true });
  const [unreached, windows] = [client('unreached', OTHER), client('windows', OTHER)];
  for (const minion of [one, two, unreached, windows]) {
    await minion.signIn();
    await minion.ask('_pillar', {
      grains: minion === windows ? { os_family: 'Windows' } : { os_family: 'Debian', init: 'systemd' },
    });
  }
  await Promise.all([one, two, unreached, windows].map((minion) => minion.listen(publish_port)));
  const answer = async (minion, fun: string, result) => {
    await expect.poll(() => minion.jobs(fun)).toHaveLength(1);
    await minion.give(minion.jobs(fun)[0].jid, fun, result);
  };
  const swap = (pillar: string) => fleet.run('salt-run', 'state.orchestrate', 'brine.swap', `pillar=${pillar}`);
  const prepared = { 'test_|-a_|-a_|-nop': { result: true, changes: {}, comment: '', __run_num__: 0 } };

  const first = swap('{target: one}');
  await answer(one, 'state.sls', prepared);
  await answer(one, 'cmd.run', 'Running as unit');
  one.silent = true;
  fleet.write({ 'one/etc/salt/pki/minion/minion.pem': ONE.pem });
  fleet.startMinion('one');
  expect(await first).toMatchObject({ code: 0, stdout: expect.stringContaining('one is back on Brine') });

  const rest = swap('{timeout: 1}');
  await answer(two, 'state.sls', prepared);
  await answer(two, 'cmd.run', 'Running as unit');
  const { code, stdout } = await rest;
  expect(code).toBe(1);
  expect(stdout).toMatch(/To swap: 2\. .*: windows\./);
  expect(stdout).toMatch(/two is back on Brine\n.*\n.*\n +Result: False/);
  expect([unreached, windows].flatMap((minion) => minion.jobs('state.sls'))).toEqual([]);
});
