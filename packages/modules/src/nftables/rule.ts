// A rule from Salt's keywords.
import { ArgumentError, param } from '@brine/sdk';
import { type Dict, str } from '@brine/value';
import { familyOf } from './nft.ts';

export const ruleParam = param.keywords(
  'The rule: `if`, `of`, `proto`, `connstate`, `icmp-type`, `pkttype`, `counter`, `source`, `destination`, `dport`, `sport`, `dports`, `sports`, `jump`, `to-port`, `to-source`, `to-destination` and `reject-with`.',
);

/** Salt's examples have them, from iptables, and they mean nothing here. */
const IGNORED = ['match', 'state', 'comment'];

export function buildRule(keywords: Dict, family: string): string {
  const left = keywords.copy();
  const take = (...names: string[]): string | undefined => {
    const value = names.map((name) => left.get(name)).find((one) => one !== undefined && one !== null && one !== false);
    for (const name of names) left.delete(name);
    return value === undefined ? undefined : [value].flat().map(str).join(', ');
  };
  const part = (spell: (value: string) => string, ...names: string[]): string[] => {
    const value = take(...names);
    return value === undefined ? [] : [spell(value)];
  };
  const proto = take('proto', 'protocol');
  const ports = (side: string): string[] =>
    part((value) => `${proto ?? 'th'} ${side} { ${value.replaceAll(':', '-')} }`, side, `${side}s`);
  const address = (side: string) => (value: string) => {
    const version = value.includes(':') || familyOf(family) === 'ip6' ? 'ip6' : 'ip';
    return `${version} ${side} ${value.includes(',') && !value.includes('{') ? `{ ${value} }` : value}`;
  };
  const transport = [...ports('dport'), ...ports('sport')];
  const icmp = part((value) => `${familyOf(family) === 'ip6' ? 'icmpv6' : 'icmp'} type { ${value} }`, 'icmp-type');
  const parts = [
    ...part((value) => `meta iifname ${value}`, 'if'),
    ...part((value) => `meta oifname ${value}`, 'of'),
    ...part((value) => `ct state { ${value} }`, 'connstate'),
    ...icmp,
    ...part((value) => `meta pkttype { ${value} }`, 'pkttype'),
    ...part(() => 'counter', 'counter'),
    ...part(address('saddr'), 'saddr', 'source'),
    ...part(address('daddr'), 'daddr', 'destination'),
    ...transport,
    ...(proto && transport.length + icmp.length === 0 ? [`meta l4proto ${proto}`] : []),
    ...part(String, 'jump', 'target', 'j'),
    ...part((value) => `redirect to ${value}`, 'redirect-to', 'to-port', 'to-ports'),
    ...part(String, 'to-source'),
    ...part(String, 'to-destination'),
    ...part((value) => `reject with ${value}`, 'reject-with'),
  ];
  take(...IGNORED);
  // A match that is left out would make the rule wider than its author meant.
  if (left.size > 0) throw new ArgumentError(`A rule cannot have: ${Array.from(left.keys(), str).join(', ')}`);
  return parts.join(' ');
}
