import { expect, test } from 'vitest';
import { ApiFleet, EVERYTHING } from '../support/api.ts';
import { Fleet } from '../support/fleet.ts';
import { twoMasters } from '../support/masters.ts';
import { describeNeeding } from '../support/sandbox.ts';
import { openStore, STORE_PROGRAMS } from '../support/stores.ts';

test('finds who changed a file, undoes that, and reports each highstate as metrics', async () => {
  const managed = (text) => ({
    'states/app.sls': `conf: {file.managed: [name: '@ROOT@/out/{{ grains.id }}.conf', contents: ${text}]}`,
  });
  const api = await ApiFleet.start({
    minions: ['web1', 'web2'],
    users: { admin: EVERYTHING, viewer: ['test.ping', '@jobs'] },
    files: { 'states/top.sls': "base: {'*': [app]}", ...managed('one') },
  });
  const { fleet } = api;
  const path = fleet.path('out/web1.conf');
  const brine = async (...words) => JSON.parse((await fleet.run('brine', ...words, '--out=json')).stdout);

  await fleet.salt('*', 'state.apply');
  fleet.write(managed('two'));
  await fleet.salt('*', 'state.apply');
  await fleet.salt('*', 'state.apply');
  const [second, first, ...others] = await brine('history', '--minion', 'web1', '--path', path);
  expect(others).toEqual([]);
  expect(second).toMatchObject({
    minion: 'web1',
    function: 'state.apply',
    outcome: 'ok',
    revision: expect.stringMatching(/^files:[0-9a-f]{12}$/),
    states: [{ state: 'file.managed conf', result: true, paths: [path] }],
  });
  expect(first.revision).not.toBe(second.revision);
  expect((await fleet.run('brine', 'history', '--state', 'app', '--since', '1h', '--limit', '1')).stdout).toMatch(
    /^TIME .*\n\S+ +\d{20} +web1 .* state.apply +ok +files:\w+\n {4}changed: file.managed conf .*web1.conf\n$/,
  );

  // Nobody answers the question, so nothing is done.
  const asked = await fleet.spawn(['sh', '-c', `brine undo ${second.jid} </dev/null`]).done;
  expect([asked.code, asked.stdout, fleet.read('out/web1.conf')]).toEqual([
    1,
    expect.stringContaining('Would be put back'),
    'two\n',
  ]);
  fleet.write({ 'out/web2.conf': 'by hand' });
  const undone = await brine('undo', second.jid, '--yes');
  expect(Object.values(undone).map((steps) => Object.values(steps)[0].comment)).toEqual([
    'Put back',
    'Left alone: it has changed again since the run',
  ]);
  expect([fleet.read('out/web1.conf'), fleet.read('out/web2.conf')]).toEqual(['one\n', 'by hand']);

  // A run that began on the minion is undone by the jid that the history shows.
  await fleet.call('web1', 'state.apply');
  const [own] = await brine('history', '--path', path, '--limit', '1');
  expect(own.user).toMatch(/^web1:/);
  expect((await fleet.run('brine', 'undo', own.jid, 'web1', '--yes')).code).toBe(0);
  expect(fleet.read('out/web1.conf')).toBe('one\n');

  const search = { client: 'runner', fun: 'history.search', function: 'state.apply' };
  const [admin, viewer] = await Promise.all(['admin', 'viewer'].map((name) => api.login(name)));
  expect((await api.request('/', { token: admin, body: search })).json.return[0]).toHaveLength(7);
  expect((await api.request('/', { token: viewer, body: search })).json.return[0]).toEqual([]);
  const undo = { client: 'local', tgt: 'web1', fun: 'state.undo', arg: [first.jid] };
  expect((await api.request('/', { token: viewer, body: undo })).status).toBeGreaterThanOrEqual(401);

  await fleet.salt('web2', 'state.apply', 'test=True');
  await expect
    .poll(async () => (await api.request('/metrics', { token: admin })).text.split('\n'))
    .toEqual(
      expect.arrayContaining([
        'brine_minion_highstate_success{minion="web1"} 1',
        'brine_minion_highstate_changed_states{minion="web1"} 1',
        'brine_minion_highstate_drifted_states{minion="web2"} 1',
        'brine_minion_highstate_failed_states{minion="web2"} 0',
      ]),
    );
  // By now the index has it all.
  const { summary, differences } = await fleet.runner('drift.report');
  expect([summary.clean, differences[0].minions]).toEqual([1, ['web2']]);
  expect((await brine('history', '--minion', 'web2', '--path', fleet.path('out'))).map(({ jid }) => jid)).toEqual([
    second.jid,
    first.jid,
  ]);
});

test('finds a file by the folder that was removed or moved with it, and by its old name', async () => {
  const fleet = await Fleet.start({
    minions: ['web1'],
    files: {
      'states/app.sls': `
gone: {file.absent: [name: '@ROOT@/out/gone']}
moved: {file.rename: [name: '@ROOT@/out/to', source: '@ROOT@/out/from']}
mode: {file.directory: [name: '@ROOT@/out/kept', mode: 700]}`,
      ...Object.fromEntries(['gone', 'from', 'kept'].map((name) => [`out/${name}/deep/file`, ''])),
    },
  });
  await fleet.salt('web1', 'state.apply', 'app');
  const by = async (name) =>
    (await fleet.runner('history.search', `path=${fleet.path('out', name)}`)).flatMap(({ states }) => states);
  expect(await by('gone/deep/file')).toEqual([
    { state: 'file.absent gone', result: true, paths: [fleet.path('out/gone')] },
  ]);
  for (const name of ['from', 'from/deep/file', 'to/deep/file'])
    expect(await by(name)).toMatchObject([{ state: 'file.rename moved' }]);
  expect([await by('kept/deep/file'), await by('gone2/file')]).toEqual([[], []]);
});

for (const kind of ['redis', 'etcd'] as const) {
  describeNeeding(`the history on ${kind}`, { programs: [STORE_PROGRAMS[kind]] }, () => {
    test('is indexed once, and searched and undone from either master', async () => {
      const { a, b, store } = await twoMasters(kind);
      b.startMinion('web1');
      await b.waitForUp(['web1']);
      const path = b.path('out/made');
      await b.salt('web1', 'state.single', 'file.managed', path, 'contents=x');
      const opened = await openStore(store.options);
      await expect.poll(() => opened.list('closed-jobs', { limit: 1 })).toEqual([]);
      const found = await a.runner('history.search', `path=${path}`, 'minion=web1');
      expect(found).toMatchObject([{ function: 'state.single' }]);
      expect(await b.runner('history.search', 'function=state.*')).toMatchObject([{ jid: found[0].jid }]);
      expect((await a.run('brine', 'undo', found[0].jid, '--yes')).code).toBe(0);
      expect(b.read('out/made')).toBeUndefined();
    });
  });
}
