import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { loadMasterConfig } from '@brine/config';
import { dict, toJs } from '@brine/value';
import { expect, it, onTestFinished } from 'vitest';
import { readInventory } from './ansible.ts';
import { Roster } from './roster.ts';

async function rosterOf(files: Record<string, string>) {
  const configDir = mkdtempSync(join(tmpdir(), 'brine-'));
  onTestFinished(() => rmSync(configDir, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(configDir, name)), { recursive: true });
    writeFileSync(join(configDir, name), text.replaceAll('@ROOT@', configDir));
  }
  const roster = await Roster.load(await loadMasterConfig({ configDir }), () => {});
  return (target = '*', type = 'glob') => roster.match(target, type).hosts;
}

it("renders a flat roster, and puts a host's keys over roster_defaults over the options", async () => {
  const match = await rosterOf({
    master: 'ssh_user: a\nssh_port: 1\nroster_defaults: {port: 2, sudo: True}\nssh_list_nodegroups: {ends: "web0,101"}',
    'count.jinja': '{% set count = 2 %}',
    roster: `\ufeff{% from 'count.jinja' import count %}{% for n in range(count) %}\r\nweb{{ n }}: 10.0.0.{{ n }}\r\n{% endfor %}\r\n101: {port: 3, sudo: False}`,
  });
  expect(match()).toMatchObject([
    { id: 'web0', address: '10.0.0.0', user: 'a', port: '2', sudo: {} },
    { id: 'web1' },
    { id: '101', address: '101', port: '3', sudo: undefined },
  ]);
  expect(match('ends', 'nodegroup').map(({ id }) => id)).toEqual(['web0', '101']);
  expect(() => match('G@os:Debian', 'compound')).toThrow("only the roster's ids");
});

it('refuses a bad key of a targeted host only, and does not show its value', async () => {
  const match = await rosterOf({ roster: 'good: x\nflag: {host: -x}\nword: {passwd: [hidden]}' });
  expect(match('good')).toHaveLength(1);
  expect(() => match('flag')).toThrow("'host' of 'flag' must be a name or an address");
  expect(() => match('word')).toThrow(/^In the roster, 'passwd' of 'word' must be text$/);
});

it('reads a umask as it is meant, and refuses one that could be either', async () => {
  const umasks = ['0077', '63', '0022', '18', '0027', '23', '0', "'0037'", '0o027'];
  const roster = umasks.map((umask, at) => `good${at}: {cmd_umask: ${umask}}`).join('\n');
  const match = await rosterOf({ roster: `${roster}\nodd: {cmd_umask: 0037}\nbad: {cmd_umask: '089'}` });
  expect(match('good*').map(({ umask }) => umask)).toEqual([0o77, 0o77, 0o22, 0o22, 0o27, 0o27, 0, 0o37, 0o27]);
  for (const id of ['odd', 'bad']) expect(() => match(id)).toThrow('must be octal digits in quotes');
});

it('reads a folder', async () => {
  const match = await rosterOf({
    master: 'roster: dir\nroster_domain: example.com',
    'roster.d/a': '',
    'roster.d/b': 'host: 10.0.0.{{ 1 + 1 }}',
    'roster.d/.b.swp': '{{',
  });
  expect(match().map(({ address }) => address)).toEqual(['a.example.com', '10.0.0.2']);
});

it("takes the names of ssh's configuration, and leaves the user to it", async () => {
  const match = await rosterOf({
    master: 'roster: sshconfig\nssh_config_file: "@ROOT@/config"',
    config: 'Include @ROOT@/more/*.conf\nHost a "b" # c\n  HostName x\nhost=d *.e !f\n',
    'more/1.conf': 'Host g\r\n',
  });
  expect(match().map(({ id, user }) => [id, user])).toEqual(['g', 'a', 'b', 'd'].map((id) => [id, undefined]));
});

it("reads Ansible's inventory, with groups within groups", () => {
  const hosts = readInventory(
    dict({
      _meta: { hostvars: { a: { ansible_host: '10.0.0.1', ansible_become: true, http_port: 80 } } },
      all: { children: ['web', 'ungrouped'] },
      web: { hosts: ['a'] },
      ungrouped: { hosts: ['b'] },
    }),
  );
  expect(toJs(hosts)).toEqual({
    a: { host: '10.0.0.1', sudo: true, groups: ['all', 'web'], minion_opts: { http_port: 80 } },
    b: { groups: ['all', 'ungrouped'], minion_opts: {} },
  });
});
