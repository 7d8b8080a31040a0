import { dict, toJs } from '@brine/value';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { readPlatform } from '../cli/platforms.ts';
import { LOGIN, manage } from '../testing/bench.ts';
import { startSwitch, VENDORS } from '../testing/switch.ts';

describe.each(Object.keys(VENDORS))('the napalm driver %s', (driver) => {
  it('reaches privileged mode, and reads facts and interfaces through the pager', async () => {
    const { device } = await startSwitch(driver);
    const { facts } = VENDORS[driver];
    expect(toJs(await device.facts())).toMatchObject({ ...facts, hostname: 'edge1', interface_list: ['Ethernet1'] });
    expect(toJs(await device.interfaces())).toMatchObject({
      Ethernet1: {
        is_up: false,
        is_enabled: false,
        description: 'uplink',
        mac_address: '0000.5e00.5301',
        mtu: 1500,
        speed: 1000,
      },
    });
    expect(await device.cli(['show version'])).toEqual([VENDORS[driver]['show version']]);
  });

  it('foresees, applies, saves, and then has nothing to do', async () => {
    const { device, typed, print } = await startSwitch(driver);
    const text = 'interface Ethernet1\n mtu 9000\n no shutdown\nntp server 192.0.2.1\n';
    expect((await device.load(text, { action: 'test' })).diff).toContain('+ mtu 9000');
    expect(typed).not.toContain('configure terminal');
    expect((await device.load(text)).diff).toMatch(/^- shutdown\n\+ mtu 9000\n\+ntp server/m);
    expect(print()).toBe(`interface Ethernet1\n${VENDORS[driver].indent}mtu 9000\n!\nntp server 192.0.2.1`);
    expect(typed.at(-1)).toBe(VENDORS[driver].save);
    expect(await device.load(text)).toEqual({ diff: '' });
  });

  it('stops at a refused line, names those before it, and does not save', async () => {
    const { device, typed } = await startSwitch(driver);
    expect(await device.load('interface Ethernet2\n mtu 9000\n wrong\n speed 100\n')).toMatchObject({
      failure: expect.stringMatching(/refused 'wrong'.*% Invalid/s),
      applied: ['interface Ethernet2', ' mtu 9000'],
    });
    expect(typed.slice(-3)).toEqual(['wrong', 'end', 'show running-config']);
  });

  const [heading, end] = driver === 'eos' ? ['banner motd', 'EOF'] : ['banner motd @', '@'];
  const banner = `${heading}\n% Keep out\nedge1#\nshutdown\n${end}`;

  it('sets a banner whose text looks like an error, a prompt and a command', async () => {
    const { device, typed, print } = await startSwitch(driver);
    const result = await device.load(`${banner}\nip routing`);
    expect([result.failure, result.warnings, result.applied]).toEqual([undefined, undefined, [banner, 'ip routing']]);
    expect(print()).toContain(banner);
    expect(typed).not.toContain('shutdown');
    expect(await device.load(banner)).toEqual({ diff: '' });
  });

  it.each([
    [VENDORS[driver].invalid, '% Invalid'],
    ['', "did not ask for the banner's text"],
  ])("keeps back a banner's text if its first line is answered with %j", async (answer, cause) => {
    const { device, typed } = await startSwitch(driver, {}, { [heading]: answer });
    expect(await device.load(`ip routing\n${banner}\nip cef`)).toMatchObject({
      failure: expect.stringContaining(cause),
      applied: ['ip routing'],
    });
    expect(typed.slice(-3)).toEqual([heading, 'end', 'show running-config']);
  });
});

it('fails on an error that follows the text of a banner', async () => {
  const { device } = await startSwitch('nxos_ssh', {}, { afterBanner: 'ERROR: too long' });
  expect(await device.load('banner motd @\nKeep out\n@')).toMatchObject({
    failure: expect.stringContaining('ERROR: too long'),
    applied: [],
  });
});

it.each([
  ['nxos_ssh', '(maint-mode)'],
  ['eos', '(s1)(vrf:management)'],
])('does not take the prompt of %s with %s for a configuration mode', async (driver, context) => {
  const { device, typed } = await startSwitch(driver, {}, { context });
  expect((await device.load('ip routing')).applied).toEqual(['ip routing']);
  expect(typed.filter((command) => command === 'end')).toHaveLength(1);
  expect(typed.at(-1)).toBe(VENDORS[driver].save);
});

it.each([
  ['% Incomplete command.', false],
  ['% Ambiguous command: "i"', false],
  ['BGP is already running; AS is 64496', false],
  ['192.0.2.0 overlaps with Vlan1', false],
  ['Bad mask /24 for address 192.0.2.0', false],
  ['% Policy is in use', false],
  ['% Access VLAN does not exist. Creating vlan 10\n% Invalid input detected', false],
  ['% Access VLAN does not exist. Creating vlan 10', true],
  ['%LINK-3-UPDOWN: Interface Ethernet1, changed state to down', true],
  ['% The key modulus size is 2048 bits\n% Generating 2048 bit RSA keys, keys will be non-exportable...', true],
])('tells whether IOS took a line that it answers with %j', async (answer, taken) => {
  const { device } = await startSwitch('ios', {}, { something: answer });
  expect((await device.load('something')).applied).toEqual(taken ? ['something'] : []);
});

it('lets the running configuration decide about a message that it does not know', async () => {
  const remarks = { 'mtu 9000': '% Jumbo frames are on', 'no shutdown': '% Here we go' };
  const { device, typed } = await startSwitch('ios', {}, { remarks, 'no ip cef': '% Not on this model' });
  expect(await device.load('interface Ethernet1\n mtu 9000\n no shutdown')).toMatchObject({
    applied: ['interface Ethernet1', ' mtu 9000', ' no shutdown'],
    warnings: [expect.stringContaining('Jumbo frames'), expect.stringContaining('Here we go')],
  });
  expect((await device.load('no ip cef\nip routing')).failure).toContain('Not on this model');
  expect(typed).not.toContain('ip routing');
});

it('gives an operator what a show command says, and takes no such line for a configuration', async () => {
  const differences = { 'show ip route 192.0.2.1': '% Network not in table', 'show startup-config': '% In use' };
  const { device } = await startSwitch('ios', {}, differences);
  expect(await device.cli(['show ip route 192.0.2.1'])).toEqual(['% Network not in table']);
  await expect(device.cli(['show nonsense'])).rejects.toThrow('% Invalid input');
  await expect(device.config('startup')).rejects.toThrow('% In use');
});

it.each([
  ['ios', 'This operation will remove all username related configurations.Do you want to continue? [confirm]', ''],
  ['ios', 'Are you sure you want to do this? [yes/no]: ', 'yes'],
  ['ios', 'Continue? [no]: ', 'yes'],
  ['nxos_ssh', 'Do you want to continue (y/n)?  [n] ', 'y'],
  ['eos', 'Do you wish to proceed with this command? [y/N]', 'y'],
])('confirms a line about which %s asks %j', async (driver, question, answer) => {
  const { device, typed, print } = await startSwitch(driver, {}, { questions: { 'ip cef': [question] } });
  expect((await device.load('ip cef\nip routing')).applied).toEqual(['ip cef', 'ip routing']);
  expect(typed[typed.indexOf('ip cef') + 1]).toBe(answer);
  expect(print()).toContain('ip cef');
});

it.each([
  ['% Do you really want to replace them? [yes/no]: ', 'no'],
  ['ACCEPT? (yes/[no]): ', 'no'],
  ['How many bits in the modulus [512]: ', '^C'],
])('declines %j, and types no further line', async (question, answer) => {
  const { device, typed } = await startSwitch('ios', {}, { questions: { 'ip cef': [question] } });
  expect(await device.load('ip cef\nip routing')).toMatchObject({
    failure: expect.stringContaining(`asked '${question.trim()}'`),
    applied: [],
  });
  expect(typed.slice(-4)).toEqual(['ip cef', answer, 'end', 'show running-config']);
});

it('answers the questions of saving, and confirms nothing after one that it declined', async () => {
  const questions = {
    'write memory': ['Destination filename [startup-config]? ', 'Overwrite the previous NVRAM configuration?[confirm]'],
    reload: ['System configuration has been modified. Save? [yes/no]: ', 'Proceed with reload? [confirm]'],
  };
  const { device, typed, port } = await startSwitch('ios', {}, { questions, reload: 'Reloading' });
  expect((await device.load('ip cef')).warnings).toBeUndefined();
  expect(typed.slice(-3)).toEqual(['write memory', '', '']);
  await expect(device.cli(['reload'])).rejects.toThrow('Save?');
  expect(typed.slice(-3)).toEqual(['reload', 'no', 'n']);

  const platform = { like: 'ios', answers: { 'Save\\?': true } };
  const told = manage({ proxytype: 'ssh_cli', platform, ...LOGIN, port, secret: 'enable-secret' });
  expect(await told.cli(['reload'])).toEqual(['Reloading']);
  expect(typed.slice(-3)).toEqual(['reload', 'yes', '']);
});

it('keeps a commit waiting when the clock is set forward', async () => {
  const { device, print } = await startSwitch('ios');
  await device.load('ip cef', { commitAt: Date.now() + 600_000 });
  const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 86_400_000);
  onTestFinished(() => clock.mockRestore());
  await device.load('ip routing', { commitAt: Date.now() + 100 });
  await expect.poll(print).toContain('ip routing');
  expect(print()).not.toContain('ip cef');
});

it('reads an interface that is being reset, and a serial number that has more on its line', async () => {
  const { device } = await startSwitch(
    'ios',
    {},
    {
      'show version': 'Processor board ID FHK0000A0AA, with hardware revision 0000',
      'show interfaces': 'Serial0 is up, line protocol is up\nSerial1 is reset, line protocol is down',
    },
  );
  expect(toJs(await device.facts())).toMatchObject({
    serial_number: 'FHK0000A0AA',
    interface_list: ['Serial0', 'Serial1'],
  });
});

it('empties a physical interface that a replacement leaves out, and rolls back', async () => {
  const { device, print } = await startSwitch('ios');
  const before = print();
  await device.load('ntp server 192.0.2.1', { replace: true });
  expect(print()).toBe('interface Ethernet1\n!\nntp server 192.0.2.1');
  await device.rollback();
  expect(print()).toBe(before);
});

it('warns of a line that the device takes and does not show', async () => {
  const { device } = await startSwitch('ios');
  expect(await device.load('forgotten')).toMatchObject({
    diff: '',
    warnings: [expect.stringMatching(/does not show.*\nforgotten/)],
  });
});

it('says which line is in doubt when the device hangs, and connects again', async () => {
  const { device } = await startSwitch('ios', { timeout: 4 });
  expect(await device.load('ip routing\nhang\nip cef')).toMatchObject({
    failure: expect.stringMatching(/no prompt in 4 s.*Whether it took 'hang' is not known/),
    applied: ['ip routing'],
  });
  expect(await device.config('running')).toContain('ip routing');
});

it('makes a scheduled commit when its time has come, unless it is cancelled', async () => {
  const { device, print } = await startSwitch('ios');
  const { commitId } = await device.load('ip cef', { commitAt: Date.now() + 600_000 });
  await device.cancel(commitId);
  await device.load('ip routing', { commitAt: Date.now() + 100 });
  await expect.poll(device.waiting).toEqual([]);
  expect(print().match(/^ip .*/gm)).toEqual(['ip routing']);
});

it('names a wrong password, secret or host key, and shows none of the secrets', async () => {
  const { port } = await startSwitch('ios');
  const causes = [
    [{ passwd: 'other-password' }, /refused the credentials of admin/],
    [{ secret: 'other-secret' }, /refused privileged mode/],
    [{ host_key: 'SHA256:other' }, /its host key is SHA256:/],
  ];
  for (const [wrong, cause] of causes) {
    const device = manage({ proxytype: 'ssh_cli', platform: 'ios', ...LOGIN, port, ...wrong });
    await expect(device.ping()).rejects.toThrow(cause);
    expect(device.logged.join()).toMatch(cause);
    expect(device.logged.join()).not.toMatch(/-password|-secret/);
  }
});

it('keeps secrets out of the log when a scheduled commit is refused', async () => {
  const { device } = await startSwitch('ios');
  await device.load('wrong key radius-secret', { commitAt: Date.now() + 100, secrets: ['radius-secret'] });
  await expect.poll(() => device.logged.join()).toContain("refused 'wrong key");
  expect(device.logged.join()).not.toContain('radius-secret');
});

// Cisco's "Nexus NX-OS Tips and Tricks" shows that ` ; ` joins commands, in a configuration too.
it('types nothing on NX-OS if the end of a description would run as a command', async () => {
  const { device, typed } = await startSwitch('nxos_ssh');
  for (const action of ['test', 'commit']) {
    const loading = device.load('interface Ethernet1\n description uplink ; shutdown', { action });
    await expect(loading).rejects.toThrow('as several commands');
  }
  expect(typed).not.toContain('configure terminal');
  expect((await device.load('cli alias name both show clock ; show version')).applied).toHaveLength(1);
});

// The layout is that of `show version` in Cisco's IOS command reference.
it('reads the version of an older IOS', () => {
  const output = `Cisco Internetwork Operating System Software
IOS (tm) GS Software (RSP-JV-M), Version 11.1(12)
ROM: System Bootstrap, Version 5.3(16)`;
  const patterns = Object.fromEntries(readPlatform(dict({ platform: 'ios' })).facts);
  expect(patterns.os_version.exec(output)?.[1]).toBe('11.1(12)');
});

it('does not type a banner that the device would end early', async () => {
  const { device, typed } = await startSwitch('ios');
  expect(await device.load('banner motd ^C\n^#@~%&*+=\nshutdown\n^C')).toMatchObject({
    failure: expect.stringContaining('to mark its end'),
    applied: [],
  });
  expect(typed).not.toContain('shutdown');
});
