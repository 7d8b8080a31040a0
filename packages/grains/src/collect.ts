import * as os from 'node:os';
import type { Logger } from '@brine/runtime';
import { type Dict, deepCopy, dict, isDict, mergeInto, messageOf, type PlainRecord, truthy } from '@brine/value';
import { distributionGrains } from './distribution.ts';
import { cpuGrains, diskGrains, efiGrains, firmwareGrains, gpuGrains, memoryGrains } from './hardware.ts';
import { type Interface, listInterfaces } from './interfaces.ts';
import { Machine } from './machine.ts';
import { nameGrains, resolvedNameGrains, reverseNames } from './names.ts';
import { addressGrains, dnsGrains, gatewayGrains } from './network.ts';
import { serverId } from './server-id.ts';
import { grainsFilePath, readGrainsFile } from './static.ts';
import * as system from './system.ts';
import { virtualGrains } from './virtual.ts';

type Collector = () => PlainRecord | Promise<PlainRecord>;

/** By what each finds out, for the log. Those that may wait for a program come first, to overlap with the rest. */
function collectors(opts: Dict, machine: Machine): Record<string, Collector> {
  let listed: Promise<Interface[]> | undefined;
  const interfaces = (): Promise<Interface[]> => {
    listed ??= listInterfaces(machine);
    return listed;
  };
  return {
    systemd: () => system.systemdGrains(machine),
    fqdn: () => resolvedNameGrains(machine, os.hostname()),
    address: async () => addressGrains(await interfaces()),
    fqdns: async () => ({
      fqdns: truthy(opts.get('enable_fqdns_grains')) ? await reverseNames(machine, await interfaces()) : [],
    }),
    os: () => distributionGrains(machine, os.machine()),
    gateway: () => gatewayGrains(machine),
    dns: () => dnsGrains(machine),
    cpu: () => cpuGrains(machine),
    memory: () => memoryGrains(machine),
    firmware: () => firmwareGrains(machine),
    efi: () => efiGrains(machine),
    disk: () => diskGrains(machine),
    gpu: () => (opts.get('enable_gpu_grains') === false ? {} : gpuGrains(machine)),
    virtual: () => virtualGrains(machine),
    init: () => ({ init: system.initSystem(machine) }),
    selinux: () => system.selinuxGrains(machine),
    kernelparams: () => system.kernelParameters(machine),
    locale: () => system.localeGrains(machine),
    account: () => system.accountGrains(machine),
    cwd: () => ({ cwd: process.cwd() }),
    machine_id: () => ({ machine_id: machine.text('/etc/machine-id') ?? machine.text('/var/lib/dbus/machine-id') }),
    server_id: async () => ({ server_id: await serverId(opts) }),
    transactional: () => ({ transactional: machine.program('transactional-update') !== undefined }),
  };
}

/** What cannot fail to be known. `os`, `os_family` and the host's names are stand-ins until a collector knows better. */
function certainGrains(opts: Dict): Dict {
  const kernel = os.type();
  const hostname = os.hostname();
  return dict({
    id: opts.get('id') ?? '',
    master: deepCopy(opts.get('master') ?? ''),
    append_domain: opts.get('append_domain') || undefined,
    os: kernel,
    os_family: kernel,
    kernel,
    kernelrelease: os.release(),
    kernelversion: os.version(),
    cpuarch: os.machine(),
    nodename: hostname,
    localhost: hostname,
    ...nameGrains(hostname),
    ...system.versionGrains(),
    ...system.processGrains(),
  });
}

async function coreGrains(opts: Dict, log: Logger, machine: Machine): Promise<Dict> {
  const collected = Object.entries(collectors(opts, machine)).map(async ([subject, collect]) => {
    try {
      return dict(await collect());
    } catch (error) {
      // Whatever went wrong, it costs only these grains: a minion that cannot start cannot be repaired from afar.
      log.warning(`Could not find out the ${subject} grains: ${messageOf(error)}`);
      return dict();
    }
  });
  const grains = certainGrains(opts);
  for (const found of await Promise.all(collected)) for (const [name, value] of found) grains.set(name, value);
  return grains;
}

/** The core grains, then the static `grains` file, then the `grains` option: each overrides what came before. */
export async function collectGrains(opts: Dict, log: Logger, machine = new Machine()): Promise<Dict> {
  return withStaticGrains(opts, coreGrains(opts, log, machine));
}

/** Those of a proxy minion. The machine's hardware and addresses say nothing about a device, and are left out. */
export function collectDeviceGrains(opts: Dict, fromDevice: Dict): Promise<Dict> {
  const grains = certainGrains(opts);
  for (const name of ['os', 'os_family', 'osfullname', 'osrelease', 'kernel', 'kernelrelease', 'kernelversion']) {
    grains.set(name, 'proxy');
  }
  for (const [name, value] of deepCopy(fromDevice)) if (name !== 'id') grains.set(name, value);
  return withStaticGrains(opts, grains);
}

export async function withStaticGrains(opts: Dict, found: Dict | Promise<Dict>): Promise<Dict> {
  const [grains, fromFile] = await Promise.all([found, readGrainsFile(grainsFilePath(opts))]);
  for (const layer of [fromFile, deepCopy(opts.get('grains') ?? null)].filter(isDict)) {
    if (truthy(opts.get('grains_deep_merge'))) mergeInto(grains, layer);
    else for (const [name, value] of layer) grains.set(name, value);
  }
  return grains;
}
