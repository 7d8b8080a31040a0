import { beforeAll, expect, it } from 'vitest';
import { watchProgram } from '../support/packages.ts';
import { describeInSandbox, type Sandbox } from '../support/sandbox.ts';

const SLEEPS = '[Service]\nExecStart=/bin/sleep infinity\n';
const WANTED = '[Install]\nWantedBy=multi-user.target\n';
const KETTLE = `${SLEEPS}ExecReload=/bin/true\n${WANTED}Alias=boiler.service\n`;
const UNITS = {
  'kettle.service': KETTLE,
  'bell.service': `${SLEEPS}[Install]\nAlso=bell.socket\n`,
  'bell.socket': '[Socket]\nListenStream=/run/bell\n[Install]\nWantedBy=sockets.target\n',
  'cup@.service': `${SLEEPS}${WANTED}DefaultInstance=first\n`,
  'tray.service': SLEEPS,
  'cloth.service': `${SLEEPS}[Install]\nAlso=tray.service\n`,
};

async function installUnits(box: Sandbox): Promise<void> {
  for (const [file, text] of Object.entries(UNITS)) await box.write(`/lib/systemd/system/${file}`, text);
}

const fileStates = async (box: Sandbox, ...units: string[]): Promise<string> =>
  (await box.run(`for unit in ${units.join(' ')}; do systemctl is-enabled $unit; done | xargs`)).stdout.trim();
const states = (fun: string, ...names: string[]): string => names.map((name) => `${name}: service.${fun}\n`).join('');

/** What is done to unit files is the same whether or not systemd runs. */
function enablesUnitFiles(box: Sandbox): void {
  it('enables and disables the socket of an indirect unit, and the instances of a template', async () => {
    await box.converge(states('enabled', 'bell', 'cup@', 'cup@second'));
    expect(await fileStates(box, 'bell', 'bell.socket', 'cup@first', 'cup@second')).toBe(
      'indirect enabled enabled enabled',
    );
    await box.converge(`${states('disabled', 'bell')}cup@:\n  service.dead: [enable: False]`);
    expect(await fileStates(box, 'bell.socket', 'cup@first', 'cup@second')).toBe('disabled disabled disabled');
  });

  it('disables a unit by its alias', async () => {
    await box.sh('systemctl enable kettle');
    expect(await box.apply(states('disabled', 'boiler'))).toMatchObject([{ result: true, changes: { boiler: true } }]);
    expect(await fileStates(box, 'kettle')).toBe('disabled');
  });

  it('accepts units that cannot be enabled, and one that is missing if it is to be off', async () => {
    const results = await box.apply(states('enabled', 'tray', 'cloth') + states('disabled', 'nothing@', "'no such'"));
    expect(results.map(({ result, changes }) => [result, changes])).toEqual(Array(4).fill([true, {}]));
  });
}

describeInSandbox('service, while systemd is not running', { programs: ['/bin/systemctl'] }, (box) => {
  beforeAll(() => installUnits(box));
  enablesUnitFiles(box);

  it('enables a unit, and says that it started nothing', async () => {
    await box.converge(['service.running', { name: 'kettle', enable: true }]);
    expect(await fileStates(box, 'kettle')).toBe('enabled');
    expect(await box.apply(['service.running', { name: 'kettle' }])).toMatchObject([
      { warnings: [expect.stringContaining('not running')] },
    ]);
    expect(await box.call('service.offline')).toBe(true);
  });

  it('works on the system in another folder', async () => {
    await box.write('/srv/image/etc/systemd/system/urn.service', SLEEPS + WANTED);
    await box.call('service.enable', 'urn', 'root=/srv/image');
    await box.call('service.mask', 'kettle', 'root=/srv/image');
    expect(await box.call('service.get_enabled', 'root=/srv/image')).toEqual(['urn']);
    expect(await box.call('service.masked', 'kettle', 'root=/srv/image')).toBe(true);
    expect(await fileStates(box, 'kettle')).toBe('enabled');
  });
});

describeInSandbox("service, with Debian 13's systemd", { systemd: true, system: 'trixie' }, (box) => {
  beforeAll(() => installUnits(box));
  enablesUnitFiles(box);
});

describeInSandbox('service, with systemd', { systemd: true }, (box) => {
  const name = 'kettle';
  const path = '/etc/systemd/system/kettle.service';
  const probe = 'systemctl show --property=MainPID,Description kettle';
  const property = (key: string, unit = name) => box.sh(`systemctl show --value --property=${key} ${unit}`);
  const withUnit = (text: string, args = ''): string =>
    `${path}:\n  file.managed: [contents: ${JSON.stringify(text)}]\nkettle:\n  service.running: [${args}]`;

  beforeAll(() => installUnits(box));
  enablesUnitFiles(box);

  it('starts and enables a unit', async () => {
    const { applied } = await box.converge(['service.running', { name, enable: true }], { probe });
    expect(applied).toMatchObject([{ comment: 'Service kettle has been enabled, and is running' }]);
    expect([await property('ActiveState'), await fileStates(box, name)]).toEqual(['active', 'enabled']);
  });

  it('asks about a settled unit once a run', async () => {
    const calls = await watchProgram(box, 'systemctl');
    await box.apply(`kettle:\n  service.running: [enable: True]\n${states('enabled', 'kettle.service')}`);
    expect(await calls()).toEqual([expect.stringContaining(' show ')]);
  });

  it('has systemd read a changed unit before the restart', async () => {
    await box.converge(withUnit(KETTLE.replace('infinity', '9999'), `watch: [file: ${path}]`), { probe });
    expect(await box.sh(`ps -o args= ${await property('MainPID')}`)).toBe('/bin/sleep 9999');
  });

  it('restarts the units that a glob matches', async () => {
    const before = await property('MainPID');
    await box.call('service.restart', 'kett*');
    expect([before, '0']).not.toContain(await property('MainPID'));
    expect(await box.call('service.status', 'cup*')).toEqual({ 'cup@': false });
  });

  it('reads every other state of a unit file', async () => {
    for (const unit of ['brief', 'hidden']) await box.write(`/lib/systemd/system/${unit}.service`, SLEEPS + WANTED);
    for (const unit of ['near', 'far']) await box.write(`/opt/${unit}.service`, SLEEPS + WANTED);
    await box.write('/etc/systemd/system-generators/made', `#!/bin/sh\necho '${SLEEPS}' >$1/made.service\n`, '755');
    await box.sh(`systemctl enable --runtime brief; systemctl mask hidden; systemctl mask --runtime tray
      systemctl link /opt/near.service; systemctl link --runtime /opt/far.service
      systemd-run --unit=passing sleep infinity`);
    const units = ['brief', 'near', 'far', 'made', 'passing', 'hidden', 'tray'];
    const before = 'enabled-runtime linked linked-runtime generated transient masked masked-runtime';
    expect(await fileStates(box, ...units)).toBe(before);

    // None of them starts at the next boot by a link that could be removed, and a linked one must keep its file.
    const disabling = await box.apply(states('disabled', ...units));
    expect(disabling.map(({ result }) => result)).toEqual(units.map(() => true));
    expect(await fileStates(box, ...units)).toBe(before);

    const enabling = await box.apply(states('enabled', ...units));
    expect(enabling.map(({ result }) => result)).toEqual([true, true, true, true, true, false, false]);
    expect(enabling[5]?.comment).toMatch(/^Failed when setting service hidden to start at boot.*is masked/);
    await box.converge(['service.enabled', { name: 'hidden', unmask: true }]);
    expect(await fileStates(box, ...units)).toBe('enabled enabled enabled generated transient enabled masked-runtime');
  });

  it('fails if the unit does not stay up, and stops it while it waits to be restarted', async () => {
    await box.sh('systemctl stop kettle');
    const crashing = '[Service]\nType=notify\nExecStart=/bin/false\nRestart=always\nRestartSec=1h\n';
    const [, service] = await box.apply(withUnit(crashing));
    expect(service).toMatchObject({ result: false, comment: expect.stringMatching(/^Job for kettle.service failed/) });
    expect(await property('SubState')).toBe('auto-restart');
    await box.converge(['service.dead', { name }], { probe });
    expect(await property('SubState')).not.toBe('auto-restart');
  });

  it.each([false, true])('masks and unmasks, with runtime: %s', async (runtime) => {
    const link = `${runtime ? '/run' : '/etc'}/systemd/system/samovar.service`;
    await box.converge(['service.masked', { name: 'samovar', runtime }]);
    expect(await box.sh(`readlink ${link}`)).toBe('/dev/null');
    await box.converge(['service.unmasked', { name: 'samovar', runtime }]);
    expect(await box.exists(link)).toBe(false);
  });
});
