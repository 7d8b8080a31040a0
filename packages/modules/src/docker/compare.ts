// Tells whether a container is what its settings would make. It works that out, as making one to compare with would
// be a change in a dry run.
import { posix } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Json, JsonObject } from './engine.ts';
import { FIELDS, type Section, type Settings } from './settings.ts';

/** Lists which of the daemon's defaults a container overrides, so that it is noticed when such an argument is dropped. */
const OVERRIDES_LABEL = 'brine.overrides';

/** The daemon fills these in or adds to them, by rules and settings that its API does not show. */
const DAEMON_DEFAULTS = new Set([
  'CgroupnsMode',
  'Healthcheck',
  'Hostname',
  'Domainname',
  'IpcMode',
  'Isolation',
  'LogConfig',
  'MacAddress',
  'MemorySwap',
  'Runtime',
  'SecurityOpt',
  'ShmSize',
  'StopTimeout',
  'Ulimits',
]);

/** The daemon drops a limit that the kernel lacks. These are the flags of `docker info` that say so. */
const NEEDS: Record<string, string> = {
  CpuPeriod: 'CpuCfsPeriod',
  CpuQuota: 'CpuCfsQuota',
  CpuShares: 'CPUShares',
  CpusetCpus: 'CPUSet',
  CpusetMems: 'CPUSet',
  Memory: 'MemoryLimit',
  MemorySwap: 'SwapLimit',
  OomKillDisable: 'OomKillDisable',
  PidsLimit: 'PidsLimit',
};

const isObject = (value: Json | undefined): value is JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
const objectOf = (value: Json | undefined): JsonObject => (isObject(value) ? value : {});
const textsOf = (value: Json | undefined): string[] => (Array.isArray(value) ? value.map(String) : []);
const isEmpty = (value: Json | undefined): boolean =>
  !value || (typeof value === 'object' && Object.keys(value).length === 0);

function overridesOf({ Config, HostConfig }: Settings): string[] {
  const names = (name: string, value: Json | undefined): string[] => {
    if (isEmpty(value)) return [];
    if (isObject(value)) return Object.entries(value).flatMap(([key, one]) => names(`${name}.${key}`, one));
    // A list's length shows a lost item, and a label must hold no value, which may be a secret.
    return [Array.isArray(value) ? `${name}[${value.length}]` : name];
  };
  return [...DAEMON_DEFAULTS].flatMap((key) => names(key, Config[key] ?? HostConfig[key]));
}

/** The body of a request to create the container. */
export function creationBody(image: string, settings: Settings): JsonObject {
  const overrides = overridesOf(settings).join(' ') || undefined;
  const Labels = { ...objectOf(settings.Config.Labels), [OVERRIDES_LABEL]: overrides };
  return { ...settings.Config, Labels, Image: image, HostConfig: settings.HostConfig };
}

/** What the daemon makes of `given`, with the image's own settings. */
function withImage(given: JsonObject, image: JsonObject): JsonObject {
  const merged = { ...given };
  for (const key of ['User', 'WorkingDir', 'StopSignal']) merged[key] ||= image[key];
  for (const key of ['Labels', 'ExposedPorts', 'Volumes']) {
    merged[key] = { ...objectOf(image[key]), ...objectOf(given[key]) };
  }
  const variables = [...textsOf(image.Env), ...textsOf(given.Env)];
  merged.Env = [...new Map(variables.map((line) => [line.split('=')[0], line])).values()];
  if (isEmpty(given.Entrypoint) && isEmpty(given.Cmd)) merged.Cmd = image.Cmd;
  merged.Entrypoint ??= image.Entrypoint;
  return merged;
}

const capabilities = (value: Json): Json => textsOf(value).map((name) => name.toUpperCase().replace(/^CAP_/, ''));

/** One spelling for what Docker, its command and Salt each write in their own way. */
const SPELLINGS: Record<string, (value: Json, settings: Settings) => Json> = {
  Binds: (value) => textsOf(value).map((bind) => bind.replace(/:rw$/, '')),
  CapAdd: capabilities,
  CapDrop: capabilities,
  Entrypoint: (value) => (textsOf(value).join('') ? value : null),
  Labels: (value) => Object.fromEntries(Object.entries(objectOf(value)).filter(([key]) => key !== OVERRIDES_LABEL)),
  Links: (value) => textsOf(value).map((link) => link.replace(/^\/(.*):\/.*\//, '$1:')),
  NetworkMode: (value) => (value === 'default' || value === 'bridge' ? null : value),
  PidsLimit: (value) => Math.max(0, Number(value)),
  RestartPolicy: (value) => {
    const { Name, MaximumRetryCount } = objectOf(value);
    return Name && Name !== 'no' ? `${Name}:${MaximumRetryCount ?? 0}` : null;
  },
  // Salt also lists the target of each bind as a volume, to no effect.
  Volumes: (value, { HostConfig }) => {
    const bound = textsOf(HostConfig.Binds).map((bind) => bind.split(':')[1]);
    return Object.keys(objectOf(value)).filter((path) => !bound.includes(path));
  },
  WorkingDir: (value) => posix.resolve('/', String(value)),
};
const UNORDERED = new Set(['Binds', 'CapAdd', 'CapDrop', 'Env', 'ExtraHosts', 'GroupAdd', 'Links', 'Volumes']);

function comparable(settings: Settings, section: Section, key: string): Json {
  const given = settings[section][key];
  const value = given && (SPELLINGS[key] ? SPELLINGS[key](given, settings) : given);
  if (!value || isEmpty(value)) return null;
  return UNORDERED.has(key) ? textsOf(value).sort() : value;
}

function includes(found: Json | undefined, wanted: Json | undefined): boolean {
  if (isEmpty(wanted)) return true;
  if (isObject(wanted)) return Object.entries(wanted).every(([key, one]) => includes(objectOf(found)[key], one));
  if (!Array.isArray(wanted)) return found === wanted;
  return Array.isArray(found) && wanted.every((one) => found.some((other) => isDeepStrictEqual(one, other)));
}

function isDropped(key: string, info: JsonObject): boolean {
  return key === 'MemorySwappiness' ? info.CgroupVersion === '2' : info[NEEDS[key] ?? ''] === false;
}

/** Salt's `{Config: {Env: {old, new}}}`. `image` is the image's `Config`, and `info` the daemon's. */
export function differences(found: Settings, given: Settings, image: JsonObject, info: JsonObject): JsonObject {
  const wanted = { ...given, Config: withImage(given.Config, image) };
  const overrides = overridesOf(given);
  const withdrawn = String(objectOf(found.Config.Labels)[OVERRIDES_LABEL] ?? '')
    .split(' ')
    .filter((name) => !overrides.includes(name))
    .map((name) => name.split(/[.[]/)[0]);
  const changes: Partial<Settings> = {};
  for (const { section, key } of Object.values(FIELDS)) {
    const [old = null, value = null] = [found[section][key], wanted[section][key]];
    const isSame = DAEMON_DEFAULTS.has(key)
      ? includes(old, value) && !withdrawn.includes(key)
      : isDeepStrictEqual(comparable(found, section, key), comparable(wanted, section, key));
    if (!isSame && !isDropped(key, info)) changes[section] = { ...changes[section], [key]: { old, new: value } };
  }
  return changes;
}
