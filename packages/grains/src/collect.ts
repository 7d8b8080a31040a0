import * as os from 'node:os';
import type { Logger } from '@brine/runtime';
import {
  Dict,
  deepCopy,
  dict,
  isDict,
  mergeInto,
  messageOf,
  type PlainRecord,
  str,
  truthy,
  type Value,
} from '@brine/value';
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
  let found: Promise<Interface[]> | undefined;
  const interfaces = (): Promise<Interface[]> => {
    found ??= listInterfaces(machine);
    return found;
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

/** Salt's files of grains other than `core`, which `disable_grains` names. `extra` also reads the `grains` file. */
const SALT_FILES = Object.entries({
  disks: ['disks', 'ssds'],
  extra: ['shell', 'efi', 'efi-secure-boot', 'transactional'],
  minion_process: ['pid', 'uid', 'gid', 'username', 'groupname'],
});

const listed = (opts: Dict, option: string): string[] => [opts.get(option) ?? []].flat().map(str);

function withoutDisabled(opts: Dict, grains: Dict): Dict {
  const disabled = listed(opts, 'disable_grains');
  if (disabled.length === 0) return grains;
  const fileOf = (name: string): string => SALT_FILES.find(([, names]) => names.includes(name))?.[0] ?? 'core';
  return new Dict([...grains].filter(([name]) => !disabled.includes(fileOf(str(name)))));
}

async function dropBlacklisted(opts: Dict, grains: Dict): Promise<void> {
  const blacklist = listed(opts, 'grains_blacklist');
  if (blacklist.length === 0) return;
  const { matchesExpression } = await import('@brine/value/regex');
  for (const name of [...grains.keys()]) {
    if (blacklist.some((entry) => matchesExpression(str(name), entry))) grains.delete(name);
  }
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
  return withoutDisabled(opts, grains);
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

/** As in Salt, `grains_blacklist` spares only those of the option. */
export async function withStaticGrains(opts: Dict, found: Dict | Promise<Dict>): Promise<Dict> {
  const readsFile = !listed(opts, 'disable_grains').includes('extra');
  const [grains, fromFile] = await Promise.all([found, readsFile ? readGrainsFile(grainsFilePath(opts)) : null]);
  const add = (layer: Value): void => {
    if (!isDict(layer)) return;
    if (truthy(opts.get('grains_deep_merge'))) mergeInto(grains, layer);
    else for (const [name, value] of layer) grains.set(name, value);
  };
  add(fromFile);
  await dropBlacklisted(opts, grains);
  add(deepCopy(opts.get('grains') ?? null));
  return grains;
}
