import { expect, test } from 'vitest';
import { Fleet } from '../support/fleet.ts';

const COUNTED = `
def mod_init(low):
    __context__.setdefault("seen", []).append(low["__id__"])
    return low["__id__"] == "b"

def shown(name):
    return {"name": name, "result": True, "changes": {}, "comment": "".join(__context__["seen"])}
`;

test('operators steer orchestrations, reactions and keys while the master runs', async () => {
  const fleet = await Fleet.start({
    minions: ['m1'],
    master: { peer_run: { m1: ['salt.cmd'] } },
    files: {
      'states/_states/counted.py': COUNTED,
      'states/counts.sls': '{a: counted.shown, b: counted.shown, c: counted.shown}',
      'states/react.sls': 'note: {local.file.touch: [tgt: m1, arg: ["@ROOT@/out/{{ data.name }}"]]}',
    },
  });
  const asked = async (...words: string[]) => (await fleet.salt('m1', ...words)).m1;

  fleet.write({
    'states/slow.sls': JSON.stringify({
      first: { 'cmd.run': [{ name: fleet.gate('first') }] },
      second: { 'file.touch': [{ name: fleet.path('out/second') }] },
      third: { 'file.touch': [{ name: fleet.path('out/third') }] },
    }),
  });
  const orchestration = fleet.run('salt-run', 'state.orchestrate', 'slow');
  await expect.poll(() => fleet.read('out/first.started')).toBeDefined();
  const [{ jid }] = await fleet.runner('salt.cmd', 'saltutil.is_running', '*orchestrate');
  await fleet.runner('state.pause', jid, 'second');
  await fleet.runner('state.soft_kill', jid, 'third');
  fleet.release('first');
  expect(await fleet.runner('salt.cmd', 'state.get_pauses')).toEqual({ [jid]: { second: {}, third: { kill: true } } });
  expect(fleet.read('out/second')).toBeUndefined();
  await fleet.runner('state.resume', jid, 'second');
  await orchestration;
  expect([fleet.read('out/second'), fleet.read('out/third')]).toEqual(['', undefined]);

  const added = await fleet.runner('reactor.add', 'site/*', 'salt://react.sls');
  expect([added.status, await fleet.runner('reactor.list')]).toEqual([true, [{ 'site/*': ['salt://react.sls'] }]]);
  await fleet.runner('event.send', 'site/a', '{name: reacted}');
  await expect.poll(() => fleet.read('out/reacted')).toBe('');
  await fleet.runner('reactor.delete', 'site/*');
  expect(await fleet.runner('reactor.list')).toEqual([]);

  const counts = Object.values(await asked('state.apply', 'counts'));
  expect(counts.map(({ comment }) => comment)).toEqual(['a', 'ab', 'ab']);
  expect(await asked('saltutil.list_extmods')).toEqual({ states: ['counted'] });
  expect(await asked('sys.list_renderers', 'yaml*')).toEqual(['yaml', 'yamlex']);
  expect(await fleet.runner('salt.cmd', 'minion.list')).toMatchObject({ minions: ['m1'], minions_pre: [] });

  // A delegate's job may not probe pillar, whichever way it is sent, and a minion cannot send one by itself.
  const probe = '[saltutil.cmd, "secret:a*", test.ping, tgt_type=pillar]';
  expect(JSON.stringify(await asked('publish.runner', 'salt.cmd', probe))).toContain('may target by pillar');
  expect(await asked('saltutil.cmd', '*', 'test.ping')).toContain('on the master only');

  expect((await fleet.run('salt-run', 'salt.cmd', 'saltutil.regen_keys')).code).not.toBe(0);
  const finger = await asked('key.finger');
  expect(await asked('saltutil.regen_keys')).toBeNull();
  expect([await asked('key.finger'), await asked('key.finger_master')]).toEqual([
    expect.not.stringContaining(finger),
    '',
  ]);
});

test('a minion has its own key deleted, and hears that it was', async () => {
  const fleet = await Fleet.start();
  fleet.configureMinion('gone');
  const revoked = await fleet.call('gone', '--out=json', 'saltutil.revoke_auth');
  expect([revoked.code, JSON.parse(revoked.stdout)], revoked.stderr).toEqual([0, { local: true }]);
  expect(JSON.stringify(await fleet.runner('salt.cmd', 'minion.list'))).not.toContain('gone');
});
