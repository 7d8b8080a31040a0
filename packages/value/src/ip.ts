import { isIP, isIPv4 } from 'node:net';

export type IpVersion = 4 | 6;

const BITS = { 4: 32, 6: 128 };

/** IANA's special-purpose blocks, as Python's `ipaddress` groups them. */
const BLOCKS = {
  loopback: '127.0.0.0/8 ::1',
  linkLocal: '169.254.0.0/16 fe80::/10',
  siteLocal: 'fec0::/10',
  multicast: '224.0.0.0/4 ff00::/8',
  shared: '100.64.0.0/10',
  reserved: '240.0.0.0/4 ::/3 4000::/2 8000::/2 c000::/3 e000::/4 f000::/5 f800::/6 fe00::/9',
  private:
    '0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 192.168.0.0/16 ' +
    '198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 ' +
    '::/127 64:ff9b:1::/48 100::/64 2001::/23 2001:db8::/32 2002::/16 3fff::/20 fc00::/7 fe80::/10',
  reachable: '192.0.0.9 192.0.0.10 2001:1::1 2001:1::2 2001:3::/32 2001:4:112::/48 2001:20::/28 2001:30::/28',
};
const parsedBlocks: Partial<Record<keyof typeof BLOCKS, IpNetwork[]>> = {};

export class IpAddress {
  readonly version: IpVersion;
  readonly value: bigint;
  /** The `eth0` of `fe80::1%eth0`. */
  readonly scope: string | undefined;

  constructor(version: IpVersion, value: bigint, scope?: string) {
    this.version = version;
    this.value = value;
    this.scope = scope;
  }

  /** The IPv4 address inside `::ffff:a.b.c.d`. */
  get ipv4Mapped(): IpAddress | undefined {
    return this.value >> 32n === 0xffffn ? new IpAddress(4, this.value & 0xffffffffn) : undefined;
  }

  get isLoopback(): boolean {
    return this.#isIn('loopback');
  }

  get isLinkLocal(): boolean {
    return this.#isIn('linkLocal');
  }

  get isSiteLocal(): boolean {
    return this.#isIn('siteLocal');
  }

  get isMulticast(): boolean {
    return this.#isIn('multicast');
  }

  get isReserved(): boolean {
    return this.#isIn('reserved');
  }

  get isUnspecified(): boolean {
    return (this.ipv4Mapped ?? this).value === 0n;
  }

  get isPrivate(): boolean {
    return this.#isIn('private') && !this.#isIn('reachable');
  }

  get isGlobal(): boolean {
    return !this.isPrivate && !this.#isIn('shared');
  }

  /** Without `::` and with leading zeros. */
  get exploded(): string {
    if (this.version === 6) return this.#hex().replace(/.{4}(?!$)/g, '$&:');
    return Buffer.from(this.#hex(), 'hex').join('.');
  }

  /** The name of the PTR record. */
  get reversePointer(): string {
    if (this.version === 4) return `${this.exploded.split('.').reverse().join('.')}.in-addr.arpa`;
    return `${[...this.#hex()].reverse().join('.')}.ip6.arpa`;
  }

  toString(): string {
    if (this.version === 4) return this.exploded;
    const mapped = this.ipv4Mapped;
    const compressed = mapped ? `::ffff:${mapped}` : new URL(`http://[${this.exploded}]`).hostname.slice(1, -1);
    return this.scope === undefined ? compressed : `${compressed}%${this.scope}`;
  }

  #hex(): string {
    return this.value.toString(16).padStart(BITS[this.version] / 4, '0');
  }

  #isIn(kind: keyof typeof BLOCKS): boolean {
    parsedBlocks[kind] ??= BLOCKS[kind].split(' ').flatMap((block) => parseNetwork(block) ?? []);
    const address = this.ipv4Mapped ?? this;
    return parsedBlocks[kind].some((network) => network.contains(address));
  }
}

export class IpNetwork {
  /** The first address. */
  readonly address: IpAddress;
  readonly prefixLength: number;
  readonly size: bigint;

  /** The network of that length around `member`. */
  constructor(member: IpAddress, prefixLength: number) {
    this.prefixLength = prefixLength;
    this.size = 1n << BigInt(BITS[member.version] - prefixLength);
    this.address = new IpAddress(member.version, member.value - (member.value % this.size));
  }

  get version(): IpVersion {
    return this.address.version;
  }

  get netmask(): IpAddress {
    return new IpAddress(this.version, (1n << BigInt(BITS[this.version])) - this.size);
  }

  get hostmask(): IpAddress {
    return new IpAddress(this.version, this.size - 1n);
  }

  get broadcast(): IpAddress {
    return new IpAddress(this.version, this.address.value + this.size - 1n);
  }

  contains({ version, value }: IpAddress): boolean {
    return version === this.version && value >= this.address.value && value - this.address.value < this.size;
  }

  /** The addresses that can be given to hosts. Check `size` before collecting them. */
  *hosts(): Generator<IpAddress> {
    const reserved = this.size > 2n ? 1n : 0n;
    const last = this.broadcast.value - (this.version === 4 ? reserved : 0n);
    for (let value = this.address.value + reserved; value <= last; value++) yield new IpAddress(this.version, value);
  }

  toString(): string {
    return `${this.address}/${this.prefixLength}`;
  }
}

function ipv4Value(text: string): number {
  let value = 0;
  let octet = 0;
  // A subnet target reads every address of a fleet, and splitting takes several times as long as this.
  for (let at = 0; at < text.length; at++) {
    if (text[at] === '.') {
      value = (value + octet) * 256;
      octet = 0;
    } else octet = octet * 10 + text.charCodeAt(at) - 48;
  }
  return value + octet;
}

function ipv6Digits(groups: string): string {
  const digitsOf = (group: string): string =>
    group.includes('.') ? ipv4Value(group).toString(16).padStart(8, '0') : group.padStart(4, '0');
  return groups === '' ? '' : groups.split(':').map(digitsOf).join('');
}

/** As Python's `ip_address`, with `undefined` for text that is no address. */
export function parseAddress(text: string): IpAddress | undefined {
  if (isIPv4(text)) return new IpAddress(4, BigInt(ipv4Value(text)));
  const [, address = '', scope] = /^([^%]*)(?:%([^%/]+))?$/.exec(text) ?? [];
  if (isIP(address) !== 6) return undefined;
  const [head = '', tail = ''] = address.split('::').map(ipv6Digits);
  return new IpAddress(6, BigInt(`0x${head.padEnd(32 - tail.length, '0')}${tail}`), scope);
}

function parsePrefix(text: string, version: IpVersion): number | undefined {
  if (/^\d+$/.test(text)) return Number(text) <= BITS[version] ? Number(text) : undefined;
  if (version === 6 || !isIPv4(text)) return undefined;
  const mask = ipv4Value(text).toString(2).padStart(32, '0');
  const [, netmask, hostmask] = /^(?:(1*)0*|(0*)1*)$/.exec(mask) ?? [];
  return (netmask ?? hostmask)?.length;
}

/** As Python's `ip_interface`: an address, with a prefix length, a netmask or a hostmask after an optional `/`. */
export function parseInterface(text: string): { address: IpAddress; network: IpNetwork } | undefined {
  const [host = '', prefix, extra] = text.split('/', 3);
  const address = parseAddress(host);
  if (!address || extra !== undefined) return undefined;
  const length = prefix === undefined ? BITS[address.version] : parsePrefix(prefix, address.version);
  return length === undefined ? undefined : { address, network: new IpNetwork(address, length) };
}

/** As Python's `ip_network`. Unless `strict` is off, an address with host bits set is no network. */
export function parseNetwork(text: string, { strict = true } = {}): IpNetwork | undefined {
  const parsed = parseInterface(text);
  return strict && parsed?.address.value !== parsed?.network.address.value ? undefined : parsed?.network;
}
