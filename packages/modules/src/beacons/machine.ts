import { readFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { basename } from 'node:path';
import { ArgumentError, type Beacon, param } from '@brine/sdk';
import { Dict, dict, equals, isDict, messageOf, str, traverse, truthy, type Value } from '@brine/value';
import { compileRegex } from '@brine/value/regex';
import { namesIn } from '../shared/fs/paths.ts';
import { listProcesses } from '../shared/proc/processes.ts';
import { matchInTime, readSettings } from './settings.ts';

const USUAL_STATUS = { loadavg: 'all', cpustats: 'all', meminfo: 'all', vmstats: 'all', time: 'all' };

function pick(data: Value, fields: Value[]): Value {
  if (fields.includes('all')) return data;
  const found = (field: Value): Value | undefined => (isDict(data) ? data.get(field) : traverse(data, str(field)));
  const unknown = fields.find((field) => found(field) === undefined);
  if (unknown !== undefined) return `Status beacon is incorrectly configured: '${str(unknown)}'`;
  return new Dict(fields.map((field) => [field, found(field) ?? null]));
}

export const status: Beacon = {
  async open(settings, opening) {
    const wanted = settings.size > 0 ? settings : dict(USUAL_STATUS);
    for (const name of wanted.keys()) {
      if (!(await opening.functions.has(`status.${str(name)}`, opening)))
        throw new ArgumentError(`There is no function status.${str(name)}`);
    }
    return {
      async poll(context) {
        const data = new Dict();
        for (const [name, fields] of wanted) {
          data.set(
            name,
            await context.call(`status.${str(name)}`).then((all) => pick(all, [fields].flat()), messageOf),
          );
        }
        return [{ tag: new Date().toISOString().replace('Z', '000'), data }];
      },
    };
  },
};

export const ps: Beacon = {
  open(settings, opening) {
    const params = { processes: param.dict('Names, each with `running` or `stopped`: when to fire.') };
    const { processes } = readSettings(opening, 'the ps beacon', params, settings);
    return {
      async poll() {
        // The kernel cuts a name at 15 bytes.
        const names = new Set(
          listProcesses().flatMap(({ name, argv: [program = ''] }) => [
            name,
            ...(name.length === 15 ? [basename(program)] : []),
          ]),
        );
        return [...processes].flatMap(([name, when]) => {
          if (names.has(str(name)) !== (when === 'running')) return [];
          return new Dict([[name, when === 'running' ? 'Running' : when === 'stopped' && 'Stopped']]);
        });
      },
    };
  },
};

export const pkg: Beacon = {
  open(settings, opening) {
    const params = {
      pkgs: param.texts('The packages.'),
      refresh: param.flag('Refresh the package index at each look.').default(false),
    };
    const { pkgs, refresh } = readSettings(opening, 'the pkg beacon', params, settings);
    const last = new Map<string, string>();
    return {
      async poll(context) {
        context.facts.clear();
        if (refresh) await context.call('pkg.refresh_db');
        const seen = [];
        for (const name of pkgs) {
          const installed = await context.call('pkg.version', [name]);
          const newer = truthy(installed) ? await context.call('pkg.latest_version', [name], { refresh: false }) : '';
          const state = truthy(installed) ? 'installed' : 'not-installed';
          seen.push({ pkg: name, version: newer || installed || null, status: newer ? 'upgrade' : state });
        }
        const events = seen.filter((event) => (last.get(event.pkg) ?? event.status) !== event.status);
        for (const event of seen) last.set(event.pkg, event.status);
        return events;
      },
    };
  },
};

const INTERFACES = '/sys/class/net';
const PROMISCUOUS = 0x100;

/** None for what the kernel does not tell, such as the carrier of an interface that is down. */
function attribute(name: string, file: string): string | number | null {
  try {
    const text = readFileSync(`${INTERFACES}/${name}/${file}`, 'utf8').trim();
    return /^(0x[\da-f]+|\d+)$/.test(text) ? Number(text) : text;
  } catch {
    return null;
  }
}

const FILES = {
  index: 'ifindex',
  txqlen: 'tx_queue_len',
  linkmode: 'link_mode',
  ifi_type: 'type',
  group: 'netdev_group',
};
const SAME_NAME = ['address', 'broadcast', 'carrier', 'carrier_changes', 'flags', 'mtu'].map((name) => [name, name]);
const ATTRIBUTES = new Map<string, (name: string) => Value>([
  ...[...Object.entries(FILES), ...SAME_NAME].map(
    ([key = '', file = '']) => [key, (name: string) => attribute(name, file)] as const,
  ),
  ['ifname', (name) => name],
  ['operstate', (name) => str(attribute(name, 'operstate')).toUpperCase()],
  ['promiscuity', (name) => Math.sign(Number(attribute(name, 'flags')) & PROMISCUOUS)],
  [
    'ipaddr',
    (name) => (networkInterfaces()[name] ?? []).map(({ address, cidr }) => [address, Number(cidr?.split('/')[1])]),
  ],
]);

const NETWORK = {
  interfaces: param.dict('Names or patterns, each with the attributes to watch. One may have an `onvalue`.'),
  coalesce: param.flag('Report all interfaces in one event.').default(false),
};

export const networkSettings: Beacon = {
  open(settings, opening) {
    const { interfaces, coalesce } = readSettings(opening, 'the network_settings beacon', NETWORK, settings);
    const watches = Array.from(interfaces, ([key, attributes]) => {
      if (isDict(attributes) && [...attributes.keys()].every((name) => ATTRIBUTES.has(str(name)))) {
        return { key: str(key), pattern: compileRegex(str(key)), attributes };
      }
      throw new ArgumentError(
        `The interface ${str(key)} needs a mapping with some of: ${[...ATTRIBUTES.keys()].join(', ')}`,
      );
    });
    let last: Map<string, Value> | undefined;
    return {
      async poll() {
        const names = namesIn(INTERFACES);
        const now = new Map<string, Value>();
        const changes = new Map<string, Dict>();
        for (const { key, pattern, attributes } of watches) {
          for (const name of names.includes(key)
            ? [key]
            : matchInTime(() => names.filter((one) => pattern.search(one)))) {
            for (const [field, own] of attributes) {
              const value = ATTRIBUTES.get(str(field))?.(name) ?? null;
              const place = `${name}/${str(field)}`;
              now.set(place, value);
              if (!last || equals(value, last.get(place) ?? null) || !equals(value, traverse(own, 'onvalue') ?? value))
                continue;
              changes.set(name, (changes.get(name) ?? new Dict()).set(field, value));
            }
          }
        }
        last = now;
        if (coalesce && changes.size > 0) return [{ tag: 'result', changes: new Dict(changes) }];
        return Array.from(changes, ([name, change]) => ({ tag: name, interface: name, change }));
      },
    };
  },
};
