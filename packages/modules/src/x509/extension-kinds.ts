// Each extension that Salt knows: how it is made from a user's settings, and how it is shown.
import { ArgumentError, ExecutionError } from '@brine/sdk';
import { Dict, int, isDict, type PlainRecord, str, truthy, type Value } from '@brine/value';
import { AsnArray, AsnPropTypes, AsnType, AsnTypeTypes } from '@peculiar/asn1-schema';
import * as x509 from '@peculiar/asn1-x509';
import { IA5String, Null } from 'asn1js';
import {
  colonHex,
  fromDer,
  integerBytes,
  integerOf,
  readHex,
  readTime,
  showSerial,
  showTime,
  toArrayBuffer,
  toDer,
} from './encoding.ts';
import { keyIdOf } from './keys.ts';
import { readAscii, readGeneralName, readOid, readRelativeName, showGeneralName, showRelativeName } from './names.ts';

/** `DNS:example.com` and `{DNS: example.com}` are the same item. A bare word has the value None. */
export type Item = [key: string, value: Value];

export interface Parties {
  subjectKey?: x509.SubjectPublicKeyInfo | undefined;
  issuerKey?: x509.SubjectPublicKeyInfo | undefined;
  issuer?: x509.TBSCertificate | undefined;
}

export interface ExtensionKind {
  oid: string;
  /** What a state's changes call it, where that is not its argument's name. */
  label?: string;
  neverCritical?: boolean;
  /** `items` are the parts of `given`, without `critical`. */
  make(items: Item[], given: Value, parties: Parties): unknown;
  show(der: ArrayBuffer): PlainRecord;
}

function itemOf(value: Value): Item {
  const [key = '', ...rest] = str(value).split(':');
  return [key.trim(), rest.length > 0 ? rest.join(':').trim() : null];
}

export function itemsOf(given: Value | undefined): Item[] {
  if (Array.isArray(given)) return given.flatMap((part) => (isDict(part) ? itemsOf(part) : [itemOf(part)]));
  if (isDict(given)) return Array.from(given, ([key, value]) => [str(key), value]);
  return itemsOf(
    str(given ?? '')
      .split(',')
      .filter((part) => part.trim()),
  );
}

const parsed = <T>(der: ArrayBuffer, type: new () => T): T => fromDer(der, type, 'extension');
const setting = (items: Item[], name: string): Value | undefined =>
  items.find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1];
const keysOf = (items: Item[]): string[] => items.map(([key]) => key);
const listOf = (value: Value | undefined): Value[] => [value ?? []].flat();
const namesIn = (value: Value | undefined): x509.GeneralName[] => itemsOf(listOf(value)).map(readGeneralName);
const showNames = (names: Iterable<x509.GeneralName> = []): string[] => Array.from(names, showGeneralName);

function allowOnly(words: string[], known: readonly string[]): void {
  const unknown = words.find((word) => !known.some((one) => one.toLowerCase() === word.toLowerCase()));
  if (unknown !== undefined) throw new ArgumentError(`'${unknown}' is not one of ${known.filter(Boolean).join(', ')}`);
}

function whole(value: Value | undefined): bigint {
  if (/^\d+$/.test(str(value ?? null))) return BigInt(str(value ?? null));
  throw new ArgumentError(`'${str(value ?? null)}' is not a whole number`);
}

/** Named bits, by their position. */
function flagsOf(words: string[], names: readonly string[]): number {
  allowOnly(words, names);
  const given = words.map((word) => word.toLowerCase());
  return names.reduce((flags, name, bit) => (given.includes(name.toLowerCase()) ? flags | (1 << bit) : flags), 0);
}

const USAGES = [
  ...['digitalSignature', 'nonRepudiation', 'keyEncipherment', 'dataEncipherment', 'keyAgreement', 'keyCertSign'],
  ...['cRLSign', 'encipherOnly', 'decipherOnly'],
];
const REASONS = [
  ...['', 'keyCompromise', 'cACompromise', 'affiliationChanged', 'superseded', 'cessationOfOperation'],
  ...['certificateHold', 'privilegeWithdrawn', 'aACompromise'],
];
const PURPOSES = new Map([
  ['serverAuth', x509.id_kp_serverAuth],
  ['clientAuth', x509.id_kp_clientAuth],
  ['codeSigning', x509.id_kp_codeSigning],
  ['emailProtection', x509.id_kp_emailProtection],
  ['timeStamping', x509.id_kp_timeStamping],
  ['OCSPSigning', x509.id_kp_OCSPSigning],
  ['msSmartcardLogin', '1.3.6.1.4.1.311.20.2.2'],
  ['pkInitKDC', '1.3.6.1.5.2.3.5'],
  ['ipsecIKE', '1.3.6.1.5.5.7.3.17'],
  ['msCodeInd', '1.3.6.1.4.1.311.2.1.21'],
  ['msCodeCom', '1.3.6.1.4.1.311.2.1.22'],
  ['msCTLSign', '1.3.6.1.4.1.311.10.3.1'],
  ['msEFS', '1.3.6.1.4.1.311.10.3.4'],
]);
const ACCESS_METHODS = new Map([
  ['OCSP', x509.id_ad_ocsp],
  ['caIssuers', x509.id_ad_caIssuers],
  ['caRepository', x509.id_ad_caRepository],
]);
const TLS_FEATURES = new Map([
  ['status_request', 5],
  ['status_request_v2', 17],
]);
const nameFor = <T>(names: Map<string, T>, code: T): string =>
  [...names].find(([, own]) => own === code)?.[0] ?? String(code);

class TlsFeatures extends AsnArray<number> {}
AsnType({ type: AsnTypeTypes.Sequence, itemType: AsnPropTypes.Integer })(TlsFeatures);

export function extensionIn<T>(
  extensions: Iterable<x509.Extension> = [],
  oid: string,
  type: new () => T,
): T | undefined {
  const found = [...extensions].find(({ extnID }) => extnID === oid);
  return found && parsed(found.extnValue.buffer, type);
}

function authorityKeyIdentifier(items: Item[], _: Value, { issuer, issuerKey }: Parties): x509.AuthorityKeyIdentifier {
  allowOnly(keysOf(items), ['keyid', 'issuer']);
  const made = new x509.AuthorityKeyIdentifier();
  if (setting(items, 'keyid') !== undefined && issuerKey) {
    const declared = extensionIn(issuer?.extensions, x509.id_ce_subjectKeyIdentifier, x509.SubjectKeyIdentifier);
    made.keyIdentifier = new x509.KeyIdentifier(declared?.buffer ?? keyIdOf(issuerKey));
  }
  const wanted = setting(items, 'issuer');
  if (wanted === 'always' || (wanted !== undefined && !made.keyIdentifier)) {
    if (!issuer) throw new ArgumentError('naming the issuer needs a signing_cert');
    made.authorityCertIssuer = [new x509.GeneralName({ directoryName: issuer.issuer })];
    made.authorityCertSerialNumber = issuer.serialNumber;
  }
  return made;
}

const generalNames: Omit<ExtensionKind, 'oid'> = {
  make(items, _, { issuer }) {
    const names = items.flatMap((item) => {
      if (item[0] !== 'issuer' || item[1] !== 'copy') return [readGeneralName(item)];
      const copied = extensionIn(issuer?.extensions, x509.id_ce_subjectAltName, x509.SubjectAlternativeName);
      if (!copied) throw new ExecutionError('issuer:copy needs a signing_cert that has a subjectAltName');
      return [...copied];
    });
    return new x509.GeneralNames(names);
  },
  show: (der) => ({ value: showNames(parsed(der, x509.GeneralNames)) }),
};

function pointName(settings: Dict): { distributionPoint?: x509.DistributionPointName } {
  const fullName = namesIn(settings.get('fullname'));
  const relative = settings.get('relativename');
  if (relative && fullName.length > 0) throw new ArgumentError('give fullname or relativename, not both');
  if (!relative && fullName.length === 0) return {};
  const name = relative ? { nameRelativeToCRLIssuer: readRelativeName(relative) } : { fullName };
  return { distributionPoint: new x509.DistributionPointName(name) };
}

function showPointName(name: x509.DistributionPointName | undefined): PlainRecord {
  const relative = name?.nameRelativeToCRLIssuer;
  return { fullname: showNames(name?.fullName), relativename: relative ? showRelativeName(relative) : null };
}

const readReasons = (value: Value | undefined): x509.Reason =>
  new x509.Reason(flagsOf(listOf(value).map(str), REASONS));
const showReasons = (reasons: x509.Reason | undefined): string[] =>
  REASONS.filter((name, bit) => name && (reasons?.toNumber() ?? 0) & (1 << bit)).sort();

function distributionPoint(given: Value): x509.DistributionPoint {
  const settings = isDict(given) ? given : new Dict([['fullname', given]]);
  allowOnly(Array.from(settings.keys(), str), ['fullname', 'relativename', 'crlissuer', 'reasons']);
  return new x509.DistributionPoint({
    ...pointName(settings),
    ...(truthy(settings.get('reasons')) && { reasons: readReasons(settings.get('reasons')) }),
    ...(truthy(settings.get('crlissuer')) && { cRLIssuer: namesIn(settings.get('crlissuer')) }),
  });
}

const distributionPoints: Omit<ExtensionKind, 'oid'> = {
  make(_, given) {
    const points = typeof given === 'string' ? given.split(',').map((part) => part.trim()) : listOf(given);
    return new x509.CRLDistributionPoints(points.filter((point) => point !== 'critical').map(distributionPoint));
  },
  show: (der) => ({
    value: Array.from(parsed(der, x509.CRLDistributionPoints), (point) => ({
      crlissuer: showNames(point.cRLIssuer),
      reasons: showReasons(point.reasons),
      ...showPointName(point.distributionPoint),
    })),
  }),
};

function policyQualifier(given: Value): x509.PolicyQualifierInfo {
  if (!isDict(given)) {
    const qualifier = new IA5String({ value: readAscii(str(given)) }).toBER();
    return new x509.PolicyQualifierInfo({ policyQualifierId: x509.id_qt_csp, qualifier });
  }
  const text = (name: string): x509.DisplayText => new x509.DisplayText({ utf8String: str(given.get(name) ?? '') });
  const noticeNumbers = listOf(given.get('noticeNumbers')).map((number) => Number(whole(number)));
  const notice = new x509.UserNotice({
    ...(noticeNumbers.length > 0 && {
      noticeRef: new x509.NoticeReference({ organization: text('organization'), noticeNumbers }),
    }),
    ...(given.has('text') && { explicitText: text('text') }),
  });
  return new x509.PolicyQualifierInfo({
    policyQualifierId: x509.id_qt_unotice,
    qualifier: toArrayBuffer(toDer(notice)),
  });
}

function showQualifier({ policyQualifierId, qualifier }: x509.PolicyQualifierInfo): PlainRecord {
  if (policyQualifierId === x509.id_qt_csp) return { practice_statement: `${parsed(qualifier, x509.DisplayText)}` };
  const { noticeRef, explicitText } = parsed(qualifier, x509.UserNotice);
  return {
    // Salt's spelling.
    organizataion: noticeRef?.organization.toString() ?? null,
    notice_numbers: noticeRef ? [...noticeRef.noticeNumbers] : null,
    explicit_text: explicitText?.toString() ?? null,
  };
}

/** `OCSP;URI:http://…`, or the same as a mapping. */
function scopedNames(items: Item[]): [scope: string, name: x509.GeneralName][] {
  return items.flatMap(([key, value]) => {
    const [scope = '', kind] = key.split(';');
    const names = kind === undefined ? namesIn(value) : [readGeneralName([kind.trim(), value])];
    return names.map((name): [string, x509.GeneralName] => [scope.trim(), name]);
  });
}

/** The library has one class for a bare integer of any size. */
const counter: Omit<ExtensionKind, 'oid'> = {
  make: (items) => new x509.InhibitAnyPolicy(integerBytes(whole(setting(items, 'value') ?? items[0]?.[0]))),
  show: (der) => ({ value: int(integerOf(parsed(der, x509.InhibitAnyPolicy).value)) }),
};
const POLICY_CONSTRAINTS = ['requireExplicitPolicy', 'inhibitPolicyMapping'] as const;

const KINDS = {
  basicConstraints: {
    oid: x509.id_ce_basicConstraints,
    make(items) {
      allowOnly(keysOf(items), ['ca', 'pathlen']);
      const flag = str(setting(items, 'ca') ?? null).toLowerCase();
      if (flag !== 'true' && flag !== 'false') throw new ArgumentError('it needs CA:true or CA:false');
      const length = setting(items, 'pathlen') ?? null;
      if (length !== null && flag === 'false') throw new ArgumentError('only a CA may have a pathlen');
      return new x509.BasicConstraints({
        cA: flag === 'true',
        ...(length !== null && { pathLenConstraint: Number(whole(length)) }),
      });
    },
    show(der) {
      const { cA, pathLenConstraint = null } = parsed(der, x509.BasicConstraints);
      return { ca: cA, pathlen: pathLenConstraint };
    },
  },
  keyUsage: {
    oid: x509.id_ce_keyUsage,
    make(items) {
      const words = keysOf(items.filter(([, value]) => value !== false)).flatMap((key) => key.split(/\s+/));
      const usages = words.filter((word) => word !== 'critical');
      return new x509.KeyUsage(flagsOf(usages, USAGES));
    },
    show(der) {
      const flags = parsed(der, x509.KeyUsage).toNumber();
      return Object.fromEntries(USAGES.map((name, bit) => [name, Boolean(flags & (1 << bit))]));
    },
  },
  extendedKeyUsage: {
    oid: x509.id_ce_extKeyUsage,
    make: (items) => new x509.ExtendedKeyUsage(keysOf(items).map((key) => PURPOSES.get(key) ?? readOid(key))),
    show: (der) => ({ value: Array.from(parsed(der, x509.ExtendedKeyUsage), (oid) => nameFor(PURPOSES, oid)) }),
  },
  subjectKeyIdentifier: {
    oid: x509.id_ce_subjectKeyIdentifier,
    neverCritical: true,
    make: (_, given, { subjectKey }) =>
      new x509.SubjectKeyIdentifier(given === 'hash' && subjectKey ? keyIdOf(subjectKey) : readHex(given, 'it')),
    show: (der) => ({ value: colonHex(parsed(der, x509.SubjectKeyIdentifier).buffer) }),
  },
  authorityKeyIdentifier: {
    oid: x509.id_ce_authorityKeyIdentifier,
    neverCritical: true,
    make: authorityKeyIdentifier,
    show(der) {
      const found = parsed(der, x509.AuthorityKeyIdentifier);
      return {
        keyid: found.keyIdentifier ? colonHex(found.keyIdentifier.buffer) : null,
        issuer: found.authorityCertIssuer ? showNames(found.authorityCertIssuer) : null,
        issuer_sn: found.authorityCertSerialNumber ? showSerial(found.authorityCertSerialNumber) : null,
      };
    },
  },
  issuerAltName: { oid: x509.id_ce_issuerAltName, ...generalNames },
  authorityInfoAccess: {
    oid: x509.id_pe_authorityInfoAccess,
    neverCritical: true,
    make: (items) =>
      new x509.AuthorityInfoAccessSyntax(
        scopedNames(items).map(
          ([method, accessLocation]) =>
            new x509.AccessDescription({ accessMethod: ACCESS_METHODS.get(method) ?? readOid(method), accessLocation }),
        ),
      ),
    show: (der) => ({
      value: Array.from(parsed(der, x509.AuthorityInfoAccessSyntax), ({ accessMethod, accessLocation }) => ({
        [nameFor(ACCESS_METHODS, accessMethod)]: showGeneralName(accessLocation).replace(/^\w+:/, ''),
      })),
    }),
  },
  subjectAltName: { oid: x509.id_ce_subjectAltName, ...generalNames },
  crlDistributionPoints: {
    oid: x509.id_ce_cRLDistributionPoints,
    label: 'cRLDistributionPoints',
    ...distributionPoints,
  },
  issuingDistributionPoint: {
    oid: x509.id_ce_issuingDistributionPoint,
    make(_, given) {
      if (!isDict(given)) throw new ArgumentError('it must be a mapping');
      return new x509.IssuingDistributionPoint({
        ...pointName(given),
        ...(truthy(given.get('onlysomereasons')) && { onlySomeReasons: readReasons(given.get('onlysomereasons')) }),
        onlyContainsUserCerts: truthy(given.get('onlyuser')),
        onlyContainsCACerts: truthy(given.get('onlyCA')),
        onlyContainsAttributeCerts: truthy(given.get('onlyAA')),
        indirectCRL: truthy(given.get('indirectCRL')),
      });
    },
    show(der) {
      const point = parsed(der, x509.IssuingDistributionPoint);
      return {
        ...showPointName(point.distributionPoint),
        // Salt's spelling.
        onysomereasons: showReasons(point.onlySomeReasons),
        onlyuser: point.onlyContainsUserCerts,
        onlyCA: point.onlyContainsCACerts,
        onlyAA: point.onlyContainsAttributeCerts,
        indirectCRL: point.indirectCRL,
      };
    },
  },
  certificatePolicies: {
    oid: x509.id_ce_certificatePolicies,
    make: (items) =>
      new x509.CertificatePolicies(
        items.map(
          ([oid, qualifiers]) =>
            new x509.PolicyInformation({
              policyIdentifier: readOid(oid),
              ...(truthy(qualifiers) && { policyQualifiers: listOf(qualifiers).map(policyQualifier) }),
            }),
        ),
      ),
    show: (der) => ({
      value: Array.from(parsed(der, x509.CertificatePolicies), ({ policyIdentifier, policyQualifiers = [] }) => ({
        [policyIdentifier]: Array.from(policyQualifiers, showQualifier),
      })),
    }),
  },
  policyConstraints: {
    oid: x509.id_ce_policyConstraints,
    make(items) {
      allowOnly(keysOf(items), POLICY_CONSTRAINTS);
      const given = POLICY_CONSTRAINTS.filter((name) => setting(items, name) !== undefined);
      return new x509.PolicyConstraints(
        Object.fromEntries(given.map((name) => [name, integerBytes(whole(setting(items, name)))])),
      );
    },
    show(der) {
      const found = parsed(der, x509.PolicyConstraints);
      return Object.fromEntries(
        POLICY_CONSTRAINTS.map((name) => [name, found[name] ? int(integerOf(found[name])) : null]),
      );
    },
  },
  inhibitAnyPolicy: { oid: x509.id_ce_inhibitAnyPolicy, ...counter },
  nameConstraints: {
    oid: x509.id_ce_nameConstraints,
    make(items) {
      const names = scopedNames(items);
      allowOnly(
        names.map(([scope]) => scope),
        ['permitted', 'excluded'],
      );
      const made = new x509.NameConstraints();
      for (const [scope, base] of names) {
        const field = scope.toLowerCase() === 'permitted' ? 'permittedSubtrees' : 'excludedSubtrees';
        made[field] ??= new x509.GeneralSubtrees();
        made[field].push(new x509.GeneralSubtree({ base }));
      }
      return made;
    },
    show(der) {
      const { permittedSubtrees = [], excludedSubtrees = [] } = parsed(der, x509.NameConstraints);
      const show = ({ base }: x509.GeneralSubtree): string => showGeneralName(base);
      return { excluded: Array.from(excludedSubtrees, show), permitted: Array.from(permittedSubtrees, show) };
    },
  },
  noCheck: { oid: '1.3.6.1.5.5.7.48.1.5', label: 'OCSPNoCheck', make: () => new Null(), show: () => ({ value: true }) },
  tlsfeature: {
    oid: '1.3.6.1.5.5.7.1.24',
    label: 'TLSFeature',
    make(items) {
      allowOnly(keysOf(items), [...TLS_FEATURES.keys()]);
      return new TlsFeatures(keysOf(items).map((key) => TLS_FEATURES.get(key.toLowerCase()) ?? 0));
    },
    show: (der) => ({ value: Array.from(parsed(der, TlsFeatures), (code) => nameFor(TLS_FEATURES, code)) }),
  },
  cRLNumber: { oid: x509.id_ce_cRLNumber, neverCritical: true, ...counter },
  deltaCRLIndicator: { oid: x509.id_ce_deltaCRLIndicator, ...counter },
  freshestCRL: { oid: x509.id_ce_freshestCRL, neverCritical: true, ...distributionPoints },
  certificateIssuer: { oid: x509.id_ce_certificateIssuer, ...generalNames },
  CRLReason: {
    oid: x509.id_ce_cRLReasons,
    make([[word] = ['', null]]) {
      const reason = Object.entries(x509.CRLReasons).find(([name]) => name.toLowerCase() === word.toLowerCase())?.[1];
      if (typeof reason !== 'number') throw new ArgumentError(`'${word}' is not a reason for revocation`);
      return new x509.CRLReason(reason);
    },
    show: (der) => ({ value: parsed(der, x509.CRLReason).toString() }),
  },
  invalidityDate: {
    oid: x509.id_ce_invalidityDate,
    make: (_, given) => new x509.InvalidityDate(readTime(str(given).replace(/^critical,?\s*/, ''))),
    show: (der) => ({ value: showTime(parsed(der, x509.InvalidityDate).value) }),
  },
} satisfies Record<string, ExtensionKind>;

export type ExtensionName = keyof typeof KINDS;
export const EXTENSION_KINDS: Record<ExtensionName, ExtensionKind> = KINDS;
