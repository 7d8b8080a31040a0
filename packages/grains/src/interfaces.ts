import { networkInterfaces } from 'node:os';
import { Dict, dict } from '@brine/value';
import { Machine } from './machine.ts';

export interface Address {
  family: 'inet' | 'inet6';
  address: string;
  prefix: number;
  /** The interface's name, or an alias of it such as `eth0:1`. */
  label: string;
  scope?: string | undefined;
  broadcast?: string | undefined;
  /** A further IPv4 address in a subnet that the interface already has. */
  secondary?: boolean | undefined;
}

export interface Interface {
  name: string;
  up: boolean;
  hwaddr: string | undefined;
  /** The device that a VLAN or the like sits on. */
  parent: string | undefined;
  addresses: Address[];
}

/** An address as `ip -json address` prints it. */
interface ListedAddress extends Pick<Address, 'broadcast' | 'secondary'> {
  local?: string;
  prefixlen: number;
  label: string;
}

const IFF_UP = 0x1;
const IFF_BROADCAST = 0x2;
const IPV6_SCOPES: Partial<Record<string, string>> = { '10': 'host', '20': 'link', '40': 'site' };

export const ipv4Number = (address: string): number => Buffer.from(address.split('.').map(Number)).readUInt32BE();
const dotted = (bits: number): string => [24, 16, 8, 0].map((shift) => (bits >>> shift) & 255).join('.');
const maskOf = (prefix: number): number => 2 ** 32 - 2 ** (32 - prefix);

/** The usual form of an IPv6 address that /proc gives as 32 hex digits. */
export const ipv6FromHex = (hex: string): string =>
  new URL(`http://[${hex.match(/.{4}/g)?.join(':')}]`).hostname.slice(1, -1);

/** Node reports only the interfaces that are up and have a carrier. */
function runningIpv4(broadcasts: (device: string) => boolean): Address[] {
  const subnets = new Set<string>();
  return Object.entries(networkInterfaces()).flatMap(([label, entries = []]) =>
    entries.flatMap(({ family, address, cidr }): Address[] => {
      if (family !== 'IPv4') return [];
      const prefix = Number(cidr?.split('/')[1] ?? 32);
      const last = dotted(ipv4Number(address) | ~maskOf(prefix));
      const subnet = `${deviceOf(label)} ${last}/${prefix}`;
      const secondary = subnets.has(subnet);
      subnets.add(subnet);
      const broadcast = prefix < 31 && broadcasts(deviceOf(label)) ? last : undefined;
      return [{ family: 'inet', address, prefix, label, broadcast, secondary }];
    }),
  );
}

async function listedIpv4(machine: Machine): Promise<Address[] | undefined> {
  // BusyBox's ip knows no -json, and exits with 1.
  const printed = await machine.ask(['ip', '-json', '-4', 'address'], [0, 1]);
  if (!printed) return undefined;
  return (JSON.parse(printed) as { addr_info?: ListedAddress[] }[])
    .flatMap((link) => link.addr_info ?? [])
    .flatMap(({ local, prefixlen, label, broadcast, secondary }): Address[] =>
      local ? [{ family: 'inet', address: local, prefix: prefixlen, label, broadcast, secondary }] : [],
    );
}

/** Whether the kernel may have IPv4 addresses besides `known`, as on a bridge that nothing is plugged into. */
function mayHaveMore(machine: Machine, known: Address[]): boolean {
  const { text, whole } = machine.head('/proc/net/fib_trie');
  const addresses = new Set(known.map(({ address }) => address));
  const local = Array.from(text.matchAll(/\|-- (\S+)\n(?: +\/.*\n)*? +\/32 host LOCAL/g), (match) => match[1] ?? '');
  return !whole || local.some((address) => !addresses.has(address));
}

function ipv6Addresses(machine: Machine): Address[] {
  const addresses = machine
    .rows('/proc/net/if_inet6')
    .map(([hex = '', , prefix = '', scope = '', , label = '']): Address => {
      return {
        family: 'inet6',
        address: ipv6FromHex(hex),
        prefix: Number.parseInt(prefix, 16),
        label,
        scope: IPV6_SCOPES[scope] ?? 'global',
      };
    });
  // The file is in the order of a hash table. Trees take the first address, and expect a global one.
  const rank = ({ scope, address }: Address): string => `${scope === 'global' ? 0 : 1}${address}`;
  return addresses.sort((a, b) => (rank(a) < rank(b) ? -1 : 1));
}

const deviceOf = (label: string): string => label.split(':', 1)[0] ?? label;

/** Every network interface, in the kernel's order. */
export async function listInterfaces(machine = new Machine()): Promise<Interface[]> {
  // /sys may show another network namespace than this process is in; /proc/net never does.
  const names = Array.from(machine.text('/proc/net/dev')?.matchAll(/^ *([^\s:]+):/gm) ?? [], (match) => match[1] ?? '');
  const read = (name: string, file: string): string | undefined => machine.text(`/sys/class/net/${name}/${file}`);
  const flags = new Map(names.map((name) => [name, Number(read(name, 'flags') ?? IFF_UP)]));
  const has = (name: string, flag: number): boolean => ((flags.get(name) ?? 0) & flag) !== 0;
  const byIndex = new Map(names.map((name) => [read(name, 'ifindex'), name]));

  const running = runningIpv4((name) => has(name, IFF_BROADCAST));
  const ipv4 = (mayHaveMore(machine, running) && (await listedIpv4(machine))) || running;
  const interfaces = new Map<string, Interface>();
  for (const name of names) {
    const link = read(name, 'iflink') ?? '0';
    const parent = link === '0' ? name : (byIndex.get(link) ?? `if${link}`);
    const hwaddr = read(name, 'address') || undefined;
    interfaces.set(name, {
      name,
      up: has(name, IFF_UP),
      hwaddr,
      parent: parent === name ? undefined : parent,
      addresses: [],
    });
  }
  for (const address of [...ipv4, ...ipv6Addresses(machine)])
    interfaces.get(deviceOf(address.label))?.addresses.push(address);
  return [...interfaces.values()];
}

/** The interfaces as `network.interfaces` returns them. */
export async function readInterfaces(): Promise<Dict> {
  const unlessEmpty = (items: Dict[]): Dict[] | undefined => (items.length > 0 ? items : undefined);
  const describe = ({ family, address, prefix, label, scope, broadcast, secondary }: Address): Dict =>
    family === 'inet6'
      ? dict({ address, prefixlen: String(prefix), scope })
      : dict({
          type: secondary ? family : undefined,
          address,
          netmask: dotted(maskOf(prefix)),
          broadcast: broadcast ?? null,
          label,
        });
  const result = new Dict();
  for (const { name, up, parent, hwaddr, addresses } of await listInterfaces()) {
    const listed = (kind: string): Dict[] | undefined =>
      unlessEmpty(
        addresses.filter(({ family, secondary }) => (secondary ? 'secondary' : family) === kind).map(describe),
      );
    result.set(
      name,
      dict({ up, parent, hwaddr, inet: listed('inet'), secondary: listed('secondary'), inet6: listed('inet6') }),
    );
  }
  return result;
}
