import { readFileSync } from 'node:fs';
import { beforeAll, expect, it, vi } from 'vitest';
import { describeInSandbox } from '../support/sandbox.ts';

const unit = (name) => readFileSync(new URL(`../../packaging/systemd/${name}.service`, import.meta.url), 'utf8');

describeInSandbox('a minion that restarts itself under systemd', { systemd: true }, (box) => {
  const salt = async (words) => {
    const { stdout, stderr } = await box.run(`salt --static --out=json -t 60 web1 ${words}`);
    expect(stdout, stderr).not.toBe('');
    return JSON.parse(stdout).web1;
  };
  const pid = () => salt('grains.get pid');
  const isUp = () => vi.waitFor(async () => expect(await salt('test.ping')).toBe(true), { timeout: 60_000 });

  /** Applies these states and one more after them, which needs a file from the master. Gives their results in order. */
  async function highstate(states) {
    const last = "last: {file.managed: [{name: /last}, {source: 'salt://last.txt'}]}";
    await box.sh('rm -f /last; date +%N > /srv/salt/last.txt; systemctl reset-failed');
    await box.write('/srv/salt/own.sls', `${states}\n${last}`);
    const before = await pid();
    const results = Object.values(await salt('state.apply')).sort((a, b) => a.__run_num__ - b.__run_num__);
    await box.sh('cmp /last /srv/salt/last.txt');
    await isUp();
    expect(await pid()).not.toBe(before);
    expect(await box.sh('systemctl is-active salt-minion; pgrep -cf bin/salt-minion$')).toBe('active\n1');
    return results;
  }
  const allSucceed = (results) => expect(results.filter(({ result }) => !result)).toEqual([]);

  beforeAll(async () => {
    await box.sh('for c in salt-minion salt-master; do ln -sf "$(command -v $c)" /usr/bin/$c; done');
    for (const name of ['salt-master', 'salt-minion'])
      await box.write(`/etc/systemd/system/${name}.service`, unit(name));
    await box.write('/etc/salt/master', 'interface: 127.0.0.1\nauto_accept: true\n');
    await box.write('/etc/salt/minion', 'id: web1\nmaster: 127.0.0.1\n');
    await box.write('/srv/salt/top.sls', "base: {'*': [own]}");
    await box.sh('systemctl daemon-reload; systemctl start salt-master salt-minion');
    await isUp();
  });

  it('through service.running with a watch on its configuration', async () => {
    const results = await highstate(`
/etc/salt/minion.d/role.conf: {file.managed: [{contents: 'grains: {role: new}'}, {makedirs: true}]}
salt-minion: {service.running: [{watch: [{file: /etc/salt/minion.d/role.conf}]}]}`);
    allSucceed(results);
    expect(results[1].comment).toBe('Service restarted');
    expect(await salt('grains.get role')).toBe('new');
  });

  it('through commands that wait for systemctl', async () => {
    const command =
      '/usr/bin/systemctl restart salt-minion && systemctl stop salt-minion && systemctl start salt-minion';
    allSucceed(await highstate(`restart: {cmd.run: [{name: ${command}}]}`));
  });

  it("through a package's maintainer script", async () => {
    await box.write(
      '/deb/DEBIAN/control',
      'Package: agent\nVersion: 1\nArchitecture: all\nMaintainer: x\nDescription: x\n',
    );
    await box.write('/deb/DEBIAN/postinst', '#!/bin/sh\nset -e\nsystemctl restart salt-minion\necho restarted\n');
    await box.sh('chmod 755 /deb/DEBIAN /deb/DEBIAN/postinst; dpkg-deb -b /deb /srv/salt/agent.deb');
    allSucceed(await highstate("agent: {pkg.installed: [{sources: [{agent: 'salt://agent.deb'}]}, {refresh: false}]}"));
  });

  it.each([
    ['minion.restart', expect.objectContaining({ retcode: 0, service_restart: { result: true } })],
    ['service.restart salt-minion', true],
    ["cmd.run 'systemctl restart salt-minion && echo done'", 'done'],
  ])('through %s, and the next job goes to the new daemon', async (words, result) => {
    await box.sh('systemctl reset-failed');
    const before = await pid();
    expect(await salt(words)).toEqual(result);
    await isUp();
    expect(await pid()).not.toBe(before);
  });

  it('is started again by systemd after a crash', async () => {
    await box.sh(`systemctl reset-failed; kill -9 ${await pid()}`);
    await expect.poll(() => box.sh('systemctl show -P SubState salt-minion')).toBe('auto-restart');
    await box.sh('systemctl restart salt-minion');
    await isUp();
  });

  it('ends a systemctl that would wait for ever, under a unit without NotifyAccess', async () => {
    await box.sh('sed -i /^NotifyAccess/d /etc/systemd/system/salt-minion.service; systemctl daemon-reload');
    await box.sh('systemctl restart salt-minion');
    await isUp();
    const results = await highstate('restart: {cmd.run: [{name: systemctl restart salt-minion}]}');
    expect(results.map(({ result }) => result)).toEqual([false, true]);
  });
});
