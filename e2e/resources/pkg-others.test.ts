import { beforeAll, expect, it } from 'vitest';
import { buildRpm } from '../support/packages.ts';
import { describeInSandbox, type Sandbox, type States } from '../support/sandbox.ts';
import { sls } from '../support/sls.ts';

const changesIn = (box: Sandbox) => async (states: States) => (await box.converge(states)).applied[0]?.changes;

describeInSandbox('pkg and pkgrepo with zypper', { system: 'packagers' }, (box) => {
  const changesOf = changesIn(box);

  beforeAll(async () => {
    await box.write('/etc/salt/grains', 'os: SUSE\nos_family: Suse\n');
    for (const version of ['1.0', '2.0']) await buildRpm(box, '/var/shop', 'tea', version);
    await buildRpm(box, '/srv/salt', 'tea-bag', '1');
    await box.sh(
      `createrepo_c --quiet /var/shop; mkdir -p /etc/rpm; echo '%_dbpath /var/lib/rpm' >/etc/rpm/macros; rm -rf /etc/zypp/systemCheck*; rpm --initdb`,
    );
    // zypper cannot read a database that has become empty.
    await buildRpm(box, '/var/base', 'base', '1');
    await box.sh('rpm -i /var/base/noarch/*');
  });

  it('writes a repository, and installs and holds a version from it', async () => {
    const { applied } = await box.converge(
      sls(
        ['pkgrepo.managed', { name: 'shop', url: 'file:///var/shop', gpgcheck: false, gpgautoimport: true }],
        ['pkg.installed', { name: 'tea', version: '1.0', hold: true }],
      ),
    );
    expect(applied[1]?.changes).toMatchObject({ tea: { old: '' } });
    expect(await box.sh('rpm -q tea; zypper -q locks')).toMatch(/^tea-1.0-1.*\| tea /s);
  });

  it('upgrades, installs a file and removes', async () => {
    await box.call('pkg.unhold', 'tea');
    expect(await box.call('pkg.list_upgrades')).toEqual({ tea: '2.0-1' });
    expect(await changesOf(['pkg.latest', { name: 'tea' }])).toEqual({ tea: { old: '1.0-1', new: '2.0-1' } });
    const sources = [{ 'tea-bag': 'salt://noarch/tea-bag-1-1.noarch.rpm' }];
    await box.apply(['pkg.installed', { name: 'file', sources, skip_verify: true }]);
    expect(await box.call('pkg.remove', 'tea*')).toEqual({
      tea: { old: '2.0-1', new: '' },
      'tea-bag': { old: '1-1', new: '' },
    });
    expect(await box.saltCall('pkg.install', 'coffee')).toMatchObject({
      code: 1,
      result: expect.stringContaining('coffee'),
    });
  });
});

describeInSandbox('pkg with pacman', { system: 'packagers' }, (box) => {
  const changesOf = changesIn(box);

  /** Puts a package in the repository, as makepkg and repo-add would. */
  const publish = (name: string, version: string) =>
    box.sh(`mkdir -p /var/shop /run/db; cd "$(mktemp -d)"; mkdir opt; touch opt/${name}; file=${name}-${version}-any.pkg.tar.gz
      printf 'pkgname = ${name}\\npkgver = ${version}\\narch = any\\ngroup = drinks\\nbuilddate = 86400\\n' >.PKGINFO; tar czf /var/shop/$file .PKGINFO opt
      cd /run/db; rm -rf ${name}-[0-9]*; mkdir ${name}-${version}
      printf '%%%s%%\\n%s\\n\\n' FILENAME $file NAME ${name} VERSION ${version} ARCH any GROUPS drinks SHA256SUM $(sha256sum </var/shop/$file | cut -c-64) CSIZE $(stat -c %s /var/shop/$file) >${name}-${version}/desc
      tar czf /var/shop/shop.db *; rm -f /var/lib/pacman/sync/*`);

  beforeAll(async () => {
    await box.write('/etc/salt/grains', 'os: Arch\nos_family: Arch\n');
    await box.write(
      '/etc/pacman.conf',
      '[options]\nSigLevel = Never\nDisableSandbox\n[shop]\nServer = file:///var/shop\n',
    );
    await box.sh('mkdir -p /var/lib/pacman /var/cache/pacman/pkg');
    await publish('tea', '1.0rc1-1');
    await publish('cocoa', '1-1');
  });

  it('installs, upgrades and describes a package', async () => {
    expect(await changesOf(['pkg.installed', { name: 'tea' }])).toEqual({ tea: { old: '', new: '1.0rc1-1' } });
    await publish('tea', '1.0-1');
    expect(await box.call('pkg.list_upgrades')).toEqual({ tea: '1.0-1' });
    expect(await changesOf(['pkg.latest', { name: 'tea' }])).toEqual({ tea: { old: '1.0rc1-1', new: '1.0-1' } });
    expect(await box.call('pkg.owner', '/opt/tea')).toBe('tea');
    expect(await box.call('pkg.info_installed', 'tea')).toMatchObject({
      tea: { version: '1.0-1', build_date_time_t: 86400 },
    });
  });

  it('installs a group and a file, and removes them', async () => {
    expect(await changesOf(['pkg.group_installed', { name: 'drinks' }])).toEqual({ cocoa: { old: '', new: '1-1' } });
    await box.call('pkg.remove', 'tea,cocoa');
    const sources = [{ tea: '/var/shop/tea-1.0rc1-1-any.pkg.tar.gz' }];
    expect(await changesOf(['pkg.installed', { name: 'file', sources }])).toEqual({
      tea: { old: '', new: '1.0rc1-1' },
    });
  });
});

describeInSandbox('pkg with a stand-in for apk', {}, (box) => {
  const POLICY =
    'tea policy:\n  1.0-r0:\n    lib/apk/db/installed\n  1.0_p1-r0:\n    http://main\n  2.0-r0:\n    @edge http://edge\n';

  it('upgrades without pinning, and holds by pinning', async () => {
    await box.write('/etc/salt/grains', 'os: Alpine\nos_family: Alpine\n');
    await box.write('/lib/apk/db/installed', 'P:tea\nV:1.0-r0\nF:opt\nR:tea\n\n');
    await box.write(
      '/usr/local/bin/apk',
      `#!/bin/bash\ncase $1 in policy) echo '${POLICY}';;
        add) mkdir -p /etc/apk; echo "\${@: -1}" >/etc/apk/world; sed -i s/^V:.*/V:1.0_p1-r0/ /lib/apk/db/installed;; esac`,
      '755',
    );
    expect(await changesIn(box)(['pkg.latest', { name: 'tea' }])).toEqual({ tea: { old: '1.0-r0', new: '1.0_p1-r0' } });
    expect(await box.read('/etc/apk/world')).toBe('tea\n');
    await box.converge(['pkg.held', { name: 'tea' }]);
    expect(await box.read('/etc/apk/world')).toBe('tea=1.0_p1-r0\n');
    expect(await box.call('pkg.owner', '/opt/tea')).toBe('tea');
  });
});

describeInSandbox('gem', { system: 'packagers' }, (box) => {
  it('installs a gem that meets a requirement, and removes it', async () => {
    // gem looks in the folder that it runs in before it asks a server.
    await box.sh(`cd /; printf ':sources: []\\ninstall: --local\\n' >/root/.gemrc; for v in 1.2.0 2.0.0; do
      echo "Gem::Specification.new('tea', '$v') { |s| s.summary = 'Tea'; s.authors = ['Test'] }" >tea.gemspec
      gem build --silent tea.gemspec; done`);
    const { applied } = await box.converge(['gem.installed', { name: 'tea', version: '~> 1.1' }]);
    expect(applied[0]?.changes).toEqual({ tea: 'Installed' });
    expect(await box.call('gem.list', '^tea')).toEqual({ tea: ['1.2.0'] });
    const removed = await box.apply(sls(['gem.removed', { name: 'tea' }], ['gem.removed', { name: 'json' }]));
    expect(removed.map(({ changes }) => changes)).toEqual([{ tea: 'Removed' }, {}]);
  });
});
