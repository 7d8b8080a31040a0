import { expect, test } from 'vitest';
import { ApiFleet, credentialsOf } from '../support/api.ts';

test('a lock keeps every kind of state run off a minion, says whose it is, and ends', async () => {
  const files = { 'states/mark.sls': 'mark: {cmd.run: [{name: "echo ran >> @ROOT@/out/{{ grains.id }}"}]}' };
  const users = { ann: ['state.*'], bob: ['test.*'] };
  const api = await ApiFleet.start({ users, files, minions: ['web1', 'web2'] });
  const { fleet } = api;
  const as = (user) => ['-a', 'file', '--username', user, '--password', credentialsOf(user).password];
  const told = /locked by ann since \S+, until \S+Z: a=b: disk swap/;
  const lock = (...words) => fleet.run('brine', 'lock', ...words, '--reason', 'a=b: disk swap');
  const listed = async () => JSON.parse((await fleet.run('brine', 'locks', '--out=json')).stdout);

  expect((await lock('web1', ...as('bob'))).stderr).toContain('does not let bob run state.lock');
  await fleet.minions.web2.kill();
  await fleet.waitForUp(['web1']);
  expect(await lock('web*', '--for', '2h', ...as('ann'))).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^web1: locked by ann until \S+: a=b: disk swap\n$/),
    stderr: expect.stringContaining('web2: offline'),
  });
  fleet.startMinion('web2');
  await expect.poll(async () => Object.keys(await listed())).toEqual(['web1', 'web2']);

  const tries = [
    fleet.run('salt', 'web1', 'state.apply', 'mark', 'concurrent=True'),
    fleet.call('web2', '--local', '--file-root', fleet.path('states'), 'state.apply', 'mark'),
  ];
  for (const { code, stdout } of await Promise.all(tries))
    expect([code, stdout]).toEqual([1, expect.stringMatching(told)]);
  expect(await fleet.run('salt', 'web1', 'state.apply', 'mark', 'test=True')).toMatchObject({ code: 0 });

  await fleet.minions.web1.kill();
  const events = fleet.spawn(['salt-run', 'state.event', 'tagmatch=salt/job/*/ret/web1']);
  fleet.startMinion('web1', { schedule: { mark: { function: 'state.apply', args: ['mark'], seconds: 1 } } });
  await expect.poll(() => events.stdout).toMatch(told);
  expect([fleet.read('out/web1'), fleet.read('out/web2')]).toEqual([undefined, undefined]);

  expect(await fleet.run('brine', 'unlock', 'web2')).toMatchObject({ code: 1, stderr: expect.stringMatching(told) });
  expect(await api.run(await api.login('ann'), { client: 'local', tgt: 'web2', fun: 'state.unlock' })).toEqual([
    { web2: true },
  ]);
  expect((await fleet.run('brine', 'unlock', 'web2')).stdout).toBe('web2: was not locked\n');
  const jid = await fleet.submit('web2', 'state.apply', 'mark');
  expect(await fleet.run('brine', 'job', 'follow', jid)).toMatchObject({ code: 0 });
  await lock('web2');
  expect((await fleet.run('brine', 'undo', jid, '--test')).stdout).toMatch(/would be refused.*locked by/s);
  await fleet.run('brine', 'unlock', 'web2');
  expect(await lock('web1', '--for', '1s', '--force')).toMatchObject({ code: 0 });
  await expect.poll(() => fleet.read('out/web1')).toContain('ran');
  expect(await listed()).toEqual({});
});
