// Salt takes most of Docker's settings as text, as a list or as a mapping. These read them into the API's forms.
import { ArgumentError, type Param, param } from '@brine/sdk';
import { type Dict, isDict, str, toJs, type Value } from '@brine/value';
import type { Json, JsonObject } from './engine.ts';

export function refuse(wanted: string): never {
  throw new ArgumentError(`must be ${wanted}`);
}

export function items(value: Value): Value[] {
  if (Array.isArray(value)) return value;
  if (typeof value !== 'string') return [value];
  return value
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean);
}

export const words = (value: Value): string[] => items(value).map(str);

/** From a mapping, a list of mappings, or `key=value` texts. A text without `=` has the value `bare`, if one is given. */
export function pairs(value: Value, separator = '=', bare?: Value): [string, Value][] {
  return items(value).flatMap((item): [string, Value][] => {
    if (isDict(item)) return Array.from(item, ([key, one]) => [str(key), one]);
    const [key = '', ...rest] = str(item).split(separator);
    if (rest.length > 0) return [[key, rest.join(separator)]];
    return bare === undefined ? refuse(`a mapping, or a list of key${separator}value`) : [[key, bare]];
  });
}

export const textMap = (value: Value, bare?: string): Record<string, string> =>
  Object.fromEntries(pairs(value, '=', bare).map(([key, one]) => [key, str(one)]));

/** Docker reads only the lower-case words as booleans. */
export const optionMap = (value: Value): Record<string, string> =>
  Object.fromEntries(pairs(value).map(([key, one]) => [key, typeof one === 'boolean' ? String(one) : str(one)]));

export const optionsParam = (doc: string): Param<Record<string, string> | undefined> =>
  param.custom('mapping', doc, optionMap).optional();

export const labelsParam = param.custom('mapping', 'Labels.', (value) => textMap(value, '')).optional();

function integer(value: Value | undefined): number {
  return /^-?\d+$/.test(str(value ?? '')) ? Number(value) : refuse('made of whole numbers');
}

export function bytes(value: Value): number {
  const [, number, unit = ''] = /^(-?\d+(?:\.\d+)?)([kmgt]?)b?$/i.exec(str(value)) ?? refuse('a size such as 512M');
  return Math.trunc(Number(number) * 1024 ** ['', 'k', 'm', 'g', 't'].indexOf(unit.toLowerCase()));
}

function portRange(text: string): number[] {
  const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(text) ?? refuse(`made of ports, which '${text}' is not`);
  const [start, end] = [Number(first), Number(last)];
  if (start > end || end > 65535) refuse(`made of ports up to 65535, in rising ranges, not '${text}'`);
  return Array.from({ length: end - start + 1 }, (_, index) => start + index);
}

export function containerPorts(text: string): string[] {
  const [range = '', protocol = 'tcp'] = text.split('/');
  return portRange(range).map((port) => `${port}/${protocol.toLowerCase()}`);
}

export const setOf = (keys: string[]): JsonObject => Object.fromEntries(keys.map((key) => [key, {}]));

/** The texts `[[ip:]host:]container[/protocol]` for docker-py's mapping from a container's port to the host's. */
function bindingTexts(bindings: Dict): string[] {
  return Array.from(bindings).flatMap(([port, hosts]) => {
    const isAddress = (one: Value): boolean => Array.isArray(one) && /[.:]/.test(str(one[0] ?? ''));
    const hostText = (one: Value): string =>
      Array.isArray(one) ? `${str(one[0] ?? '')}:${str(one[1] ?? '')}` : str(one ?? '');
    return (Array.isArray(hosts) && !isAddress(hosts) ? hosts : [hosts]).map((one) => `${hostText(one)}:${str(port)}`);
  });
}

export function portBindings(value: Value): JsonObject {
  const bindings: Record<string, Json[]> = {};
  for (const text of items(value).flatMap((item) => (isDict(item) ? bindingTexts(item) : [str(item)]))) {
    const parts = text.split(':');
    const inside = containerPorts(parts.pop() ?? '');
    const host = parts.pop() ?? '';
    const outside = host ? portRange(host).map(String) : [];
    // One port of the container may take any free port of a range.
    if (host && inside.length > 1 && outside.length !== inside.length) refuse(`ranges of one length, not '${text}'`);
    inside.forEach((port, index) => {
      bindings[port] ??= [];
      const HostPort = inside.length === 1 ? host : (outside[index] ?? '');
      bindings[port].push({ HostIp: parts.join(':').replace(/^\[|\]$/g, ''), HostPort });
    });
  }
  return bindings;
}

export function binds(value: Value): string[] {
  if (!isDict(value)) return words(value);
  return Array.from(value, ([source, target]) => {
    if (!isDict(target)) return `${str(source)}:${str(target)}:rw`;
    const mode = target.get('mode') ?? (target.get('ro') ? 'ro' : 'rw');
    return `${str(source)}:${str(target.get('bind') ?? refuse("a mapping with 'bind' for each path"))}:${str(mode)}`;
  });
}

export function restartPolicy(value: Value): Json {
  if (isDict(value)) return toJs(value) as Json;
  // YAML reads a bare `no` as False.
  const [Name, count = '0'] = str(value || 'no').split(':');
  return { Name, MaximumRetryCount: integer(count) };
}

export const ulimits = (value: Value): Json =>
  items(value).map((item) => {
    if (isDict(item)) return apiKeys(item);
    const [Name, soft, hard = soft] = str(item).split(/[=:]/);
    return { Name, Soft: integer(soft), Hard: integer(hard) };
  });

export const devices = (value: Value): Json =>
  words(value).map((text) => {
    const [PathOnHost, PathInContainer = PathOnHost, CgroupPermissions = 'rwm'] = text.split(':');
    return { PathOnHost, PathInContainer, CgroupPermissions };
  });

/** `/dev/sda:1mb`, for the limits of a block device. */
export const perDevice =
  (key: string) =>
  (value: Value): Json =>
    items(value).map((item) => {
      if (isDict(item)) return apiKeys(item);
      const [, Path, amount = ''] = /^(.+):(.+)$/.exec(str(item)) ?? refuse('a list of path:amount');
      return { Path, [key]: bytes(amount) };
    });

/** The API's `StartPeriod` for `start_period`. */
export function apiKeys(value: Value): JsonObject {
  const pascal = (key: string): string => key.replace(/(?:^|_)(.)/g, (_, first: string) => first.toUpperCase());
  return Object.fromEntries(pairs(value).map(([key, one]) => [pascal(key), toJs(one) as Json]));
}

export function healthcheck(value: Value): Json {
  const check = apiKeys(value);
  return typeof check.Test === 'string' ? { ...check, Test: ['CMD-SHELL', check.Test] } : check;
}

export const links = (value: Value): string[] =>
  pairs(value, ':', null).map(([name, alias]) => `${name}:${str(alias ?? name)}`);

export const translationParams = {
  skip_translate: param
    .value("With `ports` or True, `port_bindings` exposes no port by itself. Docker's own forms are always understood.")
    .default(null),
  ignore_collisions: param.ignored('Of an argument and its alias, the argument counts.'),
  validate_ip_addrs: param.ignored('Docker checks addresses.'),
};

export const otherParam = param.keywords('Any other argument is an error, as a lost setting may be a lost safeguard.');

export function refuseOthers(other: Dict): void {
  if (other.size > 0) throw new ArgumentError(`Unknown arguments: ${Array.from(other.keys(), str).join(', ')}`);
}
