import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BIN, freePort, type Ran, Running, run, scratchFolder, writeFiles } from './commands.ts';
import { Sandbox } from './sandbox.ts';

export const SSH_NEEDS = {
  portableNode: true,
  root: true,
  programs: ['unshare', 'nsenter', 'setpriv', 'ip', 'ssh', 'sshd', 'ssh-keygen', 'sudo', 'useradd', 'git', 'pgrep'],
};

/** The controller's side: a checkout with a Saltfile, and a home with its own key and known hosts. */
export class Checkout {
  readonly root = scratchFolder();
  readonly key = join(this.root, 'key');

  async open(): Promise<void> {
    await run(['ssh-keygen', '-q', '-t', 'ed25519', '-N', '', '-f', this.key]);
    mkdirSync(join(this.root, 'pillar'));
    // ssh finds the home in the account database, so it is given its files by name.
    this.write({
      Saltfile: 'salt-ssh:\n  config_dir: etc\n',
      'etc/master':
        'root_dir: @ROOT@/run\nfile_roots: {base: [states]}\npillar_roots: {base: [pillar]}\nssh_config_file: @ROOT@/ssh_config\n',
      ssh_config:
        'UserKnownHostsFile @ROOT@/known_hosts\nGlobalKnownHostsFile /dev/null\nIdentityFile @ROOT@/key\nIdentityAgent none\n',
      known_hosts: '',
    });
  }

  close(): void {
    rmSync(this.root, { recursive: true, force: true });
  }

  write(files: Record<string, string | Uint8Array>): void {
    writeFiles(this.root, files);
  }

  append(name: string, text: string): void {
    writeFileSync(join(this.root, name), text, { flag: 'a' });
  }

  start(...words: string[]): Running {
    return new Running([join(BIN, 'salt-ssh'), ...words], { cwd: this.root, env: { HOME: this.root } });
  }

  /** With the results by host. */
  async json(...words: string[]): Promise<Ran & { hosts }> {
    const { code, stdout, stderr } = await this.start('--out=json', '--static', ...words).done;
    return { code, stdout, stderr, hosts: stdout ? JSON.parse(stdout) : stderr };
  }
}

/** A throw-away root with a real sshd on loopback, and with neither Node nor Python. */
export class SshHost {
  readonly box = new Sandbox();
  port: number;
  hostKey: string;

  async open(checkout: Checkout): Promise<void> {
    const { box } = this;
    await box.open({ network: 'shared' });
    this.port = await freePort();
    await box.write('/root/.ssh/authorized_keys', readFileSync(`${checkout.key}.pub`), '600');
    await box.write(
      '/etc/ssh/test_config',
      `ListenAddress 127.0.0.1:${this.port}\nHostKey /etc/ssh/test_key\nUsePAM no\nMaxStartups 200\nPidFile /run/test_sshd.pid\n`,
    );
    this.hostKey =
      await box.sh(`mkdir -p /run/sshd; chmod 700 /root /root/.ssh; rm -f /root/.bashrc; rm -rf /var/tmp/.brine*
      usermod -p '*' root
      rm -f {/usr,/usr/local}/bin/{node,nodejs,python*}
      ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/test_key; cat /etc/ssh/test_key.pub`);
    await box.start('/usr/sbin/sshd -D -e -f /etc/ssh/test_config', 'test -s /run/test_sshd.pid');
    this.trustAt(checkout, this.port);
  }

  trustAt(checkout: Checkout, port: number): void {
    checkout.append('known_hosts', `[127.0.0.1]:${port} ${this.hostKey}\n`);
  }

  /** Its entry in a roster. */
  entry(keys: object = {}) {
    return { host: '127.0.0.1', port: this.port, ...keys };
  }
}

/** Lets the root of a sandbox with a private network log in to itself, at 127.0.0.1. */
export async function startSshdInside(box: Sandbox): Promise<void> {
  await box.sh(`rm -rf /root/.ssh /root/.bashrc; mkdir -p /run/sshd /root/.ssh; chmod 700 /root; usermod -p '*' root; cd /root/.ssh
    for key in id_ed25519 host; do ssh-keygen -q -t ed25519 -N '' -f $key; done
    cp id_ed25519.pub authorized_keys; echo "127.0.0.1 $(cat host.pub)" >known_hosts
    echo 'KexAlgorithms curve25519-sha256' >config`);
  const options = '-o ListenAddress=127.0.0.1 -o PidFile=/run/test_sshd.pid';
  await box.start(`/usr/sbin/sshd -D -e -f /dev/null -h /root/.ssh/host ${options}`, 'test -s /run/test_sshd.pid');
}
