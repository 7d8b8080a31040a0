import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { type Context, ExecutionError, runChecked } from '@brine/sdk';
import { splitWords } from '@brine/sdk/words';
import { Dict, dict, str } from '@brine/value';
import { compileRegex } from '@brine/value/regex';
import { joinLines, readLines, splitLines } from '../shared/fs/text.ts';
import { overwriteFile } from '../shared/fs/write.ts';
import { type Family, programFor } from './firewall.ts';

const FILES: Record<string, Record<Family, string>> = {
  Debian: { ipv4: '/etc/iptables/rules.v4', ipv6: '/etc/iptables/rules.v6' },
  RedHat: { ipv4: '/etc/sysconfig/iptables', ipv6: '/etc/sysconfig/ip6tables' },
  Arch: { ipv4: '/etc/iptables/iptables.rules', ipv6: '/etc/iptables/ip6tables.rules' },
  Alpine: { ipv4: '/etc/iptables/rules-save', ipv6: '/etc/iptables/rules6-save' },
  Gentoo: { ipv4: '/var/lib/iptables/rules-save', ipv6: '/var/lib/ip6tables/rules-save' },
};
/** The keys that Salt gives to options in a parsed rule. */
const KEYS = new Map(
  Object.entries({
    p: 'protocol',
    s: 'source',
    d: 'destination',
    j: 'jump',
    g: 'goto',
    i: 'in-interface',
    o: 'out-interface',
    f: 'fragment',
    m: 'match',
    sport: 'source_port',
    dport: 'destination_port',
    sports: 'source-ports',
    dports: 'destination-ports',
  }),
);

export function savedFile(context: Context, family: Family): string {
  const system = str(context.grains.get('os_family') ?? 'this system');
  const path = FILES[system]?.[family];
  if (!path) throw new ExecutionError(`It is not known where ${system} keeps its iptables rules. Name the file.`);
  return path;
}

export const runningLines = async (context: Context, family: Family): Promise<string[]> =>
  splitLines(await runChecked(context, [`${programFor(family)}-save`]));

async function linesToSave(context: Context, family: Family): Promise<string[]> {
  const patterns = await context.call('config.option', ['iptables.save_filters', []]);
  const filters = [patterns || []].flat().map((pattern) => compileRegex(str(pattern)));
  return (await runningLines(context, family)).filter((line) => !filters.some((filter) => filter.search(line)));
}

/** Leaving aside dates and counters. */
export async function isSaved(context: Context, family: Family, path: string): Promise<boolean> {
  const essence = (lines: string[]): string =>
    joinLines(lines.filter((line) => /^[^#]/.test(line)).map((line) => line.replace(/ \[\d+:\d+\]$/, '')));
  return essence(await readLines(path)) === essence(await linesToSave(context, family));
}

export async function save(context: Context, family: Family, path: string): Promise<void> {
  const text = joinLines(await linesToSave(context, family));
  mkdirSync(dirname(path), { recursive: true });
  await overwriteFile(context, path, text);
}

function parseRule(words: string[]): Map<string, string[]> {
  const options: { key: string; values: string[] }[] = [];
  for (const [index, word] of words.entries()) {
    const isText = /^--(comment|\w*log-prefix)$/.test(words[index - 1] ?? '');
    const name = isText ? undefined : /^--?([a-z].*)/i.exec(word)?.[1];
    if (name) options.push({ key: KEYS.get(name) ?? name, values: words[index - 1] === '!' ? ['!'] : [] });
    else if (isText || word !== '!') options.at(-1)?.values.push(word);
  }
  const rule = new Map<string, string[]>();
  for (const { key, values } of options) rule.set(key, [...(rule.get(key) ?? []), values.join(' ')]);
  return rule;
}

interface Chain {
  policy: string;
  counts: string[];
  rules: Map<string, string[]>[];
}

/** Reads the format of iptables-save. */
export function parseTables(lines: string[]): Map<string, Map<string, Chain>> {
  const tables = new Map<string, Map<string, Chain>>();
  let chains = new Map<string, Chain>();
  for (const line of lines.map((text) => text.replace(/^\[\d+:\d+\]/, '').trim())) {
    if (line.startsWith('*')) {
      chains = new Map();
      tables.set(line.slice(1), chains);
    } else if (line.startsWith(':')) {
      const [name = '', policy = '-', counts = '[0:0]'] = line.slice(1).split(/\s+/);
      chains.set(name, { policy, counts: counts.slice(1, -1).split(':'), rules: [] });
    } else if (line.startsWith('-A')) {
      const [, name = '', ...words] = splitWords(line);
      chains.get(name)?.rules.push(parseRule(words));
    }
  }
  return tables;
}

export function describeTables(lines: string[]): Dict {
  const describe = ({ policy, counts, rules }: Chain): Dict =>
    dict({
      policy,
      'packet count': counts[0],
      'byte count': counts[1],
      rules: rules.map((rule) => new Dict(rule)),
      rules_comment: new Dict(
        rules.filter((rule) => rule.has('comment')).map((rule) => [rule.get('comment')?.[0] ?? '', new Dict(rule)]),
      ),
    });
  const describeAll = (chains: Map<string, Chain>): Dict =>
    new Dict(Array.from(chains, ([name, chain]) => [name, describe(chain)]));
  return new Dict(Array.from(parseTables(lines), ([table, chains]) => [table, describeAll(chains)]));
}
