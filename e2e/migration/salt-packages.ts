import { join } from 'node:path';
import { buildDeb } from '../support/packages.ts';
import type { Sandbox } from '../support/sandbox.ts';

const COMMANDS = { master: ['salt-master', 'salt', 'salt-key', 'salt-run'], minion: ['salt-minion'] };

const unit = (role: string) => `[Service]
Type=notify
NotifyAccess=all
TimeoutStartSec=600
KillMode=${role === 'minion' ? 'process' : 'control-group'}
ExecStart=/usr/bin/salt-${role}
[Install]
WantedBy=multi-user.target
`;

/**
 * Installs a real Salt, whose commands are in `release`, as packages with the names, paths and units of Salt's own.
 * Their scripts are those that debhelper gives a package with a service.
 */
export async function installSalt(host: Sandbox, release: string, roles: ('master' | 'minion')[]) {
  const forwarding = (name: string) => `#!/bin/sh\nexec ${join(release, name)} "$@"\n`;
  const common = {
    'usr/bin/salt-call': forwarding('salt-call'),
    'opt/saltstack/salt/bin/python3': forwarding('python'),
  };
  await buildDeb(host, { name: 'salt-common', version: '1', files: common }, '/run/salt-debs/common.deb');
  for (const role of roles) {
    const service = `salt-${role}.service`;
    const files = {
      ...Object.fromEntries(COMMANDS[role].map((name) => [`usr/bin/${name}`, forwarding(name)])),
      [`etc/salt/${role}`]: role === 'master' ? 'user: salt\n' : '#master: salt\n',
      [`lib/systemd/system/${service}`]: unit(role),
      'DEBIAN/conffiles': `/etc/salt/${role}\n`,
      'DEBIAN/postinst': `#!/bin/sh\ndeb-systemd-helper enable ${service}\n`,
      'DEBIAN/prerm': `#!/bin/sh\ndeb-systemd-invoke stop ${service}\n`,
      'DEBIAN/postrm': `#!/bin/sh\nsystemctl daemon-reload\n[ "$1" != remove ] || deb-systemd-helper mask ${service}\n`,
    };
    const control = { Depends: 'salt-common' };
    await buildDeb(host, { name: `salt-${role}`, version: '1', control, files }, `/run/salt-debs/${role}.deb`);
  }
  await host.sh(`rm -rf /etc/salt /etc/apt/sources.list*; dpkg -i /run/salt-debs/*.deb; systemctl daemon-reload
    mkdir -p ${roles.map((role) => `/etc/salt/${role}.d`).join(' ')}`);
}
