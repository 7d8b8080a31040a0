import { defineFunction, type ExecutionFunction, type ExecutionModule, type Params, param } from '@brine/sdk';
import { Dict, type Plain } from '@brine/value';
import { unlessInstalled } from '../shared/commands/installed.ts';
import { describeForward, firewallCmd, forwardText, query, readListing, withoutEmptyParts, wordsOf } from './client.ts';

const zone = param.text('The zone. Default: the default zone.').optional();
const permanent = param.flag('Use the permanent configuration, and not the running one.').default(true);
const force_masquerade = param.flag('Switch masquerading on too.').default(false);
const service = param.text('The service.');
const port = param.text('The port, as `22/tcp`.');
const forward = {
  zone,
  src: param.text('The port.'),
  dest: param.text('The port to forward to.'),
  proto: param.text('The protocol.').default('tcp'),
  dstaddr: param.text('The address to forward to.').default(''),
  permanent,
};

const scopeOf = (args: Record<string, unknown>): string[] => [
  ...(args.permanent ? ['--permanent'] : []),
  ...(args.zone ? [`--zone=${args.zone}`] : []),
];
const linesOf = (text: string): string[] => text.split('\n').filter(Boolean);

/** A function that is one call of firewall-cmd. `{name}` in an option stands for that argument. */
function calling(
  doc: string,
  params: Params,
  options: string,
  read: (output: string) => Plain = String,
): ExecutionFunction {
  return defineFunction({
    doc,
    params,
    async run(args, context) {
      if (args.force_masquerade) await firewallCmd(context, ...scopeOf(args), '--add-masquerade');
      const filled = options
        .split(' ')
        .map((option) => option.replace(/\{(\w+)\}/, (_, key: string) => String(args[key])));
      const output = await firewallCmd(context, ...scopeOf(args), ...filled);
      return read(args.restart ? await firewallCmd(context, '--reload') : output);
    },
  });
}

const listing = (what: string, option: string, read: (output: string) => Plain = wordsOf): ExecutionFunction =>
  calling(`Returns a zone's ${what}.`, { zone, permanent }, option, read);

/** `add_THING` and `remove_THING`. */
const editing = (thing: string, params: Params, option: string, scope = ''): Record<string, ExecutionFunction> => ({
  [`add_${thing}`]: calling(`Adds the ${thing.replace('_', ' ')}.`, params, `${scope}--add-${option}`),
  [`remove_${thing}`]: calling(`Removes the ${thing.replace('_', ' ')}.`, params, `${scope}--remove-${option}`),
});

const forwarding = (verb: 'add' | 'remove'): ExecutionFunction =>
  defineFunction({
    doc: `${verb === 'add' ? 'Adds' : 'Removes'} the forwarding of a port.`,
    params: { ...forward, force_masquerade },
    async run(args, context) {
      if (args.force_masquerade) await firewallCmd(context, ...scopeOf(args), '--add-masquerade');
      return firewallCmd(context, ...scopeOf(args), `--${verb}-forward-port=${withoutEmptyParts(forwardText(args))}`);
    },
  });

/** Salt gives `['']` for a setting without values. */
const settingsOf = (text: string): Dict =>
  new Dict(
    Array.from(readListing(text), ([key, values]) => [
      key,
      /^(rich rules|forward-ports)$/.test(key) && values.length > 0 ? values : [values.join(' ')],
    ]),
  );

const zonesOf = (output: string): Dict =>
  new Dict(output.split(/\n+(?=\S)/).map((text) => [text.split('\n')[0] ?? '', settingsOf(text)]));

const restart = param.flag('Reload the rules afterwards.').default(true);
const newZone = { zone: param.text('The zone.'), restart };
const icmp = { zone, icmp: param.text('The ICMP type.'), permanent };
const OF_SERVICE = '--permanent --service={service} ';

/** The argument is called `zone`, but names what is made or removed and not the scope. */
const zoneChange = (doc: string, verb: string): ExecutionFunction => {
  const inner = calling(doc, newZone, `--permanent --${verb}-zone={name}`);
  return { ...inner, run: (args, context) => inner.run({ name: args.zone, restart: args.restart }, context) };
};

export const firewalldFunctions: ExecutionModule = {
  doc: "Reads and changes firewalld's zones and services.",
  unavailable: unlessInstalled('firewall-cmd'),
  functions: {
    version: calling("Returns firewalld's version.", {}, '--version'),
    reload_rules: calling('Makes the permanent configuration the running one.', {}, '--reload'),
    make_permanent: calling('Makes the running configuration the permanent one.', {}, '--runtime-to-permanent'),
    default_zone: calling('Returns the default zone.', {}, '--get-default-zone'),
    set_default_zone: defineFunction({
      doc: 'Sets the default zone.',
      params: { zone: newZone.zone },
      run: (args, context) => firewallCmd(context, `--set-default-zone=${args.zone}`),
    }),
    get_zones: calling('Returns the names of the zones.', { permanent }, '--get-zones', wordsOf),
    get_services: calling('Returns the names of the services.', { permanent }, '--get-services', wordsOf),
    get_icmp_types: calling('Returns the ICMP types.', { permanent }, '--get-icmptypes', wordsOf),
    list_zones: calling('Returns the settings of every zone.', { permanent }, '--list-all-zones', zonesOf),
    new_zone: zoneChange('Adds a zone.', 'new'),
    delete_zone: zoneChange('Removes a zone.', 'delete'),
    new_service: calling('Adds a service.', { name: service, restart }, '--permanent --new-service={name}'),
    delete_service: calling('Removes a service.', { name: service, restart }, '--permanent --delete-service={name}'),
    list_all: listing('settings', '--list-all', zonesOf),
    list_services: listing('services', '--list-services'),
    list_ports: listing('ports', '--list-ports'),
    list_port_fwd: listing('forwarded ports', '--list-forward-ports', (output) => linesOf(output).map(describeForward)),
    list_icmp_block: listing('blocked ICMP types', '--list-icmp-blocks'),
    get_interfaces: listing('interfaces', '--list-interfaces'),
    get_sources: listing('sources', '--list-sources'),
    get_rich_rules: listing('rich rules', '--list-rich-rules', linesOf),
    get_masquerade: defineFunction({
      doc: 'Tells whether a zone masquerades.',
      params: { zone, permanent },
      run: (args, context) => query(context, ...scopeOf(args), '--query-masquerade'),
    }),
    get_service_ports: calling("Returns a service's ports.", { service }, `${OF_SERVICE}--get-ports`, wordsOf),
    get_service_protocols: calling(
      "Returns a service's protocols.",
      { service },
      `${OF_SERVICE}--get-protocols`,
      wordsOf,
    ),
    ...editing('service', { service, zone, permanent }, 'service={service}'),
    ...editing('service_port', { service, port }, 'port={port}', OF_SERVICE),
    ...editing(
      'service_protocol',
      { service, protocol: param.text('The protocol.') },
      'protocol={protocol}',
      OF_SERVICE,
    ),
    ...editing('masquerade', { zone, permanent }, 'masquerade'),
    ...editing('port', { zone, port, permanent, force_masquerade }, 'port={port}'),
    ...editing('interface', { zone, interface: param.text('The interface.'), permanent }, 'interface={interface}'),
    ...editing('source', { zone, source: param.text('The addresses.'), permanent }, 'source={source}'),
    ...editing('rich_rule', { zone, rule: param.text('The rule.'), permanent }, 'rich-rule={rule}'),
    add_port_fwd: forwarding('add'),
    remove_port_fwd: forwarding('remove'),
    block_icmp: calling('Blocks an ICMP type.', icmp, '--add-icmp-block={icmp}'),
    allow_icmp: calling('Stops blocking an ICMP type.', icmp, '--remove-icmp-block={icmp}'),
  },
};
