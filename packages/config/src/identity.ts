import { mkdir } from 'node:fs/promises';
import { hostname, networkInterfaces } from 'node:os';
import { dirname, join } from 'node:path';
import { errorCode, runProcess, writeDurably } from '@brine/runtime';
import { Dict, messageOf, repr, truthy, type Value } from '@brine/value';
import { parseAddress } from '@brine/value/ip';
import { readText } from './disk.ts';
import { ConfigError } from './errors.ts';
import type { SettingsOf } from './kinds.ts';
import { DEFAULT_CONFIG_DIR } from './locations.ts';
import { type IDENTITY_OPTIONS, minionId } from './options/minion.ts';
import { readFrom } from './source.ts';

type IdentitySettings = SettingsOf<typeof IDENTITY_OPTIONS> & { root_dir: string };

const NAMES_ANY_MACHINE = /^(localhost|ip6-|ipv6-|127\.\d)/;

/** The names that the host's address resolves back to, or `undefined` if the name service gave no answer. */
async function namesOf(host: string): Promise<string[] | undefined> {
  const { lookup } = await import('node:dns/promises');
  try {
    const { address } = await lookup(host);
    // Node's reverse look-up leaves out aliases, and /etc/hosts often has the full name as one.
    const { stdout } = await runProcess(['getent', 'hosts', address]);
    return stdout.toString().trim().split(/\s+/).slice(1);
  } catch (error) {
    if (errorCode(error) === 'ENOTFOUND') return [];
    if (errorCode(error) === 'EAI_AGAIN') return undefined;
    throw error;
  }
}

/** The id for a host that has none yet, given its name and what that resolves back to. */
export function idFromNames(host: string, names: string[], settings: IdentitySettings): string {
  const addresses = (): string[] =>
    Object.values(networkInterfaces())
      .flatMap((entries) => entries ?? [])
      .flatMap(({ family, address }) => (family === 'IPv4' ? address : []));
  const isOwn = (name: string): boolean => !NAMES_ANY_MACHINE.test(name);
  const fullName = names.find((name) => name.includes('.')) ?? names[0] ?? host;
  const name = [fullName, host].find(isOwn);
  if (name === undefined) return addresses().find(isOwn) ?? 'localhost';
  return trimmed(name, settings);
}

function trimmed(name: string, settings: IdentitySettings): string {
  const id = settings.minion_id_lowercase ? name.toLowerCase() : name;
  const domain = settings.minion_id_remove_domain;
  if (domain === true) return id.replace(/\..*/, '');
  return domain && id.toLowerCase().endsWith(`.${domain.toLowerCase()}`) ? id.slice(0, -domain.length - 1) : id;
}

function readRemembered(file: string): string | undefined {
  const id = readText(file)?.split('\n', 1)[0]?.trim();
  if (!id || id === 'localhost') return undefined;
  return readFrom({ values: new Dict([['the id', id]]), placeOf: () => file }, 'the id', minionId);
}

async function remember(file: string, id: string, notices: string[]): Promise<void> {
  try {
    await mkdir(dirname(file), { recursive: true });
    await writeDurably(file, `${id}\n`, 0o644);
  } catch (error) {
    if (errorCode(error) === undefined) throw error;
    notices.push(`Cannot write ${file}, so the id will follow the host's name: ${messageOf(error)}`);
  }
}

export interface IdRequest {
  /** Whether a new id is written to the `minion_id` file, so that it outlives a renaming. */
  rememberId?: boolean;
  /** Gives what `id_function` returns. A command that runs no function leaves it out, and gets the host's name. */
  runIdFunction?(idFunction: Value): Promise<Value>;
}

async function newId(settings: IdentitySettings, { runIdFunction }: IdRequest, notices: string[]): Promise<string> {
  const { id_function = null } = settings;
  if (truthy(id_function) && runIdFunction) {
    const given = await runIdFunction(id_function);
    const source = { values: new Dict([['its result', given]]), placeOf: () => 'id_function' };
    const id = typeof given === 'string' && readFrom(source, 'its result', minionId);
    if (!id) throw new ConfigError(`id_function: its result must be a name, not ${repr(given)}`);
    return trimmed(id, settings);
  }
  const names = await namesOf(hostname());
  const id = idFromNames(hostname(), names ?? [], settings);
  if (!names) notices.push(`DNS did not answer for this host's name, so the id is ${id}. Set id to choose one.`);
  return id;
}

async function discoverId(settings: IdentitySettings, request: IdRequest, notices: string[]): Promise<string> {
  const file = join(settings.root_dir, DEFAULT_CONFIG_DIR, 'minion_id');
  const remembered = settings.minion_id_caching ? readRemembered(file) : undefined;
  if (remembered) return remembered;
  const id = await newId(settings, request, notices);
  if (request.rememberId && settings.minion_id_caching) await remember(file, id, notices);
  return id;
}

export async function resolveId(settings: IdentitySettings, request: IdRequest, notices: string[]): Promise<string> {
  const id = settings.id || (await discoverId(settings, request, notices));
  const domain = settings.append_domain;
  const isComplete = !domain || id.endsWith(domain) || id.endsWith('.') || (!settings.id && parseAddress(id));
  return isComplete ? id : `${id}.${domain}`;
}
