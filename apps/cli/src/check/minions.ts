import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { readSaltCache } from '@brine/cache/salt-cache';
import { tryMaster } from '@brine/command/master';
import type { MasterConfig } from '@brine/config';
import { decodeSource } from '@brine/render';
import { Secrets, unlessMissing } from '@brine/runtime';
import type { CompiledPillar } from '@brine/sdk';
import { BrineError, Dict, isDict, messageOf, str, type Value } from '@brine/value';
import { CodecError } from '@brine/value/codec';
import { parseYaml } from '@brine/value/yaml';

/** Grains by id. `undefined` for a minion whose grains are not known. */
export type Minions = Map<string, Dict | undefined>;

export async function readMapping(path: string): Promise<Dict> {
  let data: Value;
  try {
    data = parseYaml(decodeSource(await readFile(path), path)) ?? new Dict();
  } catch (cause) {
    throw new BrineError(`Cannot read ${path}: ${messageOf(cause)}`, { cause });
  }
  if (!isDict(data)) throw new BrineError(`${path} must hold a mapping, in YAML or JSON`);
  return data;
}

const grainsIn = (value: Value | undefined): Dict | undefined => (isDict(value) && value.size > 0 ? value : undefined);

/** Reads what `salt '*' grains.items` prints, where a minion that did not answer has a message in place of grains. */
export const minionsIn = (byId: Dict): Minions =>
  new Map(Array.from(byId, ([id, grains]) => [str(id), grainsIn(grains)]));

/** One damaged file leaves one minion unchecked. */
const cachedOf = (cachedir: string, id: string): Promise<Record<string, Dict | undefined> | undefined> =>
  readSaltCache(cachedir, id).catch((error) => (error instanceof CodecError ? undefined : Promise.reject(error)));

/** Salt does not say which of a pillar's values it has decrypted, so each of them is a secret. */
export function pillarFromSalt(data: Dict): CompiledPillar {
  const secrets = new Secrets();
  secrets.add(data);
  return { data, secrets: secrets.list() };
}

export async function lastPillarOf({ settings }: MasterConfig, id: string): Promise<CompiledPillar | undefined> {
  const pillar = (await cachedOf(settings.cachedir, id))?.pillar;
  return pillar && !pillar.has('_errors') ? pillarFromSalt(pillar) : undefined;
}

async function fromSaltCache({ settings }: MasterConfig): Promise<Minions> {
  const minions: Minions = new Map();
  for (const id of (await unlessMissing(readdir(join(settings.pki_dir, 'minions')))) ?? []) {
    if (id.startsWith('.')) continue;
    minions.set(id, grainsIn((await cachedOf(settings.cachedir, id))?.grains));
  }
  return minions;
}

/** The accepted minions of a running Brine master, or else those that a Salt master has left on disk. */
export async function knownMinions(config: MasterConfig): Promise<Minions> {
  const client = await tryMaster(config);
  if (!client) return fromSaltCache(config);
  const call = { fun: 'cache.grains', args: ['*'], kwargs: new Dict() };
  const { value } = await client.master.ask('runner.run', { call }).finally(client.close);
  return minionsIn(isDict(value) ? value : new Dict());
}
