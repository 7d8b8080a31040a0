import { beforeAll, beforeEach, expect, it } from 'vitest';
import {
  APT_PROGRAMS,
  buildDeb,
  type Deb,
  isolateApt,
  makeKey,
  ORIGIN,
  publish,
  watchProgram,
} from '../support/packages.ts';
import { describeInSandbox, type States } from '../support/sandbox.ts';

const tea = (version: string): Deb => ({
  name: 'tea',
  version,
  files: { 'etc/tea.conf': `from ${version}\n`, 'DEBIAN/conffiles': '/etc/tea.conf\n' },
});

const STABLE: Deb[] = [
  ...['1.0-1', '1.5-1', '2.0-1'].map(tea),
  {
    name: 'teapot',
    version: '1:3.0',
    control: { Depends: 'tea-spoon', Recommends: 'tea-cosy', Provides: 'tea-vessel, tea-cup' },
  },
  ...['tea-spoon', 'tea-cosy', 'tea-cup'].map((name) => ({ name, version: '1' })),
  { name: 'tea-stain', version: '1', files: { 'DEBIAN/postinst': '#!/bin/sh\necho spilt >&2\nexit 1\n' } },
  { name: 'tea-leaf', version: '1', control: { Architecture: 's390x' } },
];

describeInSandbox('pkg with apt', { programs: APT_PROGRAMS }, (box) => {
  const versionOf = (name: string) =>
    box.sh(`dpkg-query -Wf '\${db:Status-Status} \${Version}\\n' ${name} | sed -n 's/^installed //p' || true`);
  const have = (...words: string[]) => box.sh(`apt-get install -qqy ${words.join(' ')}`);
  const changesOf = async (states: States) => (await box.converge(states)).applied[0]?.changes;

  beforeAll(async () => {
    await isolateApt(box);
    await makeKey(box, 'shop');
    await publish(box, 'shop', 'stable', STABLE);
    await publish(box, 'shop', 'backports', [tea('3.0-1')]);
    const lines = ['stable', 'backports'].map(
      (suite) => `deb [signed-by=/srv/www/shop.asc] ${ORIGIN}/shop ${suite} main\n`,
    );
    await box.write('/etc/apt/sources.list', lines.join(''));
    await box.sh('dpkg --add-architecture s390x; apt-get -qq update; cp /var/lib/dpkg/status /run/status');
  });

  beforeEach(async () => {
    await box.sh(
      'cp /run/status /var/lib/dpkg/status; rm -f /etc/tea.conf* /var/lib/dpkg/info/tea{,pot,-*}.* /var/lib/apt/extended_states',
    );
  });

  it('installs a package with what it depends on', async () => {
    const { predicted, applied } = await box.converge(['pkg.installed', { name: 'teapot', install_recommends: false }]);
    expect(predicted[0]?.changes).toEqual({ teapot: { old: '', new: '1:3.0' } });
    expect(applied[0]?.changes).toEqual({ teapot: { old: '', new: '1:3.0' }, 'tea-spoon': { old: '', new: '1' } });
  });

  it.each([
    [{ version: '1.*' }, '1.5-1'],
    [{ version: '>=1.0, <1.5' }, '1.0-1'],
    [{ version: 'latest' }, '2.0-1'],
    [{ pkgs: [{ tea: '1.5-1' }, 'tea-cup'] }, '1.5-1'],
    [{ fromrepo: 'backports' }, '3.0-1'],
    [{ version: '>=1.0' }, '2.0-1'],
  ])('installs %j as %s', async (args, version) => {
    await box.converge(['pkg.installed', { name: 'tea', ...args }]);
    expect(await versionOf('tea')).toBe(version);
  });

  it('finds a version that is given without its epoch', async () => {
    await box.converge(['pkg.installed', { name: 'teapot', version: '3.0' }]);
    expect(await versionOf('teapot')).toBe('1:3.0');
  });

  it('downgrades, unless updates are allowed, and keeps an edited configuration file', async () => {
    await have('tea');
    await box.write('/etc/tea.conf', 'mine\n');
    const args = { name: 'tea', version: '1.0-1' };
    const [allowed] = await box.apply(['pkg.installed', { ...args, allow_updates: true }]);
    expect([allowed?.result, allowed?.changes]).toEqual([true, {}]);
    expect(await changesOf(['pkg.installed', args])).toEqual({ tea: { old: '2.0-1', new: '1.0-1' } });
    expect(await box.read('/etc/tea.conf')).toBe('mine\n');
  });

  it('holds a package, moves it to another version under the hold, and releases it', async () => {
    const state = (version: string, hold?: boolean) =>
      ['pkg.installed', { name: 'tea', version, hold: hold ?? null }] as const;
    expect(await changesOf(state('1.0-1', true))).toEqual({ tea: { old: 'install', new: '1.0-1\nhold' } });
    await box.converge(state('1.5-1'));
    expect([await versionOf('tea'), await box.sh('apt-mark showhold')]).toEqual(['1.5-1', 'tea']);
    expect(await changesOf(state('1.5-1', false))).toEqual({ tea: { old: 'hold', new: 'install' } });
  });

  it('manages holds by themselves', async () => {
    await have('tea', 'tea-cup');
    await box.converge(['pkg.held', { name: 'tea' }]);
    await box.converge(['pkg.held', { name: 'tea-cup', replace: true }]);
    expect(await box.sh('apt-mark showhold')).toBe('tea-cup');
    await box.converge(['pkg.unheld', { name: 'any', all: true }]);
    expect(await box.sh('apt-mark showhold')).toBe('');
  });

  it('takes a provider for a virtual package, but not for a real one', async () => {
    await box.converge(['pkg.installed', { name: 'tea-vessel' }]);
    expect(await versionOf('teapot')).toBe('1:3.0');
    expect(await changesOf(['pkg.installed', { name: 'tea-cup' }])).toEqual({ 'tea-cup': { old: '', new: '1' } });
  });

  it("names a foreign package with its architecture, and drops the machine's own", async () => {
    const pkgs = ['tea-leaf:s390x', `dpkg:${await box.sh('dpkg --print-architecture')}`];
    expect(await changesOf(['pkg.installed', { name: 'both', pkgs }])).toEqual({
      'tea-leaf:s390x': { old: '', new: '1' },
    });
  });

  it('installs package files with their dependencies, and follows a new file', async () => {
    await buildDeb(box, { name: 'tea-bag', version: '1', control: { Depends: 'tea-cup' } }, '/srv/salt/bag.deb');
    await buildDeb(box, { name: 'tea-bag', version: '2' }, '/srv/www/download');
    const from = (source: string) => ['pkg.installed', { name: 'bags', sources: [{ 'tea-bag': source }] }] as const;
    expect(Object.keys((await changesOf(from('salt://bag.deb'))) ?? {})).toEqual(['tea-bag', 'tea-cup']);
    expect(await changesOf(from(`${ORIGIN}/download`))).toEqual({ 'tea-bag': { old: '1', new: '2' } });
  });

  it.each([
    ['pkg.latest', { name: 'tea' }],
    ['pkg.uptodate', { name: 'all' }],
    ['pkg.uptodate', { name: 'some', pkgs: ['tea'] }],
  ])('upgrades with %s %j', async (fun, args) => {
    await have('tea=1.0-1');
    const { predicted, applied } = await box.converge([fun, args]);
    for (const run of [predicted, applied]) expect(run[0]?.changes).toEqual({ tea: { old: '1.0-1', new: '2.0-1' } });
  });

  it('removes by glob or by version, and purges what is left', async () => {
    await have('tea', 'tea-cup', 'tea-cosy');
    await box.apply(['pkg.removed', { name: 'tea', version: '<2' }]);
    const gone = await changesOf(['pkg.removed', { name: 'things', pkgs: ['tea-c*', 'tea', 'tea-spoon'] }]);
    expect(Object.keys(gone ?? {})).toEqual(['tea', 'tea-cosy', 'tea-cup']);
    expect(await box.exists('/etc/tea.conf')).toBe(true);
    expect(await changesOf(['pkg.purged', { name: 'tea' }])).toEqual({
      installed: {},
      removed: { tea: { old: '2.0-1', new: '' } },
    });
    expect(await box.exists('/etc/tea.conf')).toBe(false);
  });

  it('downloads without installing', async () => {
    await box.sh('apt-get clean');
    await box.converge(['pkg.downloaded', { name: 'tea', version: '1.5-1' }]);
    expect(await box.call('pkg.list_downloaded')).toMatchObject({
      tea: { '1.5-1': { path: expect.stringContaining('tea_1.5-1') } },
    });
    expect(await versionOf('tea')).toBe('');
  });

  it.each([
    ['pkg.installed', { name: 'tea.cup' }, 'Unable to locate package tea.cup'],
    ['pkg.installed', { name: 'tea', version: '9' }, 'available: 3.0-1, 2.0-1, 1.5-1, 1.0-1'],
    ['pkg.installed', { name: 'tea', fromrepo: 'later' }, "'later' is invalid"],
    ['pkg.latest', { name: 'coffee-pot' }, "No information found for 'coffee-pot'"],
  ])('lets a dry run of %s %j pass, and then says why it fails', async (fun, args, reason) => {
    expect(await box.apply([fun, args], { test: true })).toMatchObject([{ result: null }]);
    const [state] = await box.apply([fun, args]);
    expect(state).toMatchObject({ result: false, comment: expect.stringContaining(reason) });
    expect(state?.changes).toEqual({});
  });

  it.each(['tea-', '--purge', '~ntea'])('refuses %s, which apt would not take as a name', async (name) => {
    expect(await box.apply(['pkg.installed', { name }])).toMatchObject([
      { result: false, comment: expect.stringContaining('not the name') },
    ]);
  });

  it('reports what a failed install did, and does not count a half-installed package', async () => {
    const state = ['pkg.installed', { name: 'both', pkgs: ['tea-cup', 'tea-stain'] }] as const;
    expect(await box.apply(state)).toMatchObject([
      { result: false, changes: { 'tea-cup': { new: '1' } }, comment: expect.stringContaining('spilt') },
    ]);
    expect(await box.apply(state)).toMatchObject([{ result: false }]);
    await box.converge(['pkg.removed', { name: 'tea-stain' }]);
  });

  it('waits for another apt to finish', async () => {
    const log = '/run/waiting.log';
    const untilWaitedFor = `touch /run/locked; until grep -qs Waiting ${log}; do sleep 0.05; done`;
    await box.start(`apt-get install -qqy tea-cup -o DPkg::Pre-Invoke::='${untilWaitedFor}'`, 'test -e /run/locked');
    await box.sh(`salt-call --local pkg.install tea 2>${log}`);
    expect([await versionOf('tea'), await versionOf('tea-cup')]).toEqual(['2.0-1', '1']);
  });

  it('answers questions', async () => {
    await have('tea=1.0-1', 'tea-spoon');
    await box.sh('apt-mark auto tea-spoon');
    const answers: [string[], unknown][] = [
      [['pkg.version', 'tea'], '1.0-1'],
      [['pkg.version', 'tea', 'teapot'], { tea: '1.0-1', teapot: '' }],
      [['pkg.version', 'tea-*'], { 'tea-spoon': '1' }],
      [['pkg.latest_version', 'tea', 'tea-spoon', 'refresh=False'], { tea: '2.0-1', 'tea-spoon': '' }],
      [['pkg.list_upgrades'], { tea: '2.0-1' }],
      [['pkg.list_repo_pkgs', 'teap*'], { teapot: ['1:3.0'] }],
      [['pkg.owner', '/etc/tea.conf', '/etc/tea*'], { '/etc/tea.conf': 'tea', '/etc/tea*': '' }],
      [['pkg.file_list', 'tea'], { errors: [], files: ['/.', '/etc', '/etc/tea.conf'] }],
      [['pkg.info_installed', 'tea', 'attr=version,arch'], { tea: { version: '1.0-1', arch: 'all' } }],
      [['pkg.autoremove', 'list_only=True'], ['tea-spoon']],
      [['pkg.autoremove'], { 'tea-spoon': { old: '1', new: '' } }],
      [['pkg.install', 'tea', 'version=1.0-1', 'reinstall=True'], { tea: { old: '1.0-1', new: '1.0-1' } }],
      [['pkg.upgrade', 'pkgs=[]'], {}],
      [['pkg.upgrade'], { tea: { old: '1.0-1', new: '2.0-1' } }],
      [['pkg.remove', 'tea,teapot'], { tea: { old: '2.0-1', new: '' } }],
    ];
    for (const [words, answer] of answers) expect(await box.call(...words), words.join(' ')).toEqual(answer);
  });

  it('refreshes once in a run that installs, and starts one process in a run that does not', async () => {
    const [aptGet, dpkgQuery] = [await watchProgram(box, 'apt-get'), await watchProgram(box, 'dpkg-query')];
    const sls = ['tea', 'tea-cup', 'tea-cosy'].map((name) => `${name}: pkg.installed\n`).join('');
    await box.apply(sls);
    expect((await aptGet()).filter((call) => call.endsWith('update'))).toHaveLength(1);
    await dpkgQuery();
    await box.apply(sls);
    expect([(await aptGet()).length, (await dpkgQuery()).length]).toEqual([0, 1]);
  });

  it("reads and sets dpkg's selections", async () => {
    await have('tea-spoon');
    expect(await box.call('pkg.set_selections', 'selection={hold: [tea-spoon]}')).toEqual({
      'tea-spoon': { old: 'install', new: 'hold' },
    });
    expect(await box.call('pkg.get_selections', 'tea-sp*')).toEqual({ hold: ['tea-spoon'] });
    await box.write('/srv/salt/selections', '# saved\r\ntea-spoon\t\tinstall\r\n');
    expect(await box.call('pkg.set_selections', 'salt://selections')).toMatchObject({
      'tea-spoon': { new: 'install' },
    });
    expect((await box.saltCall('pkg.set_selections', 'selection={hold: [no-such-tea]}')).result).toContain(
      'no-such-tea',
    );
  });
});
