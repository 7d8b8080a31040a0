// Distinguished names (RFC 4514) and general names (RFC 5280).
import { domainToASCII } from 'node:url';
import { ArgumentError } from '@brine/sdk';
import { Dict, isDict, str, type Value } from '@brine/value';
import { parseAddress, parseNetwork } from '@brine/value/ip';
import {
  AttributeTypeAndValue,
  AttributeValue,
  GeneralName,
  Name,
  RelativeDistinguishedName,
} from '@peculiar/asn1-x509';
import { toDer } from './encoding.ts';

/** In the order in which they make a subject. */
export const NAME_FIELDS = new Map([
  ['C', '2.5.4.6'],
  ['ST', '2.5.4.8'],
  ['L', '2.5.4.7'],
  ['STREET', '2.5.4.9'],
  ['O', '2.5.4.10'],
  ['OU', '2.5.4.11'],
  ['CN', '2.5.4.3'],
  ['MAIL', '1.2.840.113549.1.9.1'],
  ['SN', '2.5.4.4'],
  ['GN', '2.5.4.42'],
  ['UID', '0.9.2342.19200300.100.1.1'],
  ['SERIALNUMBER', '2.5.4.5'],
]);
const TYPES = new Map([...NAME_FIELDS, ['DC', '0.9.2342.19200300.100.1.25']]);
const RFC_4514_TYPES = ['C', 'ST', 'L', 'STREET', 'O', 'OU', 'CN', 'UID', 'DC'];

export function readOid(value: Value): string {
  if (/^[012](\.\d+)+$/.test(str(value))) return str(value);
  throw new ArgumentError(`'${str(value)}' is neither a known name nor an OID`);
}

function attribute(field: string, text: string): AttributeTypeAndValue {
  const type = TYPES.get(field) ?? readOid(field);
  const isOneOf = (...fields: string[]): boolean => fields.some((one) => TYPES.get(one) === type);
  if (isOneOf('C') && !/^[a-z]{2}$/i.test(text)) throw new ArgumentError(`C must be two letters, not '${text}'`);
  const ascii = isOneOf('MAIL', 'DC') ? 'ia5String' : isOneOf('C', 'SERIALNUMBER') && 'printableString';
  return new AttributeTypeAndValue({
    type,
    value: new AttributeValue(ascii ? { [ascii]: readAscii(text) } : { utf8String: text }),
  });
}

export function readAscii(text: string): string {
  if (/^[ -~]*$/.test(text)) return text;
  throw new ArgumentError(`'${text}' may hold only printable ASCII characters`);
}

const unescaped = (text: string): string =>
  text.replace(/((?:\\[\da-f]{2})+)|\\(.)/gis, (_, hex: string | undefined, character: string) =>
    hex ? Buffer.from(hex.replaceAll('\\', ''), 'hex').toString() : character,
  );

export function readRelativeName(value: Value): RelativeDistinguishedName {
  const attributes = (str(value).match(/(?:\\.|[^\\+])+/gs) ?? ['']).map((part) => {
    const [, field, text] = /^\s*([\w.]+)=((?:\\.|[^\\,])*)$/s.exec(part) ?? [];
    if (!field || text === undefined) throw new ArgumentError(`'${str(value)}' is not of the form CN=name`);
    return attribute(field, unescaped(text));
  });
  return new RelativeDistinguishedName(attributes.sort((one, other) => toDer(one).compare(toDer(other))));
}

/** From RFC 4514's text, which starts with the last part, from a list of parts, or from a mapping of fields. */
export function readName(value: Value): Name {
  if (Array.isArray(value)) return new Name(value.map(readRelativeName));
  if (!isDict(value)) return readName((str(value).match(/(?:\\.|[^\\,])+/gs) ?? []).reverse());
  const given = [...NAME_FIELDS.keys()].filter((field) => (value.get(field) ?? null) !== null);
  return new Name(given.map((field) => new RelativeDistinguishedName([attribute(field, str(value.get(field) ?? ''))])));
}

export function showRelativeName(name: RelativeDistinguishedName): string {
  return Array.from(name, ({ type, value }) => {
    const field = RFC_4514_TYPES.find((one) => TYPES.get(one) === type) ?? type;
    return `${field}=${value.toString().replace(/[\\"+,;<>]|^[# ]| $/g, '\\$&')}`;
  }).join('+');
}

export const showName = (name: Name): string => Array.from(name, showRelativeName).reverse().join(',');

export function fieldsOf(name: Name): Dict {
  const attributes = Array.from(name, (part) => [...part]).flat();
  const fields = Dict.ordered();
  for (const [field, oid] of NAME_FIELDS) {
    const found = attributes.find(({ type }) => type === oid);
    if (found) fields.set(field, found.value.toString());
  }
  return fields;
}

/** A wildcard or a leading dot stays as it is. */
function readDomain(text: string): string {
  const [, lead = '', rest = ''] = /^(\*\.|\.)?(.*)$/s.exec(text) ?? [];
  const domain = /^[ -~]*$/.test(rest) ? rest : domainToASCII(rest);
  if (!/^[\w-]{1,63}(\.[\w-]{1,63})*\.?$/.test(domain)) throw new ArgumentError(`'${text}' is not a domain name`);
  return lead + domain;
}

function readIp(text: string): string {
  const network = text.includes('/') ? parseNetwork(text) : undefined;
  const address = network?.address ?? parseAddress(text);
  if (!address) throw new ArgumentError(`'${text}' is not an IP address or network`);
  return network ? `${address}/${network.prefixLength}` : `${address}`;
}

export function readGeneralName([kind, value]: [string, Value]): GeneralName {
  const text = str(value);
  switch (kind.toLowerCase()) {
    case 'dns':
      return new GeneralName({ dNSName: readDomain(text) });
    case 'email':
      return new GeneralName({ rfc822Name: readAscii(text.replace(/[^@]+$/, readDomain)) });
    case 'uri':
      return new GeneralName({
        uniformResourceIdentifier: readAscii(text.replace(/(?<=^[\w+.-]+:\/\/)[^/:@[]+(?=[/:]|$)/, readDomain)),
      });
    case 'ip':
      return new GeneralName({ iPAddress: readIp(text) });
    case 'rid':
      return new GeneralName({ registeredID: readOid(text) });
    case 'dirname':
      return new GeneralName({ directoryName: readName(value) });
    default:
      throw new ArgumentError(
        `'${kind}' is no kind of name. Write DNS:, IP:, email:, URI:, RID: or dirName: before it`,
      );
  }
}

/** Salt writes an IPv6 address in full. */
function showIp(text: string): string {
  return text.replace(/^[^/]+/, (written) => {
    const address = parseAddress(written);
    if (address?.version !== 6) return written;
    const digits = address.value.toString(16).padStart(32, '0');
    return digits.replace(/.{4}(?!$)/g, '$&:');
  });
}

export function showGeneralName(name: GeneralName): string {
  if (name.dNSName !== undefined) return `DNS:${name.dNSName}`;
  if (name.rfc822Name !== undefined) return `mail:${name.rfc822Name}`;
  if (name.uniformResourceIdentifier !== undefined) return `URI:${name.uniformResourceIdentifier}`;
  if (name.iPAddress !== undefined) return `IP:${showIp(name.iPAddress)}`;
  if (name.registeredID !== undefined) return `RID:${name.registeredID}`;
  if (name.directoryName) return `dirName:${showName(name.directoryName)}`;
  return `otherName:${name.otherName?.typeId ?? ''}`;
}
