import { splitWords } from '@brine/sdk/words';
import { dict, toJs } from '@brine/value';
import { expect, it } from 'vitest';
import { buildRule } from './rule.ts';
import { describeTables } from './saved.ts';

it.each([
  [
    { jump: 'ACCEPT', connstate: 'NEW', match: 'state', proto: 'tcp', dport: 22 },
    '-p tcp -m state --state NEW --dport 22 --jump ACCEPT',
  ],
  [{ dports: ['!80', 443], protocol: 'tcp', jump: 'DROP' }, '-p tcp -m multiport ! --dports 80,443 --jump DROP'],
  [
    { 'log-prefix': 'in: ', 'log-level': 4, jump: 'LOG', syn: null },
    '--syn --jump LOG --log-level 4 --log-prefix "in: "',
  ],
  [
    { 'to-destination': '192.0.2.1:80', jump: 'DNAT', d: '192.0.2.2' },
    '-d 192.0.2.2 --jump DNAT --to-destination 192.0.2.1:80',
  ],
  [{ if: 'notebook0', of: 'not eth0' }, '-i notebook0 ! -o eth0'],
])('builds %j', (options, rule) => {
  expect(buildRule(dict(options))).toBe(rule);
});

it('keeps a comment as one word, and reads it back', () => {
  const comment = '-j "the" \\ end';
  const rule = buildRule(dict({ comment }));
  expect(splitWords(rule)).toEqual(['-m', 'comment', '--comment', comment]);
  expect(toJs(describeTables(['*filter', ':INPUT DROP [1:2]', `-A INPUT ${rule}`]))).toMatchObject({
    filter: { INPUT: { policy: 'DROP', rules: [{ match: ['comment'], comment: [comment] }] } },
  });
});
