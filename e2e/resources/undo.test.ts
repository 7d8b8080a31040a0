import { readFileSync } from 'node:fs';
import { beforeAll, expect, it, vi } from 'vitest';
import { describeInSandbox } from '../support/sandbox.ts';

const unit = (name) => readFileSync(new URL(`../../packaging/systemd/${name}.service`, import.meta.url), 'utf8');

/** It refuses a bad configuration, and notes each one that it reads. */
const APP = `[Service]
ExecStartPre=/bin/sh -c 'grep good /etc/app.conf >> /run/app.read'
ExecStart=/bin/sleep infinity
ExecReload=/bin/sh -c 'echo reloaded $(cat /etc/app.conf) >> /run/app.read'
[Install]
WantedBy=multi-user.target
`;

describeInSandbox('undoing, under systemd', { systemd: true, programs: ['iptables', 'nft'] }, (box) => {
  const salt = async (words) => {
    const { stdout, stderr } = await box.run(`salt --static --out=json -t 60 web1 ${words}`);
    expect(stdout, stderr).not.toBe('');
    return JSON.parse(stdout).web1;
  };
  const until = (check) => vi.waitFor(check, { timeout: 90_000, interval: 300 });
  const isUp = () => until(async () => expect(await salt('test.ping')).toBe(true));

  async function apply(states, words = '') {
    await box.write('/srv/salt/change.sls', states);
    const { stdout } = await box.run(`salt --show-jid -t 60 web1 state.apply change ${words}`);
    return { jid: /\d{20}/.exec(stdout)[0], stdout };
  }
  async function undo(jid) {
    const { web1 } = JSON.parse((await box.run(`salt --static --out=json web1 state.undo ${jid}`)).stdout);
    return Object.values(web1).map(({ name, comment }) => `${name}: ${comment}`);
  }
  const configure = (text, more = '') => `
/etc/app.conf: {file.managed: [contents: ${text}]}
app: {service.running: [watch: [file: /etc/app.conf], ${more}]}`;

  beforeAll(async () => {
    await box.sh('for c in salt-minion salt-master; do ln -sf "$(command -v $c)" /usr/bin/$c; done');
    for (const name of ['salt-master', 'salt-minion'])
      await box.write(`/etc/systemd/system/${name}.service`, unit(name));
    await box.write('/etc/salt/master', 'interface: 127.0.0.1\nauto_accept: true\n');
    await box.write('/etc/salt/minion', 'id: web1\nmaster: 127.0.0.1\n');
    await box.write('/srv/salt/app.service', APP);
    await box.sh('systemctl daemon-reload; systemctl start salt-master salt-minion');
    await isUp();
  });

  it('takes a new service away again, and gives one its old configuration', async () => {
    const install = `/etc/systemd/system/app.service: {file.managed: [source: 'salt://app.service']}${configure('good 1', 'enable: true')}`;
    expect(await undo((await apply(install)).jid)).toEqual([
      'app: The service was stopped',
      'app: The service was disabled',
      '/etc/systemd/system/app.service: Removed',
      '/etc/app.conf: Removed',
    ]);
    expect(await box.sh('systemctl is-active app || find /etc/systemd -name app.service')).toBe('inactive');

    await apply(install);
    expect(await undo((await apply(configure('good 2', 'reload: true'))).jid)).toEqual([
      '/etc/app.conf: Put back',
      'app: The service was reloaded',
    ]);
    expect(await box.sh('tail -n2 /run/app.read')).toBe('reloaded good 2\nreloaded good 1');

    const { jid, stdout } = await apply(configure('bad'));
    expect(stdout).toMatch(/Failed: +1/);
    expect(await undo(jid)).toEqual(['/etc/app.conf: Put back', 'app: The service was started']);
    expect(await box.sh('systemctl is-active app; tail -n1 /run/app.read')).toBe('active\ngood 1');
  });

  it('keeps a rule that lets the minion connect, and undoes it when asked', async () => {
    const rule = 'web: {iptables.append: [chain: INPUT, proto: tcp, dport: 80, jump: DROP, save: true]}';
    const { jid, stdout } = await apply(rule, 'revert_in=1m');
    expect(stdout).toMatch(/Failed: +0/);
    expect(await box.sh('iptables -S')).toContain('--dport 80');
    await undo(jid);
    expect(await box.sh('iptables -S')).not.toContain('--dport 80');
    expect(await box.exists('/etc/iptables/rules.v4')).toBe(false);
    // Its time to restart in is not over, and the next test is about another run.
    await box.sh('rm /var/lib/salt/minion/undo-1/reverts/*');
  });

  it('reverts rules that cut the minion off, although its old connection still works', async () => {
    await box.sh('iptables -A INPUT -p tcp --dport 81 -j DROP; nft add table inet before');
    const rules = () => box.sh('iptables -S; nft -s list table inet before; nft list tables | grep inet');
    const before = await rules();
    const { stdout } = await apply(
      `/etc/note: {file.managed: [contents: new]}
new: {iptables.append: [chain: OUTPUT, proto: tcp, dport: 4506, match: conntrack, ctstate: NEW, jump: DROP]}
nft: {cmd.run: [name: 'nft "add table inet cut; add chain inet cut out { type filter hook output priority 0; }; add rule inet cut out tcp dport 4506 drop"']}`,
      'revert_in=2s',
    );
    expect(stdout).toContain('The run was undone, as no new connection to the master could be opened for 2 s');
    expect(await rules()).toBe(before);
    expect(await box.exists('/etc/note')).toBe(false);
  });

  it('reverts a configuration that the restarted minion cannot connect with', async () => {
    await apply(
      `/etc/salt/minion.d/port.conf: {file.managed: [contents: 'master_port: 1', makedirs: true]}
salt-minion: {service.running: [watch: [file: /etc/salt/minion.d/port.conf]]}`,
      'revert_in=3s',
    );
    await until(async () => expect(await box.sh('salt-run jobs.list_jobs')).toContain('web1:revert_in'));
    expect(await box.exists('/etc/salt/minion.d/port.conf')).toBe(false);
    await isUp();
  });
});
