import { ArgumentError } from '@brine/sdk';
import { isGlob, matchesGlob } from '@brine/value/glob';
import type { Versions } from './manager.ts';

/** Orders two versions: -1, 0 or 1. */
export type VersionScheme = (left: string, right: string) => number;

function split(version: string): { epoch: string; upstream: string; release: string | undefined } {
  const [, epoch = '0', rest = ''] = /^(?:(\d+):)?(.*)$/s.exec(version) ?? [];
  const dash = rest.lastIndexOf('-');
  return dash === -1
    ? { epoch, upstream: rest, release: undefined }
    : { epoch, upstream: rest.slice(0, dash), release: rest.slice(dash + 1) };
}

export const withoutEpoch = (version: string): string => version.replace(/^\d+:/, '');

const order = <T>(left: T, right: T): number => Number(left > right) - Number(left < right);
const orderDigits = (left = '', right = ''): number => order(BigInt(left), BigInt(right));

/** A tilde sorts before the end of the text, and letters before other signs. */
function debianWeight(character: string | undefined): number {
  if (character === undefined) return 0;
  if (character === '~') return -1;
  return character.charCodeAt(0) + (/[a-z]/i.test(character) ? 0 : 256);
}

function orderDebianPart(left = '', right = ''): number {
  // Text and digits alternate, starting with text.
  const a = left.split(/(\d+)/);
  const b = right.split(/(\d+)/);
  for (let at = 0; at < Math.max(a.length, b.length); at += 2) {
    const [x = '', y = ''] = [a[at], b[at]];
    for (let letter = 0; letter < Math.max(x.length, y.length); letter++) {
      const found = order(debianWeight(x[letter]), debianWeight(y[letter]));
      if (found) return found;
    }
    const found = orderDigits(a[at + 1], b[at + 1]);
    if (found) return found;
  }
  return 0;
}

/** As deb-version(7) orders them. */
export const debianVersions: VersionScheme = (left, right) => {
  const a = split(left);
  const b = split(right);
  return (
    orderDigits(a.epoch, b.epoch) || orderDebianPart(a.upstream, b.upstream) || orderDebianPart(a.release, b.release)
  );
};

const RPM_NUMBER = 4;

function rpmRank(segment: string | undefined): number {
  if (segment === '~') return 0;
  if (segment === undefined) return 1;
  if (segment === '^') return 2;
  return /\d/.test(segment) ? RPM_NUMBER : 3;
}

function orderRpmPart(left: string, right: string): number {
  const segments = (text: string): string[] => text.match(/\d+|[a-z]+|[~^]/gi) ?? [];
  const a = segments(left);
  const b = segments(right);
  for (let at = 0; at < Math.max(a.length, b.length); at++) {
    const x = a[at];
    const y = b[at];
    const found = order(rpmRank(x), rpmRank(y)) || (rpmRank(x) === RPM_NUMBER ? orderDigits(x, y) : order(x, y));
    if (found) return found;
  }
  return 0;
}

function orderPacmanPart(left: string, right: string): number {
  const segments = (text: string): RegExpExecArray[] => [...text.matchAll(/([^a-z\d]*)(?:(\d+)|([a-z]+))/gi)];
  // Letters straight after the common part mark a pre-release, and anything else a later version.
  const sideOf = ([, gap, digits]: RegExpExecArray): number => (gap || digits ? 1 : -1);
  const a = segments(left);
  const b = segments(right);
  for (const [at, x] of a.entries()) {
    const y = b[at];
    if (!y) return sideOf(x);
    const found =
      order(x[1]?.length, y[1]?.length) ||
      order(Boolean(x[2]), Boolean(y[2])) ||
      orderDigits(x[2], y[2]) ||
      order(x[3], y[3]);
    if (found) return found;
  }
  const more = b[a.length];
  return more ? -sideOf(more) : 0;
}

const withParts =
  (orderPart: VersionScheme): VersionScheme =>
  (left, right) => {
    const a = split(left);
    const b = split(right);
    const found = orderDigits(a.epoch, b.epoch) || orderPart(a.upstream, b.upstream);
    return found || (a.release === undefined || b.release === undefined ? 0 : orderPart(a.release, b.release));
  };

/** As rpm orders them. A version without a release equals each of its releases. */
export const rpmVersions = withParts(orderRpmPart);
/** As vercmp(8) orders them. */
export const pacmanVersions = withParts(orderPacmanPart);

const APK_SUFFIXES: Record<string, string> = { cvs: '+a', svn: '+b', git: '+c', hg: '+d', p: '+e' };
const asDebian = (version: string): string =>
  version
    .replace(/(?<=^[\d.]+)[a-z]/, '+z$&')
    .replace(/_([a-z]+)/g, (_, suffix: string) => APK_SUFFIXES[suffix] ?? `~${suffix}`);

/** As apk-package(5) orders them: `_alpha`, `_beta`, `_pre` and `_rc` come before a release, and other suffixes after. */
export const apkVersions = withParts((left, right) => orderDebianPart(asDebian(left), asDebian(right)));

export function collectVersions(pairs: Iterable<readonly [string, string]>, scheme: VersionScheme): Versions {
  const versions: Versions = new Map();
  for (const [name, version] of pairs) {
    versions.set(name, [...new Set([...(versions.get(name) ?? []), version])].sort(scheme));
  }
  return versions;
}

/** The outcomes of a comparison that each operator accepts. */
const OPERATORS = new Map([
  ['', [0]],
  ['=', [0]],
  ['==', [0]],
  ['!=', [-1, 1]],
  ['<', [-1]],
  ['<<', [-1]],
  ['<=', [-1, 0]],
  ['>', [1]],
  ['>>', [1]],
  ['>=', [0, 1]],
]);

export interface MatchOptions {
  ignore_epoch?: boolean | undefined;
  /** A single exact version is also met by a newer one. */
  allow_updates?: boolean | undefined;
}

/** Reads a demand such as `1.2-3`, `1.2*` or `>=1.2,<2`, and gives the test of a version against it. */
export function versionTest(
  demand: string,
  scheme: VersionScheme,
  options: MatchOptions,
): (version: string) => boolean {
  const conditions = demand.split(',').map((condition, _, all) => {
    const [, operator = '', wanted] = /^\s*([!<>=]*)\s*([^\s!<>=]+)\s*$/.exec(condition) ?? [];
    const outcomes = OPERATORS.get(operator);
    if (!wanted || !outcomes) {
      throw new ArgumentError(`'${demand}' is not a version. Write it as 1.2-3, 1.2* or >=1.2,<2`);
    }
    const exact = outcomes.every((outcome) => outcome === 0);
    const accepted = exact && options.allow_updates && all.length === 1 ? [0, 1] : outcomes;
    const blind = options.ignore_epoch ?? !/[<>:]/.test(condition);
    const seen = (version: string): string => (blind ? withoutEpoch(version) : version);
    return (version: string): boolean => {
      const fits = isGlob(wanted) && [version, seen(version)].some((form) => matchesGlob(form, wanted));
      return accepted.includes(fits ? 0 : scheme(seen(version), seen(wanted)));
    };
  });
  return (version) => conditions.every((holds) => holds(version));
}
