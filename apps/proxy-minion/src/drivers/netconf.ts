import type { ConfigSource } from '@brine/sdk';
import { diffOf } from '../diff.ts';
import {
  DeviceError,
  type Driver,
  type Edit,
  type Facts,
  type Interface,
  type Revert,
  type Session,
} from '../driver.ts';
import { CANDIDATE, NetconfClient } from '../netconf/client.ts';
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

const YANG = 'urn:ietf:params:xml:ns:yang';

async function readConfig(client: NetconfClient, source: ConfigSource): Promise<string> {
  if (source !== 'running' && !client.can(source)) return '';
  return printChildren(
    childrenOf(await client.rpc(`<get-config><source><${source}/></source></get-config>`), 'data')[0],
  );
}

/** One subtree at a time: some devices refuse a whole filter for one name that they do not know. */
async function readState(
  client: NetconfClient,
  module: string,
  name: string,
  inside = '',
): Promise<Element | undefined> {
  const filter = `<${name} xmlns="${YANG}:${module}">${inside}</${name}>`;
  const reply = await client.rpcIfAllowed(`<get><filter type="subtree">${filter}</filter></get>`);
  return reply && findAll(reply, name)[0];
}

async function readInterfaces(client: NetconfClient): Promise<Record<string, Interface> | undefined> {
  const configured = await readState(client, 'ietf-interfaces', 'interfaces');
  // Before RFC 8343, the state had a tree of its own.
  const observed = await readState(client, 'ietf-interfaces', 'interfaces-state');
  if (!configured && !observed) return undefined;
  const byName = new Map<string, Element[]>();
  for (const entry of [...childrenOf(configured, 'interface'), ...childrenOf(observed, 'interface')]) {
    const name = textAt(entry, 'name') ?? '';
    byName.set(name, [...(byName.get(name) ?? []), entry]);
  }
  const describe = (entries: Element[]): Interface => {
    const leaf = (...path: string[]): string | undefined =>
      entries.map((entry) => textAt(entry, ...path)).find(Boolean);
    return {
      is_up: leaf('oper-status') === 'up',
      is_enabled: leaf('enabled') !== 'false',
      description: leaf('description') ?? '',
      mac_address: leaf('phys-address') ?? '',
      mtu: Number(leaf('ipv4', 'mtu') ?? -1),
      speed: Number(leaf('speed') ?? -1e6) / 1e6,
    };
  };
  return Object.fromEntries(Array.from(byName, ([name, entries]) => [name, describe(entries)]));
}

async function readFacts(client: NetconfClient): Promise<Facts> {
  const platform = childrenOf(await readState(client, 'ietf-system', 'system-state', '<platform/>'), 'platform')[0];
  return {
    os: textAt(platform, 'os-name') ?? 'netconf',
    os_version: textAt(platform, 'os-release'),
    model: textAt(platform, 'machine'),
    hostname: textAt(await readState(client, 'ietf-system', 'system', '<hostname/>'), 'hostname'),
    interface_list: Object.keys((await readInterfaces(client)) ?? {}),
  };
}

/** With `persist`, a confirmed commit outlives the session that made it. */
const persists = (client: NetconfClient): boolean => client.can('confirmed-commit:1.1');
const persistId = (id: string): string => `<persist-id>${escapeXml(id)}</persist-id>`;

function commitRequest(revert: Revert | undefined): string {
  if (!revert) return '<commit/>';
  const { id, seconds } = revert;
  return `<commit><confirmed/><confirm-timeout>${seconds}</confirm-timeout><persist>${escapeXml(id)}</persist></commit>`;
}

async function beginEdit(client: NetconfClient): Promise<Edit> {
  if (!client.can('candidate')) throw new DeviceError('The device has no candidate datastore, which changes need');
  const end = await client.lock();
  let running: string | undefined;
  const readRunning = async (): Promise<string> => (running ??= await readConfig(client, 'running'));
  let candidate: string | undefined;
  const readCandidate = async (): Promise<string> => (candidate ??= await readConfig(client, 'candidate'));
  return {
    async load({ text, replace }) {
      const top = parseFragment(text);
      const [first, ...more] = childrenOf(top);
      if (!first && text.trim() && !text.includes('<!--')) throw new DeviceError('The configuration must be XML');
      const content = printChildren(
        first && more.length === 0 && ['config', 'data'].includes(localName(first)) ? first : top,
      );
      candidate = undefined;
      if (replace)
        await client.rpc(`<copy-config>${CANDIDATE}<source><config>${content}</config></source></copy-config>`);
      else await client.rpc(`<edit-config>${CANDIDATE}<config>${content}</config></edit-config>`);
    },
    diff: async () => diffOf(await readRunning(), await readCandidate()),
    // A commit validates by itself, and netconfd loses an edit that is validated and then committed.
    validate: async () => client.can('validate') && client.rpc('<validate><source><candidate/></source></validate>'),
    async commit(revert) {
      const before = await readRunning();
      const wanted = await readCandidate();
      await client.commit(commitRequest(revert), async () => {
        const after = await readConfig(client, 'running');
        return after === wanted ? undefined : diffOf(before, after);
      });
      return {};
    },
    end,
  };
}

export const netconf: Driver = {
  async connect(settings, environment): Promise<Session> {
    const client = await NetconfClient.open(settings, environment);
    const confirmation = {
      confirm: (id: string) => client.rpc(`<commit>${persistId(id)}</commit>`),
      cancel: (id: string) => client.rpc(`<cancel-commit>${persistId(id)}</cancel-commit>`),
      // netconfd does not look at its timer while requests keep coming.
      expire: (id: string) => client.rpcIfAllowed(`<cancel-commit>${persistId(id)}</cancel-commit>`),
    };
    return {
      ...client.basics(),
      facts: () => readFacts(client),
      async interfaces() {
        const found = await readInterfaces(client);
        if (!found) throw new DeviceError('The device shows no interfaces in the model ietf-interfaces');
        return found;
      },
      config: (source) => readConfig(client, source),
      edit: () => beginEdit(client),
      confirmation: persists(client) ? confirmation : undefined,
      async save() {
        if (!client.can('startup')) return undefined;
        const request = '<copy-config><target><startup/></target><source><running/></source></copy-config>';
        return client.rpc(request).then(
          () => undefined,
          (error) => `It was not saved to startup: ${error.message}`,
        );
      },
    };
  },
};
