import { existsSync, readlinkSync } from 'node:fs';
import { expect, it } from 'vitest';
import { describeInSandbox } from './sandbox.ts';

describeInSandbox('the throw-away root', {}, (box) => {
  it('keeps what is written, through a link too, from the real machine', async () => {
    await box.sh('ln -s /etc/written-in-a-sandbox /srv/link');
    await box.write('/srv/link', 'inside\n');
    expect(await box.read('/etc/written-in-a-sandbox')).toBe('inside\n');
    expect(existsSync('/etc/written-in-a-sandbox')).toBe(false);
  });

  it.each(['mnt', 'pid', 'uts', 'ipc', 'net'])('has its own %s namespace', async (kind) => {
    expect(await box.sh(`readlink /proc/self/ns/${kind}`)).not.toBe(readlinkSync(`/proc/self/ns/${kind}`));
  });

  it.each([
    ['/proc/sys/vm', 'ro'],
    ['/proc/sys/kernel', 'ro'],
    ['/sys', 'ro'],
    [import.meta.dirname, 'ro'],
    ['/proc/sys/net', 'rw'],
  ])('mounts %s %s', async (path, access) => {
    expect(await box.sh(`findmnt -no VFS-OPTIONS --target '${path}' | tail -1 | cut -d, -f1`)).toBe(access);
  });

  it('runs a server on its own loopback', async () => {
    const connect = 'cat </dev/tcp/127.0.0.1/80';
    await box.start(`node -e "net.createServer((c) => c.end('hello')).listen(80, '127.0.0.1')"`, connect);
    expect(await box.sh(connect)).toBe('hello');
  });

  it('refuses to run anything once it is closed', async () => {
    await box.close();
    await expect(box.sh('true')).rejects.toThrow('not open');
  });
});

describeInSandbox('the throw-away root with systemd', { systemd: true }, (box) => {
  it('has systemd as pid 1, which runs a unit', async () => {
    expect(await box.read('/proc/1/comm')).toBe('systemd\n');
    await box.write('/etc/systemd/system/nap.service', '[Service]\nExecStart=/bin/sleep infinity\n');
    expect(await box.sh('systemctl start nap; systemctl is-active nap')).toBe('active');
    expect(await box.sh('systemd-run --quiet --scope --unit=own grep ^0:: /proc/self/cgroup')).toBe(
      '0::/system.slice/own.scope',
    );
  });

  it("starts none of the machine's services", async () => {
    const running = await box.sh("systemctl list-units --plain --no-legend --type=service | cut -d' ' -f1");
    expect(running.split('\n').filter((unit) => !/^(nap|dbus|systemd-journald)\./.test(unit))).toEqual([]);
  });

  it('keeps systemd from the real kernel', async () => {
    expect(await box.sh('findmnt -no VFS-OPTIONS /proc/sys; findmnt -no VFS-OPTIONS /sys')).not.toContain('rw');
    const powers = await box.sh('systemd-run --quiet --pipe setpriv --dump');
    expect(powers).toContain('chown');
    expect(powers).not.toMatch(/sys_(module|time|boot|rawio)/);
  });
});
