import type { PlainRecord } from '@brine/value';
import { figuresOf } from './kernel.ts';
import type { Machine } from './machine.ts';

const FIRMWARE_FILES = {
  biosversion: 'bios_version',
  biosvendor: 'bios_vendor',
  biosreleasedate: 'bios_date',
  boardname: 'board_name',
  productname: 'product_name',
  manufacturer: 'sys_vendor',
  serialnumber: 'product_serial',
};

const GPU_VENDORS: Partial<Record<string, string>> = {
  '1002': 'amd',
  '1022': 'amd',
  '102b': 'matrox',
  '10de': 'nvidia',
  '15ad': 'vmware',
  '1a03': 'aspeed',
  '8086': 'intel',
};

export function cpuGrains(machine: Machine): PlainRecord {
  const text = machine.text('/proc/cpuinfo') ?? '';
  const field = (name: string): string | undefined => new RegExp(`^${name}[ \\t]*: *(.*)`, 'm').exec(text)?.[1]?.trim();
  return {
    num_cpus: Number(field('# processors') ?? text.match(/^processor\s*:/gm)?.length ?? 0),
    cpu_model: field('model name') ?? field('cpu') ?? field('vendor_id') ?? 'Unknown',
    cpu_flags: field('(?:flags|Features)')?.match(/\S+/g)?.slice() ?? [],
  };
}

export function memoryGrains(machine: Machine): PlainRecord {
  const kibibytes = figuresOf(machine.text('/proc/meminfo') ?? '');
  const mebibytes = (name: string): number => Math.floor(kibibytes(name) / 1024);
  return { mem_total: mebibytes('MemTotal'), swap_total: mebibytes('SwapTotal') };
}

export function firmwareGrains(machine: Machine): PlainRecord {
  if (machine.exists('/sys/class/dmi/id')) {
    const read = (file: string): string | undefined => machine.text(`/sys/class/dmi/id/${file}`);
    const grains = Object.entries(FIRMWARE_FILES).map(([grain, file]) => [grain, read(file)]);
    return { ...Object.fromEntries(grains), uuid: read('product_uuid')?.toLowerCase() };
  }
  const read = (file: string): string | undefined => machine.text(`/proc/device-tree/${file}`)?.replaceAll('\0', '');
  const [, manufacturer, productname] = /^(?:([^,]*),)?(.+)/.exec(read('model') ?? '') ?? [];
  return { manufacturer, productname, serialnumber: read('serial-number') ?? read('system-id') };
}

export function efiGrains(machine: Machine): PlainRecord {
  const secureBoot = machine.bytes('/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c');
  return { efi: machine.exists('/sys/firmware/efi/efivars'), 'efi-secure-boot': secureBoot?.at(-1) === 1 };
}

export function diskGrains(machine: Machine): PlainRecord {
  const devices = machine
    .list('/sys/block')
    .filter((name) => !machine.link(`/sys/block/${name}`)?.includes('/virtual/'));
  const rotational = devices.map((name) => machine.text(`/sys/block/${name}/queue/rotational`));
  return {
    disks: devices.filter((_, index) => rotational[index] === '1'),
    ssds: devices.filter((_, index) => rotational[index] === '0'),
  };
}

/** In pci.ids, a vendor's devices follow it, each behind one tab. */
function pciModel(machine: Machine, vendor: string, device: string): string {
  const ids = machine.bytes('/usr/share/misc/pci.ids') ?? machine.bytes('/usr/share/hwdata/pci.ids');
  const start = ids?.indexOf(`\n${vendor}  `) ?? -1;
  const section = start < 0 ? '' : (ids?.toString('latin1', start + 1).split(/\n[0-9a-f]/, 1)[0] ?? '');
  return new RegExp(`^\\t${device}  (.*)`, 'm').exec(section)?.[1] ?? `Device ${device}`;
}

export function gpuGrains(machine: Machine): PlainRecord {
  const gpus = machine.list('/sys/bus/pci/devices').flatMap((slot) => {
    const read = (file: string): string => machine.text(`/sys/bus/pci/devices/${slot}/${file}`)?.slice(2) ?? '';
    if (!read('class').startsWith('03')) return [];
    const vendor = read('vendor');
    return [{ vendor: GPU_VENDORS[vendor] ?? 'unknown', model: pciModel(machine, vendor, read('device')) }];
  });
  return { num_gpus: gpus.length, gpus };
}
