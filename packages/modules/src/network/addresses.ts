import { listInterfaces, readInterfaces } from '@brine/grains/interfaces';
import { defineFunction, ExecutionError, type ExecutionFunction, param } from '@brine/sdk';
import { Dict, dict, int, isDict, traverse } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';
import { type IpAddress, IpNetwork, type IpVersion, parseAddress } from '@brine/value/ip';
import { cidrParam, membership } from './arithmetic.ts';

interface Selection {
  interface?: string[] | undefined;
  include_loopback?: boolean;
}

/** The machine's addresses of one version with their networks, in numeric order. */
async function assigned(version: IpVersion, selection: Selection): Promise<[IpAddress, IpNetwork][]> {
  const found = (await listInterfaces())
    .filter(({ name }) => selection.interface?.some((glob) => matchesGlob(name, glob)) ?? true)
    .flatMap(({ addresses }) => addresses)
    .flatMap(({ address: text, prefix }): [IpAddress, IpNetwork][] => {
      const address = parseAddress(text);
      const wanted = address?.version === version && (selection.include_loopback || !address.isLoopback);
      return wanted ? [[address, new IpNetwork(address, prefix)]] : [];
    });
  return found.sort(([a], [b]) => Number(a.value - b.value));
}

async function addressesOf(version: IpVersion, selection: Selection): Promise<IpAddress[]> {
  return (await assigned(version, selection)).map(([address]) => address);
}

async function networksOf(version: IpVersion, selection: Selection): Promise<IpNetwork[]> {
  const networks = (await assigned(version, selection)).map(([, network]) => network);
  return networks.sort((a, b) => Number(a.address.value - b.address.value) || a.prefixLength - b.prefixLength);
}

const distinctTexts = (items: (IpAddress | IpNetwork)[]): string[] => [...new Set(items.map(String))];

async function describeInterface(name: string): Promise<Dict> {
  const interfaces = await readInterfaces();
  const found = interfaces.get(name);
  if (isDict(found)) return found;
  throw new ExecutionError(`Interface "${name}" not in available interfaces: "${[...interfaces.keys()].join('", "')}"`);
}

const selection = {
  interface: param.commaList('Names or globs of the interfaces to look at. Default: all.').optional(),
  include_loopback: param.flag('Count loopback addresses too.').default(false),
};
const within = param.text('Only the addresses in this network.').optional();
const oneInterface = { iface: param.text("The interface's name.") };

const ip_addrs = defineFunction({
  doc: "The machine's IPv4 addresses, in numeric order.",
  params: { ...selection, cidr: within, type: param.choice(['public', 'private'], 'Only such addresses.').optional() },
  async run(args, context) {
    const addresses = await addressesOf(4, args);
    if (args.cidr) return distinctTexts(addresses.filter(membership(context, args.cidr)));
    return distinctTexts(addresses.filter(({ isPrivate }) => !args.type || isPrivate === (args.type === 'private')));
  },
});

const ip_addrs6 = defineFunction({
  doc: "The machine's IPv6 addresses, in numeric order.",
  params: { ...selection, cidr: within },
  async run(args, context) {
    const addresses = await addressesOf(6, args);
    return distinctTexts(args.cidr ? addresses.filter(membership(context, args.cidr)) : addresses);
  },
});

const hw_addr = defineFunction({
  doc: "An interface's hardware address.",
  params: oneInterface,
  run: async ({ iface }) => (await describeInterface(iface)).get('hwaddr') ?? '',
});

function networksFunction(version: IpVersion): ExecutionFunction {
  return defineFunction({
    doc: `The IPv${version} networks that the machine is on.`,
    params: { ...selection, verbose: param.flag("Give each network's mask and size too.").default(false) },
    async run(args) {
      const networks = await networksOf(version, args);
      if (!args.verbose) return distinctTexts(networks);
      const describe = ({ address, netmask, size, prefixLength }: IpNetwork): Dict =>
        dict({ address: String(address), netmask: String(netmask), num_addresses: int(size), prefixlen: prefixLength });
      return new Dict(networks.map((network) => [String(network), describe(network)]));
    },
  });
}

export const addressFunctions = {
  interfaces: defineFunction({
    doc: 'Every interface, with its state and its addresses.',
    params: {},
    run: () => readInterfaces(),
  }),
  interface: defineFunction({
    doc: "An interface's IPv4 addresses, each with its netmask.",
    params: oneInterface,
    run: async ({ iface }) => (await describeInterface(iface)).get('inet') ?? '',
  }),
  interface_ip: defineFunction({
    doc: "An interface's first IPv4 address.",
    params: oneInterface,
    run: async ({ iface }) => traverse(await describeInterface(iface), 'inet:0:address') ?? '',
  }),
  hw_addr,
  hwaddr: hw_addr,
  ip_addrs,
  ipaddrs: ip_addrs,
  ip_addrs6,
  ipaddrs6: ip_addrs6,
  ip_networks: networksFunction(4),
  ip_networks6: networksFunction(6),
  subnets: defineFunction({
    doc: 'The IPv4 networks that the machine is on, without loopback.',
    params: { interfaces: selection.interface },
    run: async ({ interfaces }) => distinctTexts(await networksOf(4, { interface: interfaces })),
  }),
  subnets6: defineFunction({
    doc: 'The IPv6 networks that the machine is on, without loopback.',
    params: {},
    run: async () => distinctTexts(await networksOf(6, {})),
  }),
  in_subnet: defineFunction({
    doc: 'Whether the machine has an address in a network. Loopback addresses do not count.',
    params: { cidr: cidrParam },
    run: async ({ cidr }, context) =>
      (await addressesOf(cidr.includes(':') ? 6 : 4, {})).some(membership(context, cidr)),
  }),
  ifacestartswith: defineFunction({
    doc: 'The labels of the IPv4 addresses that start with some text.',
    params: { cidr: param.text('The start of an address, such as 10.0.') },
    run: async ({ cidr }) =>
      (await listInterfaces())
        .flatMap(({ addresses }) => addresses)
        .filter(({ family, secondary, address }) => family === 'inet' && !secondary && address.startsWith(cidr))
        .map(({ label }) => label),
  }),
};
