import { hostname, networkInterfaces } from 'node:os';
import { dict, toJs } from '@brine/value';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import distributions from './fixtures/distributions.json' with { type: 'json' };
import { readInterfaces } from './interfaces.ts';
import { addressGrains } from './network.ts';
import { grainsOf } from './testing/machine.ts';

describe('the distribution', () => {
  // The expected grains were recorded from Salt 3007.1.
  it.each(Object.entries(distributions))('is named as Salt names it: %s', async (_, { etc, grains: expected }) => {
    const { grains } = await grainsOf(
      Object.fromEntries(Object.entries(etc).map(([name, text]) => [`etc/${name}`, text])),
    );
    const { osarch, ...named } = Object.fromEntries(Object.entries(grains).filter(([name]) => /^(os|lsb_)/.test(name)));
    // Salt cuts a description short at its first '!'.
    const description = named.os === 'Pop' ? { lsb_distrib_description: 'Pop!_OS 22.04 LTS' } : {};
    expect(named).toEqual({ ...expected, ...description });
    if (process.arch === 'x64') expect(osarch).toBe(expected.os_family === 'Debian' ? 'amd64' : 'x86_64');
  });

  it.each([
    ['a new derivative', { 'etc/os-release': 'NAME="Nova Linux"\nID=nova\nID_LIKE="nebula rhel"\n' }, 'Nova', 'RedHat'],
    ['openEuler', { 'etc/os-release': 'NAME="openEuler"\nID="openEuler"\n' }, 'openEuler', 'RedHat'],
    [
      'Kitten',
      { 'etc/os-release': 'NAME="AlmaLinux Kitten"\nID=almalinux\nID_LIKE=rhel\n' },
      'AlmaLinux Kitten',
      'RedHat',
    ],
    ['a file with CRLF', { 'etc/os-release': '\ufeffID=ubuntu\r\nNAME="Ubuntu"\r\n' }, 'Ubuntu', 'Debian'],
    ['the vendor copy alone', { 'usr/lib/os-release': 'NAME=Fedora\nID=fedora\n' }, 'Fedora', 'RedHat'],
    ['no file at all', {}, 'Linux', 'Linux'],
    ['a file that cannot be read', { 'etc/os-release/is-a-folder': '' }, 'Linux', 'Linux'],
  ])('has an os and a family with %s', async (_, files, os, os_family) => {
    expect((await grainsOf(files)).grains).toMatchObject({ os, os_family, kernel: 'Linux' });
  });
});

const dmi = (vendor: string, product: string) => ({
  'sys/class/dmi/id/sys_vendor': `${vendor}\n`,
  'sys/class/dmi/id/product_name': `${product}\n`,
});
const NO_ADDRESS = '0'.repeat(32);

it.each<[string, Record<string, string>, object]>([
  [
    'x86 processors',
    {
      'proc/cpuinfo':
        'processor\t: 0\ncpu family\t: 6\nmodel name\t: Xeon\nflags\t\t: fpu sse\nvmx flags\t: ept\n\nprocessor\t: 1\n',
    },
    { num_cpus: 2, cpu_model: 'Xeon', cpu_flags: ['fpu', 'sse'] },
  ],
  [
    'ARM processors',
    { 'proc/cpuinfo': 'processor\t: 0\nFeatures\t: fp asimd\n' },
    { num_cpus: 1, cpu_model: 'Unknown', cpu_flags: ['fp', 'asimd'] },
  ],
  [
    'memory',
    { 'proc/meminfo': 'MemTotal:        2039752 kB\nSwapTotal:       1048572 kB\n' },
    { mem_total: 1991, swap_total: 1023 },
  ],
  ['a guest of Nutanix', dmi('Nutanix', 'AHV'), { virtual: 'kvm', virtual_subtype: 'Nutanix AHV' }],
  ['NixOS', { 'etc/os-release': 'NAME=NixOS\nID=nixos\nVERSION_ID="25.05"\n' }, { osfinger: 'NixOS-25.05' }],
  [
    'a server',
    dmi('Dell Inc.', 'PowerEdge R740'),
    { manufacturer: 'Dell Inc.', productname: 'PowerEdge R740', virtual: 'physical' },
  ],
  ['a board', { 'proc/device-tree/model': 'Raspberry Pi 4\0' }, { productname: 'Raspberry Pi 4' }],
  ['QEMU', dmi('QEMU', 'Standard PC'), { virtual: 'kvm' }],
  ['EC2', dmi('Amazon EC2', 't3.micro'), { virtual: 'Nitro', virtual_subtype: 'Amazon EC2' }],
  ['EC2 without a hypervisor', dmi('Amazon EC2', 'm5.metal'), { virtual: 'physical' }],
  [
    'a container in a VM',
    { ...dmi('VMware, Inc.', 'VMware7,1'), 'run/systemd/container': 'lxc\n' },
    { virtual: 'container', virtual_subtype: 'LXC' },
  ],
  [
    'disks',
    { 'sys/block/sda/queue/rotational': '1\n', 'sys/block/nvme0n1/queue/rotational': '0\n' },
    { disks: ['sda'], ssds: ['nvme0n1'] },
  ],
  [
    'a graphics card',
    {
      'sys/bus/pci/devices/1/class': '0x030200\n',
      'sys/bus/pci/devices/1/vendor': '0x10de\n',
      'sys/bus/pci/devices/1/device': '0x1eb8\n',
      'sys/bus/pci/devices/2/class': '0x020000\n',
      'usr/share/misc/pci.ids': '#\n10dd  Other\n\t1eb8  Wrong\n10de  NVIDIA\n\t1eb8  TU104GL [Tesla T4]\n',
    },
    { num_gpus: 1, gpus: [{ vendor: 'nvidia', model: 'TU104GL [Tesla T4]' }] },
  ],
  [
    'systemd',
    { 'run/systemd/system/a': '', 'usr/bin/systemctl': '#!/bin/sh\nprintf "systemd 252 (252.3)\\n+PAM -BPF\\n"' },
    { init: 'systemd', systemd: { version: '252', features: '+PAM -BPF' } },
  ],
  [
    "systemd's library",
    {
      'usr/bin/systemctl': '#!/bin/sh\nexit 1',
      'usr/lib64/systemd/libsystemd-shared-255.4-1.fc40.so': 'x\0+PAM +AUDIT -BPF\0y',
    },
    { systemd: { version: '255', features: '+PAM +AUDIT -BPF' } },
  ],
  ['SysV', { 'proc/1/cmdline': 'init [2]\0', 'sbin/init': '\0SysVinit 3.06' }, { init: 'sysvinit' }],
  ['SELinux', { 'sys/fs/selinux/enforce': '0' }, { selinux: { enabled: true, enforced: 'Permissive' } }],
  [
    "the kernel's parameters",
    { 'proc/cmdline': 'root=UUID=1a quiet note="a b"\n' },
    {
      kernelparams: [
        ['root', 'UUID=1a'],
        ['quiet', null],
        ['note', 'a b'],
      ],
    },
  ],
  [
    'gateways',
    {
      'proc/net/route': 'Iface Destination\neth0 00000000 010200C0 0003 0 0 0 00000000\n',
      'proc/net/ipv6_route': `${NO_ADDRESS} 00 ${NO_ADDRESS} 00 ${NO_ADDRESS} ffffffff 1 0 00200200 lo\n`,
    },
    { ip_gw: true, ip4_gw: '192.0.2.1', ip6_gw: false },
  ],
  [
    'name servers',
    {
      'etc/resolv.conf':
        'nameserver 192.0.2.53 # a\n; nameserver 192.0.2.9\nnameserver fd00::53\nsearch a.test b.test\n',
    },
    { dns: { ip4_nameservers: ['192.0.2.53'], ip6_nameservers: ['fd00::53'], search: ['a.test', 'b.test'] } },
  ],
])('reads %s', async (_, files, expected) => {
  const { grains, logged } = await grainsOf(files);
  expect(grains).toMatchObject(expected);
  expect(logged).toEqual([]);
});

it.each([
  ['IST-5:30', 'IST'],
  ['<+03>-3', '+03'],
])('names the time zone whose rule is %s', async (rule, timezone) => {
  vi.stubEnv('TZ', undefined);
  onTestFinished(() => void vi.unstubAllEnvs());
  expect((await grainsOf({ 'etc/localtime': `TZif2\0\n${rule}\n` })).grains).toMatchObject({
    locale_info: { timezone },
  });
});

// From Python 3.10, which Salt's packages bundle, and its zlib.
it.each([
  ['web01.example.com', undefined, 1864083769],
  ['12345678', undefined, 981592472],
  ['bücher', undefined, 255697828],
  ['节点1', undefined, 23805338],
  ['123456789', 'crc32', 0xcbf43926],
  ['Wikipedia', true, 0x11e60398],
])("gives %s Salt's server_id (checksum: %s)", async (id, server_id_use_crc, expected) => {
  expect((await grainsOf({}, { id, server_id_use_crc })).grains.server_id).toBe(expected);
});

describe('the host name', () => {
  const getent = (script: string) => ({ 'usr/bin/getent': `#!/bin/sh\n${script}\n` });

  it('comes from /etc/hosts without asking anyone', async () => {
    const hosts = `# ${hostname()}\n192.0.2.7 db.example.test ${hostname()}\nfd00::7 db.example.test\n`;
    const { grains, logged } = await grainsOf({ 'etc/hosts': hosts, ...getent('exit 1') });
    expect(grains).toMatchObject({
      fqdn: 'db.example.test',
      host: 'db',
      domain: 'example.test',
      fqdn_ip4: ['192.0.2.7'],
      fqdn_ip6: ['fd00::7'],
      fqdns: [],
    });
    expect(logged).toEqual([]);
  });

  it('comes from the name service otherwise', async () => {
    const { grains } = await grainsOf(getent('echo "192.0.2.8 STREAM app.example.test"; echo "192.0.2.8 DGRAM"'));
    expect(grains).toMatchObject({ fqdn: 'app.example.test', fqdn_ip4: ['192.0.2.8'] });
  });

  it('does not wait for a name service that never answers, and costs no other grain', async () => {
    const { grains, logged } = await grainsOf({ ...getent('exec sleep 1000'), 'proc/meminfo': 'MemTotal: 2048 kB' });
    expect(grains).toMatchObject({ fqdn: hostname(), mem_total: 2 });
    expect(logged).toEqual([expect.stringMatching(/fqdn grains: 'getent ahosts .*' gave no answer/)]);
  });

  it('is looked up in reverse when asked for', async () => {
    const files = {
      'proc/net/dev': '  wan9: 0\n',
      'proc/net/if_inet6': `fd00${'0'.repeat(27)}9 04 40 00 80 wan9\n`,
      ...getent('[ $1 = hosts ] && echo "$3 b.example.test b a.example.test" || exit 2'),
    };
    expect((await grainsOf(files, { enable_fqdns_grains: true })).grains.fqdns).toEqual([
      'a.example.test',
      'b.example.test',
    ]);
  });
});

describe('addresses', () => {
  it('include every one that Node knows of', async () => {
    const interfaces = await readInterfaces();
    expect(toJs(interfaces)).toMatchObject({
      lo: { up: true, inet: [{ address: '127.0.0.1', netmask: '255.0.0.0', broadcast: null, label: 'lo' }] },
    });
    const listed = JSON.stringify(toJs(interfaces));
    for (const entry of Object.values(networkInterfaces()).flat()) expect(listed).toContain(`"${entry?.address}"`);
  });

  it('include those of a bridge without a carrier', async () => {
    const { grains } = await grainsOf({
      'proc/net/dev': 'docker9: 0\n',
      'proc/net/fib_trie': '  |-- 198.51.100.1\n     /32 host LOCAL\n',
      'usr/bin/ip': `#!/bin/sh\necho '[{"addr_info":[{"local":"198.51.100.1","prefixlen":24,"label":"docker9"}]}]'`,
    });
    expect(grains.ip4_interfaces).toEqual({ docker9: ['198.51.100.1'] });
  });

  it('are sorted by number', () => {
    const addresses = ['10.0.0.10', '9.0.0.1', '10.0.0.9', 'fd00::10', 'fd00:0:0:1::', '::1', 'fd00::9'].map(
      (address) => ({ family: address.includes(':') ? 'inet6' : 'inet', address, prefix: 8, label: 'a' }) as const,
    );
    expect(
      toJs(dict(addressGrains([{ name: 'a', up: true, hwaddr: undefined, parent: undefined, addresses }]))),
    ).toMatchObject({
      ipv4: ['9.0.0.1', '10.0.0.9', '10.0.0.10'],
      ipv6: ['::1', 'fd00::9', 'fd00::10', 'fd00:0:0:1::'],
    });
  });
});

describe('static grains', () => {
  const files = { 'etc/salt/grains': '\ufeffos: Own\r\ntier: file\r\napp: {a: 1}\r\n' };
  const grains = { tier: 'option', app: { b: 2 } };

  it('override the core grains, and give way to the option', async () => {
    const found = (await grainsOf(files, { grains })).grains;
    expect([found.os, found.tier, found.app]).toEqual(['Own', 'option', { b: 2 }]);
  });

  it('merge under grains_deep_merge', async () => {
    expect((await grainsOf(files, { grains, grains_deep_merge: true })).grains.app).toEqual({ a: 1, b: 2 });
  });

  it.each([
    ['a: 1\nb: 2\n  c: 3\n', /not valid YAML: .*etc\/salt\/grains, line [23]/],
    ['- web\n', /etc\/salt\/grains must hold 'name: value' lines, not a list/],
  ])('are refused when they are %j', async (text, message) => {
    await expect(grainsOf({ 'etc/salt/grains': text })).rejects.toThrow(message);
  });
});
