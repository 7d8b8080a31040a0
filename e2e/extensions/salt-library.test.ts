import { chmodSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Fleet } from '../support/fleet.ts';
import { MODEL_LIBRARY } from './model-library.ts';

/** `bin/python` can import the model, and notes each of its starts. */
async function withLibrary(files: Record<string, string> = {}) {
  const site = Object.entries(MODEL_LIBRARY).map(([path, text]) => [`site/${path}`, `${text}\n`]);
  const fleet = await Fleet.create({ files: { ...Object.fromEntries(site), ...files } });
  const line = `PYTHONPATH=${fleet.path('site')} exec python3 "$@"`;
  fleet.write({ 'bin/python': `#!/bin/sh\necho started >>${fleet.path('out/python.started')}\n${line}\n` });
  chmodSync(fleet.path('bin/python'), 0o755);
  return { fleet, salt_python: fleet.path('bin/python') };
}

function masterless(fleet: Fleet, options: object) {
  fleet.configureMinion('solo', { file_client: 'local', file_roots: { base: [fleet.path('states')] }, ...options });
  return async (...args: string[]) => {
    const { stdout, stderr } = await fleet.call('solo', '--out=json', ...args);
    return stdout.startsWith('{') ? JSON.parse(stdout).local : stdout + stderr;
  };
}

test("a daemon runs what it lacks from Salt's library, and starts no Python until then", async () => {
  const { fleet, salt_python } = await withLibrary({
    'states/_modules/site.py': 'import salt.utils.words\ndef shout():\n    return salt.utils.words.shout("own")\n',
    'states/plain.sls': "{{ salt.test.echo('plain') }}: test.nop",
    'states/drawn.sls': '#!mako -x|yaml\nWORD: test.nop',
    'states/dotted.sls': "{{ salt.hammer.hit() }}-{{ 'needy.climb' in salt }}: test.nop",
    'states/note.txt': 'a WORD',
  });
  fleet.write({
    'states/stock.sls': `${fleet.path('out/stock')}: shelf.stocked`,
    'states/note.sls': `${fleet.path('out/note')}:\n  file.managed: [source: salt://note.txt, template: mako, context: {word: note}]`,
  });
  await fleet.startMaster();
  fleet.startMinion('web', {
    salt_python,
    features: { novel: true },
    desk: { driver: 'drawer', prefix: 'top-' },
    'diary.path': fleet.path('out/diary'),
  });
  await fleet.waitForUp(['web']);
  const run = async (...args: string[]) => (await fleet.salt('web', ...args)).web;
  const apply = async (...args: string[]) => Object.values(await run('state.apply', ...args));

  expect(await run('test.echo', 'ours')).toBe('ours');
  expect(await apply('plain')).toMatchObject([{ name: 'plain', result: true }]);
  expect(fleet.starts('python')).toBe(0);

  expect(await run('shelf.list')).toEqual(['A', 'ours', 3, 'red']);
  expect(await run('shelf.settings')).toEqual(['by default', 'web', 'web', { novel: true }, 180, true]);
  expect(await run('test.further')).toBe('only theirs');
  expect(await run('zfs.exists')).toBe(true);
  expect(await run('moved.home')).toBe('saltext');
  expect(await run('sys.list_functions', 'hammer')).toEqual(['hammer.hit']);
  expect(await run('sdb.get', 'sdb://desk/left')).toBe('top-left');
  expect(await run('needy.climb')).toContain('needs a ladder');
  expect(await run('shelf.lsit')).toContain("Did you mean 'shelf.list'?");
  expect(await run('pdbedit.list')).toMatch(/not the one in salt_python .* install its saltext package/);
  expect(await run('caller.ask')).toContain(
    "salt/modules/caller.py: it needs Salt's own engine or transport (salt.channel.client.ReqChannel.factory)",
  );

  const careless = await run('state.single', 'shelf.careless', fleet.path('out/stock'), 'test=True');
  expect(Object.values(careless)).toMatchObject([{ result: null, comment: expect.stringContaining('was not called') }]);
  expect(await apply('stock', 'test=True')).toMatchObject([{ result: null, comment: 'Dry: True' }]);
  expect(fleet.read('out/stock')).toBeUndefined();
  expect(await apply('stock')).toMatchObject([{ result: true }]);
  expect(fleet.read('out/stock')).toBe('stock\n');
  expect(await apply('stock')).toMatchObject([{ result: true, comment: 'It is stocked' }]);
  expect(await apply('drawn,dotted,note')).toMatchObject([
    { name: 'drawn-x' },
    { name: 'nail-False' },
    { result: true },
  ]);
  expect(fleet.read('out/note')).toBe('a note');
  expect(await run('site.shout')).toBe('OWN');

  const events = fleet.spawn(['salt-run', 'state.event', 'salt/beacon/*']);
  await run('beacons.add', 'bell', '[{pitch: 4}, {interval: 0.3}]');
  await expect.poll(() => events.stdout).toMatch(/salt\/beacon\/web\/bell\/rang.*"pitch": 4/);
  expect(fleet.starts('python')).toBe(1);

  await fleet.salt('web', 'test.echo', 'dear', '--return', 'diary');
  await expect.poll(() => fleet.read('out/diary')).toBe('web test.echo dear\n');
});

test("a master takes an external pillar from Salt's library", async () => {
  const { fleet, salt_python } = await withLibrary();
  fleet.configureMaster({ salt_python, ext_pillar: [{ ledger: 'paid' }] });
  await fleet.startMaster();
  fleet.startMinion('web');
  await fleet.waitForUp(['web']);
  expect(await fleet.salt('web', 'pillar.items')).toEqual({ web: { ledger: ['web', 'paid', 7, 'by default'] } });
});

test('brine check knows the names in salt_python, and runs none of its modules', async () => {
  const { fleet, salt_python } = await withLibrary({
    'states/top.sls': "base: {'*': [a, b, c]}",
    'states/a.sls':
      'one: shelf.stocked\ntwo: shelf.stokced\nthree: {file.managed: [source: salt://a.sls, template: mako, name: /t]}',
    'states/b.sls': '{{ salt.hammer.hit() }}: test.nop',
    'states/c.sls': '#!mako|yaml\nWORD: test.nop',
    'states/d.sls': '#!mako|yaml\nWORD: test.nop',
    'minions.json': '{"web": {"os": "Debian"}}',
  });
  async function check(python: string, ...flags: string[]) {
    fleet.configureMaster({ salt_python: python });
    const { stdout } = await fleet.run('brine', 'check', 'etc', '--minions', 'minions.json', '--out=json', ...flags);
    return JSON.parse(stdout)
      .findings.map(({ severity, message }) => `${severity} ${message}`)
      .sort();
  }
  const like = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern));
  const typo = /^error .*Did you mean 'shelf.stocked'/;
  const held = (await check(salt_python)).filter((line) => !/^unchecked .*from Salt's library/.test(line));
  expect(held).toEqual(like(typo));
  expect(await check(salt_python, '--execute')).toEqual(like(typo));
  expect(await check(fleet.path('nowhere'))).toContainEqual(
    expect.stringMatching(/^warning .*against Salt's releases/),
  );
});

test('what is missing is told from a typo, and a salt_python that does not work is named', async () => {
  const fleet = await Fleet.create({
    files: { 'states/users.sls': 'jo: pdbedit.managed', 'states/drawn.sls': '#!pyobjects\n' },
  });
  const call = masterless(fleet, { desk: { driver: 'consul' } });
  const hint = 'set the option salt_python';
  expect(await call('pdbedit.list')).toContain(hint);
  expect(JSON.stringify(await call('state.apply', 'users'))).toContain(hint);
  expect(String(await call('state.apply', 'drawn'))).toContain(hint);
  expect(await call('sdb.get', 'sdb://desk/a')).toContain(hint);
  expect(await call('pdbedit.lsit')).toContain('has no such function');
  expect(await call('chocolatey.list')).toContain('another system than Linux');
  expect(await call('tset.ping')).toMatch(/There is no module 'tset'. Did you mean 'test'\?\s*$/);
  expect(await call('test.pign')).not.toContain('salt_python');

  const absent = masterless(fleet, { salt_python: fleet.path('nowhere') });
  expect(await absent('test.ping')).toBe(true);
  expect(await absent('pdbedit.list')).toMatch(/salt_python \(.*nowhere\) did not start/);
  fleet.write({ bare: '#!/bin/sh\nexec python3 -S "$@"\n' });
  chmodSync(fleet.path('bare'), 0o755);
  const bare = masterless(fleet, { salt_python: fleet.path('bare') });
  expect(await bare('pdbedit.list')).toContain("it cannot import Salt: No module named 'salt'");
});
