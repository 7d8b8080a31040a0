import { existsSync, mkdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { REPOSITORY, run, scratchFolder, writeFiles } from './support/commands.ts';
import { describeNeeding } from './support/sandbox.ts';

const COMMANDS = Object.keys(JSON.parse(readFileSync(join(REPOSITORY, 'package.json'), 'utf8')).bin);
const SLOW = 900_000;

async function succeed(argv) {
  const { code, stdout, stderr } = await run(argv);
  expect(code, stdout + stderr).toBe(0);
  return stdout.trim();
}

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
  { root: true, portableNode: true, programs: ['mmdebstrap', 'dpkg-deb', 'unshare', 'ip', 'systemd-analyze'] },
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
      const built = await succeed(['node', join(REPOSITORY, 'scripts/package.js'), root]);
      [tarball, deb] = built.split('\n').map((path) => `/${basename(path)}`);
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
