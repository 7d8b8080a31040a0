import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import {
  asText,
  type Callable,
  checkItemCount,
  define,
  defined,
  Generator,
  toList,
  toText,
  unmarked,
} from '@brine/jinja';
import { Dict, int, isDict, messageOf, truthy, type Value, ValueError } from '@brine/value';
import {
  type IpAddress,
  type IpNetwork,
  type IpVersion,
  parseAddress,
  parseInterface,
  parseNetwork,
} from '@brine/value/ip';
import type { Callables } from '../host.ts';
import { harmless, repeatable } from '../repeatable.ts';

const CONNECT_TIMEOUT_MS = 10_000;

const KINDS: [names: string[], holds: (address: IpAddress) => boolean][] = [
  [['global', 'public'], (address) => !address.isPrivate],
  [['private'], (address) => address.isPrivate],
  [['link-local', 'link_local', 'linklocal', 'll'], (address) => address.isLinkLocal],
  [['site-local', 'site_local', 'sl'], (address) => address.isSiteLocal],
  [['loopback', 'lo'], (address) => address.isLoopback],
  [['multicast'], (address) => address.isMulticast],
  [['reserved'], (address) => address.isReserved],
  [['unspecified'], (address) => address.isUnspecified],
];

interface Entry {
  address: IpAddress;
  network: IpNetwork;
  /** In its standard spelling, with a prefix length if it was written with one. */
  text: string;
}

/** The address in `value`, if it is one, of one of these versions, and of every kind that `options` lists. */
function entryOf(value: Value, versions: IpVersion[], options: Value = null): Entry | undefined {
  const written = unmarked(defined(value));
  const parsed = typeof written === 'string' ? parseInterface(written) : undefined;
  if (!parsed || !versions.includes(parsed.address.version)) return undefined;
  const wanted = truthy(options) ? asText(options).split(/\s*,\s*/) : [];
  if (KINDS.some(([names, holds]) => names.some((name) => wanted.includes(name)) && !holds(parsed.address))) {
    return undefined;
  }
  const suffix = String(written).includes('/') ? `/${parsed.network.prefixLength}` : '';
  return { ...parsed, text: `${parsed.address}${suffix}` };
}

const isSeries = (value: Value): boolean => Array.isArray(value) || value instanceof Generator;

/** Describes one address, or those of a list that qualify, IPv4 before IPv6. */
function describe(value: Value, versions: IpVersion[], options: Value, view: (entry: Entry) => Value): Value {
  if (!isSeries(value)) {
    const entry = entryOf(value, versions, options);
    return entry ? view(entry) : null;
  }
  const items = toList(value);
  return versions.flatMap((version) => items.flatMap((item) => entryOf(item, [version], options) ?? [])).map(view);
}

const selecting = (versions: IpVersion[]): Callable =>
  define('value, options?', (value, options = null) => describe(value, versions, options, ({ text }) => text));

const testing = (versions: IpVersion[]): Callable =>
  define('ip_addr, options?', (value, options) => entryOf(value, versions, options) !== undefined);

function viewing(view: (entry: Entry) => Value): Callable {
  return define('value, options?, version?', (value, options = null, version = null) => {
    const versions = ([4, 6] as const).filter((candidate) => !truthy(version) || candidate === version);
    const result = describe(value, versions, options, view);
    return isSeries(value) && !truthy(result) ? null : result;
  });
}

function required<T>(parsed: T | undefined, value: Value, kind: string): T {
  if (parsed === undefined) throw new ValueError(`'${toText(value)}' is not ${kind}`);
  return parsed;
}

function filterByNetworks(values: Value, written: Value): Value {
  if (written === null) return values;
  const networks = toList(written).map((text) => required(parseNetwork(asText(text)), text, 'a network'));
  const inside = (addresses: Value): Value[] =>
    toList(addresses).filter((text) => {
      const address = required(parseAddress(asText(text)), text, 'an IP address');
      return networks.some((network) => network.contains(address));
    });
  return isDict(values)
    ? new Dict(Array.from(values, ([name, addresses]) => [name, inside(addresses)]))
    : inside(values);
}

const bracketed = (value: Value): Value => (entryOf(value, [6]) ? `[${asText(value)}]` : value);

/** The address of a name that takes connections on this port. */
async function dnsCheck(name: Value, port: Value, _safe?: Value, ipv6: Value = null): Promise<Value> {
  const socket = connect({
    host: asText(name),
    port: Number(toText(port)),
    family: ipv6 === null ? 0 : truthy(ipv6) ? 6 : 4,
  });
  try {
    await once(socket, 'connect', { signal: AbortSignal.timeout(CONNECT_TIMEOUT_MS) });
    return bracketed(socket.remoteAddress ?? null);
  } catch (cause) {
    throw new ValueError(`cannot reach ${asText(name)} on port ${toText(port)}: ${messageOf(cause)}`, { cause });
  } finally {
    socket.destroy();
  }
}

export const networkFilters: Callables = repeatable({
  is_ip: testing([4, 6]),
  is_ipv4: testing([4]),
  is_ipv6: testing([6]),
  ipaddr: selecting([4, 6]),
  ipv4: selecting([4]),
  ipv6: selecting([6]),
  ip_host: viewing(({ address, network }) => `${address}/${network.prefixLength}`),
  network_size: viewing(({ network }) => int(network.size)),
  network_hosts: viewing(({ network }) => {
    checkItemCount(Number(network.size));
    return Array.from(network.hosts(), String);
  }),
  filter_by_networks: define('values, networks', filterByNetworks),
  ipwrap: define('data', (data) => (Array.isArray(data) ? data.map(bracketed) : bracketed(data))),
  ...harmless({
    gen_mac: define(
      'prefix',
      (prefix) => toText(prefix) + randomBytes(3).toString('hex').toUpperCase().replace(/../g, ':$&'),
    ),
  }),
  mac_str_to_bytes: define('mac_str', (mac) => {
    const digits = /^[\da-f]{2}(\W?)([\da-f]{2}\1){4}[\da-f]{2}$/i.exec(asText(mac))?.[0].replace(/\W/g, '');
    return Buffer.from(required(digits, mac, 'a MAC address'), 'hex');
  }),
});

export const resolverFilters: Callables = {
  dns_check: define('addr, port, safe?, ipv6?', dnsCheck),
};
