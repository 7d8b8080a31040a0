import type { PlainRecord } from '@brine/value';
import type { Interface } from './interfaces.ts';
import { type Machine, wordsByLine } from './machine.ts';

/** getent exits with 2 for a name that nobody knows. Unlike Node's own look-up, it can be stopped when DNS is silent. */
const askNameService = async (machine: Machine, database: string, key: string): Promise<string[][]> =>
  wordsByLine((await machine.ask(['getent', database, '--', key], [0, 2])) ?? '');

export function nameGrains(fqdn: string, addresses: string[] = []): PlainRecord {
  const [host, ...domain] = fqdn.split('.');
  const distinct = [...new Set(addresses)];
  return {
    fqdn,
    host,
    domain: domain.join('.'),
    fqdn_ip4: distinct.filter((address) => !address.includes(':')),
    fqdn_ip6: distinct.filter((address) => address.includes(':')),
  };
}

/** The canonical name and its addresses: from /etc/hosts if that knows the host, as it mostly does. */
export async function resolvedNameGrains(machine: Machine, hostname: string): Promise<PlainRecord> {
  const hosts = machine.rows('/etc/hosts');
  const linesFor = (wanted: string): string[][] =>
    hosts.filter((row) => row.slice(1).some((name) => name.toLowerCase() === wanted.toLowerCase()));
  const addressesOf = (rows: string[][]): string[] => rows.map(([address = '']) => address);
  const canonical = linesFor(hostname)[0]?.[1];
  if (canonical) return nameGrains(canonical, addressesOf(linesFor(canonical)));
  const answers = await askNameService(machine, 'ahosts', hostname);
  return nameGrains(answers[0]?.[2] ?? hostname, addressesOf(answers));
}

/** The names that the machine's own addresses resolve back to. */
export async function reverseNames(machine: Machine, interfaces: Interface[]): Promise<string[]> {
  const addresses = interfaces.filter(({ name }) => name !== 'lo').flatMap(({ addresses }) => addresses);
  const routable = new Set(addresses.filter(({ scope }) => scope !== 'link').map(({ address }) => address));
  const answers = await Promise.all(Array.from(routable, (address) => askNameService(machine, 'hosts', address)));
  const names = answers
    .flat()
    .flatMap(([, name = '', ...aliases]) => [name, ...aliases.filter((alias) => alias.includes('.'))]);
  return [...new Set(names)].sort();
}
