import { readFile } from 'node:fs/promises';
import { decodeSource, decryptData, mergeByStrategy, renderData } from '@brine/render';
import { type Context, callMember, ExecutionError } from '@brine/sdk';
import { Dict, dict, isDict, str, traverse, truthy, type Value } from '@brine/value';
import { assign, assignment, readVariable } from '../environ/variables.ts';
import { attempt } from '../shared/fs/errors.ts';

interface Driver {
  /** None for a missing key. */
  get(context: Context, key: string, profile: Dict): Promise<Value>;
  set?(context: Context, key: string, value: Value, profile: Dict): Promise<Value>;
  /** Whether there was such a key. */
  delete?(context: Context, key: string): Promise<boolean>;
}

const env: Driver = {
  get: async (_, key) => readVariable(key) ?? null,
  // As in Salt, a variable that is set keeps its value.
  async set(context, key, value) {
    if (readVariable(key) === undefined) await assign(context, [assignment(key, str(value), false)]);
    return readVariable(key) ?? null;
  },
  async delete(context, key) {
    const wasSet = readVariable(key) !== undefined;
    await assign(context, [assignment(key, false, true)]);
    return wasSet;
  },
};

const yaml: Driver = {
  async get(context, key, profile) {
    const given = profile.get('merge');
    const merging = isDict(given) ? given : new Dict();
    const strategy = str(merging.get('strategy') ?? 'smart');
    const mergeLists = truthy(merging.get('merge_lists'));
    let merged = new Dict();
    for (const path of [profile.get('files') ?? []].flat().map(str)) {
      const text = decodeSource(await attempt(`Cannot read the sdb file ${path}`, () => readFile(path)), path);
      const { data } = await renderData(context, { text, path, saltenv: context.saltenv, pipeline: 'yaml' });
      if (!isDict(data)) throw new ExecutionError(`The sdb file ${path} must hold a mapping`);
      merged = mergeByStrategy(merged, data, strategy, { mergeLists });
    }
    const value = traverse(merged, key) ?? null;
    return truthy(profile.get('gpg')) ? decryptData(context, value, 'gpg') : value;
  },
};

const vault: Driver = {
  get: async (context, key) => (await import('../vault/sdb.ts')).getFromVault(context, key),
  set: async (...given) => (await import('../vault/sdb.ts')).setInVault(...given),
};

const DRIVERS = new Map(Object.entries({ env, vault, yaml }));

async function libraryDriver(context: Context, name: string, profile: Dict): Promise<Driver> {
  const module = await context.extensions.library('sdb', name, context);
  if (!module) {
    const advice = await context.extensions.advice('sdb', name);
    throw new ExecutionError(`There is no sdb driver '${name}'. Brine has ${[...DRIVERS.keys()].join(', ')}.${advice}`);
  }
  context.secrets.addNamed(profile);
  const call = (member: string, args: Value[]): Promise<Value> =>
    callMember(module, member, args, context, dict({ profile }));
  return {
    get: (_, key) => call('get', [key]),
    set: (_, key, value) => call('set', [key, value]),
    delete: async (_, key) => truthy(await call('delete', [key])),
  };
}

export const isSdbAddress = (value: Value): value is `sdb://${string}` =>
  typeof value === 'string' && value.startsWith('sdb://');

export interface SdbEntry {
  get(): Promise<Value>;
  set(value: Value): Promise<Value>;
  delete(): Promise<boolean>;
}

/** What `sdb://PROFILE/KEY` names. A profile is an option, or else a top-level pillar key. */
export async function sdbEntry(context: Context, address: string): Promise<SdbEntry> {
  const [, name, key] = /^sdb:\/\/([^/]+)\/(.+)$/s.exec(address) ?? [];
  if (!name || !key) throw new ExecutionError(`'${address}' does not have the form sdb://PROFILE/KEY`);
  const profile = context.opts.get(name) ?? (await context.pillar()).get(name);
  if (!isDict(profile) || !profile.has('driver')) {
    throw new ExecutionError(`There is no sdb profile '${name}', with a driver, in the options or the pillar`);
  }
  const driverName = str(profile.get('driver') ?? null);
  const driver = DRIVERS.get(driverName) ?? (await libraryDriver(context, driverName, profile));
  const readOnly = (): never => {
    throw new ExecutionError(`The sdb driver '${driverName}' can only read`);
  };
  return {
    async get() {
      const value = await driver.get(context, key, profile);
      context.secrets.add(value);
      return value;
    },
    set: (value) => (driver.set ?? readOnly)(context, key, value, profile),
    delete: () => (driver.delete ?? readOnly)(context, key),
  };
}

/** What an `sdb://` address stands for. Any other value stands for itself. */
export async function resolveSdb(context: Context, value: Value): Promise<Value> {
  return isSdbAddress(value) ? (await sdbEntry(context, value)).get() : value;
}
