import { machine as processor, userInfo } from 'node:os';
import { basename, delimiter } from 'node:path';
import { BRINE_VERSION, SALT_VERSION } from '@brine/runtime';
import { type PlainRecord, tuple } from '@brine/value';
import type { Machine } from './machine.ts';

/** The Python that Salt's packages of SALT_VERSION bundle. Trees pick package names by it. */
const PYTHON_VERSION = [3, 10, 14, 'final', 0];

const INIT_PROGRAMS = new Map([
  ['supervisord', 'supervisord'],
  ['dumb-init', 'dumb-init'],
  ['tini', 'tini'],
  ['runit', 'runit'],
  ['my_init', 'runit'],
]);

export function versionGrains(): PlainRecord {
  return {
    saltversion: SALT_VERSION,
    saltversioninfo: SALT_VERSION.split('.').map(Number),
    brineversion: BRINE_VERSION,
    pythonversion: [...PYTHON_VERSION],
  };
}

export function processGrains(): PlainRecord {
  const path = process.env.PATH?.trim() ?? '';
  return {
    pid: process.pid,
    uid: process.geteuid?.(),
    gid: process.getegid?.(),
    path,
    systempath: path.split(delimiter),
    shell: process.env.SHELL ?? '/bin/sh',
    ps: 'ps -efHww',
  };
}

export function accountGrains(machine: Machine): PlainRecord {
  const group = new RegExp(`^([^:\\n]+):[^:]*:${process.getegid?.()}:`, 'm').exec(machine.text('/etc/group') ?? '');
  return { username: userInfo().username, groupname: group?.[1] };
}

export function kernelParameters(machine: Machine): PlainRecord {
  const words = machine.text('/proc/cmdline')?.match(/(?:"[^"]*"|\S)+/g);
  const kernelparams = words?.map((word) => {
    const [name = '', ...value] = word.replaceAll('"', '').split('=');
    return tuple([name, value.length > 0 ? value.join('=') : null]);
  });
  return { kernelparams };
}

export function initSystem(machine: Machine): string {
  if (machine.exists('/run/systemd/system')) return 'systemd';
  const words = machine.text('/proc/1/cmdline')?.match(/[^\0\s]+/g) ?? [];
  if (basename(words[0] ?? '') === 'init') {
    const program = machine.bytes('/sbin/init')?.toString('latin1') ?? '';
    return /upstart|sysvinit|systemd/i.exec(program)?.[0].toLowerCase() ?? 'unknown';
  }
  return words.map((word) => INIT_PROGRAMS.get(basename(word))).find(Boolean) ?? 'unknown';
}

/** What `systemctl --version` prints is in the name and the text of systemd's library, at a fraction of the cost. */
function systemdFromLibrary(machine: Machine): PlainRecord | undefined {
  const folders = [`/usr/lib/${processor()}-linux-gnu/systemd`, '/usr/lib64/systemd', '/usr/lib/systemd'];
  for (const folder of folders) {
    const [name, ...others] = machine.list(folder).filter((file) => file.startsWith('libsystemd-shared-'));
    const features = name && others.length === 0 && machine.embeddedText(`${folder}/${name}`, '+PAM +AUDIT ');
    if (features) return { version: /\d+/.exec(name)?.[0], features };
  }
  return undefined;
}

export async function systemdGrains(machine: Machine): Promise<PlainRecord> {
  const systemd = machine.program('systemctl') && systemdFromLibrary(machine);
  if (systemd) return { systemd };
  const [title, features] = (await machine.ask(['systemctl', '--version']))?.split('\n') ?? [];
  return title === undefined ? {} : { systemd: { version: title.split(' ')[1], features } };
}

export function selinuxGrains(machine: Machine): PlainRecord {
  const enforce = machine.text('/sys/fs/selinux/enforce');
  if (enforce !== undefined)
    return { selinux: { enabled: true, enforced: enforce === '1' ? 'Enforcing' : 'Permissive' } };
  return machine.program('selinuxenabled') ? { selinux: { enabled: false, enforced: 'Disabled' } } : {};
}

/** Such as `CEST`. Intl takes longer to load than all grains together, and knows only America's abbreviations. */
function zoneAbbreviation(machine: Machine): string {
  const named = process.env.TZ?.replace(/^:/, '');
  const file = named?.startsWith('/') ? named : `/usr/share/zoneinfo/${named}`;
  // A zone file ends with its present rule, such as CET-1CEST,M3.5.0,M10.5.0/3.
  const rule =
    machine
      .text(named ? file : '/etc/localtime')
      ?.split('\n')
      .at(-1) ??
    named ??
    '';
  const [, standard = 'UTC', sign, hours, minutes = 0, summer] =
    /^<?((?<=<)[^>]+|[A-Za-z]+)>?([+-]?)(\d+)(?::(\d+))?(?:<?((?<=<)[^>]+|[A-Za-z]+))?/.exec(rule) ?? [];
  if (summer === undefined) return standard;
  const standardOffset = (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes));
  return new Date().getTimezoneOffset() === standardOffset ? standard : summer;
}

export function localeGrains(machine: Machine): PlainRecord {
  const { LC_ALL, LC_CTYPE, LANG } = process.env;
  const [language, encoding = 'UTF-8'] = (LC_ALL || LC_CTYPE || LANG || 'C').replace(/@.*/, '').split('.');
  return {
    locale_info: {
      // Python takes the C locale for C.UTF-8, and that for American English.
      defaultlanguage: language === 'C' || language === 'POSIX' ? 'en_US' : language,
      defaultencoding: encoding.replace(/^utf-?8$/i, 'UTF-8'),
      detectedencoding: 'utf-8',
      timezone: zoneAbbreviation(machine),
    },
  };
}
