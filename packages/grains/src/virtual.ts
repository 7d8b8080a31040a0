import type { PlainRecord } from '@brine/value';
import type { Machine } from './machine.ts';

type Kind = [virtual: string, subtype?: string];
type Signs = [sign: RegExp, ...Kind][];

/** Matched against "vendor | product | BIOS vendor". The first that fits wins. */
const FIRMWARE_SIGNS: Signs = [
  [/Amazon EC2 \| (?!\S*\.metal)/, 'Nitro', 'Amazon EC2'],
  [/Google Compute Engine/, 'gce'],
  [/VirtualBox/, 'VirtualBox'],
  [/VMware/, 'VMware'],
  [/Microsoft.*Virtual Machine/, 'VirtualPC'],
  [/Parallels/, 'Parallels'],
  [/BHYVE/, 'bhyve'],
  [/RHEV Hypervisor/, 'kvm', 'rhev'],
  [/oVirt/, 'kvm', 'ovirt'],
  [/Nutanix \| AHV/, 'kvm', 'Nutanix AHV'],
  [/HVM domU/, 'xen', 'Xen HVM DomU'],
  [/QEMU|KVM|Bochs|OpenStack|SeaBIOS/, 'kvm'],
];

/** Matched against the name that the container's manager left, and the control groups of process 1. */
const CONTAINER_SIGNS: Signs = [
  [/^lxc|:\/lxc[/.]/m, 'container', 'LXC'],
  [/^docker|:\/(system\.slice\/)?docker[-/]/m, 'container', 'Docker'],
  [/^podman|:\/libpod_parent\//m, 'container', 'Podman'],
  [/:\/kubepods/, 'container', 'kubernetes'],
  [/^systemd-nspawn/m, 'systemd-nspawn'],
];

function recognise(signs: Signs, evidence: string): Kind | undefined {
  const found = signs.find(([sign]) => sign.test(evidence));
  return found && [found[1], found[2]];
}

function container(machine: Machine): Kind | undefined {
  if (machine.exists('/proc/vz/veinfo')) return [machine.exists('/proc/vz/version') ? 'openvzhn' : 'openvzve'];
  const evidence = [
    machine.text('/run/systemd/container'),
    machine.exists('/.dockerenv') ? 'docker' : '',
    machine.exists('/run/.containerenv') ? 'podman' : '',
    machine.exists('/dev/lxc') || machine.exists('/dev/lxd') ? 'lxc' : '',
    machine.text('/proc/1/cgroup'),
  ];
  return recognise(CONTAINER_SIGNS, evidence.join('\n'));
}

function hypervisor(machine: Machine): Kind | undefined {
  if (machine.text('/proc/xen/capabilities')?.includes('control_d')) return ['xen', 'Xen Dom0'];
  const firmware = ['sys_vendor', 'product_name', 'bios_vendor'].map((file) =>
    machine.text(`/sys/class/dmi/id/${file}`),
  );
  const named = recognise(FIRMWARE_SIGNS, firmware.join(' | '));
  if (named) return named;
  if (machine.text('/sys/hypervisor/type') === 'xen') return ['xen', 'Xen PV DomU'];
  // Clouds put their own name in the firmware, and micro-VMs have none.
  const clocks = machine.text('/sys/devices/system/clocksource/clocksource0/available_clocksource');
  return clocks?.includes('kvm-clock') ? ['kvm'] : undefined;
}

export function virtualGrains(machine: Machine): PlainRecord {
  const [virtual, subtype] = container(machine) ?? hypervisor(machine) ?? ['physical'];
  return { virtual, virtual_subtype: subtype };
}
