import type { Load } from '@brine/sdk';
import { DeviceError, type Driver, type Edit, type Facts, type Interface, type Session } from '../driver.ts';
import { NetconfClient } from '../netconf/client.ts';
import {
  childrenOf,
  type Element,
  escapeXml,
  findAll,
  localName,
  parseFragment,
  printChildren,
  textAt,
} from '../netconf/xml.ts';

/** For a device without `set system services netconf ssh`. ncclient does the same, so such fleets exist. */
const NETCONF_COMMAND = 'xml-mode netconf need-trailer';
const SET_COMMAND = /^(set|delete|activate|deactivate|annotate|copy|edit|insert|protect|unprotect|rename|top)(\s|$)/;

/** The format is told from the first statement. */
function loadRequest({ text, replace }: Load): string {
  const first =
    text
      .split('\n')
      .map((line) => line.trim())
      .find((line) => line && !line.startsWith('#')) ?? '';
  // `replace` merges too, and honours the `replace:` tags in the text.
  const action = replace ? 'override' : 'replace';
  if (first.startsWith('<')) {
    const top = parseFragment(text);
    const wrapped = childrenOf(top).every((element) => localName(element) === 'configuration');
    const content = wrapped ? printChildren(top) : `<configuration>${printChildren(top)}</configuration>`;
    return `<load-configuration action="${action}" format="xml">${content}</load-configuration>`;
  }
  if (!SET_COMMAND.test(first)) {
    return `<load-configuration action="${action}" format="text"><configuration-text>${escapeXml(text)}</configuration-text></load-configuration>`;
  }
  if (replace)
    throw new DeviceError('Junos cannot replace a configuration with set commands. Use the text or XML format.');
  return `<load-configuration action="set" format="text"><configuration-set>${escapeXml(text)}</configuration-set></load-configuration>`;
}

const textIn = (reply: Element, name: string): string => findAll(reply, name)[0]?.text.trim() ?? '';

async function beginEdit(client: NetconfClient): Promise<Edit> {
  const end = await client.lock();
  const diff = async (): Promise<string> => {
    const reply = await client.rpc('<get-configuration compare="rollback" rollback="0" format="text"/>');
    if (findAll(reply, 'configuration-information').length === 0)
      throw new DeviceError('The device gave no comparison');
    return textIn(reply, 'configuration-output');
  };
  return {
    async load(load) {
      const errors = textIn(await client.rpc(loadRequest(load)), 'load-error-count');
      if (Number(errors) > 0) throw new DeviceError(`The device counts ${errors} errors in the configuration`);
    },
    diff,
    validate: () => client.rpc('<commit-configuration><check/></commit-configuration>'),
    async commit(revert) {
      const confirmed = revert ? `<confirmed/><confirm-timeout>${revert.seconds / 60}</confirm-timeout>` : '';
      await client.commit(`<commit-configuration>${confirmed}</commit-configuration>`, async () =>
        (await diff()) ? '' : undefined,
      );
      return {};
    },
    end,
  };
}

/** Under the lock, so that nobody else's edits are committed along the way. */
async function commitAfter(client: NetconfClient, request?: string): Promise<void> {
  const edit = await beginEdit(client);
  try {
    if (request) await client.rpc(request);
    await edit.commit();
  } finally {
    // The end of a session frees its lock and drops its candidate.
    await edit.end?.().catch(() => client.basics().close());
  }
}

function describeInterface(entry: Element): Interface {
  const [, speed, unit] = /^(\d+)\s*([mg])bps/i.exec(textAt(entry, 'speed') ?? '') ?? [];
  return {
    is_up: textAt(entry, 'oper-status') === 'up',
    is_enabled: textAt(entry, 'admin-status') === 'up',
    description: textAt(entry, 'description') ?? '',
    mac_address: textAt(entry, 'current-physical-address') ?? '',
    mtu: Number(textAt(entry, 'mtu')) || -1,
    speed: speed ? Number(speed) * (unit?.toLowerCase() === 'g' ? 1000 : 1) : -1,
  };
}

async function readFacts(client: NetconfClient): Promise<Facts> {
  const [software] = findAll(await client.rpc('<get-software-information/>'), 'software-information');
  const inventory = await client.rpcIfAllowed('<get-chassis-inventory/>');
  const terse = await client.rpcIfAllowed('<get-interface-information><terse/></get-interface-information>');
  return {
    os: 'junos',
    os_family: 'junos',
    vendor: 'Juniper',
    hostname: textAt(software, 'host-name'),
    model: textAt(software, 'product-model')?.toUpperCase(),
    os_version:
      textAt(software, 'junos-version') ?? textAt(software, 'package-information', 'comment')?.match(/\[(.*)]/)?.[1],
    serial_number: inventory && textAt(findAll(inventory, 'chassis')[0], 'serial-number'),
    interface_list: terse && findAll(terse, 'physical-interface').map((entry) => textAt(entry, 'name') ?? ''),
  };
}

export const junos: Driver = {
  async connect(settings, environment): Promise<Session> {
    const client = await NetconfClient.open(settings, environment, NETCONF_COMMAND);
    return {
      ...client.basics(),
      ping: () => client.rpcIfAllowed('<get-system-uptime-information/>'),
      facts: () => readFacts(client),
      async interfaces() {
        const entries = findAll(await client.rpc('<get-interface-information/>'), 'physical-interface');
        return Object.fromEntries(entries.map((entry) => [textAt(entry, 'name'), describeInterface(entry)]));
      },
      async cli(commands) {
        const outputs: string[] = [];
        for (const command of commands) {
          outputs.push((await client.rpc(`<command format="text">${escapeXml(command)}</command>`)).text.trim());
        }
        return outputs;
      },
      async config(source) {
        if (source === 'startup') return '';
        const database = source === 'running' ? 'committed' : 'candidate';
        return textIn(
          await client.rpc(`<get-configuration database="${database}" format="text"/>`),
          'configuration-text',
        );
      },
      edit: () => beginEdit(client),
      confirmation: {
        stepSeconds: 60,
        confirm: () => commitAfter(client),
        cancel: () => commitAfter(client, '<load-configuration rollback="1"/>'),
      },
    };
  },
};
