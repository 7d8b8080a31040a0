import {
  type Context,
  defineState,
  ExecutionError,
  type Plan,
  param,
  type StateModule,
  type Step,
  settled,
  steps,
} from '@brine/sdk';
import { splitWords } from '@brine/sdk/words';
import type { Plain, PlainRecord } from '@brine/value';
import { predicting } from '../shared/commands/prerequisites.ts';
import { firewallCmd, forwardText, query, readForward, readListing, withoutEmptyParts, wordsOf } from './client.ts';

interface List {
  /** Its key in the changes. */
  key: string;
  /** What follows `--add-` and `--remove-`. */
  option: string;
  found: string[] | undefined;
  wanted: string[];
  prune: boolean;
  canonical?(item: string): string;
  shown?(item: string): Plain;
}

/** firewalld quotes the values of a rule, and puts its parts and their attributes in an order of its own. */
function canonicalRule(rule: string): string {
  const parts: string[][] = [];
  for (const word of splitWords(rule)) {
    if (/^(family|priority)=/.test(word)) parts[0]?.push(word);
    else if (word.includes('=') || /^(not|limit)$/i.test(word)) parts.at(-1)?.push(word.replace(/^NOT$/, 'not'));
    else parts.push([word]);
  }
  return parts
    .map((part) => part.sort().join(' '))
    .sort()
    .join('\n');
}

function forwardOf(text: string): string {
  const [src, dest, proto, ...address] = text.split(':');
  if (!src || dest === undefined || !proto)
    throw new ExecutionError(`'${text}' is not port:to_port:protocol[:address]`);
  return forwardText({ src, dest, proto, dstaddr: address.join(':') });
}

function describeForwarding(text: string): Plain {
  const { src, dest, proto, dstaddr } = readForward(text);
  return { srcport: src, destport: dest, protocol: proto, destaddr: dstaddr };
}

function step(context: Context, what: string, changes: PlainRecord, ...commands: string[][]): Step {
  const act = async (): Promise<void> => {
    for (const options of commands) await firewallCmd(context, ...options);
  };
  return { expected: `To be changed: ${what}`, done: `Changed: ${what}`, changes, act };
}

async function listSteps(context: Context, scope: string[], list: List): Promise<Step[]> {
  const { key, option, found = [], wanted, prune, canonical = String, shown = String } = list;
  const [have, want] = [new Set(found.map(canonical)), new Set(wanted.map(canonical))];
  const flag = (verb: string, item: string): string => `--${verb}-${option}=${withoutEmptyParts(item)}`;
  const extra = prune ? found.filter((item) => !want.has(canonical(item))) : [];
  const missing: string[] = [];
  for (const item of new Set(wanted.filter((one) => !have.has(canonical(one))))) {
    // A port may lie within a range that is open, or have a name.
    const mayBeCovered = option === 'port' && found.length > 0 && extra.length === 0;
    if (!(mayBeCovered && (await query(context, ...scope, flag('query', item))))) missing.push(item);
  }
  // One call each: given several, firewall-cmd succeeds if any of them does.
  const commands = [...extra.map((item) => flag('remove', item)), ...missing.map((item) => flag('add', item))];
  if (commands.length === 0) return [];
  const after = prune ? wanted : [...found, ...missing];
  const changes = { [key]: { old: found.map(shown), new: after.map(shown) } };
  return [step(context, key, changes, ...commands.map((command) => [...scope, command]))];
}

/** Changes go to the permanent configuration, which is then loaded. `afterwards` needs it loaded. */
function planChanges(context: Context, name: string, permanent: Step[], afterwards: Step[] = []): Plan {
  if (permanent.length + afterwards.length === 0) return settled(`'${name}' is already in the desired state.`);
  const reload = step(context, 'the running rules', {}, ['--reload']);
  return steps([...permanent, ...(permanent.length > 0 ? [reload] : []), ...afterwards]);
}

async function readOrCreate(
  context: Context,
  kind: 'zone' | 'service',
  name: string,
): Promise<[Map<string, string[]>, Step[]]> {
  const all = wordsOf(await firewallCmd(context, '--permanent', `--get-${kind}s`));
  if (all.includes(name)) return [readListing(await firewallCmd(context, '--permanent', `--info-${kind}=${name}`)), []];
  return [
    new Map(),
    [
      step(context, `the new ${kind} ${name}`, { [name]: { old: all, new: name } }, [
        '--permanent',
        `--new-${kind}=${name}`,
      ]),
    ],
  ];
}

const list = (doc: string) => param.texts(doc).default([]).unlessEmpty();
const prune = param.flag('Remove all others.').default(false);

export const firewalldStates: StateModule = {
  doc: "Keeps firewalld's zones and services.",
  functions: predicting((name) => `Configuration for '${name}' will change`, {
    present: defineState({
      doc: 'Makes sure that a zone has these settings, now and permanently.',
      params: {
        name: param.text('The zone.'),
        block_icmp: list('ICMP types to block.'),
        prune_block_icmp: prune,
        default: param.flag('Make it the default zone.').default(false),
        masquerade: param.flag('Masquerade what leaves through it. Default: as it is.').optional(),
        ports: list('Ports to open, as `22/tcp`.'),
        prune_ports: prune,
        port_fwd: list('Ports to forward, as `port:to_port:protocol[:address]`.'),
        prune_port_fwd: prune,
        services: list('Services to allow.'),
        prune_services: prune,
        interfaces: list('Its interfaces.'),
        prune_interfaces: prune,
        sources: list('Its source addresses.'),
        prune_sources: prune,
        rich_rules: list('Rich rules.'),
        prune_rich_rules: prune,
      },
      async plan(args, context) {
        const { name, masquerade } = args;
        const scope = ['--permanent', `--zone=${name}`];
        const [zone, due] = await readOrCreate(context, 'zone', name);
        const lists: List[] = [
          {
            key: 'icmp_types',
            option: 'icmp-block',
            found: zone.get('icmp-blocks'),
            wanted: args.block_icmp,
            prune: args.prune_block_icmp,
          },
          { key: 'ports', option: 'port', found: zone.get('ports'), wanted: args.ports, prune: args.prune_ports },
          {
            key: 'port_fwd',
            option: 'forward-port',
            found: zone.get('forward-ports'),
            wanted: args.port_fwd.map(forwardOf),
            prune: args.prune_port_fwd,
            shown: describeForwarding,
          },
          {
            key: 'services',
            option: 'service',
            found: zone.get('services'),
            wanted: args.services,
            prune: args.prune_services,
          },
          {
            key: 'interfaces',
            option: 'interface',
            found: zone.get('interfaces'),
            wanted: args.interfaces,
            prune: args.prune_interfaces,
          },
          {
            key: 'sources',
            option: 'source',
            found: zone.get('sources'),
            wanted: args.sources,
            prune: args.prune_sources,
          },
          {
            key: 'rich_rules',
            option: 'rich-rule',
            found: zone.get('rich rules'),
            wanted: args.rich_rules,
            prune: args.prune_rich_rules,
            canonical: canonicalRule,
          },
        ];
        for (const one of lists) due.push(...(await listSteps(context, scope, one)));
        if (masquerade !== undefined && masquerade !== (zone.get('masquerade')?.[0] === 'yes')) {
          const changes = {
            masquerade: { old: !masquerade, new: `Masquerading successfully ${masquerade ? 'set' : 'disabled'}.` },
          };
          due.push(
            step(context, 'masquerade', changes, [...scope, masquerade ? '--add-masquerade' : '--remove-masquerade']),
          );
        }
        const old = args.default ? await firewallCmd(context, '--get-default-zone') : name;
        const makeDefault = step(context, 'the default zone', { default: { old, new: name } }, [
          `--set-default-zone=${name}`,
        ]);
        return planChanges(context, name, due, old === name ? [] : [makeDefault]);
      },
    }),
    service: defineState({
      doc: 'Makes sure that a service has just these ports and protocols.',
      params: {
        name: param.text('The service.'),
        ports: list('Its ports, as `22/tcp`.'),
        protocols: list('Its protocols.'),
      },
      async plan(args, context) {
        const scope = ['--permanent', `--service=${args.name}`];
        const [service, due] = await readOrCreate(context, 'service', args.name);
        for (const [key, option] of [
          ['ports', 'port'],
          ['protocols', 'protocol'],
        ] as const) {
          due.push(
            ...(await listSteps(context, scope, {
              key,
              option,
              found: service.get(key),
              wanted: args[key],
              prune: true,
            })),
          );
        }
        return planChanges(context, args.name, due);
      },
    }),
  }),
};
