import { ArgumentError, type Context, defineFunction, param } from '@brine/sdk';
import { type IpAddress, type IpNetwork, parseAddress, parseNetwork } from '@brine/value/ip';
import { addressParam } from './params.ts';

/** As in Salt, text that is no network is a logged error and holds no address. */
export function membership(context: Context, cidr: string): (address: IpAddress) => boolean {
  const network = parseNetwork(cidr);
  if (!network) context.log.error(`'${cidr}' is not a network, or has host bits set`);
  return (address) => network?.contains(address) ?? false;
}

function networkAround(text: string): IpNetwork {
  const network = parseNetwork(text, { strict: false });
  if (!network) throw new ArgumentError(`'${text}' is not an address with a prefix length or a netmask`);
  return network;
}

function addressOf(text: string): IpAddress {
  const address = parseAddress(text);
  if (!address) throw new ArgumentError(`'${text}' is not an IP address`);
  return address;
}

export const cidrParam = param.text('A network, such as 10.0.0.0/8.');
const oneAddress = { ip_addr: addressParam('An IPv4 or IPv6 address.') };

export const arithmeticFunctions = {
  ip_in_subnet: defineFunction({
    doc: 'Whether an address is in a network.',
    harmless: true,
    params: { ip_addr: param.texts('An address, or a list of which any may be.'), cidr: cidrParam },
    inline: true,
    run: ({ ip_addr, cidr }, context) => ip_addr.map(addressOf).some(membership(context, cidr)),
  }),
  calc_net: defineFunction({
    doc: 'The network that an address is in, in CIDR form.',
    harmless: true,
    params: {
      ip_addr: param.text('An address, with or without `/prefix`.'),
      netmask: param.text('A netmask or a prefix length.').optional(),
    },
    inline: true,
    run: ({ ip_addr, netmask }) => String(networkAround(netmask === undefined ? ip_addr : `${ip_addr}/${netmask}`)),
  }),
  convert_cidr: defineFunction({
    doc: 'The first address, the netmask and the broadcast address of a network.',
    harmless: true,
    params: { cidr: cidrParam },
    inline: true,
    run({ cidr }) {
      const { address, netmask, broadcast } = networkAround(cidr);
      return { network: String(address), netmask: String(netmask), broadcast: String(broadcast) };
    },
  }),
  is_private: defineFunction({
    doc: 'Whether an address is in a block that is not reachable from the Internet.',
    harmless: true,
    params: oneAddress,
    inline: true,
    run: ({ ip_addr }) => ip_addr.isPrivate,
  }),
  is_loopback: defineFunction({
    doc: 'Whether an address is a loopback address.',
    harmless: true,
    params: oneAddress,
    inline: true,
    run: ({ ip_addr }) => ip_addr.isLoopback,
  }),
  reverse_ip: defineFunction({
    doc: "The name of an address's PTR record.",
    harmless: true,
    params: oneAddress,
    inline: true,
    run: ({ ip_addr }) => ip_addr.reversePointer,
  }),
  iphexval: defineFunction({
    doc: 'An address as hexadecimal digits, as PXE names its files.',
    params: { ip: addressParam('An IPv4 address.') },
    inline: true,
    run: ({ ip }) => ip.value.toString(16).toUpperCase().padStart(8, '0'),
  }),
};
