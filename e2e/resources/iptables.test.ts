import { expect, it } from 'vitest';
import { describeInSandbox } from '../support/sandbox.ts';

const probe = 'iptables -S';

describeInSandbox('iptables', { programs: ['iptables'] }, (box) => {
  it('builds a firewall, and saves it', async () => {
    const { applied } = await box.converge(
      `WEB: iptables.chain_present
known: {iptables.append: [chain: INPUT, match: conntrack, ctstate: 'RELATED,ESTABLISHED', jump: ACCEPT]}
web: {iptables.append: [chain: INPUT, jump: WEB, proto: tcp, dport: 80, source: '! 192.0.2.0/24']}
first: {iptables.insert: [chain: INPUT, position: 1, if: lo, target: ACCEPT]}
several: {iptables.append: [chain: WEB, rules: [{name: a, source: 192.0.2.1, jump: DROP}, {name: b, jump: ACCEPT}]]}
policy: {iptables.set_policy: [chain: FORWARD, policy: DROP, save: true]}`,
      { probe },
    );
    expect(applied.map(({ changes }) => changes.locale)).toEqual([
      'WEB',
      'known',
      'web',
      'first',
      ['a', 'b'],
      'policy',
    ]);
    expect(applied.flatMap(({ warnings }) => warnings ?? [])).toEqual([]);
    expect((await box.sh('grep -e ^-A -e FORWARD /etc/iptables/rules.v4')).split('\n')).toEqual([
      ':FORWARD DROP [0:0]',
      '-A INPUT -i lo -j ACCEPT',
      '-A INPUT -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT',
      '-A INPUT ! -s 192.0.2.0/24 -p tcp -m tcp --dport 80 -j WEB',
      '-A WEB -s 192.0.2.1/32 -j DROP',
      '-A WEB -j ACCEPT',
    ]);
    expect((await box.call('iptables.get_rules')).filter.INPUT.rules[2]).toEqual({
      source: ['! 192.0.2.0/24'],
      protocol: ['tcp'],
      match: ['tcp'],
      destination_port: ['80'],
      jump: ['WEB'],
    });
  });

  it('says why a rule is refused, and does not empty a chain that it cannot delete', async () => {
    const before = await box.sh(probe);
    const results = await box.apply(
      'bad: {iptables.delete: [chain: INPUT, proto: tcp, dport: 99999, jump: DROP]}\nWEB: iptables.chain_absent\nINPUT: iptables.chain_absent',
    );
    expect(results).toMatchObject(
      ['99999', 'this rule leads to it', 'built in'].map((text) => ({
        result: false,
        comment: expect.stringContaining(text),
      })),
    );
    expect(await box.sh(probe)).toBe(before);
  });

  it('takes options of matches and targets, other tables and IPv6', async () => {
    await box.converge(
      `nat: {iptables.append: [table: nat, chain: PREROUTING, proto: tcp, dport: 80, jump: DNAT, to-destination: '192.0.2.1:8080']}
note: {iptables.append: [chain: OUTPUT, connstate: NEW, proto: tcp, dports: [1, 2], comment: 'a "b" c', jump: LOG, log-prefix: 'out: ']}
six: {iptables.append: [family: ipv6, chain: INPUT, source: '2001:db8::1', jump: DROP, save: true]}`,
      { probe: 'iptables -t nat -S; ip6tables -S' },
    );
    expect(await box.sh('iptables -t nat -S')).toContain('-j DNAT --to-destination 192.0.2.1:8080');
    expect(await box.sh(probe)).toContain(
      '--dports 1,2 -m comment --comment "a \\"b\\" c" -j LOG --log-prefix "out: "',
    );
    expect(await box.read('/etc/iptables/rules.v6')).toContain('-A INPUT -s 2001:db8::1/128 -j DROP');
  });

  it('passes over a position or a family that Salt passes over', async () => {
    const rule = 'chain: OUTPUT, proto: tcp, dport: 23, jump: REJECT, position: last';
    await box.converge(`telnet: {iptables.append: [${rule}, family: inet]}`, { probe });
    const results = await box.apply(`there: {iptables.insert: [${rule}]}
gone: {iptables.delete: [${rule}]}
nowhere: {iptables.insert: [${rule}]}
unclear: {iptables.append: [${rule}, family: IPv6]}`);
    expect(results.map(({ result }) => result)).toEqual([true, true, false, false]);
    expect(await box.sh(probe)).not.toContain('--dport 23');
  });

  it('takes it down again', async () => {
    await box.converge(
      `web: {iptables.delete: [chain: INPUT, jump: WEB, proto: tcp, dport: 80, source: not 192.0.2.0/24]}
WEB: iptables.chain_absent
rest: iptables.flush`,
      { probe },
    );
    expect(await box.sh(probe)).toBe('-P INPUT ACCEPT\n-P FORWARD DROP\n-P OUTPUT ACCEPT');
  });
});
