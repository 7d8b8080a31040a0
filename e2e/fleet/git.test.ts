import { renameSync, rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Fleet, requestsIn } from '../support/fleet.ts';
import { commit } from '../support/git.ts';
import { describeNeeding } from '../support/sandbox.ts';

const says = (word: string) => `${word}:\n  test.nop: []\n`;
const idsIn = (result) => Object.values(result).map((state) => state.__id__ ?? state);

describeNeeding('git', { programs: ['git'] }, () => {
  test('states and pillar are fresh, warm, whole and recorded, and outlast the remote', async () => {
    const fleet = await Fleet.create();
    const [repository, secrets] = [fleet.path('repository'), fleet.path('secrets')];
    const big = (letter: string) => letter.repeat(1_500_000);
    const first = commit(repository, {
      'salt/top.sls': "base: {'*': [web]}",
      'salt/web.sls': says('one-{{ pillar.colour }}'),
      'salt/slow.sls': `wait:\n  cmd.run:\n    - name: ${fleet.gate('slow')}\n${fleet.path('out/big')}:\n  file.managed:\n    - source: salt://far/big\n`,
      'salt/far/big': big('a'),
    });
    const red = commit(secrets, { 'top.sls': "'{{ saltenv }}': {'*': [data]}", 'data.sls': 'colour: red' });
    commit(secrets, { 'data.sls': 'colour: pink' }, 'dev');
    fleet.configureMaster({
      log_level: 'debug',
      fileserver_backend: ['roots', 'git'],
      gitfs_remotes: [{ [`file://${repository}`]: [{ root: 'salt' }, { name: 'states' }] }],
      ext_pillar: [{ git: [`__env__ ${secrets}`] }],
      gitfs_update_interval: 3600,
      git_pillar_update_interval: 3600,
    });
    await fleet.startMaster();
    const minion = fleet.startMinion('web1', { log_level: 'trace' });
    await fleet.waitForUp(['web1']);
    const apply = async (...args: string[]) => idsIn((await fleet.salt('web1', 'state.apply', ...args)).web1);
    const lastRevision = async () => Object.values(await fleet.runner('jobs.last_run'))[0].Result.web1.revision;
    const renders = () => fleet.master.stderr.match(/Pillar render/g).length;

    expect(await apply()).toEqual(['one-red']);
    expect(await lastRevision()).toEqual({
      files: [{ environment: 'base', remote: 'states', commit: first }],
      roots: expect.stringMatching(/^[0-9a-f]{64}$/),
      pillar: [red],
    });
    const [asked, rendered] = [requestsIn(minion.stderr).length, renders()];
    expect(await apply()).toEqual(['one-red']);
    expect(renders()).toBe(rendered);
    expect((await fleet.runner('drift.report')).clean).toEqual(['web1']);

    const second = commit(repository, { 'salt/web.sls': says('two-{{ pillar.colour }}') });
    const blue = commit(secrets, { 'data.sls': 'colour: blue' });
    expect(await fleet.runner('fileserver.update')).toBe(true);
    expect(await fleet.runner('git_pillar.update')).toEqual({ [`__env__ ${secrets}`]: true });
    expect((await fleet.runner('drift.report')).unchecked[0].reason).toContain('Git has moved on');
    expect(await apply()).toEqual(['two-blue']);
    expect(requestsIn(minion.stderr).slice(asked)).toEqual([]);
    expect(await lastRevision()).toMatchObject({ files: [{ commit: second }], pillar: [blue] });
    expect(await apply('pillarenv=dev')).toEqual(['two-pink']);

    // A fetch, a restart and an emptied cache, all in the middle of one job.
    const jid = await fleet.submit('web1', 'state.apply', 'slow');
    await fleet.waitForStart('slow');
    const third = commit(repository, { 'salt/far/big': big('b') });
    await fleet.runner('fileserver.update');
    await fleet.master.kill('SIGTERM');
    rmSync(fleet.path('master/var/cache'), { recursive: true, force: true });
    renameSync(repository, `${repository}.away`);
    await fleet.startMaster();
    fleet.release('slow');
    await expect.poll(() => fleet.states(jid)).toEqual({ web1: 'returned' });
    expect(fleet.read('out/big') === big('a')).toBe(true);
    expect((await fleet.runner('jobs.status', jid)).web1.revision.files[0].commit).toBe(second);

    const failed = await fleet.run('salt-run', 'fileserver.update');
    expect(failed).toMatchObject({ code: 1, stderr: expect.stringMatching(/could not be fetched.*stays in use/) });
    await apply('slow');
    expect(fleet.read('out/big') === big('b')).toBe(true);
    expect((await lastRevision()).files).toEqual([
      { environment: 'base', remote: 'states', commit: third, stale: true },
    ]);
    expect((await fleet.runner('fileserver.status')).gitfs.states).toMatchObject({
      error: expect.stringContaining('could not be fetched'),
      environments: { base: third },
    });
  });

  test('a remote that was never fetched is an error, until the timer has fetched it', async () => {
    const fleet = await Fleet.create();
    const repository = fleet.path('repository');
    fleet.configureMaster({
      fileserver_backend: ['gitfs'],
      gitfs_remotes: [repository],
      gitfs_update_interval: 1,
      ext_pillar: [{ git: [`master ${repository}`] }],
      git_pillar_update_interval: 1,
    });
    await fleet.startMaster();
    for (const runner of ['fileserver.file_list', 'pillar.show_pillar']) {
      const { code, stderr } = await fleet.run('salt-run', runner);
      expect([code, stderr]).toEqual([1, expect.stringContaining('has never been fetched')]);
    }
    fleet.write({ 'out/top.sls': "base: {'*': [a]}", 'out/a.sls': says('a') });
    const checked = await fleet.run('brine', 'check', '--out=json', fleet.path('etc'), fleet.path('out'));
    expect(checked.stdout, checked.stderr).toContain('ext_pillar git was not run by the check');
    commit(repository, { 'a.sls': '' }, 'main');
    await expect.poll(() => fleet.master.stderr).toMatch(/has no 'master'.*gitfs_base/);
    commit(repository, { 'a.sls': '' });
    await expect.poll(async () => (await fleet.run('salt-run', 'fileserver.file_list')).stdout).toContain('a.sls');
  });

  test('salt-call fetches for itself, and merges the repositories of a pillar', async () => {
    const fleet = await Fleet.create({
      files: { 'pillar/top.sls': "base: {'*': [data]}", 'pillar/data.sls': 'a: roots\nb: roots' },
    });
    const [states, main, lent, other] = ['repository', 'main', 'lent', 'other'].map((name) => fleet.path(name));
    commit(states, { 'web.sls': says('{{ pillar.a }}-{{ pillar.b }}-{{ pillar.c }}-{{ pillar.d }}') });
    commit(main, { 'p/top.sls': "{base: {'*': [data, team.more]}, dev: {'*': [absent]}}", 'p/data.sls': 'b: main' });
    commit(lent, { 'more.sls': 'c: lent' }, 'release');
    commit(other, { 'top.sls': "base: {'*': [data]}", 'data.sls': 'd: other' });
    fleet.configureMinion('alone', {
      file_client: 'local',
      fileserver_backend: ['gitfs'],
      gitfs_remotes: [states],
      pillar_roots: { base: [fleet.path('pillar')] },
      ext_pillar: [
        {
          git: [
            { [`master ${main}`]: [{ root: 'p' }] },
            { [`release ${lent}`]: [{ env: 'base' }, { mountpoint: 'team' }] },
          ],
        },
        { git: [other] },
      ],
    });
    const { local } = await fleet.json('salt-call', '-c', fleet.path('alone'), 'state.apply', 'web');
    expect(idsIn(local)).toEqual(['roots-main-lent-other']);
  });
});

test('master_tops adds to the top file, and a failing command stops the highstate', async () => {
  const fleet = await Fleet.start({
    minions: { web1: {}, web2: { master_tops_first: true }, web3: {} },
    master: { master_tops: { ext_nodes: 'sh @ROOT@/classify' } },
    files: {
      classify: 'test "$1" = web3 && { echo hunter2 >&2; exit 3; }; echo "classes: {extra: {}, common: {}}"',
      'states/top.sls': "base: {'*': [common]}",
      'states/common.sls': says('common'),
      'states/extra.sls': says('extra'),
    },
  });
  const { web1, web2, web3 } = await fleet.salt('*', 'state.apply');
  expect([idsIn(web1), idsIn(web2)]).toEqual([
    ['common', 'extra'],
    ['extra', 'common'],
  ]);
  expect(Object.values(web3)).toMatchObject([{ result: false, comment: expect.stringContaining('exited with 3') }]);
  expect(JSON.stringify(web3)).not.toContain('hunter2');
  expect(fleet.master.stderr).toContain('hunter2');
});
