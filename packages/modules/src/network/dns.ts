import { lookup, Resolver } from 'node:dns/promises';
import { isIP } from 'node:net';
import { errorCode } from '@brine/runtime';
import { defineFunction, ExecutionError, type ExecutionFunction, type ExecutionModule, param } from '@brine/sdk';
import { messageOf, str, truthy } from '@brine/value';
import type { IpVersion } from '@brine/value/ip';

const NO_SUCH_RECORD = new Set(['ENOTFOUND', 'ENODATA']);

/** The server as `setServers` takes it: an address, with a port if one was given. */
async function serverAddress(server: string): Promise<string> {
  if (isIP(server.replace(/^\[(.*)\]:\d+$|^([^:]*):\d+$/, '$1$2'))) return server;
  try {
    return (await lookup(server)).address;
  } catch (cause) {
    throw new ExecutionError(`Cannot find the name server ${server}: ${messageOf(cause)}`, { cause });
  }
}

async function resolverFor(server: string | undefined): Promise<Resolver> {
  const resolver = new Resolver({ timeout: 3000, tries: 2 });
  if (server !== undefined) resolver.setServers([await serverAddress(server)]);
  return resolver;
}

/** No records only if the server says that there are none. */
async function answerOf<T>(host: string, server: string | undefined, query: Promise<T[]>): Promise<T[]> {
  try {
    return await query;
  } catch (cause) {
    const code = errorCode(cause);
    if (code === undefined) throw cause;
    if (NO_SUCH_RECORD.has(code)) return [];
    throw new ExecutionError(`Cannot look up ${host}${server ? ` at ${server}` : ''}: ${code}`, { cause });
  }
}

const askDns = async <T>(
  host: string,
  server: string | undefined,
  ask: (dns: Resolver) => Promise<T[]>,
): Promise<T[]> => answerOf(host, server, ask(await resolverFor(server)));

const addressesOf = (host: string, version: IpVersion, server: string | undefined): Promise<string[]> =>
  askDns(host, server, (dns) => (version === 4 ? dns.resolve4(host) : dns.resolve6(host)));

async function askSystem(host: string, family: IpVersion): Promise<string[]> {
  return [...new Set((await lookup(host, { family, all: true })).map(({ address }) => address))];
}

const nameserver = param.text('The server to ask: a name, an address, or address:port.').optional();

function addressLookup(version: IpVersion, source: 'dns' | 'system'): ExecutionFunction {
  const how = source === 'dns' ? 'DNS alone is asked.' : 'Without a name server, /etc/hosts counts too.';
  return defineFunction({
    doc: `The IPv${version} addresses of a name. ${how} A server that fails or is silent is an error, not an empty list.`,
    params: {
      host: param.text('The name.'),
      nameserver,
    },
    run: ({ host, nameserver }) =>
      source === 'dns' || nameserver
        ? addressesOf(host, version, nameserver)
        : answerOf(host, undefined, askSystem(host, version)),
  });
}

const A = addressLookup(4, 'dns');
const AAAA = addressLookup(6, 'dns');

const domain = param.text('The domain.');
const resolve = param.flag('Give IPv4 addresses in place of names.');

const MX = defineFunction({
  doc: 'The mail servers of a domain, each as its preference and its name.',
  params: { domain, resolve: resolve.default(false), nameserver },
  async run({ domain, resolve, nameserver }) {
    const records = await askDns(domain, nameserver, (dns) => dns.resolveMx(domain));
    const shown = records.map(async ({ priority, exchange }) => {
      const [server] = resolve ? await addressesOf(exchange, 4, nameserver) : [`${exchange}.`];
      if (!server) throw new ExecutionError(`The mail server '${exchange}' of ${domain} has no IPv4 address`);
      return [String(priority), server];
    });
    return Promise.all(shown);
  },
});

const NS = defineFunction({
  doc: 'The name servers of a domain.',
  params: { domain, resolve: resolve.default(true), nameserver },
  async run({ domain, resolve, nameserver }) {
    const names = await askDns(domain, nameserver, (dns) => dns.resolveNs(domain));
    if (!resolve) return names.map((name) => `${name}.`);
    return (await Promise.all(names.map((name) => addressesOf(name, 4, nameserver)))).flat();
  },
});

const TXT = defineFunction({
  doc: 'The text records of a name, each part in double quotes as dig prints it.',
  params: { host: param.text('The name.'), nameserver },
  async run({ host, nameserver }) {
    const records = await askDns(host, nameserver, (dns) => dns.resolveTxt(host));
    return records.map((parts) => parts.map((part) => `"${part.replace(/["\\]/g, '\\$&')}"`).join(' '));
  },
});

const PTR = defineFunction({
  doc: 'The names of an address.',
  params: { host: param.text('The address.'), nameserver },
  async run({ host, nameserver }, context) {
    const pointer = str(await context.call('network.reverse_ip', [host]));
    return (await askDns(host, nameserver, (dns) => dns.resolvePtr(pointer))).map((name) => `${name}.`);
  },
});

export const digFunctions: ExecutionModule = {
  doc: 'DNS queries. The dig program is not needed.',
  onDevice: true,
  functions: { A, a: A, AAAA, aaaa: AAAA, MX, mx: MX, NS, ns: NS, PTR, ptr: PTR, TXT },
};

export const dnsutilFunctions: ExecutionModule = {
  doc: 'Name look-ups, and serial numbers for zone files.',
  onDevice: true,
  functions: {
    A: addressLookup(4, 'system'),
    AAAA: addressLookup(6, 'system'),
    MX,
    NS,
    serial: defineFunction({
      doc: 'A serial number of the form YYYYMMDDnn, kept in a grain.',
      params: {
        zone: param.text('The zone, where each has a number of its own.').default(''),
        update: param.flag('Advance the number, and store it.').default(false),
      },
      async run({ zone, update }, context) {
        const grain = zone ? `dnsserial_${zone}` : 'dnsserial';
        const stored = context.grains.get(grain) ?? '';
        const now = new Date();
        const firstOfToday = String(now.getFullYear() * 1e6 + (now.getMonth() + 1) * 1e4 + now.getDate() * 100 + 1);
        if (!update) return truthy(stored) ? stored : firstOfToday;
        if (!/^\d*$/.test(str(stored))) throw new ExecutionError(`The grain ${grain} does not hold a serial number`);
        const next = String(Math.max(Number(str(stored)) + 1, Number(firstOfToday)));
        await context.call('grains.setval', [grain, next]);
        return next;
      },
    }),
  },
};
