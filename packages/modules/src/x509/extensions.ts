import type { Logger } from '@brine/runtime';
import { ArgumentError } from '@brine/sdk';
import { Dict, dict, didYouMean, str, truthy, type Value } from '@brine/value';
import { OctetString } from '@peculiar/asn1-schema';
import { Extension } from '@peculiar/asn1-x509';
import { sameDer, toDer } from './encoding.ts';
import { EXTENSION_KINDS, type ExtensionName, itemsOf, type Parties } from './extension-kinds.ts';

/** What a signing request may ask for. The rest of a certificate's extensions are its issuer's business. */
export const REQUEST_EXTENSIONS: ExtensionName[] = [
  ...(['basicConstraints', 'keyUsage', 'extendedKeyUsage', 'subjectKeyIdentifier', 'subjectAltName'] as const),
  ...(['certificatePolicies', 'policyConstraints', 'inhibitAnyPolicy', 'nameConstraints'] as const),
  ...(['noCheck', 'tlsfeature'] as const),
];
const OF_ISSUER: ExtensionName[] = ['authorityKeyIdentifier', 'issuerAltName', 'authorityInfoAccess'];
export const CERTIFICATE_EXTENSIONS: ExtensionName[] = [...REQUEST_EXTENSIONS, ...OF_ISSUER, 'crlDistributionPoints'];
export const CRL_EXTENSIONS: ExtensionName[] = [
  ...OF_ISSUER,
  ...(['cRLNumber', 'deltaCRLIndicator', 'freshestCRL', 'issuingDistributionPoint'] as const),
];
export const ENTRY_EXTENSIONS: ExtensionName[] = ['certificateIssuer', 'CRLReason', 'invalidityDate'];

const NAMES = Object.keys(EXTENSION_KINDS) as ExtensionName[];
const nameOf = ({ extnID }: Extension): ExtensionName | undefined =>
  NAMES.find((name) => EXTENSION_KINDS[name].oid === extnID);

function makeExtension(name: ExtensionName, given: Value, parties: Parties): Extension {
  const kind = EXTENSION_KINDS[name];
  // OpenSSL wants a comma after the word, and many trees leave it out.
  const all = itemsOf(typeof given === 'string' ? given.replace(/^critical\s+(?!,)/, 'critical,') : given);
  const critical = all.some(([key, value]) => key === 'critical' && (value === null || truthy(value)));
  const items = all.filter(([key]) => key !== 'critical');
  try {
    if (critical && kind.neverCritical) throw new ArgumentError('it cannot be critical');
    if (items.length === 0 && name !== 'noCheck') throw new ArgumentError('it is empty');
    const extnValue = new OctetString(toDer(kind.make(items, given, parties)));
    return new Extension({ extnID: kind.oid, critical, extnValue });
  } catch (cause) {
    if (!(cause instanceof ArgumentError)) throw cause;
    throw new ArgumentError(`Invalid ${name}: ${cause.message}`, { cause });
  }
}

/** Those of `allowed` that `settings` has. It may hold other settings too. */
export function makeExtensions(settings: Dict, allowed: ExtensionName[], parties: Parties): Extension[] {
  const given = NAMES.filter((name) => allowed.includes(name) && (settings.get(name) ?? null) !== null);
  return given.map((name) => makeExtension(name, settings.get(name) ?? null, parties));
}

/** As `makeExtensions`, for a mapping that holds nothing else. */
export function makeListedExtensions(
  listed: Dict,
  allowed: ExtensionName[],
  parties: Parties,
  log: Logger,
): Extension[] {
  for (const name of Array.from(listed.keys(), str)) {
    if (allowed.includes(name as ExtensionName)) continue;
    log.warning(`The extension '${name}' does not belong here, and is left out.${didYouMean(name, allowed)}`);
  }
  return makeExtensions(listed, allowed, parties);
}

/** Those of a signing request that a certificate takes over, as `settings` says nothing of them. */
export function grantedExtensions(requested: Extension[], settings: Dict): Extension[] {
  return REQUEST_EXTENSIONS.filter((name) => !settings.has(name)).flatMap(
    (name) => requested.find((extension) => nameOf(extension) === name) ?? [],
  );
}

export function showExtensions(extensions: Iterable<Extension> = []): Dict {
  const shown = new Dict();
  for (const extension of extensions) {
    const name = nameOf(extension);
    if (!name) continue;
    shown.set(name, dict({ critical: extension.critical, ...EXTENSION_KINDS[name].show(extension.extnValue.buffer) }));
  }
  return shown;
}

export type Differences = Record<'added' | 'changed' | 'removed', string[]>;

/** Nothing if the two agree. Both are by the names that the differences are to have. */
export function differences<T>(
  current: Map<string, T>,
  wanted: Map<string, T>,
  same: (one: T, other: T) => boolean,
): Differences | undefined {
  const found: Differences = { added: [], changed: [], removed: [...current.keys()].filter((key) => !wanted.has(key)) };
  for (const [key, item] of wanted) {
    const old = current.get(key);
    if (old === undefined) found.added.push(key);
    else if (!same(old, item)) found.changed.push(key);
  }
  return Object.values(found).some((keys) => keys.length > 0) ? found : undefined;
}

function byLabel(extensions: Iterable<Extension> = []): Map<string, Extension> {
  return new Map(
    Array.from(extensions, (extension) => {
      const name = nameOf(extension);
      return [name ? (EXTENSION_KINDS[name].label ?? name) : extension.extnID, extension];
    }),
  );
}

export const extensionChanges = (
  current: Iterable<Extension> | undefined,
  wanted: Iterable<Extension> | undefined,
): Differences | undefined => differences(byLabel(current), byLabel(wanted), sameDer);
