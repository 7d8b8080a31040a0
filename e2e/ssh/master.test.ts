import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { REPOSITORY } from '../support/commands.ts';
import { describeInSandbox } from '../support/sandbox.ts';
import { SSH_NEEDS, startSshdInside } from '../support/ssh-host.ts';

const MASTER = `interface: 127.0.0.1
rosters: [/srv/rosters]
rest_cherrypy: {host: 127.0.0.1, port: 8000, disable_ssl: True}
netapi_enable_clients: [ssh]
external_auth: {file: {^filename: /srv/passwords, admin: ['@ssh'], other: ['.*']}}
`;
const programs = [...SSH_NEEDS.programs, 'dpkg-deb', 'apt-get', 'curl'];

describeInSandbox('a master and the hosts of its roster', { ...SSH_NEEDS, programs, systemd: true }, (box) => {
  beforeAll(async () => {
    await startSshdInside(box);
    await box.write('/etc/salt/master', MASTER);
    await box.write('/etc/salt/roster', 'new: 127.0.0.1\ndown: {host: 127.0.0.1, port: 1}');
    await box.write('/srv/rosters/more', 'extra: 127.0.0.1');
    await box.write('/srv/passwords', 'admin:first-word\nother:first-word\n', '600');
    await box.start('salt-master', 'salt-run manage.up');
    await box.start('salt-api', 'curl -s 127.0.0.1:8000');
  });

  it('runs the steps of an orchestration over SSH', async () => {
    await box.write('/srv/salt/note.sls', '/srv/note: {file.managed: [contents: "{{ grains.id }} {{ pillar.word }}"]}');
    await box.write(
      '/srv/salt/steps.sls',
      `note: {salt.state: [tgt: new, ssh: True, sls: note, pillar: {word: hi}]}
ping: {salt.function: [name: test.ping, tgt: '*', ssh: True, batch: 1]}`,
    );
    const { stdout } = await box.run('salt-run --out=json state.orchestrate steps');
    const [note, ping] = Object.values(Object.values(JSON.parse(stdout).data)[0]);
    expect([note.result, await box.read('/srv/note')], stdout).toEqual([true, 'new hi\n']);
    expect(ping).toMatchObject({
      result: false,
      changes: { ret: { new: true, down: expect.stringContaining('refused') } },
    });
  });

  it("serves the API's ssh client, within the rules", async () => {
    const post = async (fields: object) => {
      const login = { eauth: 'file', username: 'admin', password: 'first-word' };
      const body = JSON.stringify({ ...login, client: 'ssh', tgt: 'new', fun: 'test.echo', arg: ['x'], ...fields });
      return (await box.exec(['curl', '-s', '-H', 'Content-Type: application/json', '-d', body, '127.0.0.1:8000/run']))
        .stdout;
    };
    expect(JSON.parse(await post({})).return).toMatchObject([{ new: { return: 'x', retcode: 0 } }]);
    expect(await post({ tgt: '*', roster_file: 'more' })).toContain('"extra"');
    expect(await post({ roster_file: '../passwords' })).toContain('option rosters');
    expect(await post({ raw_shell: true })).toContain('netapi_allow_raw_shell');
    expect(await post({ username: 'other' })).toContain('does not let other');
  });

  it("follows the manual's page as a user who is not root", async () => {
    const [setUp, commands] = readFileSync(join(REPOSITORY, 'docs/ssh.md'), 'utf8').match(/(?<=```sh\n)[^`]*/g);
    await box.sh(`useradd -m -p '*' deploy; cp -r /root/.ssh ~deploy; chown -R deploy ~deploy/.ssh
      echo 'deploy ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/deploy`);
    await box.write('/srv/manual.sh', `cd; ${setUp.replace('192.0.2.10', '127.0.0.1')}${commands}`);
    await box.sh('setpriv --reuid=deploy --regid=deploy --init-groups env HOME=/home/deploy bash -e /srv/manual.sh');
    expect(await box.read('/etc/motd')).toBe('web1 belongs to the web team\n');
  });

  it('completes flags, and says what a command line lacks', async () => {
    expect(await box.sh('brine completion -- brine enrol --pac; brine completion -- salt-ssh --wi')).toBe(
      '--package\n--wipe',
    );
    expect(await box.run('brine enrol')).toMatchObject({
      code: 64,
      stderr: expect.stringContaining('Name one target'),
    });
  });

  it('accepts a pending key only if the host shows the same one over SSH', async () => {
    await box.write(
      '/usr/local/bin/salt-call',
      `#!/bin/sh\nexec '${process.execPath}' '${REPOSITORY}/node_modules/.bin/salt-call' -c /srv/safe "$@"\n`,
      '755',
    );
    const minion = (folder: string) =>
      box.write('/srv/safe/minion', `{id: new, master: 127.0.0.1, root_dir: /srv/safe/${folder}}`);
    const accept = async () => JSON.parse((await box.run('salt-run --out=json manage.safe_accept new')).stdout);
    await minion('first');
    await box.run('salt-call -c /srv/safe test.ping');
    await minion('second');
    expect(await accept()).toEqual([{}, { new: expect.stringContaining('is not the one that salt-key has') }]);
    await minion('first');
    expect(await accept()).toEqual([{ new: expect.stringContaining(':') }, {}]);
    expect(await box.call('minion.list')).toMatchObject({ minions: ['new'] });
    await box.sh('salt-key -yd new; rm /usr/local/bin/salt-call');
  });

  it('enrols a host', async () => {
    // The real package takes too long to build. This one has its unit, and the commands of the checkout.
    await box.write(
      '/srv/deb/DEBIAN/control',
      'Package: brine\nVersion: 1\nArchitecture: all\nMaintainer: Brine\nDescription: Brine\n',
    );
    await box.write(
      '/srv/deb/usr/lib/systemd/system/salt-minion.service',
      readFileSync(join(REPOSITORY, 'packaging/systemd/salt-minion.service')),
    );
    for (const name of ['brine', 'salt-minion'])
      await box.write(
        `/srv/deb/usr/bin/${name}`,
        `#!/bin/sh\nexec '${process.execPath}' '${REPOSITORY}/node_modules/.bin/${name}' "$@"\n`,
        '755',
      );
    await box.sh('dpkg-deb -b /srv/deb /srv/brine.deb; rm -rf /etc/apt/sources.list* /var/lib/apt/lists/*');
    const enrol = (target: string) => box.run(`brine enrol --package /srv/brine.deb -s --out=json '${target}'`);
    const { stdout, stderr, code } = await enrol('*');
    expect([JSON.parse(stdout), code], stderr).toEqual([
      { new: 'It has joined, and answers.', down: expect.stringContaining('refused') },
      20,
    ]);
    expect(await box.sh('systemctl is-enabled salt-minion; salt --out=txt new test.ping')).toBe('enabled\nnew: True');
    expect(await enrol('new')).toMatchObject({ code: 0, stdout: expect.stringContaining('a minion already') });
  });
});
