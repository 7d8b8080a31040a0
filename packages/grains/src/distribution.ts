import { type PlainRecord, tuple } from '@brine/value';
import type { Machine } from './machine.ts';

type Release = Partial<Record<string, string>>;

/** The `os` grain by os-release's ID, where it is not the NAME without the word "Linux". */
const OS_NAMES = new Map(
  Object.entries({
    alinux: 'Alinux',
    altlinux: 'ALT',
    amzn: 'Amazon',
    archarm: 'Arch ARM',
    cloudlinux: 'CloudLinux',
    linuxmint: 'Mint',
    ol: 'OEL',
    opensuse: 'SUSE',
    'opensuse-leap': 'SUSE',
    'opensuse-microos': 'SUSE',
    'opensuse-tumbleweed': 'SUSE',
    pop: 'Pop',
    rhel: 'RedHat',
    scientific: 'ScientificLinux',
    sled: 'SUSE',
    sles: 'SUSE',
    sles_sap: 'SUSE',
    virtuozzo: 'Virtuozzo',
  }),
);

const FAMILY_MEMBERS = {
  Debian: ['debian', 'ubuntu', 'raspbian', 'devuan'],
  RedHat: ['rhel', 'fedora', 'centos', 'amzn', 'ol', 'photon', 'altlinux', 'xenenterprise', 'openeuler', 'virtuozzo'],
  Suse: ['suse', 'opensuse', 'sles', 'sled', 'sles_sap'],
  Arch: ['arch'],
  Gentoo: ['gentoo', 'funtoo'],
  Alpine: ['alpine'],
};

/** Node's name for the architecture that it was built for, which is the userland's even under another's kernel. */
const DEBIAN_ARCHITECTURES: Release = { x64: 'amd64', ia32: 'i386', arm: 'armhf', ppc64: 'ppc64el' };

/** Reads the shell-like assignments of os-release and lsb-release. */
function parseRelease(text = ''): Release {
  const assignments = Array.from(text.matchAll(/^[ \t]*(\w+)=(["']?)(.*?)\2[ \t]*$/gm));
  return Object.fromEntries(assignments.map(([, key, , value = '']) => [key, value.replace(/\\(["'$`\\])/g, '$1')]));
}

const inBrackets = (text = ''): string | undefined => /\((.*?)\)/.exec(text)?.[1];

function familyOf({ ID = '', ID_LIKE = '' }: Release): string | undefined {
  const families = Object.entries(FAMILY_MEMBERS);
  return [ID, ...ID_LIKE.split(' ')]
    .map((id) => families.find(([, members]) => members.includes(id.toLowerCase()))?.[0])
    .find(Boolean);
}

function versionOf(machine: Machine, release: Release, lsb: Release): string {
  // CentOS Linux has only its major version in os-release, and Debian's testing and unstable have none.
  if (release.NAME === 'CentOS Linux') {
    const full = /\d+(\.\d+)+/.exec(machine.text('/etc/centos-release') ?? '');
    if (full) return full[0];
  }
  const stated = lsb.DISTRIB_RELEASE ?? release.VERSION_ID;
  return stated ?? (release.ID === 'debian' ? machine.text('/etc/debian_version') : undefined) ?? '';
}

/** Where a release has no code name, Salt gives its whole title, and trees compare with that. */
function codenameOf(release: Release, lsb: Release): string {
  const codename = lsb.DISTRIB_CODENAME ?? release.VERSION_CODENAME ?? release.PRETTY_NAME ?? '';
  const bracketed = ['rhel', 'rocky', 'almalinux'].includes(release.ID ?? '');
  return (bracketed ? inBrackets(release.VERSION) : undefined) ?? codename;
}

function versionGrains(os: string, fullName: string, version: string): PlainRecord {
  if (!version) return {};
  const parts = version.split('.').map((part) => (/^\d+$/.test(part) ? Number(part) : part));
  const [major] = parts;
  const name = os === 'Debian' || os === 'Raspbian' ? os : fullName;
  return {
    osrelease_info: tuple(parts),
    osmajorrelease: typeof major === 'number' ? major : undefined,
    osfinger: `${name}-${['Ubuntu', 'Pop', 'NixOS'].includes(os) ? version : major}`,
  };
}

/** The grains that name the distribution. `cpuarch` is the kernel's name for the processor. */
export function distributionGrains(machine: Machine, cpuarch: string): PlainRecord {
  const release = parseRelease(machine.text('/etc/os-release') ?? machine.text('/usr/lib/os-release'));
  const lsb = parseRelease(machine.text('/etc/lsb-release'));
  const name = release.NAME?.trim() || lsb.DISTRIB_ID || 'Linux';
  const os = OS_NAMES.get(release.ID ?? '') ?? name.replace(/\W(gnu\/)?linux/gi, '').trim();
  const family = familyOf({ ID: lsb.DISTRIB_ID?.toLowerCase(), ...release }) ?? os;
  const fullName = name === 'openSUSE Leap' ? 'Leap' : name;
  const version = versionOf(machine, release, lsb);
  const codename = codenameOf(release, lsb);
  return {
    os,
    os_family: family,
    osfullname: fullName,
    oscodename: codename,
    osrelease: version,
    ...versionGrains(os, fullName, version),
    osarch: family === 'Debian' ? (DEBIAN_ARCHITECTURES[process.arch] ?? process.arch) : cpuarch,
    lsb_distrib_id: lsb.DISTRIB_ID ?? release.NAME,
    lsb_distrib_release: name === 'CentOS Linux' ? undefined : (lsb.DISTRIB_RELEASE ?? release.VERSION_ID),
    lsb_distrib_codename: os === 'RedHat' ? release.PRETTY_NAME : codename,
    lsb_distrib_description: lsb.DISTRIB_DESCRIPTION,
  };
}
