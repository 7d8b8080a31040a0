import { readFileSync, rmSync, symlinkSync, utimesSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { ApiFleet, credentialsOf } from '../support/api.ts';
import { freePort } from '../support/commands.ts';
import { Fleet } from '../support/fleet.ts';
import { commit } from '../support/git.ts';
import { twoMasters } from '../support/masters.ts';
import { describeNeeding } from '../support/sandbox.ts';

const TOP = "base: {'*': [site]}";
const managed = (id: string, source: string) =>
  `${id}:\n  file.managed:\n    - name: @ROOT@/out/{{ grains.id }}.${id}\n    - source: salt://${source}\n    - template: jinja\n`;
const as = (name: string) => ['--eauth=file', `--username=${name}`, `--password=${credentialsOf(name).password}`];

async function brine(fleet: Fleet, ...args: string[]) {
  const { code, stdout, stderr } = await fleet.run('brine', ...args, '--out=json');
  expect(stdout, stderr).not.toBe('');
  return { code, ...JSON.parse(stdout) };
}

async function refusal(fleet: Fleet, ...args: string[]) {
  const { code, stderr } = await fleet.run('brine', ...args);
  expect(code, stderr).toBe(1);
  return stderr;
}

test('a plan is applied once, as it was made, and a minion edited after it is left alone', async () => {
  const ids = ['web1', 'web2', 'web3', 'web4'];
  const script = (word: string) => `#!/bin/sh\n${'# padding\n'.repeat(60_000)}echo ${word} > @ROOT@/out/$MINION.ran\n`;
  const fleet = await Fleet.start({
    minions: ids,
    files: {
      'states/top.sls': TOP,
      // A dry run does not read the script.
      'states/site.sls': `${managed('conf', 'conf.j2')}reload:\n  cmd.script: [source: 'salt://reload', onchanges: [conf]]`,
      'states/conf.j2': 'workers {{ pillar.workers }}\npassword = {{ pillar.db_password }}\n',
      'states/reload': script('planned'),
      'pillar/top.sls': TOP,
      'pillar/site.sls': 'workers: 8\ndb_password: kq7Vx2mPz9Lw',
      ...Object.fromEntries(ids.map((id) => [`out/${id}.conf`, 'workers 2\npassword = Zr4Tn8bYc3Hd\n'])),
    },
  });
  await fleet.minions.web4.kill();
  await fleet.waitForUp(ids.slice(0, 3));

  const plan = await brine(fleet, 'plan', 'web*');
  expect(plan).toMatchObject({
    code: 1,
    status: 'ready',
    summary: { changing: 3, unplanned: 1 },
    unplanned: [{ minions: ['web4'], reason: expect.stringContaining('Not connected') }],
  });
  expect(plan.changes.at(0)).toMatchObject({ state: 'cmd.script reload', minions: ids.slice(0, 3) });
  expect(plan.changes.at(0).unpredictable).toContain('cannot be predicted');
  const shown = (await fleet.run('salt-run', 'plan.show', plan.id)).stdout;
  expect(shown).toContain('    -workers 2\n');
  expect(shown).not.toMatch(/kq7Vx2mPz9Lw|Zr4Tn8bYc3Hd/);
  expect((await fleet.run('salt-run', 'plan.show', plan.id, '--out=markdown')).stdout).toContain('```diff\n@@ ');
  expect(fleet.read('out/web1.conf')).toContain('workers 2');

  const direct = await fleet.salt('web1', 'state.apply_plan', plan.id);
  expect(direct.web1).toContain("A plan is applied with 'brine apply'");
  const declined = fleet.spawn(['sh', '-c', `echo n | brine apply ${plan.id}`]);
  expect(await declined.done).toMatchObject({ code: 1, stdout: expect.stringContaining('Proceed?') });

  // The edit of web3 is to a line that its diff masks.
  fleet.write({
    'states/conf.j2': 'edited',
    'states/reload': script('edited'),
    'pillar/site.sls': 'workers: 99\ndb_password: other',
    'out/web2.conf': 'workers 3\npassword = Zr4Tn8bYc3Hd\n',
    'out/web3.conf': 'workers 2\npassword = Jm5Qs1vWe6Uf\n',
  });
  await fleet.master.kill('SIGTERM');
  const stored = readFileSync(fleet.path('master/var/lib/salt/master/store.sqlite'), 'latin1');
  expect(stored).toContain(plan.id);
  expect(stored).not.toMatch(/kq7Vx2mPz9Lw|# padding/);
  await fleet.startMaster();
  await fleet.waitForUp(ids.slice(0, 3));

  const applied = await brine(fleet, 'apply', plan.id, '--yes');
  expect(applied).toMatchObject({ code: 1, jid: expect.stringMatching(/^\d{20}$/) });
  expect(applied.retcodes).toEqual({ web1: 0, web2: 4, web3: 4 });
  expect(fleet.read('out/web1.conf')).toBe('workers 8\npassword = kq7Vx2mPz9Lw\n');
  expect(ids.map((id) => fleet.read(`out/${id}.ran`))).toEqual(['planned\n', undefined, undefined, undefined]);
  expect(fleet.read('out/web2.conf')).toContain('workers 3');
  expect(fleet.read('out/web3.conf')).toContain('workers 2');
  expect(Object.values(applied.return.web2)[0].comment).toMatch(/Planned:.*-workers 2.*Now:.*-workers 3/s);
  expect(Object.values(applied.return.web3)[0].comment).toContain(`Changed since: ${fleet.path('out/web3.conf')}`);
  expect(await refusal(fleet, 'apply', plan.id, '--yes')).toContain('A plan is used once');
});

test('a plan shows what dry runs leave unsaid, and guards all that it edits or removes', async () => {
  const overwritten = ['copy', 'source', 'move', 'over/file', 'backup', 'hard', 'folder'];
  const fleet = await Fleet.start({
    minions: ['web1'],
    files: {
      'states/site.sls': `
tree: {file.recurse: [name: '@ROOT@/out/tree', source: 'salt://tree', clean: true]}
ini: {ini.options_present: [name: '@ROOT@/out/ini', sections: {main: {port: 81}}]}
comment: {file.comment: [name: '@ROOT@/out/comment', regex: ^debug]}
append: {file.append: [name: '@ROOT@/out/append', text: first line]}
link: {file.symlink: [name: '@ROOT@/out/link', target: /the/target]}
old: {file.absent: [name: '@ROOT@/out/old']}
first: {file.blockreplace: [name: '@ROOT@/out/blocks', marker_start: A, marker_end: B, content: one]}
more: {file.accumulated: [filename: '@ROOT@/out/blocks', text: two, require_in: [file: second]]}
second: {file.blockreplace: [name: '@ROOT@/out/blocks', marker_start: C, marker_end: D]}
replace: {file.replace: [name: '@ROOT@/out/long', pattern: first, repl: second]}
copy: {file.copy: [source: '@ROOT@/out/comment', force: true, names: ['@ROOT@/out/copy', '@ROOT@/out/untouched']]}
from: {file.copy: [name: '@ROOT@/out/new', source: '@ROOT@/out/source']}
move: {file.rename: [name: '@ROOT@/out/move', source: '@ROOT@/out/moved', force: true]}
over: {file.symlink: [name: '@ROOT@/out/over', target: /the/target, force: true]}
backup: {file.symlink: [name: '@ROOT@/out/backed', target: /the/target, backupname: backup, force: true]}
hard: {file.hardlink: [name: '@ROOT@/out/hard', target: '@ROOT@/out/comment', force: true]}
folder: {file.directory: [name: '@ROOT@/out/folder', force: true]}`,
      ...Object.fromEntries([...overwritten, 'moved', 'backed'].map((name) => [`out/${name}`, 'old'])),
      'out/long': `first${'\n'.repeat(20)}`,
      'states/tree/sub/file': '',
      'states/tree/conf': 'password = kq7Vx2mPz9Lw\n',
      'out/tree/conf': 'password = Zr4Tn8bYc3Hd\n',
      'out/tree/stray': '',
      'out/ini': '[main]\nport = 80\npassword = Zr4Tn8bYc3Hd\n',
      'out/comment': 'debug\n',
      'out/old/deep/file': '',
      'out/blocks': 'A\nB\nC\nD\n',
    },
  });
  const { stdout } = await fleet.run('brine', 'plan', '*', 'site');
  for (const part of [
    `removed: ${fleet.path('out/tree/stray')}`,
    '+port = 81',
    '+#debug',
    '+first line',
    '/the/target',
    `    ${fleet.path('out/tree/sub')}: directory: new\n`,
  ])
    expect(stdout).toContain(part);
  expect(stdout).not.toMatch(/Zr4Tn8bYc3Hd|\+\+\+/);

  fleet.write({
    'out/tree/conf': 'password = Jm5Qs1vWe6Uf\n',
    'out/ini': '[main]\nport = 8080\n',
    'out/old/deep/precious': 'data',
    'out/long': `first${'\n'.repeat(20)}more`,
    ...Object.fromEntries(overwritten.map((name) => [`out/${name}`, 'by hand'])),
  });
  const applied = await brine(fleet, 'apply', /plan-\w+/.exec(stdout)[0], '--yes');
  expect(Object.values(applied.return.web1).map(({ __id__, result }) => [__id__, result])).toEqual(
    ['tree', 'ini', 'old', 'replace', 'copy', 'from', 'move', 'over', 'backup', 'hard', 'folder'].map((id) => [
      id,
      false,
    ]),
  );
  expect((await brine(fleet, 'apply', (await brine(fleet, 'plan', '*', 'site')).id, '--yes')).code).toBe(0);
  // Nothing that the dry run gathered reaches the real one.
  expect(fleet.read('out/blocks')).toBe('A\none\nB\nC\ntwo\nD\n');
});

describeNeeding('a plan of states that run programs', { programs: ['patch', 'tar', 'git'] }, () => {
  test('fits an untouched minion, and not one whose files or sources have changed', async () => {
    const plainPatch = (key) => `1c1\n< key Hx6Dw9tRb2Nc\n---\n> key ${key}\n`;
    const fleet = await Fleet.start({
      minions: ['web1'],
      files: {
        'states/site.sls': `
patch: {file.patch: [name: '@ROOT@/out/patched', source: 'salt://patch']}
plain: {file.patch: [name: '@ROOT@/out/plain', source: '@ROOT@/plain.patch']}
gone: {file.absent: [name: '@ROOT@/out/gone']}
read: {file.absent: [name: '@ROOT@/out/tidy/b']}
tidy: {file.tidied: [name: '@ROOT@/out/tidy', age: 1]}
stateful: {cmd.run: [name: 'exit 0', stateful: [test_name: 'echo changed=yes']]}
conf: {file.managed: [name: '@ROOT@/out/conf', contents: a=1]}
then: {file.replace: [name: '@ROOT@/out/conf', pattern: a=1, repl: a=2]}
made: {file.managed: [name: '@ROOT@/out/made', contents: new]}
waits: {file.managed: [name: '@ROOT@/out/waits', source: '@ROOT@/out/made']}
over: {archive.extracted: [name: '@ROOT@/out/over', source: '@ROOT@/one.tar', overwrite: true]}
clean: {archive.extracted: [name: '@ROOT@/out/clean', source: '@ROOT@/one.tar', overwrite: true, clean: true]}
source: {archive.extracted: [name: '@ROOT@/out/source', source: '@ROOT@/two.tar']}
reset: {git.latest: [name: '@ROOT@/one', target: '@ROOT@/out/reset', force_reset: true]}
forced: {git.latest: [name: '@ROOT@/one', target: '@ROOT@/out/forced', force_clone: true]}
clone: {git.latest: [name: '@ROOT@/two', target: '@ROOT@/out/clone']}
data: {file.serialize: [name: '@ROOT@/out/data', serializer: json, merge_if_exists: true, dataset_pillar: db]}`,
        'states/patch': '--- a\n+++ b\n@@ -1 +1 @@ password = Hx6Dw9tRb2Nc\n-old\n+new\n',
        'pillar/top.sls': "base: {'*': [db]}",
        'pillar/db.sls': 'db: {password: kq7Vx2mPz9Lw}',
        'out/data': '{"password": "Zr4Tn8bYc3Hd"}',
        'out/patched': `old\n`,
        'out/plain': 'key Hx6Dw9tRb2Nc\n',
        'plain.patch': plainPatch('Pv3Ls7gKe5Ya'),
        'out/gone': 'same size',
        ...Object.fromEntries(['pkg/a', 'out/tidy/a', 'out/tidy/b', 'out/conf'].map((name) => [name, 'old\n'])),
      },
    });
    const pack = (name) => fleet.run('tar', '-cf', name, 'pkg');
    const precious = ['waits', 'over/pkg/a', 'clean/pkg/mine', 'reset/file', 'forced/file'];
    const edit = (text) => fleet.write(Object.fromEntries(precious.map((name) => [`out/${name}`, text])));
    await Promise.all([pack('one.tar'), pack('two.tar')]);
    for (const name of ['one', 'two']) commit(fleet.path(name), { file: 'one' });
    await fleet.run('git', 'clone', 'one', 'out/reset');
    edit('seen');
    for (const name of ['out/tidy/a', 'out/tidy/b', 'out/gone']) utimesSync(fleet.path(name), 1, 1);

    const plan = await brine(fleet, 'plan', '*', 'site');
    const change = (state) => plan.changes.find((one) => one.state === state);
    expect(change('file.patch patch').changes.diff).toContain('+new');
    expect(JSON.stringify(plan)).not.toMatch(/Hx6Dw9tRb2Nc|Pv3Ls7gKe5Ya/);
    expect(change('archive.extracted clean').changes.removed).toEqual([fleet.path('out/clean/pkg')]);
    expect(plan.changes.filter(({ unpredictable }) => unpredictable).map(({ state }) => state)).toEqual([
      'cmd.run stateful',
      'file.managed conf',
    ]);

    edit('by hand');
    fleet.write({ 'pkg/a': 'unreviewed', 'out/data': '{"password": "Jm5Qs1vWe6Uf"}' });
    fleet.write({ 'plain.patch': plainPatch('other'), 'out/gone': 'SAME SIZE' });
    utimesSync(fleet.path('out/gone'), 1, 1);
    await pack('two.tar');
    commit(fleet.path('two'), { file: 'unreviewed' });
    const refused = (await brine(fleet, 'apply', plan.id, '--yes')).return.web1;
    expect(Object.values(refused).map(({ __id__ }) => __id__)).toEqual([
      'plain',
      'gone',
      'waits',
      'over',
      'clean',
      'source',
      'reset',
      'forced',
      'clone',
      'data',
    ]);
    expect(JSON.stringify(refused)).not.toMatch(/kq7Vx2mPz9Lw|Zr4Tn8bYc3Hd|Jm5Qs1vWe6Uf/);

    expect((await brine(fleet, 'apply', (await brine(fleet, 'plan', '*', 'site')).id, '--yes')).code).toBe(0);
    expect([fleet.read('out/patched'), fleet.read('out/tidy/a')]).toEqual(['new\n', undefined]);
  });
});

describeNeeding("a plan of a tree's Python state", { programs: ['python3'] }, () => {
  test('is applied with nothing remembered from its dry run', async () => {
    const fleet = await Fleet.start({
      minions: ['web1'],
      files: {
        'states/site.sls': "'@ROOT@/out/made': once.made",
        'states/_states/once.py': `
def made(name):
    is_done = __context__.get(name, False)
    __context__[name] = True
    if not is_done and not __opts__["test"]:
        open(name, "w").write("made")
    return dict(name=name, result=None if __opts__["test"] else True, changes={"made": name}, comment="")
`,
        'out/other': '',
      },
    });
    await fleet.salt('web1', 'saltutil.sync_states');
    const plan = await brine(fleet, 'plan', '*', 'site');
    expect((await brine(fleet, 'apply', plan.id, '--yes')).code).toBe(0);
    expect(fleet.read('out/made')).toBe('made');
  });
});

test('a folder is planned apart from drift, and leaves the minion its live pillar and extensions', async () => {
  const extension = 'def word():\n    return "new"\n';
  const fleet = await Fleet.start({
    minions: ['web1'],
    master: { plan_max_bytes: 10_000 },
    files: {
      'states/top.sls': TOP,
      'states/site.sls': ['conf', 'motd', 'mixed', 'old'].map((id) => managed(id, id)).join(''),
      'next/top.sls': TOP,
      'next/site.sls': ['conf', 'motd', 'mixed'].map((id) => managed(id, id)).join(''),
      'next/_modules/extra.py': extension,
      'next/_grains/rack.py': 'def rack():\n    return {"rack": "r7"}\n',
      'next/large.sls': "'@ROOT@/out/large': {file.managed: [source: 'salt://large']}",
      'next/large': 'a'.repeat(20_000),
      'next/linked.sls': "'@ROOT@/out/linked': {file.managed: [source: 'salt://outside/master']}",
      ...{ 'states/conf': '{{ pillar.tier }}\n', 'states/motd': 'hi\n', 'states/mixed': 'a\n', 'states/old': 'x\n' },
      ...{ 'next/conf': '{{ pillar.tier }}\n', 'next/motd': 'hi\n', 'next/mixed': 'b {{ grains.get("rack") }}\n' },
      ...{ 'pillar/top.sls': TOP, 'pillar/site.sls': 'tier: live' },
      ...{ 'next-pillar/top.sls': TOP, 'next-pillar/site.sls': 'tier: next' },
      'out/web1.conf': 'live\n',
      'out/web1.mixed': 'c\n',
    },
  });
  symlinkSync(fleet.path('etc'), fleet.path('next/outside'));
  const plan = await brine(fleet, 'plan', '*', '--file-root', 'next', '--pillar-root', 'next-pillar');
  expect(plan.code).toBe(2);
  expect(plan.changes.map(({ state, cause }) => [state, cause])).toEqual([
    ['file.managed conf', 'change'],
    ['file.managed mixed', 'both'],
    ['file.managed motd', 'drift'],
  ]);
  expect(plan.changes.at(-1).changes).toEqual({
    newfile: fleet.path('out/web1.motd'),
    diff: expect.stringContaining('+hi'),
  });
  expect(plan.dropped).toMatchObject([{ state: 'file.managed old' }]);
  expect(await fleet.salt('-I', 'tier:live', 'pillar.get', 'tier')).toEqual({ web1: 'live' });
  expect((await fleet.salt('web1', 'extra.word')).web1).toContain('is not available');

  const linked = await brine(fleet, 'plan', '*', 'linked', '--file-root', 'next');
  expect(linked).toMatchObject({ code: 1, failures: [{ comment: expect.stringContaining('leads out of') }] });
  const large = () => brine(fleet, 'plan', '*', 'large', '--file-root', 'next');
  const outdated = await large();
  fleet.write({ 'next/large': 'b'.repeat(20_000) });
  const failed = await brine(fleet, 'apply', outdated.id, '--yes');
  expect(JSON.stringify(failed.return)).toContain('has changed since the plan');
  expect(fleet.read('out/large')).toBeUndefined();
  expect((await brine(fleet, 'apply', (await large()).id, '--yes')).code).toBe(0);
  expect(await large()).toMatchObject({ code: 0, status: 'empty', unchanged: ['web1'] });

  // The apply has to bring the plan's grains back by itself.
  await fleet.salt('web1', 'saltutil.sync_all');
  for (const folder of ['next', 'next-pillar']) rmSync(fleet.path(folder), { recursive: true });
  expect((await brine(fleet, 'apply', plan.id, '--yes')).code).toBe(0);
  expect(['conf', 'mixed', 'old'].map((id) => fleet.read(`out/web1.${id}`))).toEqual(['next\n', 'b r7\n', undefined]);
  expect(await refusal(fleet, 'plan', '*', '--file-root', 'next')).toContain('There is no folder');
  expect(await refusal(fleet, 'plan', '*', '--ref', 'next')).toContain('has no gitfs remote');
});

test('plans follow the rules for minions, over the REST API too, and expire', async () => {
  const states = ['state.plan', 'state.apply_plan'];
  const api = await ApiFleet.start({
    minions: ['web1'],
    users: {
      ada: [{ 'web*': states.map((fun) => ({ [fun]: { args: ['site'] } })) }],
      grace: ['.*'],
      pinger: ['test.ping'],
    },
    master: { plan_file_roots: ['@ROOT@/ci'] },
    files: { 'states/site.sls': managed('conf', 'conf'), 'states/conf': 'a', 'ci/pr/site.sls': 'a: test.nop' },
  });
  const { fleet } = api;
  symlinkSync(fleet.path('etc'), fleet.path('ci/link'));
  const tokens = { ada: await api.login('ada'), grace: await api.login('grace'), pinger: await api.login('pinger') };
  const ask = (user: string, fun: string, kwarg: object) =>
    api.request('/', { token: tokens[user], body: { client: 'runner', fun, kwarg } });
  const answer = async (user: string, fun: string, kwarg: object) => {
    const { json, text, status } = await ask(user, fun, kwarg);
    expect(status, text).toBe(200);
    return json.return[0];
  };
  const denial = async (user: string, fun: string, kwarg: object) => (await ask(user, fun, kwarg)).text;
  const site = { tgt: '*', mods: 'site' };
  const file_root = fleet.path('ci/pr');

  expect(await denial('pinger', 'plan.create', site)).toContain('does not let pinger run state.plan');
  expect(await denial('ada', 'plan.create', { ...site, mods: 'site,more' })).toContain(
    'does not let ada run state.plan',
  );
  expect(await denial('ada', 'plan.create', { ...site, file_root })).toContain('permission to run anything');
  expect(await denial('grace', 'plan.create', { ...site, file_root: fleet.path('ci/link') })).toContain(
    'plan_file_roots',
  );
  expect(await denial('grace', 'plan.create', { ...site, pillar_root: file_root })).toContain('every runner');
  expect((await answer('grace', 'plan.create', { ...site, file_root })).status).toBe('empty');

  const { id } = await answer('ada', 'plan.create', site);
  expect(await denial('pinger', 'plan.show', { id })).toContain('may not see');
  expect(await answer('pinger', 'plan.list', {})).toEqual([]);
  expect(await denial('pinger', 'plan.apply', { id })).toContain('does not let pinger run state.apply_plan');
  expect(await denial('grace', 'plan.approve', { id })).toContain('runner function plan.approve');
  expect(await denial('grace', 'plan.discard', { id })).toContain("not one of grace's");
  expect(await denial('ada', 'plan.apply', { id, check: 'cmd.run id' })).toContain('does not let ada run cmd.run');
  expect(await denial('ada', 'plan.apply', { id, wave: '1' })).toContain("Did you mean 'waves'");
  const racing = await Promise.all([1, 2, 3].map(() => denial('ada', 'plan.apply', { id })));
  expect(racing.filter((text) => text.includes('A plan is used once'))).toHaveLength(2);
  await expect.poll(() => fleet.read('out/web1.conf')).toBe('a');

  await fleet.master.kill('SIGTERM');
  fleet.configureMaster({ plan_expiry: 1 });
  fleet.write({ 'states/conf': 'b' });
  await fleet.startMaster();
  await fleet.waitForUp(['web1']);
  const brief = await brine(fleet, 'plan', '*', 'site');
  await expect.poll(async () => (await fleet.runner('plan.show', brief.id)).status).toBe('expired');
  expect(await refusal(fleet, 'apply', brief.id, '--yes')).toContain('has expired');
  await brine(fleet, 'plan', '*', 'site');
  expect(await refusal(fleet, 'apply', brief.id, '--yes')).toContain('There is no plan');
});

test('under sudo a plan goes by the person, who is the same as with their own login', async () => {
  const { fleet } = await ApiFleet.create({
    users: { ada: ['.*', '@plan'] },
    master: { plan_approval: true },
    files: { 'states/site.sls': managed('conf', 'conf'), 'states/conf': 'a' },
  });
  await fleet.startMaster();
  fleet.startMinion('web1');
  await fleet.waitForUp(['web1']);
  const sudo = (SUDO_USER: string, ...argv: string[]) => fleet.spawn(argv, { env: { SUDO_USER } }).done;
  const own = await brine(fleet, 'plan', '*', 'site', ...as('ada'));
  expect((await sudo('ada', 'salt-run', 'plan.approve', own.id)).code).toBe(1);

  const { id } = JSON.parse((await sudo('ada', 'brine', 'plan', '*', 'site', '--out=json')).stdout);
  expect(await refusal(fleet, 'approve', id, '--yes', ...as('ada'))).toContain('another user must approve');
  expect((await sudo('grace', 'brine', 'approve', id, '--yes')).code).toBe(0);
  expect((await sudo('ada', 'brine', 'apply', id, '--yes')).code).toBe(0);
  expect(await brine(fleet, 'history', '--user', 'ada', '--path', fleet.path('out'))).toMatchObject({
    0: { user: 'sudo_ada', revision: expect.stringMatching(`^plan:${id} files:[0-9a-f]{12}$`) },
  });
  expect((await sudo('linus', 'salt-call', '-c', 'web1', 'test.ping')).code).toBe(0);
  expect(await brine(fleet, 'history', '--user', 'linus')).toMatchObject({ 0: { user: 'web1:sudo_linus' } });
});

test('an apply reverts by itself without a master to connect to, and a bad time leaves its plan unused', async () => {
  const fleet = await Fleet.start({ minions: ['web1'], files: { 'states/conf': 'new', 'out/web1.conf': 'old' } });
  fleet.write({ 'states/site.sls': `${managed('conf', 'conf')}wait: {cmd.run: [name: '${fleet.gate('run')}']}` });
  const { id } = await brine(fleet, 'plan', '*', 'site');
  expect(await refusal(fleet, 'apply', id, '--yes', '--revert-in', '2d')).toContain('from 1s to 1d');
  const { jid } = await brine(fleet, 'apply', id, '--yes', '--async', '--revert-in', '1s');
  await fleet.waitForStart('run');
  expect(fleet.read('out/web1.conf')).toBe('new');
  await fleet.master.kill();
  fleet.release('run');
  await expect.poll(() => fleet.read('out/web1.conf')).toBe('old');
  await fleet.startMaster();
  await expect.poll(async () => JSON.stringify(await fleet.runner('jobs.lookup_jid', jid))).toContain('was undone');

  const again = await brine(fleet, 'plan', '*', 'site');
  expect((await brine(fleet, 'apply', again.id, '--yes', '--revert-in', '1m')).code).toBe(0);
  expect(fleet.read('out/web1.conf')).toBe('new');
});

test('a run reverts a configuration that a restart has put into effect, and starts the minion once more', async () => {
  const fleet = await Fleet.start();
  fleet.configureMinion('web1');
  fleet.write({
    'states/site.sls': `
'@ROOT@/web1/minion.d/port.conf': {file.managed: [contents: 'master: 127.0.0.1:${await freePort()}', makedirs: true]}
restart: {module.run: [minion.restart: []]}`,
  });
  const pid = () => Number(fleet.read('web1/var/run/salt-minion.pid'));
  await fleet.run('salt-minion', '-d', '-c', fleet.path('web1'));
  onTestFinished(() => void (pid() > 0 && process.kill(pid(), 'SIGKILL')));
  await fleet.waitForUp(['web1']);
  for (const slip of ['revert-in=1s', 'revert=1s', '--revert-in=1s']) {
    const { stdout, stderr } = await fleet.run('salt', 'web1', 'state.apply', 'site', slip);
    expect([stdout + stderr, fleet.read('web1/minion.d/port.conf')]).toEqual([
      expect.stringContaining('revert_in'),
      undefined,
    ]);
  }
  expect((await fleet.run('salt', 'web1', 'state.apply', 'site', 'revert_in=1s')).code).toBe(0);
  await expect.poll(() => fleet.runner('history.search', 'user=revert_in')).toMatchObject([{ outcome: 'ok' }]);
  expect(await fleet.salt('web1', 'test.ping')).toEqual({ web1: true });
});

test('a plan of the whole live tree, and its apply, tell the drift report how a minion stands', async () => {
  const files = { 'states/top.sls': TOP, 'states/site.sls': managed('conf', 'conf'), 'states/conf': 'new' };
  const fleet = await Fleet.start({
    minions: ['web1'],
    files: { ...files, 'next/top.sls': TOP, 'next/site.sls': 'a: test.nop' },
  });
  const drift = async () => (await fleet.run('salt-run', 'drift.report')).code;
  const { id } = await brine(fleet, 'plan', '*');
  expect(await drift()).toBe(2);
  expect(await fleet.runner('history.search', 'function=runner.plan.create')).toMatchObject([{ outcome: 'ok' }]);
  await brine(fleet, 'plan', '*', '--file-root', fleet.path('next'));
  expect(await drift()).toBe(2);
  await brine(fleet, 'apply', id, '--yes');
  expect(await drift()).toBe(0);
  fleet.write({ 'next/site.sls': 'a: test.succeed_with_changes\nb: test.fail_without_changes' });
  await brine(fleet, 'apply', (await brine(fleet, 'plan', '*', '--file-root', fleet.path('next'))).id, '--yes');
  expect(await drift()).toBe(0);
  await brine(fleet, 'plan', '*');
  expect(await drift()).toBe(0);

  // A plan that is refused has run nothing.
  fleet.write({ 'states/conf': 'newer' });
  const stale = await brine(fleet, 'plan', '*');
  await fleet.salt('web1', 'state.apply');
  expect([(await brine(fleet, 'apply', stale.id, '--yes')).code, await drift()]).toEqual([1, 0]);

  await fleet.salt('web1', 'state.plan', 'plan-000000000000', 'live=True');
  expect(await drift()).toBe(0);

  fleet.write({ 'states/site.sls': '{{ broken' });
  await brine(fleet, 'plan', '*');
  expect(await drift()).toBe(1);

  fleet.write({ 'states/conf': 'newest', 'states/site.sls': files['states/site.sls'] });
  const held = await brine(fleet, 'plan', '*');
  await fleet.minions.web1.kill();
  await fleet.waitForUp([]);
  expect((await fleet.run('salt-run', 'plan.apply', held.id, 'queue_for=-1')).stderr).toContain('0 or more seconds');
  const { jid } = await brine(fleet, 'apply', held.id, '--yes', '--async', '--queue-for', '30d');
  const heldUntil = async () => Date.parse((await fleet.runner('jobs.status', jid)).web1.held_until);
  await expect.poll(heldUntil).toBeLessThan(Date.parse(held.expires) + 60_000);
  fleet.startMinion('web1');
  await expect.poll(() => fleet.read('out/web1.conf')).toBe('newest');
});

describeNeeding('plans of git', { programs: ['git'] }, () => {
  test('a branch is planned, approved and rolled out, and a bad one is undone on the canary alone', async () => {
    const ids = ['web1', 'web2', 'web3'];
    const { fleet } = await ApiFleet.create({
      users: { ada: ['.*', '@runner'], grace: ['.*', { '@plan': ['approve'] }] },
      master: {
        plan_approval: true,
        fileserver_backend: ['git'],
        gitfs_remotes: ['file://@ROOT@/repository'],
        gitfs_saltenv_whitelist: ['base'],
        ext_pillar: [{ git: ['master @ROOT@/secrets'] }],
      },
    });
    const [repository, secrets] = [fleet.path('repository'), fleet.path('secrets')];
    const site = managed('conf', 'conf').replace('@ROOT@', fleet.root);
    const tree = (conf: string) => ({ 'top.sls': TOP, 'site.sls': site, conf });
    commit(repository, tree('listen {{ pillar.port }}\n'));
    commit(secrets, { 'top.sls': TOP, 'site.sls': 'port: 80' });
    await fleet.startMaster();
    for (const id of ids) fleet.startMinion(id);
    await fleet.waitForUp(ids);
    await fleet.salt('*', 'state.apply');
    const confs = () => ids.map((id) => fleet.read(`out/${id}.conf`));
    const check = `cmd.run 'tee -a ${fleet.root}/out/$MINION.checked < ${fleet.root}/out/$MINION.conf | grep ^listen'`;
    const careful = ['--yes', '--waves', '1,50%', '--check', check, '--check-retries', '0', '--undo', ...as('ada')];

    const pushed = commit(repository, tree('lisen {{ pillar.port }}\n'), 'typo');
    const bad = await brine(fleet, 'plan', 'web*', '--ref', 'typo', ...as('ada'));
    expect(bad).toMatchObject({ code: 2, status: 'unapproved', files: { ref: 'typo', commits: [pushed] } });
    expect(bad.changes.map(({ cause }) => cause)).toEqual(['change', 'change', 'change']);
    expect(await refusal(fleet, 'apply', bad.id, ...careful)).toContain('needs the approval of another user');
    expect(await refusal(fleet, 'approve', bad.id, '--yes', ...as('ada'))).toContain('another user must approve');
    expect((await brine(fleet, 'approve', bad.id, '--yes', ...as('grace'))).approved.user).toBe('grace');
    const halted = await fleet.run('brine', 'apply', bad.id, ...careful);
    expect(halted.code, halted.stdout + halted.stderr).toBe(1);
    // The canary is checked again once it is undone.
    expect(ids.map((id) => fleet.read(`out/${id}.checked`))).toEqual(['lisen 80\nlisten 80\n', undefined, undefined]);
    expect(confs()).toEqual(ids.map(() => 'listen 80\n'));
    const { applied } = await fleet.runner('plan.show', bad.id);
    expect(Object.values(await fleet.states(applied.jid)).filter((state) => state === 'returned')).toHaveLength(1);

    const planned = commit(repository, tree('listen {{ pillar.port }} ssl\n'), 'tls');
    const pillar = commit(secrets, { 'site.sls': 'port: 443' }, 'tls');
    const good = await brine(fleet, 'plan', 'web*', '--ref', 'tls', '--pillar-ref', 'tls', ...as('ada'));
    commit(repository, tree('pushed later\n'), 'tls');
    await fleet.runner('fileserver.update');
    await brine(fleet, 'approve', good.id, '--yes', ...as('grace'));
    expect((await brine(fleet, 'apply', good.id, ...careful)).code).toBe(0);
    expect(confs()).toEqual(ids.map(() => 'listen 443 ssl\n'));
    await fleet.runner('plan.discard', good.id);
    const [{ revision }] = await fleet.runner('history.search', 'function=state.apply_plan', 'limit=1');
    expect(revision.split(' ')).toEqual(
      expect.arrayContaining([`plan:${good.id}`, `base@${planned.slice(0, 12)}`, `pillar@${pillar.slice(0, 12)}`]),
    );
    expect(await refusal(fleet, 'plan', '*', '--ref', 'nowhere')).toContain("has a branch, tag or commit 'nowhere'");
  });
});

describeNeeding('plans with several masters', { programs: ['redis-server'] }, () => {
  test("one master's plan is served to a minion of the other, which applies it when the first is gone", async () => {
    const { a, b } = await twoMasters('redis');
    a.write({ 'next/site.sls': managed('conf', 'conf'), 'next/conf': 'planned' });
    b.startMinion('web1');
    await a.waitForUp(['web1']);
    const plan = await brine(a, 'plan', '*', 'site', '--file-root', 'next');
    expect(plan.code).toBe(2);
    await a.master.kill('SIGTERM');
    rmSync(a.path('next'), { recursive: true });
    expect((await brine(b, 'apply', plan.id, '--yes')).code).toBe(0);
    expect(a.read('out/web1.conf')).toBe('planned');
  });
});
