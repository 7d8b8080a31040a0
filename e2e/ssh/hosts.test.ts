import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from 'vitest';
import { freePort, run } from '../support/commands.ts';
import { Relay } from '../support/relay.ts';
import { describeNeeding } from '../support/sandbox.ts';
import { Checkout, SSH_NEEDS, SshHost } from '../support/ssh-host.ts';

const PASSWORD = `it's "a" $ecret 42`;
const THIN = '/var/tmp/.brine-0';

const byId = (states) => Object.fromEntries(Object.values(states).map((state) => [state.__id__, state]));

describeNeeding('salt-ssh, on a host with neither Node nor Python', SSH_NEEDS, () => {
  let site: Checkout;
  const host = new SshHost();
  const { box } = host;
  const roster = (hosts: object) => site.write({ 'etc/roster': JSON.stringify(hosts) });
  const logins = async () => Number(await box.sh('cat /run/daemon.* | grep -c Accepted || true'));

  beforeAll(async () => {
    site = new Checkout();
    await site.open();
    await host.open(site);
    await box.sh('useradd -m deploy; echo "deploy ALL=(ALL) ALL" >/etc/sudoers.d/deploy');
    await box.exec(['chpasswd'], `deploy:${PASSWORD}\n`);
    site.write({
      'pillar/top.sls': "base: {'kernel:Linux': [{match: grain}, app]}",
      'pillar/app.sls': 'greeting: hello-{{ grains.id }}\ndb_password: pillar-only-8d1f',
      'states/map.jinja': '{% set path = "/srv/motd" %}',
      'states/motd.j2': '{{ pillar.greeting }} {{ salt["cmd.run"]("hostname") }}\n',
      'states/motd.sls':
        '{% from "map.jinja" import path %}\n{{ path }}:\n  file.managed: [source: salt://motd.j2, template: jinja]',
    });
  });
  afterAll(async () => {
    await box.close();
    site.close();
  });

  it('runs a raw command, and sends nothing for it', async () => {
    roster({ web: host.entry() });
    const { hosts, code } = await site.json('web', '-r', 'command -v node python3; echo out; echo err >&2; exit 3');
    expect([hosts, code]).toEqual([{ web: { retcode: 3, stdout: 'out\n', stderr: 'err\n' } }, 20]);
    expect(await box.exists(THIN)).toBe(false);
  });

  it('applies states as root over one connection, and keeps pillar off the disk', async () => {
    site.write({ 'first.sh': 'echo "$1" >>/srv/pre-flight' });
    roster({ web: host.entry({ ssh_pre_flight: 'first.sh', ssh_pre_flight_args: 'once' }) });
    const before = await logins();
    const { hosts, code, stderr } = await site.json('web', 'state.apply', 'motd');
    expect(code, stderr + JSON.stringify(hosts)).toBe(0);
    expect(await box.read('/srv/motd')).toBe('hello-web web1\n');
    expect(await logins()).toBe(before + 1);
    expect((await box.run(`grep -rl pillar-only-8d1f ${THIN}/data-0`)).stdout).toBe('');
  });

  it('sends the runtime once, and sees an edit of the tree', async () => {
    const stamps = () => box.sh(`stat -c '%i %Z' ${THIN}/node-* ${THIN}/agent-*`);
    const before = await stamps();
    site.write({ 'states/motd.j2': 'edited\n' });
    expect((await site.json('web', 'state.apply', 'motd')).code).toBe(0);
    expect([await box.read('/srv/motd'), await stamps()]).toEqual(['edited\n', before]);
    expect(await box.read('/srv/pre-flight')).toBe('once\n');
  });

  it('mends a runtime that has lost a file, and runs the pre-flight when told to', async () => {
    await box.sh(`rm ${THIN}/agent-*/agent-main.js`);
    expect((await site.json('web', 'test.ping')).hosts).toEqual({ web: true });
    await site.json('--pre-flight', 'web', 'test.ping');
    expect(await box.read('/srv/pre-flight')).toBe('once\nonce\n');
  });

  it('logs in with a password, deploys a key, and goes through sudo', async () => {
    roster({ web: host.entry({ user: 'deploy', passwd: PASSWORD, sudo: true }) });
    const seen = 'id -un; cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ | grep -ac "[e]cret 42" || true';
    const first = await site.json('--key-deploy', '--priv', site.key, 'web', 'cmd.run', seen);
    expect(first.hosts).toEqual({ web: 'root\n0' });
    roster({
      as: host.entry({ user: 'deploy', sudo: true, sudo_user: 'nobody', sudo_password: PASSWORD }),
      none: host.entry({ user: 'deploy', sudo: true }),
      plain: host.entry({ user: 'deploy' }),
      wrong: host.entry({ user: 'deploy', sudo: true, sudo_password: 'guess' }),
    });
    expect((await site.json('*', 'cmd.run', 'id -un', 'cwd=/', 'shell=/bin/sh')).hosts).toEqual({
      as: 'nobody',
      none: expect.stringContaining('a password is required'),
      plain: 'deploy',
      wrong: 'sudo did not accept the password',
    });
  });

  it('gives a terminal to a sudo that requires one', async () => {
    await box.write('/etc/sudoers.d/tty', 'Defaults requiretty\n', '440');
    onTestFinished(() => box.sh('rm /etc/sudoers.d/tty'));
    const deploy = { user: 'deploy', sudo: true, sudo_password: PASSWORD };
    roster({
      with: host.entry({ ...deploy, tty: true }),
      root: host.entry({ sudo: true, tty: true }),
      without: host.entry(deploy),
    });
    const { hosts } = await site.json('*', 'cmd.run', 'id -un; seq 100000 | tail -n 99999');
    const expected = ['root', ...Array.from({ length: 99_999 }, (_, at) => at + 2)].join('\n');
    expect(hosts).toEqual({ with: expected, root: expected, without: expect.stringContaining("Set 'tty: True'") });
    expect((await site.json('root', '-r', 'sudo id -un')).hosts).toEqual({
      root: { retcode: 0, stdout: 'root\r\n', stderr: '' },
    });
    roster({ wrong: host.entry({ ...deploy, tty: true, sudo_password: 'guess' }) });
    expect((await site.json('wrong', 'test.ping')).hosts).toEqual({ wrong: 'sudo did not accept the password' });
    await vi.waitUntil(async () => (await box.run('pgrep -x script')).code === 1, { timeout: 60_000, interval: 100 });
  });

  it('runs under cmd_umask, also through sudo', async () => {
    roster({
      loose: host.entry({ user: 'deploy', sudo: true, sudo_password: PASSWORD, cmd_umask: '0002' }),
      strict: host.entry({ cmd_umask: 63 }),
      usual: host.entry(),
    });
    expect((await site.json('*', 'cmd.run', 'umask')).hosts).toEqual({ loose: '0002', strict: '0077', usual: '0022' });
  });

  it('goes through a jump host, and does not give it the password', async () => {
    const jump = new SshHost();
    await jump.open(site);
    try {
      await jump.box.sh('useradd -m deploy');
      await jump.box.exec(['chpasswd'], `deploy:${PASSWORD}\n`);
      const through = (user: string) => ({ ssh_options: [`ProxyJump=${user}@127.0.0.1:${jump.port}`] });
      roster({ web: host.entry(through('root')), asked: host.entry({ ...through('deploy'), passwd: PASSWORD }) });
      const { hosts } = await site.json('*', 'file.file_exists', '/srv/motd');
      expect(hosts).toEqual({ web: true, asked: expect.stringContaining('Permission denied') });
      expect(await jump.box.sh('cat /run/daemon.*')).toContain('Accepted publickey for root');
    } finally {
      await jump.box.close();
    }
  });

  it('names each host that it cannot use, with the cause', async () => {
    const relay = await Relay.to(host.port);
    const silent = await Relay.to(host.port);
    silent.silent = true;
    await box.sh('mkdir -m 777 /srv/open');
    roster({
      down: host.entry({ port: await freePort() }),
      silent: host.entry({ port: silent.port, timeout: 1 }),
      open: host.entry({ thin_dir: '/srv/open' }),
      stranger: host.entry({ port: relay.port }),
      web: host.entry(),
    });
    expect(await site.json('*', 'test.ping')).toMatchObject({
      code: 20,
      hosts: {
        down: expect.stringContaining('Connection refused'),
        silent: expect.stringMatching(/timed out|did not answer/),
        open: expect.stringContaining('that no other can write'),
        stranger: expect.stringContaining("The host's key is not known"),
        web: true,
      },
    });
    expect((await site.json('-i', 'stranger', 'test.ping')).hosts).toEqual({ stranger: true });
    expect((await site.json('nothing', 'test.ping')).code).toBe(2);
  });

  it('says which Node a host lacks, and sends the one that is added', async () => {
    await box.write('/opt/arm/uname', '#!/bin/sh\necho Linux aarch64\n', '755');
    roster({ arm: host.entry({ set_path: '/opt/arm:$PATH', thin_dir: '/srv/arm' }) });
    expect((await site.json('arm', 'test.ping')).hosts.arm).toMatch(/keeps none for linux-arm64.*--add-node.*--raw/);
    const header = readFileSync(process.execPath).subarray(0, 64);
    header.writeUInt16LE(183, 18);
    site.write({ 'arm-node': header });
    expect((await site.json('--add-node', 'arm-node')).hosts).toEqual({ platform: 'linux-arm64' });
    expect((await site.json('--list-nodes')).hosts).toHaveProperty('linux-arm64');
    expect((await site.json('arm', 'test.ping')).hosts.arm).toContain('The one for linux-arm64 does not run there');
  });

  it("uses the host's own Node, and wipes", async () => {
    await box.sh(`mkdir /opt/node; ln ${THIN}/node-* /opt/node/node`);
    roster({ web: host.entry({ set_path: '/opt/node:$PATH', thin_dir: '/srv/thin dir' }) });
    const { hosts } = await site.json(
      '--wipe',
      'web',
      'cmd.run',
      'readlink /srv/thin*/*.node; ls /srv/thin* | grep -c ^node',
    );
    expect(hosts.web).toBe('/opt/node/node\n0');
    expect(await box.exists('/srv/thin dir')).toBe(false);
  });

  it('keeps the states that ran when the connection is cut, and lets the running one end', async () => {
    const relay = await Relay.to(host.port);
    host.trustAt(site, relay.port);
    roster({ web: host.entry({ port: relay.port }) });
    site.write({
      'states/slow.sls': `one: {cmd.run: [name: echo first]}
two: {cmd.run: [name: 'sleep 1; touch /srv/began; until [ -e /srv/go ]; do sleep 0.1; done; touch /srv/ended']}
three: {cmd.run: [name: touch /srv/three]}`,
    });
    const running = site.json('web', 'state.apply', 'slow');
    await vi.waitUntil(() => box.exists('/srv/began'), { timeout: 60_000, interval: 100 });
    relay.cut();
    const { hosts, code } = await running;
    expect(code).toBe(20);
    expect(byId(hosts.web)).toMatchObject({
      one: { result: true, changes: { stdout: 'first' } },
      two: { result: false, comment: expect.stringContaining('The connection ended') },
      three: { result: false, comment: expect.stringContaining('Not known to have started') },
    });
    await box.sh('sleep 0.5; touch /srv/go');
    await vi.waitUntil(async () => (await box.run('pgrep -f "[a]gent.js"')).code === 1, {
      timeout: 60_000,
      interval: 100,
    });
    expect([await box.exists('/srv/ended'), await box.exists('/srv/three')]).toEqual([true, false]);
  });

  it('reads the mine over the roster', async () => {
    const mine = (role: string, more = {}) => ({
      grains: { role },
      mine_functions: { role: [{ mine_function: 'grains.get' }, 'role', more] },
    });
    roster({
      db: host.entry(mine('data')),
      vault: host.entry(mine('keys', { allow_tgt: 'db' })),
      web: host.entry(mine('front')),
    });
    const { hosts } = await site.json('--max-procs=1', 'web', 'mine.get', '*', 'role');
    expect(hosts).toEqual({ web: { db: 'data', web: 'front' } });
    roster({ db: host.entry({ port: await freePort() }), web: host.entry() });
    expect((await site.json('web', 'mine.get', 'db', 'role')).hosts.web).toMatch(/mine of db cannot be read.*refused/);
  });

  it('serves files and pillar from git', async () => {
    site.write({ 'repo/top.sls': "base: {'*': [word]}", 'repo/word.sls': 'word: committed' });
    const commit = 'git init -qb master; git add .; git -c user.name=a -c user.email=a@example.com commit -qm first';
    await run(['sh', '-ec', commit], { cwd: `${site.root}/repo`, env: { HOME: site.root } });
    roster({ web: host.entry() });
    const remote = `file://${site.root}/repo`;
    site.write({
      'etc/master.d/git.conf': JSON.stringify({
        fileserver_backend: ['gitfs'],
        gitfs_remotes: [remote],
        ext_pillar: [{ git: [`master ${remote}`] }],
      }),
    });
    onTestFinished(() => site.write({ 'etc/master.d/git.conf': '' }));
    const { hosts } = await site.json(
      'web',
      'cmd.run',
      'echo {{ pillar.word }} {{ salt["cp.list_master"]() | length }}',
      'template=jinja',
    );
    expect(hosts).toEqual({ web: 'committed 2' });
  });

  it("runs the tree's own modules, and takes hosts from ssh's configuration", async () => {
    site.write({
      'states/_modules/own.js': `import { defineFunction, param } from 'brine';
export const twice = defineFunction({ doc: '', params: { word: param.text('') }, run({ word }) { console.log('noise'); return word + word; } });`,
    });
    site.append('ssh_config', `Host alias other*\n  HostName 127.0.0.1\n  Port ${host.port}\n  User root\n`);
    expect((await site.json('--roster=sshconfig', '*', 'own.twice', 'ab')).hosts).toEqual({ alias: 'abab' });
    const login = await site.json(`--ssh-option=Port=${host.port}`, 'root@127.0.0.1', 'test.ping');
    expect(login.hosts).toEqual({ '127.0.0.1': true });
  });
});
