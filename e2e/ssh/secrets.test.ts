import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { BIN, run } from '../support/commands.ts';
import { describeNeeding } from '../support/sandbox.ts';
import { Checkout, SSH_NEEDS, SshHost } from '../support/ssh-host.ts';

const PASSWORD = 'login-7c2e';

describeNeeding('salt-ssh, with passwords and passphrases', SSH_NEEDS, () => {
  let site: Checkout;
  const host = new SshHost();
  const { box } = host;
  const roster = (hosts: object) => site.write({ 'etc/roster': JSON.stringify(hosts) });

  beforeAll(async () => {
    site = new Checkout();
    await site.open();
    await host.open(site);
    await box.sh('useradd -m deploy; echo "deploy ALL=(ALL) ALL" >/etc/sudoers.d/deploy');
    await box.exec(['chpasswd'], `deploy:${PASSWORD}\n`);
  });
  afterAll(async () => {
    await box.close();
    site.close();
  });

  it("does not take sudo's command line in the host's log for a prompt", async () => {
    roster({ web: host.entry({ user: 'deploy', passwd: PASSWORD, sudo: true }) });
    site.write({ 'states/ps.sls': `{% do salt.log.error(salt['cmd.run']('pgrep -a sudo')) %}\nafter: test.nop` });
    const { hosts, code, stderr } = await site.json('web', 'state.apply', 'ps');
    expect(code, JSON.stringify(hosts)).toBe(0);
    expect(stderr).toMatch(/-p brine-\w+-sudo/);
  });

  it('gives a host no password with the options of pillar_opts', async () => {
    roster({ web: host.entry({ user: 'deploy' }) });
    site.write({ 'etc/master.d/opts.conf': 'pillar_opts: True\nroster_defaults: {sudo_password: other-91aa}' });
    const { hosts, stdout } = await site.json(`--passwd=${PASSWORD}`, 'web', 'pillar.items');
    site.write({ 'etc/master.d/opts.conf': '' });
    expect(hosts.web).toHaveProperty('master');
    expect(stdout).not.toMatch(/login-7c2e|other-91aa/);
  });

  it('reads the password of --askpass', async () => {
    roster({ web: host.entry({ user: 'deploy', sudo: true }) });
    const line = `echo ${PASSWORD} | "$0" --askpass --out=json web cmd.run 'id -un'`;
    const ran = await run(['sh', '-c', line, join(BIN, 'salt-ssh')], { cwd: site.root, env: { HOME: site.root } });
    expect(ran.stdout, ran.stderr).toContain('"web": "root"');
  });

  it('opens a key with its passphrase', async () => {
    const priv = join(site.root, 'locked');
    await run(['ssh-keygen', '-q', '-t', 'ed25519', '-a', '1', '-N', 'open sesame', '-f', priv]);
    await box.write('/home/deploy/.ssh/authorized_keys', readFileSync(`${priv}.pub`), '644');
    const entry = (priv_passwd?: string) => host.entry({ user: 'deploy', priv, priv_passwd });
    roster({ right: entry('open sesame'), wrong: entry('guess'), none: entry() });
    const denied = expect.stringContaining('Permission denied');
    expect((await site.json('*', 'test.ping')).hosts).toEqual({ right: true, wrong: denied, none: denied });
  });

  it('refuses a thin_dir that is a link, however it is written', async () => {
    await box.sh('install -d -o deploy /srv/real; ln -s real /srv/link');
    const entry = (thin_dir: string) => host.entry({ user: 'deploy', passwd: PASSWORD, thin_dir });
    roster({ slash: entry('/srv/link/'), dot: entry('/srv/link/.') });
    const refused = expect.stringContaining('must be a folder that belongs to the login user');
    expect((await site.json('*', 'test.ping')).hosts).toEqual({ slash: refused, dot: refused });
  });
});
