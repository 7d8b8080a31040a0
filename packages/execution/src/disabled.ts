// disable_modules, whitelist_modules and disable_states.
import { existsSync } from 'node:fs';
import type { Context } from '@brine/sdk';
import { str, traverse } from '@brine/value';

type Kind = 'modules' | 'states';
type Machine = Pick<Context, 'options' | 'opts' | 'grains'>;

/** Salt's lists name files. These are the ones for Linux that are not called what their module is. */
const SALT_FILES: Record<Kind, Record<string, string[]>> = {
  modules: {
    acl: ['linux_acl'],
    apache: ['deb_apache'],
    cmd: ['cmdmod'],
    debconf: ['debconfmod'],
    docker: ['dockermod'],
    group: ['groupadd'],
    ini: ['ini_manage'],
    locale: ['localemod'],
    log: ['logmod'],
    net: ['napalm_network'],
    random: ['mod_random'],
    shadow: ['linux_shadow'],
    sys: ['sysmod'],
    sysctl: ['linux_sysctl'],
    user: ['useradd'],
    virtualenv: ['virtualenv_mod'],
    x509: ['x509_v2'],
  },
  states: {
    acl: ['linux_acl'],
    debconf: ['debconfmod'],
    ini: ['ini_manage'],
    pip: ['pip_state'],
    salt: ['saltmod'],
    virtualenv: ['virtualenv_mod'],
    x509: ['x509_v2'],
  },
};
const PKG_FILES: Record<string, string> = { Debian: 'aptpkg', Suse: 'zypperpkg', Arch: 'pacmanpkg', Alpine: 'apkpkg' };

/** The execution module that a state module acts through in Salt, where that is not the first word of its name. */
const ACTS_THROUGH: Record<string, string | null> = {
  alias: 'aliases',
  beacon: 'beacons',
  host: 'hosts',
  loop: null,
  module: null,
  netconfig: 'net',
  pkgrepo: 'pkg',
  salt: 'saltutil',
  stateconf: null,
  test: null,
};

/** Sites list the providers of other systems so that Salt loads faster, and that must not take this one's away. */
function saltFiles(kind: Kind, name: string, { opts, grains }: Machine): string[] {
  const family = str(grains.get('os_family') ?? null);
  if (kind === 'modules' && name === 'pkg')
    return [str(traverse(opts, 'providers:pkg') ?? PKG_FILES[family] ?? 'yumpkg')];
  if (kind === 'modules' && name === 'kernelpkg') return [`kernelpkg_linux_${family === 'Debian' ? 'apt' : 'yum'}`];
  if (kind === 'modules' && name === 'service') {
    if (existsSync('/run/systemd/system')) return ['systemd_service'];
    return [{ Debian: 'debian_service', RedHat: 'rh_service' }[family] ?? 'linux_service'];
  }
  return (Object.hasOwn(SALT_FILES[kind], name) && SALT_FILES[kind][name]) || [];
}

/** Why no module of this name can be used, whoever wrote it. */
export function whyDisabled(kind: Kind, name: string, { options }: Machine): string | undefined {
  if (options[`disable_${kind}`].includes(name)) return `The option disable_${kind} lists '${name}'.`;
  const allowed = kind === 'modules' ? options.whitelist_modules : [];
  return allowed.length > 0 && !allowed.includes(name) ? `The option whitelist_modules lacks '${name}'.` : undefined;
}

/** Why the built-in module cannot be used. A built-in state calls no execution module, so it is held to its own here. */
export function whyBuiltInDisabled(kind: Kind, name: string, machine: Machine): string | undefined {
  const listed = machine.options[`disable_${kind}`];
  const file = listed.length > 0 ? saltFiles(kind, name, machine).find((one) => listed.includes(one)) : undefined;
  if (file) return `The option disable_${kind} lists '${file}', which is Salt's file for '${name}'.`;
  if (kind === 'modules') return undefined;
  const module = Object.hasOwn(ACTS_THROUGH, name) ? ACTS_THROUGH[name] : name.split('_', 1)[0];
  if (!module) return undefined;
  return whyDisabled('modules', module, machine) ?? whyBuiltInDisabled('modules', module, machine);
}
