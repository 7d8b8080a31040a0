import { expect, it } from 'vitest';
import { APT_PROGRAMS, buildDeb } from '../support/packages.ts';
import { describeInSandbox } from '../support/sandbox.ts';

describeInSandbox('kernels and outdated services', { programs: APT_PROGRAMS, systemd: true }, (box) => {
  it('installs the newest kernel of the flavour, and cleans up all but that and the running one', async () => {
    const image = (abi: number) => `linux-image-6.1.0-${abi}-tea-amd64`;
    for (const abi of [8, 9, 10]) await buildDeb(box, { name: image(abi), version: '1' }, `/srv/debs/${abi}.deb`);
    await buildDeb(
      box,
      { name: 'linux-image-tea-amd64', version: '1', control: { Depends: image(10) } },
      '/srv/debs/meta.deb',
    );
    await box.sh(`cd /srv/debs; apt-ftparchive packages . >Packages; dpkg -i 8.deb 9.deb; rm -rf /etc/apt/sources.list.d/*
      echo 'deb [trusted=yes] file:/srv/debs ./' >/etc/apt/sources.list`);
    await box.write('/etc/salt/minion.d/kernel.conf', 'grains: {kernelrelease: 6.1.0-9-tea-amd64}');
    const [state] = await box.apply(['kernelpkg.latest_installed', { name: 'kernel' }]);
    expect(state?.changes).toEqual({ [image(10)]: { old: '', new: '1' } });
    const [reboot] = await box.apply(['kernelpkg.latest_active', { name: 'kernel' }], { test: true });
    expect(reboot).toMatchObject({ result: null, changes: { kernel: { new: '6.1.0-10-tea-amd64' } } });
    expect(await box.call('kernelpkg.cleanup')).toEqual({ removed: [image(8)] });
  });

  it('names a service once its program is replaced', async () => {
    await box.sh('cp /bin/sleep /opt/sleep; systemd-run --service-type=exec --unit=napper /opt/sleep 1000');
    expect(await box.call('pkg.services_need_restart')).toEqual([]);
    await box.sh('cp --remove-destination /bin/sleep /opt/sleep');
    expect(await box.call('pkg.services_need_restart')).toEqual(['napper']);
  });

  it("reports the journal's new entries through the journald beacon", async () => {
    const beacons = { journald: [{ services: { tea: { SYSLOG_IDENTIFIER: 'kettle', PRIORITY: 3 } } }] };
    const master = { interface: '127.0.0.1', auto_accept: true };
    await box.write('/run/fleet/master', JSON.stringify(master));
    await box.write('/run/fleet/minion', JSON.stringify({ id: 'm', master: '127.0.0.1', beacons }));
    await box.start('salt-master -c /run/fleet', 'salt-run -c /run/fleet manage.up');
    await box.start("salt-run -c /run/fleet state.event 'salt/beacon/*' count=1 >/run/event");
    await box.start(
      'salt-minion -c /run/fleet',
      'logger -p err -t kettle boiled; logger -t kettle warm; grep -q boiled /run/event',
    );
    expect(await box.read('/run/event')).toMatch(/^salt\/beacon\/m\/journald\/tea.*"PRIORITY": 3/);
  });
});
