import { beforeAll, expect, it } from 'vitest';
import { buildRpm } from '../support/packages.ts';
import { describeInSandbox, type Sandbox, type States } from '../support/sandbox.ts';

const REPO_FILE = '/etc/yum.repos.d/shop.repo';
const LONG_NAME = 'tea-with-a-name-so-long-that-dnf-puts-its-version-on-the-next-line';

const ADVISORY = `<updates><update type="security" status="stable"><id>TEA-1</id><title>Tea</title><pkglist><collection>
<package name="tea" epoch="0" version="1.5" release="1" arch="noarch"/></collection></pkglist></update></updates>`;

const GROUPS = `<comps><group><id>china</id><name>Fine China</name><packagelist><packagereq type="mandatory">cup</packagereq>
<packagereq type="mandatory">not-built</packagereq><packagereq type="default">saucer</packagereq></packagelist></group></comps>`;

function managesPackages(box: Sandbox, dnf: 'dnf' | 'dnf5'): void {
  const changesOf = async (states: States) => (await box.converge(states)).applied[0]?.changes;

  beforeAll(async () => {
    await box.sh(
      `rm -rf /etc/yum.repos.d /etc/dnf/{plugins,libdnf5-plugins}/local.conf /var/cache/dnf "$(rpm --eval '%_dbpath')"`,
    );
    await box.write('/etc/dnf/dnf.conf', '[main]\n');
    await box.write('/etc/salt/grains', 'os: Rocky\nos_family: RedHat\n');
    for (const version of ['1.0', '1.5', '2.0']) await buildRpm(box, '/srv/shop', 'tea', version);
    await buildRpm(box, '/srv/shop', 'teapot', '3.0', 'Epoch: 1\nProvides: tea-vessel');
    await buildRpm(box, '/srv/shop', LONG_NAME, '1');
    await buildRpm(box, '/srv/salt', 'tea-bag', '1');
    await buildRpm(box, '/srv/shop', 'cup', '1');
    await buildRpm(box, '/srv/shop', 'saucer', '1');
    await box.write('/run/comps.xml', GROUPS);
    await box.write('/run/updateinfo.xml', ADVISORY);
    await box.sh(
      'createrepo_c --quiet -g /run/comps.xml /srv/shop; modifyrepo_c /run/updateinfo.xml /srv/shop/repodata; rpm --initdb',
    );
  });

  it('writes a repository, and installs from it in the same run', async () => {
    await box.converge(`
shop:
  pkgrepo.managed:
    - humanname: The shop
    - baseurl: file:///srv/shop
    - gpgcheck: False
tea:
  pkg.installed:
    - version: '1.0'
    - require:
      - pkgrepo: shop
`);
    expect(await box.read(REPO_FILE)).toBe('[shop]\nbaseurl=file:///srv/shop\ngpgcheck=0\nname=The shop\nenabled=1\n');
    expect(await box.sh('rpm -q tea')).toBe('tea-1.0-1.noarch');
  });

  it("installs a group's packages, as far as they are on offer", async () => {
    const group = { name: 'Fine China', skip: ['saucer'] };
    expect(await changesOf(['pkg.group_installed', group])).toEqual({ cup: { old: '', new: '1-1' } });
    expect(await box.call('pkg.group_diff', 'china')).toMatchObject({ default: { 'not installed': ['saucer'] } });
    await box.sh('rpm -e cup');
  });

  it('answers questions', async () => {
    const answers: [string[], unknown][] = [
      [['pkg.list_pkgs'], { tea: '1.0-1' }],
      [['pkg.latest_version', 'teapot', LONG_NAME, 'coffee'], { teapot: '1:3.0-1', [LONG_NAME]: '1-1', coffee: '' }],
      [['pkg.list_upgrades', 'refresh=False'], { tea: '2.0-1' }],
      [['pkg.latest_version', 'coffee', 'refresh=False'], ''],
      [['pkg.list_pkgs', 'attr=release'], { tea: [{ version: '1.0', release: '1', arch: 'noarch' }] }],
      [['pkg.list_repo_pkgs', 'tea', 'byrepo=True'], { shop: { tea: ['2.0-1', '1.5-1', '1.0-1'] } }],
      [['pkg.refresh_db'], true],
      [['pkg.owner', '/opt/tea', '/etc/passwd'], { '/opt/tea': 'tea', '/etc/passwd': '' }],
      [['pkg.file_list', 'tea'], { errors: [], files: ['/opt/tea'] }],
      [['pkg.info_installed', 'tea', 'attr=version,license,epoch'], { tea: { version: '1.0', license: 'MIT' } }],
    ];
    for (const [words, answer] of answers) expect(await box.call(...words), words.join(' ')).toEqual(answer);
  });

  it('reinstalls a package whose files were altered, at its version', async () => {
    await box.write('/opt/tea', 'cold');
    expect(await box.call('pkg.verify', 'tea', 'verify_options=nomtime')).toEqual({
      '/opt/tea': { mismatch: ['size', 'md5sum'] },
    });
    await box.converge(['pkg.installed', { name: 'tea', pkg_verify: [{ ignore_types: ['config'] }] }]);
    expect(await box.sh('cat /opt/tea; rpm -q tea')).toBe('tea-1.0-1.noarch');
  });

  it('upgrades only as far as a security advisory asks', async () => {
    const changes = await changesOf(['pkg.uptodate', { name: 'all', security: true, minimal: true }]);
    expect(changes).toEqual({ tea: { old: '1.0-1', new: '1.5-1' } });
  });

  it('downloads an excluded package with disableexcludes, and tells a broken repository from an empty one', async () => {
    const setopt = ['excludepkgs=teapot'];
    const [unknown] = await box.apply(['pkg.latest', { name: 'teapot', setopt }]);
    expect(unknown).toMatchObject({ result: false, comment: "No information found for 'teapot'." });
    await box.start(
      `node -e "http.createServer((q, r) => fs.readFile('/srv/shop' + q.url, (e, d) => r.end(d))).listen(80, '127.0.0.1')"`,
      ': </dev/tcp/127.0.0.1/80',
    );
    const remote = [...setopt, 'shop.baseurl=http://127.0.0.1/'];
    await box.converge(['pkg.downloaded', { name: 'teapot', setopt: remote, disableexcludes: 'all' }]);
    const broken = await box.saltCall(
      'pkg.latest_version',
      'teapot',
      'refresh=False',
      'setopt=shop.baseurl=file:///nowhere,skip_if_unavailable=0',
    );
    expect(broken.result).toContain('Cannot list the available packages');
  });

  it('upgrades and downgrades', async () => {
    expect(await changesOf(['pkg.latest', { name: 'tea' }])).toEqual({ tea: { old: '1.5-1', new: '2.0-1' } });
    expect(await changesOf(['pkg.installed', { name: 'tea', version: '<2' }])).toEqual({
      tea: { old: '2.0-1', new: '1.5-1' },
    });
  });

  it('changes a held package only with update_holds', async () => {
    expect(await changesOf(['pkg.installed', { name: 'tea', hold: true }])).toEqual({ tea: { old: '', new: 'hold' } });
    const older = { name: 'tea', version: '1.0-1' };
    expect(await box.apply(['pkg.installed', older])).toMatchObject([{ result: false }]);
    await box.converge(['pkg.installed', { ...older, update_holds: true }]);
    await box.sh(`${dnf} -q versionlock exclude teapot`);
    expect(await box.sh(`${dnf} -q versionlock list`)).toMatch(/^(tea-0:|evr = )1.0-1/m);
    expect(await box.call('pkg.list_holds')).toEqual(['tea']);
    await box.sh(`${dnf} -q versionlock delete teapot`);
    await box.converge(['pkg.unheld', { name: 'tea' }]);
    expect(await changesOf(['pkg.uptodate', { name: 'all' }])).toEqual({ tea: { old: '1.0-1', new: '2.0-1' } });
  });

  it('installs a capability and a package file, and removes them', async () => {
    expect(await changesOf(['pkg.installed', { name: 'tea-vessel' }])).toEqual({ teapot: { old: '', new: '1:3.0-1' } });
    await box.converge([
      'pkg.installed',
      { name: 'bag', sources: [{ 'tea-bag': 'salt://noarch/tea-bag-1-1.noarch.rpm' }] },
    ]);
    await box.converge(['pkg.purged', { name: 'both', pkgs: ['teapot', 'tea-bag'] }]);
    expect(await box.sh('rpm -qa')).toBe('tea-2.0-1.noarch');
  });

  it('edits and removes one repository of a file, and leaves the rest as written', async () => {
    const rest = '[extra]\nbaseurl = file:///srv/shop\nenabled = no\n';
    await box.write(REPO_FILE, `# ours\n[shop]\nname=shop\nmirrorlist=file:///srv/mirrors\ngpgcheck = no\n\n${rest}`);
    const args = { name: 'shop', baseurl: 'file:///srv/shop', gpgcheck: 0, gpgkey: ['file:///a', 'file:///b'] };
    expect(Object.keys((await changesOf(['pkgrepo.managed', args])) ?? {}).sort()).toEqual([
      'baseurl',
      'gpgkey',
      'mirrorlist',
    ]);
    const edited = '[shop]\nname=shop\ngpgcheck = no\nbaseurl=file:///srv/shop\ngpgkey=file:///a\n file:///b\n\n';
    expect(await box.read(REPO_FILE)).toBe(`# ours\n${edited}${rest}`);
    await box.converge(['pkgrepo.absent', { name: 'shop' }]);
    expect(await box.read(REPO_FILE)).toBe(`# ours\n${rest}`);
    await box.converge(['pkg.installed', { name: 'teapot', enablerepo: 'extra', skip_verify: true }]);
  });
}

describeInSandbox('pkg and pkgrepo with dnf 4', { programs: ['dnf', 'rpm', 'rpmbuild', 'createrepo_c'] }, (box) => {
  managesPackages(box, 'dnf');

  it('adds and removes a Copr project', async () => {
    const id = 'copr:127.0.0.1:group_shop:tea';
    await box.write('/srv/hub.repo', `[${id}]\nname=Tea\nbaseurl=file:///srv/shop\n`);
    await box.write('/etc/dnf/plugins/copr.conf', '[main]\ndistribution=fedora\nreleasever=40\n');
    await box.write('/etc/dnf/plugins/copr.d/hub.conf', '[fedora]\nhostname=127.0.0.1\nprotocol=http\nport=81\n');
    await box.start(
      `node -e "http.createServer((q, r) => r.end(fs.readFileSync('/srv/hub.repo'))).listen(81, '127.0.0.1')"`,
      ': </dev/tcp/127.0.0.1/81',
    );
    await box.converge(['pkgrepo.managed', { name: 'tea', copr: 'fedora/@shop/tea', priority: 5 }]);
    expect(await box.call('pkg.get_repo', id)).toMatchObject({ priority: '5' });
    await box.converge(['pkgrepo.absent', { name: 'tea', copr: '@shop/tea' }]);
  });
});

describeInSandbox('pkg and pkgrepo with dnf 5', { system: 'sid' }, (box) => {
  managesPackages(box, 'dnf5');

  it("enables a distribution's repository that config-manager has disabled, when run as `dnf`", async () => {
    await box.write('/usr/share/dnf5/repos.d/vendor.repo', '[vendor]\nname=vendor\nbaseurl=file:///srv/shop\n');
    await box.sh('ln -s dnf5 /usr/bin/dnf; dnf config-manager setopt --create-missing-dir vendor.enabled=0');
    await box.converge(['pkgrepo.managed', { name: 'vendor', baseurl: 'file:///srv/shop' }]);
    expect(await box.sh('dnf repo list --enabled')).toMatch(/^vendor /m);
  });
});
