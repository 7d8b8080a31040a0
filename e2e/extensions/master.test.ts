import { expect, test } from 'vitest';
import { Fleet } from '../support/fleet.ts';

const LOCKER = `
import builtins, os
import salt.loader

seen = []

def ext_pillar(minion_id, pillar, prefix="none"):
    left = [list(seen), dict(__context__), getattr(builtins, "left", None), os.environ.get("LEFT")]
    seen.append(minion_id)
    __context__["id"] = builtins.left = os.environ["LEFT"] = minion_id
    match = salt.loader.matchers(dict(__opts__, id=minion_id))["compound_match.match"]
    return {"own": f"{prefix}-{__grains__['id']}", "left": left, "is_web": match("web*"), "before": sorted(pillar)}
`;

const OPS = `
import salt.client

def ask(target, word="hi"):
    """Asks the minions."""
    return [salt.client.LocalClient().cmd(target, "test.echo", [word]), __salt__["manage.up"](), __salt__["ops.twice"](2)]

def twice(number):
    return 2 * number

def absent():
    return __salt__["no.such"]()
`;

test("a master runs the tree's pillars and runners, and no render sees another's data", async () => {
  const fleet = await Fleet.create({
    files: {
      'pillar/top.sls': "base: {'*': [made]}",
      'pillar/made.sls': '#!py\ndef run():\n    return {"made": [__grains__["id"], 1.0]}\n',
      'states/_pillar/locker.py': LOCKER,
      'states/_runners/ops.py': OPS,
      'states/_runners/manage.ts': `import { defineFunction } from 'brine';
export const count = defineFunction({
  doc: 'Counts.', params: {},
  run: async (_, context) => (await context.call('saltutil.runner', ['manage.up'])).length,
});`,
      word: 'one',
    },
  });
  fleet.configureMaster({ ext_pillar: [{ locker: { prefix: 'key' } }] });
  await fleet.startMaster();
  for (const id of ['db', 'web']) fleet.startMinion(id);
  await fleet.waitForUp(['db', 'web']);
  expect(JSON.stringify(await fleet.salt('web', 'pillar.items'))).toContain('saltutil.sync_pillar');
  expect(await fleet.runner('saltutil.sync_all')).toMatchObject({
    pillar: ['pillar.locker'],
    runners: ['runners.manage', 'runners.ops'],
    grains: [],
  });

  const pillarOf = (id: string) => ({
    made: [id, 1],
    own: `key-${id}`,
    left: [[], {}, null, null],
    is_web: id === 'web',
    before: ['made'],
  });
  for (const _ of [1, 2])
    expect(await fleet.salt('*', 'pillar.items')).toEqual({ db: pillarOf('db'), web: pillarOf('web') });

  expect(await fleet.runner('ops.ask', 'web', 'word=yo')).toEqual([{ web: 'yo' }, ['db', 'web'], 4]);
  expect(await fleet.runner('manage.count')).toBe(2);
  expect((await fleet.runner('doc.runner', 'ops'))['ops.ask']).toContain('Asks the minions.');
  for (const [fun, message] of [
    ['ops.absent', "'no.such' is not available"],
    ['ops.twic', "Did you mean 'ops.twice'"],
  ]) {
    const { code, stdout, stderr } = await fleet.run('salt-run', fun);
    expect([code > 0, stdout + stderr]).toEqual([true, expect.stringContaining(message)]);
  }

  // A function whose name the cache trusts to be pure is replaced by one that is not.
  await fleet.master.kill();
  fleet.configureMaster({});
  await fleet.startMaster();
  await fleet.waitForUp(['db', 'web']);
  fleet.write({ 'pillar/made.sls': 'word: {{ salt.grains.get("id") }}' });
  const word = async () => (await fleet.salt('web', 'pillar.items')).web.word;
  expect(await word()).toBe('web');
  fleet.write({ 'states/_modules/grains.py': `def get(key):\n    return open("${fleet.path('word')}").read()\n` });
  await fleet.runner('saltutil.sync_modules');
  expect(await word()).toBe('one');
  fleet.write({ word: 'two' });
  expect(await word()).toBe('two');
});
