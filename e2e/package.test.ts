import { chmodSync, cpSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { REPOSITORY, run, scratchFolder, writeFiles } from './support/commands.ts';
import { APT_PROGRAMS, buildRpm, isolateApt, ORIGIN } from './support/packages.ts';
import { describeInSandbox, describeNeeding } from './support/sandbox.ts';
import { startSshdInside } from './support/ssh-host.ts';

const COMMANDS = Object.keys(JSON.parse(readFileSync(join(REPOSITORY, 'package.json'), 'utf8')).bin);
const SLOW = 900_000;

async function succeed(argv) {
  const { code, stdout, stderr } = await run(argv);
  expect(code, stdout + stderr).toBe(0);
  return stdout.trim();
}

const PACKAGE = ['node', join(REPOSITORY, 'scripts/package.js')];
/** A throw-away root sees the checkout. */
const OUTPUT = join(REPOSITORY, 'node_modules/.cache/packages');
let building: Promise<string[]> | undefined;

/** The tarball, the .deb and the RPM, built once. The tests also run on a Node that is past its end of life. */
function packages(): Promise<string[]> {
  building ??= succeed([...PACKAGE, '--allow-end-of-life', OUTPUT]).then((paths) => paths.split('\n'));
  return building;
}
afterAll(() => rmSync(OUTPUT, { recursive: true, force: true }));

test.each([
  [{ version: 'v20.20.2' }, /no security fixes since 2026-04-30.*--allow-end-of-life/],
  [{ version: 'v23.11.1' }, /no security fixes since 2025/],
  [{ version: 'v18.20.8' }, /needs v20.19 or later/],
  [{ version: 'v99.0.0', isShared: true }, /self-contained/],
  [{ version: 'v99.0.0' }, /LICENSE/],
])('a Node that says %j is not carried', async (facts, message) => {
  const folder = scratchFolder();
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFiles(folder, {
    'bin/node': `#!/bin/sh\necho '${JSON.stringify({ platform: 'linux', arch: 'x64', ...facts })}'`,
  });
  chmodSync(join(folder, 'bin/node'), 0o755);
  expect(await run([...PACKAGE, '--node', folder, folder])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(message),
  });
});

/** A minimal Debian from this machine's own source, which is kept between runs. */
async function debianImage() {
  const fields = ['Origin: Debian', 'Label: Debian', 'Identifier: Packages'];
  const sources = await succeed(['apt-get', 'indextargets', '--format', '$(CODENAME) $(REPO_URI)', ...fields]);
  expect(sources, 'apt knows no Debian source: run apt-get update').not.toBe('');
  const [suite, mirror] = sources.split('\n').sort()[0].split(' ');
  const image = join(REPOSITORY, 'node_modules/.cache', `debian-${suite}.tar`);
  if (!existsSync(image)) {
    mkdirSync(join(image, '..'), { recursive: true });
    await succeed([
      'mmdebstrap',
      '--quiet',
      '--variant=apt',
      '--include=init-system-helpers',
      suite,
      `${image}.tar`,
      mirror,
    ]);
    renameSync(`${image}.tar`, image);
  }
  return image;
}

// Stand-ins for a running systemd, which note what they are asked. The minion's restart is a real one.
const SYSTEMD = {
  'usr/bin/systemctl': `#!/bin/sh
echo "$*" >>/systemctl.log
[ "$*" = 'try-restart salt-minion.service' ] || exit 0
pid=$(cat /var/run/salt-minion.pid); kill $pid
while [ -e /proc/$pid/exe ]; do sleep 0.1; done
salt-minion -d && touch /restarted`,
  'usr/bin/systemd-run': `#!/bin/sh
while [ "\${1#--}" != "$1" ]; do shift; done
setsid "$@" </dev/null >/dev/null 2>&1 &`,
};

const OLD_MINION = {
  'old/DEBIAN/control':
    'Package: salt-minion\nVersion: 1\nArchitecture: all\nMaintainer: test\nDescription: Stands for Salt\n',
  'old/DEBIAN/conffiles': '/etc/salt/minion\n',
  'old/etc/salt/minion': '#master: salt\n',
  'old/usr/bin/salt-call': '',
  'old/lib/systemd/system/salt-minion.service': '',
};

describeNeeding(
  'the packages',
  {
    root: true,
    portableNode: true,
    programs: ['mmdebstrap', 'dpkg-deb', 'rpmbuild', 'unshare', 'ip', 'systemd-analyze'],
  },
  () => {
    let root: string;
    let tarball: string;
    let deb: string;

    /** With processes and a network of its own, which end with the lines. */
    const inside = (lines) =>
      succeed([
        ...['unshare', '--mount', '--pid', '--net', '--kill-child', 'sh', '-ec'],
        'ip link set lo up; mount -t proc proc "$0/proc"; exec env -i PATH=/usr/sbin:/usr/bin HOME=/root "$(command -v chroot)" "$0" bash -ec "$1"',
        ...[root, lines],
      ]);

    beforeAll(async () => {
      root = scratchFolder();
      await succeed(['tar', '-xf', await debianImage(), '-C', root]);
      const built = (await packages()).slice(0, 2);
      for (const path of built) cpSync(path, join(root, basename(path)));
      [tarball, deb] = built.map((path) => `/${basename(path)}`);
    }, SLOW);
    afterAll(() => rmSync(root, { recursive: true, force: true }), SLOW);

    test(
      'the tarball runs from any folder, without Node',
      async () => {
        const shown = await inside(`command -v node nodejs && exit 1
      mkdir '/a b'; tar -xf ${tarball} -C '/a b' --strip-components=1; ln -s '/a b/bin/salt-call' /call
      /call --local --out=txt test.ping; rm -r '/a b' /call /etc/salt /var/*/salt || true`);
        expect(shown).toBe('local: True');
      },
      SLOW,
    );

    test(
      "the .deb takes Salt's place, keeps /etc/salt, and runs the demo",
      async () => {
        writeFiles(root, OLD_MINION);
        const shown = await inside(`dpkg-deb -b /old /old.deb; dpkg -i /old.deb
      printf 'id: web1\\nmaster: 127.0.0.1\\n' >/etc/salt/minion
      apt-get install -y ${deb} </dev/null
      dpkg-query -W -f '\${Package} \${db:Status-Status}\\n' salt-minion; cat /etc/salt/minion
      for command in ${COMMANDS.join(' ')}; do $command --version; done; brine demo`);
        expect(shown).toContain('salt-minion config-files\nid: web1\n');
        expect(shown.match(/^\S+ (3007\.1 \(Brine )?\d+\.\d+\.\d+\)?$/gm)).toHaveLength(COMMANDS.length);
        expect(shown.match(/Succeeded: \d+$/gm)).toHaveLength(3);
      },
      SLOW,
    );

    test('systemd accepts the units', async () => {
      // The links lead to the commands only from within, and the targets are this machine's.
      const units = ['master', 'minion', 'api', 'proxy@'].map((name) =>
        join(root, `lib/systemd/system/salt-${name}.service`),
      );
      const lines =
        'mount -t overlay overlay -o "lowerdir=$0/usr:/usr" /mnt; mount --bind /mnt/bin /usr/bin; mount --bind /mnt/lib /usr/lib; systemd-analyze verify --man=no "$@"';
      expect(await run(['unshare', '--mount', 'sh', '-ec', lines, root, ...units])).toEqual({
        code: 0,
        stdout: '',
        stderr: '',
      });
    });

    test(
      'a job that upgrades the minion returns, and keys, options and jobs outlive upgrade and purge',
      async () => {
        writeFiles(root, {
          ...SYSTEMD,
          'run/systemd/system/.keep': '',
          // The second state loads code that the daemon had no need of before the upgrade.
          'srv/salt/upgrade.sls': `dpkg -i ${deb}: cmd.run\n/after:\n  host.present: [ip: 10.0.0.1, name: after]\n`,
        });
        const shown = await inside(`chmod +x /usr/bin/systemctl /usr/bin/systemd-run
      echo 'auto_accept: True' >>/etc/salt/master.d/00-brine.conf; echo 'interface: 127.0.0.1' >/etc/salt/master
      wait_for() { for try in $(seq 300); do "$@" >/dev/null 2>&1 && return; sleep 0.5; done; exit 1; }
      kept() { cat /etc/salt/{master,minion} /etc/salt/pki/*/brine_* | sha256sum; }
      salt-master -d; salt-minion -d; wait_for salt web1 test.ping
      before=$(kept); old=$(readlink /usr/lib/brine/current)
      salt web1 state.apply upgrade
      wait_for test -e /restarted; wait_for salt web1 test.ping
      test "$(readlink /proc/$(cat /var/run/salt-minion.pid)/exe)" = /usr/lib/brine/$(readlink /usr/lib/brine/current)/node/node
      test $old != $(readlink /usr/lib/brine/current); grep -q auto_accept /etc/salt/master.d/00-brine.conf
      pid=$(cat /var/run/salt-master.pid); kill $pid $(cat /var/run/salt-minion.pid); wait_for test ! -e /proc/$pid/exe
      dpkg --purge brine; test ! -e /usr/lib/brine; test "$(kept)" = "$before"
      dpkg -i ${deb}; salt-master -d; salt-key -l accepted; salt-run jobs.list_jobs`);
        expect(shown).toMatch(/Succeeded: 2 \(changed=2\).*Accepted Keys:\nweb1.*state\.apply/s);
      },
      SLOW,
    );
  },
);

/** As Salt's own RPM does, it stops and disables the minion when it is erased. */
const SALT_RPM = `Name: salt-minion
Version: 1
Release: 1
Summary: Stands for Salt
License: MIT
BuildArch: noarch
%description
%install
mkdir -p %{buildroot}/etc/salt %{buildroot}/usr/lib/systemd/system
echo '#master: salt' >%{buildroot}/etc/salt/minion
printf '[Service]\\nExecStart=sleep 1d\\n[Install]\\nWantedBy=multi-user.target\\n' >%{buildroot}/usr/lib/systemd/system/salt-minion.service
%preun
systemctl --no-reload disable salt-minion.service; systemctl stop salt-minion.service
%files
%config(noreplace) /etc/salt/minion
/usr/lib/systemd/system/salt-minion.service
`;

describeInSandbox(
  'the repository',
  {
    systemd: true,
    portableNode: true,
    programs: [...APT_PROGRAMS, 'rpmbuild', 'rpmsign', 'createrepo_c', 'dnf', 'curl', 'groff', 'python3', 'sshd'],
  },
  (box) => {
    /** Without the checkout's commands. */
    const sh = (lines) => box.sh(`PATH=/usr/sbin:/usr/bin\n${lines}`);
    const said = async (lines) => Object.values(await box.run(`PATH=/usr/sbin:/usr/bin\n${lines}`)).join('\n');
    const pings = () =>
      expect.poll(() => said('salt web1.example.com test.ping'), { timeout: 60_000 }).toContain('True');

    beforeAll(async () => {
      const [, deb, rpm] = await packages();
      await isolateApt(box);
      // The real machine's libraries, as dpkg and rpm must know them.
      const provided = 'libc6 (= 9), libgcc-s1, libstdc++6, libatomic1, init-system-helpers';
      await box.sh(`sed -i '/^Version/a Provides: ${provided}' /var/lib/dpkg/status
        rm -rf /etc/yum.repos.d /var/cache/dnf "$(rpm --eval '%_dbpath')"; printf '[main]\\nplugins=0' >/etc/dnf/dnf.conf
        echo '%_dbpath /var/lib/rpm' >/root/.rpmmacros; mkdir -p /etc/dnf/vars; echo 9 >/etc/dnf/vars/releasever
        export GNUPGHOME=/run/gnupg; mkdir -m 700 $GNUPGHOME
        gpg --quiet --batch --passphrase '' --quick-generate-key packages@example.com rsa2048 sign never
        node ${REPOSITORY}/scripts/repository.js --key packages@example.com --url ${ORIGIN}/brine/ /srv/www/brine ${deb} ${rpm}`);
      const libraries = ['libgcc_s.so.1', 'libstdc++.so.6', 'libatomic.so.1'].map((name) => `${name}()(64bit)`);
      await buildRpm(box, '/srv/base', 'base', '1', `Provides: /bin/sh, coreutils, glibc = 9, ${libraries.join(', ')}`);
      await box.write('/etc/salt/master', 'interface: 127.0.0.1\n');
    }, SLOW);

    test('apt refuses an index that was changed', async () => {
      const refusal = await said(`cp -a /srv/www/brine/apt/dists /run/dists
        sed -i 's/^Origin: Brine/Origin: Other/' /srv/www/brine/apt/dists/stable/InRelease
        curl -fsS ${ORIGIN}/brine/install.sh | sh; cp -a /run/dists /srv/www/brine/apt; command -v brine || echo absent`);
      expect(refusal).toMatch(/absent.*BADSIG/s);
    });

    test(
      'one line installs with apt, and another joins',
      async () => {
        await sh(`curl -fsS ${ORIGIN}/brine/install.sh | sh; systemctl start salt-master`);
        await expect.poll(() => said('salt-run manage.up'), { timeout: 60_000 }).toMatch(/^0/);
        const line = await sh(`salt-key --invite --install-from ${ORIGIN}/brine`);
        expect(await sh(line)).toContain('This host has joined.');
        await pings();
        await sh('test -s /usr/lib/brine/current/apps/console/dist/index.html');
      },
      SLOW,
    );

    test('each command has a man page with its flags, and Python finds the client unless it has Salt', async () => {
      for (const name of [...COMMANDS, 'brine-check']) {
        const page = await sh(`zcat /usr/share/man/man1/${name}.1.gz | groff -man -ww -Tascii -P-cbou -rLL=300n 2>&1`);
        const flags = (await sh(`${name.replace('brine-', 'brine ')} --help`)).match(/(?<=^ {2})\S+/gm);
        expect(page).not.toMatch(/troff:|undefined/);
        expect(flags.filter((flag) => !page.includes(` ${flag}`))).toEqual([]);
      }
      const whichSalt = `python3 -c 'import salt; print(salt.__file__)'`;
      await sh('rm -rf /usr/lib/python3/dist-packages/salt /usr/local/lib/python3*/dist-packages/salt');
      expect(await sh(whichSalt)).toMatch(/^\/usr\/lib\/brine\/current\//);
      await box.write('/usr/lib/python3/dist-packages/salt/__init__.py', '');
      expect(await sh(whichSalt)).toBe('/usr/lib/python3/dist-packages/salt/__init__.py');
    });

    test(
      'salt-ssh sends the Node that it carries to a host without one, from the .deb and from the tarball',
      async () => {
        const [tarball] = await packages();
        await startSshdInside(box);
        await box.write('/etc/salt/roster', 'far: {host: 127.0.0.1, priv: /root/.ssh/id_ed25519}\n');
        await box.write('/srv/salt/hello.sls', '/run/hello:\n  file.managed: [contents: {{ grains.id }}]\n');
        await sh(
          `rm -f {/usr,/usr/local}/bin/{node,nodejs}; mkdir /opt/b; tar -xf ${tarball} -C /opt/b --strip-components=1`,
        );
        for (const command of ['salt-ssh', '/opt/b/bin/salt-ssh']) {
          await sh(`rm -rf /run/hello /var/tmp/.brine*; ${command} far state.apply hello`);
          expect(await box.read('/run/hello')).toBe('far\n');
        }
      },
      SLOW,
    );

    test(
      "dnf puts the RPM in Salt's place, with its configuration and enabled units",
      async () => {
        await box.write('/run/salt.spec', SALT_RPM);
        await sh(`dpkg --purge brine; rm /usr/bin/apt-get; mkdir -p /usr/lib/python3.99/site-packages
          rpmbuild -bb --quiet --define '_rpmdir /srv/base' /run/salt.spec; rpm --initdb; rpm -i /srv/base/noarch/*
          echo 'id: web1.example.com' >/etc/salt/minion; systemctl daemon-reload; systemctl enable --now salt-minion`);
        expect(await said(`curl -fsS ${ORIGIN}/brine/install.sh | sh`)).toContain('conflicts with salt-minion');

        await sh('dnf install -y --allowerasing brine; systemctl start salt-master');
        expect(await sh('cat /etc/salt/minion; systemctl is-enabled salt-minion; rpm -qa "salt*"; rpm -V brine')).toBe(
          'id: web1.example.com\nenabled',
        );
        expect(await sh('rpm -qi brine; cat /usr/lib/python3.99/site-packages/zz-brine.pth')).toMatch(
          /Signature *: RSA.*client\/python$/s,
        );
        await pings();

        const before = await sh('readlink /usr/lib/brine/current');
        await sh('dnf reinstall -y brine');
        expect(await sh('readlink /usr/lib/brine/current')).not.toBe(before);
        await pings();

        await sh('dnf remove -y brine');
        expect(await sh('ls -d /usr/lib/brine /usr/lib/python3.99/*/* /etc/salt/pki/minion 2>/dev/null || true')).toBe(
          '/etc/salt/pki/minion',
        );
      },
      SLOW,
    );
  },
);
