import { existsSync } from 'node:fs';
import { runProcess, which } from '@brine/runtime';
import { Dict, dict, isDict, str, traverse, type Value } from '@brine/value';
import { parseJson } from '@brine/value/json';
import { RosterError } from './host.ts';

/** The roster's key for each of Ansible's variables. Of two for one key, the later wins. */
const KEYS = new Map<Value, string>(
  Object.entries({
    host: ['ansible_ssh_host', 'ansible_host'],
    port: ['ansible_ssh_port', 'ansible_port'],
    user: ['ansible_ssh_user', 'ansible_user'],
    passwd: ['ansible_ssh_pass', 'ansible_password'],
    priv: ['ansible_private_key_file', 'ansible_ssh_private_key_file'],
    sudo: ['ansible_sudo', 'ansible_become'],
    sudo_user: ['ansible_become_user'],
    sudo_password: ['ansible_sudo_pass', 'ansible_become_pass', 'ansible_become_password'],
  }).flatMap(([key, names]) => names.map((name): [string, string] => [name, key])),
);

/** From what `ansible-inventory --list` prints. As in Salt, a host's other variables become its minion options. */
export function readInventory(inventory: Dict): Dict {
  const list = (group: string, key: string): string[] => [traverse(inventory, [group, key]) ?? []].flat().map(str);
  const groups = new Map<string, Set<string>>();
  for (const name of [...inventory.keys()].map(str)) {
    const within = new Set([name]);
    for (const group of within) {
      for (const child of list(group, 'children')) within.add(child);
      for (const host of list(group, 'hosts')) groups.set(host, (groups.get(host) ?? new Set()).add(name));
    }
  }
  const hosts = new Dict();
  for (const [id, names] of groups) {
    const found = traverse(inventory, ['_meta', 'hostvars', id]) ?? null;
    const variables = isDict(found) ? found : new Dict();
    const entry = dict({
      groups: [...names],
      minion_opts: new Dict([...variables].filter(([name]) => !KEYS.has(name))),
    });
    for (const [name, key] of KEYS) if (variables.has(name)) entry.set(key, variables.get(name) ?? null);
    hosts.set(id, entry);
  }
  return hosts;
}

/** Ansible reads its own formats, plugins and vaults. */
export async function hostsOfInventory(path: string): Promise<Dict> {
  if (!existsSync(path)) throw new RosterError(`The inventory ${path} does not exist. Name it with --roster-file.`);
  const program = which('ansible-inventory');
  if (!program) throw new RosterError('The roster ansible needs ansible-inventory, which is not installed');
  // It would otherwise take a file that it cannot read for an empty one.
  const env = { ...process.env, ANSIBLE_INVENTORY_UNPARSED_FAILED: 'true' };
  const { code, stdout, stderr } = await runProcess([program, '--list', '--inventory', path], {
    env,
    pipes: 'separate',
  });
  const inventory = code === 0 ? parseJson(stdout.toString()) : null;
  if (!isDict(inventory)) throw new RosterError(`ansible-inventory cannot read ${path}: ${stderr.toString().trim()}`);
  return readInventory(inventory);
}
