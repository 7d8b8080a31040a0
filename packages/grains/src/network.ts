import { compareText, Dict, type PlainRecord } from '@brine/value';
import { type Address, type Interface, ipv4Number, ipv6FromHex } from './interfaces.ts';
import { type Machine, wordsByLine } from './machine.ts';

const RTF_REJECT = 0x200;

/** Text that sorts as the address does by number. */
function sortKey(address: string): string {
  if (!address.includes(':')) return String(ipv4Number(address)).padStart(10, '0');
  const zeros = ':0'.repeat(9 - address.split(':').length);
  const groups = address.replace('::', `${zeros}:`).split(':');
  return groups.map((group) => group.padStart(4, '0')).join('');
}

export function addressGrains(interfaces: Interface[]): PlainRecord {
  const ofFamily = (addresses: Address[], wanted: Address['family']): string[] =>
    addresses.filter(({ family }) => family === wanted).map(({ address }) => address);
  const all = (family: Address['family']): string[] =>
    [...new Set(interfaces.flatMap(({ addresses }) => ofFamily(addresses, family)))].sort((a, b) =>
      compareText(sortKey(a), sortKey(b)),
    );
  const byName = (pick: (addresses: Address[]) => string[]): Dict =>
    new Dict(
      interfaces.map(({ name, addresses }) => {
        const primaryFirst = addresses.toSorted((a, b) => Number(a.secondary ?? false) - Number(b.secondary ?? false));
        return [name, pick(primaryFirst)];
      }),
    );
  return {
    hwaddr_interfaces: new Dict(interfaces.flatMap(({ name, hwaddr }) => (hwaddr ? [[name, hwaddr] as const] : []))),
    ip_interfaces: byName((addresses) => addresses.map(({ address }) => address)),
    ip4_interfaces: byName((addresses) => ofFamily(addresses, 'inet')),
    ip6_interfaces: byName((addresses) => ofFamily(addresses, 'inet6')),
    ipv4: all('inet'),
    ipv6: all('inet6'),
  };
}

/** Each is the gateway's address, True for a default route without one, or False. */
export function gatewayGrains(machine: Machine): PlainRecord {
  const routes = (file: string): string[][] => wordsByLine(machine.head(`/proc/net/${file}`).text);
  const gateway = (hex: string | undefined, format: (hex: string) => string): string | boolean =>
    hex !== undefined && (/^0+$/.test(hex) || format(hex));
  const route4 = routes('route').find((row) => row[1] === '00000000' && row[7] === '00000000');
  const route6 = routes('ipv6_route').find((row) => row[1] === '00' && (Number(`0x${row[8]}`) & RTF_REJECT) === 0);
  // The kernel prints an IPv4 address as a number in the processor's byte order.
  const ip4 = gateway(route4?.[2], (hex) => new Uint8Array(Uint32Array.of(Number(`0x${hex}`)).buffer).join('.'));
  const ip6 = gateway(route6?.[4], ipv6FromHex);
  return { ip_gw: Boolean(ip4 || ip6), ip4_gw: ip4, ip6_gw: ip6 };
}

export function dnsGrains(machine: Machine): PlainRecord {
  // Under systemd-resolved, /etc/resolv.conf names only its local stub.
  const text = machine.text('/run/systemd/resolve/resolv.conf') ?? machine.text('/etc/resolv.conf');
  if (text === undefined) return {};
  const rows = wordsByLine(text.replace(/;.*/g, ''));
  const settings = (name: string): string[][] => rows.filter(([key]) => key === name).map((row) => row.slice(1));
  const nameservers = [...new Set(settings('nameserver').flatMap((words) => words.slice(0, 1)))];
  return {
    dns: {
      nameservers,
      ip4_nameservers: nameservers.filter((address) => !address.includes(':')),
      ip6_nameservers: nameservers.filter((address) => address.includes(':')),
      sortlist: settings('sortlist').flat(),
      domain: settings('domain').at(-1)?.[0] ?? '',
      search: settings('search').at(-1) ?? [],
      options: [...new Set(settings('options').flat())],
    },
  };
}
