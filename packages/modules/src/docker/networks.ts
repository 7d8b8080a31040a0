import { isDeepStrictEqual } from 'node:util';
import { type Args, type Context, param } from '@brine/sdk';
import { Dict, str, type Value } from '@brine/value';
import { get, type Json, type JsonObject, path, post } from './engine.ts';
import * as input from './input.ts';

/** A container's place in a network. */
export type Endpoint = {
  Aliases?: string[] | null | undefined;
  Links?: string[] | null | undefined;
  DriverOpts?: Record<string, string> | null | undefined;
  IPAMConfig?: {
    IPv4Address?: string | undefined;
    IPv6Address?: string | undefined;
    LinkLocalIPs?: string[] | undefined;
  } | null;
};
export type Endpoints = Map<string, Endpoint>;

type Pool = { Subnet?: string | undefined } & JsonObject;
export type Network = JsonObject & {
  Id: string;
  Name: string;
  IPAM: { Driver: string; Options: JsonObject | null; Config: Pool[] | null };
};

export const inspectNetwork = (context: Context, name: string): Promise<Network> =>
  get(context, path`/networks/${name}`);

export const connect = (context: Context, Container: string, network: string, endpoint: Endpoint): Promise<unknown> =>
  post(context, path`/networks/${network}/connect`, { body: { Container, EndpointConfig: endpoint } });

export const disconnect = (context: Context, Container: string, network: string): Promise<unknown> =>
  post(context, path`/networks/${network}/disconnect`, { body: { Container } });

/** Reads the named settings with `read`, which gets them through `take`, and refuses any that it left. */
function readAll<T>(value: Value, read: (take: <V>(name: string, as: (one: Value) => V) => V | undefined) => T): T {
  const given = new Dict(input.pairs(value ?? []));
  const result = read((name, as) => {
    const one = given.get(name) ?? null;
    given.delete(name);
    return one === null ? undefined : as(one);
  });
  if (given.size > 0) input.refuse(`without the unknown setting '${Array.from(given.keys(), str).join("', '")}'`);
  return result;
}

export const readEndpoint = (value: Value): Endpoint =>
  readAll(value, (take) => ({
    Aliases: take('aliases', input.words),
    Links: take('links', input.links),
    DriverOpts: take('driver_opt', input.optionMap),
    IPAMConfig: {
      IPv4Address: take('ipv4_address', str),
      IPv6Address: take('ipv6_address', str),
      LinkLocalIPs: take('link_local_ips', input.words),
    },
  }));

export const endpointsParam = param
  .custom(
    'list',
    'All of its networks, each with any of `aliases`, `links`, `ipv4_address`, `ipv6_address` and `link_local_ips`.',
    (value): Endpoints => new Map(input.pairs(value, '=', null).map(([name, one]) => [name, readEndpoint(one)])),
  )
  .optional();

/** What was asked for, without what Docker adds: older versions make the start of the container's id an alias. */
export function chosenSettings({ Aliases, Links, DriverOpts, IPAMConfig }: Endpoint, id: string): Endpoint {
  const aliases = (Aliases ?? []).filter((alias) => alias !== id.slice(0, 12));
  const addresses = Object.entries(IPAMConfig ?? {}).filter(([, address]) => address?.length);
  return {
    Aliases: aliases.length > 0 ? aliases.sort() : null,
    Links: Links?.length ? Links.toSorted() : null,
    DriverOpts: Object.keys(DriverOpts ?? {}).length > 0 ? DriverOpts : null,
    IPAMConfig: addresses.length > 0 ? Object.fromEntries(addresses) : null,
  };
}

/** `{key: {old, new}}` for each key of `wanted` that differs. */
export function changedKeys(found: JsonObject, wanted: JsonObject): JsonObject {
  const changed = Object.keys(wanted).filter((key) => !isDeepStrictEqual(found[key] ?? null, wanted[key] ?? null));
  return Object.fromEntries(changed.map((key) => [key, { old: found[key] ?? null, new: wanted[key] ?? null }]));
}

const readPool = (value: Value): Pool =>
  readAll(value, (take) => ({
    Subnet: take('subnet', str),
    IPRange: take('iprange', str),
    Gateway: take('gateway', str),
    AuxiliaryAddresses: take('aux_addresses', input.textMap),
  }));

export const networkParams = {
  driver: param.text('The driver.').default('bridge'),
  driver_opts: input.optionsParam('Options of the driver.').alias('driver_opt', 'options'),
  check_duplicate: param.ignored('Names are always unique.'),
  internal: param.flag('Cut it off from the outside.').default(false),
  labels: input.labelsParam,
  enable_ipv6: param.flag('Give it IPv6.').optional().alias('ipv6'),
  attachable: param.flag('Let containers join a swarm network.').default(false),
  ingress: param.flag("Make it the swarm's routing mesh.").default(false),
  scope: param.text('`local`, `global` or `swarm`.').optional(),
  ipam_driver: param.text('The driver that hands out addresses.').default('default'),
  ipam_opts: input.optionsParam('Options of that driver.'),
  ipam_pools: param
    .custom('list', 'Several pools, each with the four arguments below.', (value) => input.items(value).map(readPool))
    .optional(),
  subnet: param.text('The subnet.').optional(),
  iprange: param.text('The part of it that containers get.').optional(),
  gateway: param.text('The gateway.').optional(),
  aux_addresses: input.optionsParam('Addresses to keep free, by name.').alias('aux_address'),
  other: input.otherParam,
};

export function networkBody(Name: string, args: Args<typeof networkParams>): JsonObject & Pick<Network, 'IPAM'> {
  input.refuseOthers(args.other);
  const pool = {
    Subnet: args.subnet,
    IPRange: args.iprange,
    Gateway: args.gateway,
    AuxiliaryAddresses: args.aux_addresses,
  };
  const pools = [...(Object.values(pool).some(Boolean) ? [pool] : []), ...(args.ipam_pools ?? [])];
  return {
    Name,
    CheckDuplicate: true,
    Driver: args.driver,
    Options: args.driver_opts ?? {},
    Internal: args.internal,
    Labels: args.labels ?? {},
    EnableIPv6: args.enable_ipv6,
    Attachable: args.attachable,
    Ingress: args.ingress,
    Scope: args.scope,
    IPAM: { Driver: args.ipam_driver, Options: args.ipam_opts ?? {}, Config: pools },
  };
}

/** Options that Docker writes by itself. */
const AUTOMATIC_OPTION = /^com\.docker\.network\.(enable_ipv[46]|driver\.overlay\.vxlanid_list)$/;

export function networkDifferences(found: Network, body: ReturnType<typeof networkBody>): JsonObject {
  const { Name, CheckDuplicate, IPAM, ...plain } = body;
  const automatic = Object.entries(found.Options ?? {}).filter(([key]) => AUTOMATIC_OPTION.test(key));
  const changes = changedKeys(
    { ...found, Labels: found.Labels ?? {}, Options: found.Options ?? {} },
    {
      ...plain,
      Options: { ...Object.fromEntries(automatic), ...(plain.Options as JsonObject) },
      EnableIPv6: plain.EnableIPv6 ?? found.EnableIPv6,
      Scope: plain.Scope ?? found.Scope,
    },
  );
  const [pools, wantedPools] = [found.IPAM.Config ?? [], IPAM.Config ?? []];
  const isMet = (pool: Pool): boolean =>
    pools.some((one) => Object.entries(pool).every(([key, value]) => !value || isDeepStrictEqual(one[key], value)));
  const Config: Json = wantedPools.every(isMet) ? pools : wantedPools;
  const ipam = changedKeys({ ...found.IPAM, Options: found.IPAM.Options ?? {}, Config: pools }, { ...IPAM, Config });
  return Object.keys(ipam).length > 0 ? { ...changes, IPAM: ipam } : changes;
}
