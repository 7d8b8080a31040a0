// The containers PKCS#7 (RFC 2315) and PKCS#12 (RFC 7292). Node has the ciphers, but neither format.
import {
  createCipheriv,
  createDecipheriv,
  createHmac,
  hash,
  type KeyObject,
  pbkdf2Sync,
  randomBytes,
} from 'node:crypto';
import { ExecutionError } from '@brine/sdk';
import * as asn1 from 'asn1js';
import { FormatError, integerOf, PARSE_LIMITS, PassphraseError } from './encoding.ts';

const DATA = '1.2.840.113549.1.7.1';
const SIGNED_DATA = '1.2.840.113549.1.7.2';
const KEY_BAG = '1.2.840.113549.1.12.10.1.1';
const ENCRYPTED_KEY_BAG = '1.2.840.113549.1.12.10.1.2';
const CERTIFICATE_BAG = '1.2.840.113549.1.12.10.1.3';
const X509_CERTIFICATE = '1.2.840.113549.1.9.22.1';
const FRIENDLY_NAME = '1.2.840.113549.1.9.20';
const LOCAL_KEY_ID = '1.2.840.113549.1.9.21';
const TRIPLE_DES = '1.2.840.113549.1.12.1.3';
const PBES2 = '1.2.840.113549.1.5.13';
const SHA1 = '1.3.14.3.2.26';
const SHA256 = '2.16.840.1.101.3.4.2.1';
const NAMES = new Map([
  [SHA1, 'sha1'],
  [SHA256, 'sha256'],
  ['2.16.840.1.101.3.4.2.2', 'sha384'],
  ['2.16.840.1.101.3.4.2.3', 'sha512'],
  ['1.2.840.113549.2.7', 'sha1'],
  ['1.2.840.113549.2.9', 'sha256'],
  ['1.2.840.113549.2.11', 'sha512'],
  ['2.16.840.1.101.3.4.1.2', 'aes-128-cbc'],
  ['2.16.840.1.101.3.4.1.42', 'aes-256-cbc'],
]);
const ROUNDS = 2048;
const MAX_ROUNDS = 2_000_000;

type Element = asn1.AsnType | undefined;

const parse = (bytes: Uint8Array): Element => asn1.fromBER(bytes, PARSE_LIMITS).result;
const partsOf = (element: Element): asn1.AsnType[] =>
  element?.idBlock.isConstructed ? (element as asn1.Constructed).valueBlock.value : [];
const at = (element: Element, ...path: number[]): Element =>
  path.reduce<Element>((outer, index) => partsOf(outer)[index], element);
const oidOf = (element: Element): string => (element instanceof asn1.ObjectIdentifier ? element.getValue() : '');
const wholeOf = (element: Element): Buffer => Buffer.from(element?.valueBeforeDecodeView ?? []);

function contentOf(element: Element): Buffer {
  if (!element) throw new FormatError('The PKCS#12 data is incomplete');
  if (element.idBlock.isConstructed) return Buffer.concat(partsOf(element).map(contentOf));
  return wholeOf(element).subarray(element.idBlock.blockLength + element.lenBlock.blockLength);
}

function nameOf(element: Element): string {
  const name = NAMES.get(oidOf(element));
  if (name) return name;
  throw new ExecutionError(`The PKCS#12 data uses the algorithm ${oidOf(element)}, which is not supported`);
}

function roundsOf(element: Element): number {
  const rounds = element ? Number(integerOf(contentOf(element))) : 1;
  if (rounds > MAX_ROUNDS) throw new ExecutionError(`The PKCS#12 data asks for more than ${MAX_ROUNDS} rounds`);
  return rounds;
}

const sequence = (...value: asn1.AsnType[]): asn1.AsnType => new asn1.Sequence({ value });
const set = (...value: asn1.AsnType[]): asn1.AsnType => new asn1.Set({ value });
const tagged = (...value: asn1.AsnType[]): asn1.AsnType =>
  new asn1.Constructed({ idBlock: { tagClass: 3, tagNumber: 0 }, value });
const oid = (value: string): asn1.AsnType => new asn1.ObjectIdentifier({ value });
const integer = (value: number): asn1.AsnType => new asn1.Integer({ value });
const octets = (valueHex: Uint8Array): asn1.AsnType => new asn1.OctetString({ valueHex });
const encode = (element: asn1.AsnType): Buffer => Buffer.from(element.toBER());
const dataOf = (bytes: Buffer): asn1.AsnType => sequence(oid(DATA), tagged(octets(bytes)));

/** A sequence that is encoded already, and may be signed, so its bytes must not change. */
function verbatim(der: Uint8Array): asn1.AsnType {
  const valueHex = Buffer.concat(partsOf(parse(der)).map(wholeOf));
  const element = new asn1.Primitive({ idBlock: { tagClass: 1, tagNumber: 16 }, valueHex });
  element.idBlock.isConstructed = true;
  return element;
}

export function isEncryptedKey(der: Buffer): boolean {
  const [scheme, content] = partsOf(parse(der));
  return oidOf(at(scheme, 0)) !== '' && content instanceof asn1.OctetString;
}

/** The certificates, or nothing if this is not PKCS#7. */
export function readPkcs7(der: Buffer): Buffer[] | undefined {
  const outer = parse(der);
  return oidOf(at(outer, 0)) === SIGNED_DATA ? partsOf(at(outer, 1, 0, 3)).map(wholeOf) : undefined;
}

export function writePkcs7(certificates: Buffer[]): Buffer {
  const content = sequence(integer(1), set(), sequence(oid(DATA)), tagged(...certificates.map(verbatim)), set());
  return encode(sequence(oid(SIGNED_DATA), tagged(content)));
}

/** RFC 7292, appendix B.2. The purposes are 1 for a key, 2 for an IV and 3 for a MAC's key. */
function derive(digest: string, passphrase: string | undefined, salt: Buffer, rounds: number, purpose: number): Buffer {
  const size = /384|512/.test(digest) ? 128 : 64;
  const filled = (bytes: Buffer): Buffer =>
    bytes.length === 0 ? bytes : Buffer.alloc(Math.ceil(bytes.length / size) * size, bytes);
  const secret = Buffer.from(passphrase === undefined ? '' : `${passphrase}\0`, 'utf16le').swap16();
  const input = Buffer.concat([filled(salt), filled(secret)]);
  const block = (): Buffer => {
    let result: Buffer = Buffer.concat([Buffer.alloc(size, purpose), input]);
    for (let round = 0; round < rounds; round++) result = hash(digest, result, 'buffer');
    return result;
  };
  const first = block();
  if (purpose !== 1) return first;
  const step = integerOf(Buffer.alloc(size, first)) + 1n;
  for (let start = 0; start < input.length; start += size) {
    const sum = BigInt.asUintN(size * 8, integerOf(input.subarray(start, start + size)) + step);
    input.write(sum.toString(16).padStart(size * 2, '0'), start, 'hex');
  }
  return Buffer.concat([first, block()]);
}

function tripleDes(passphrase: string | undefined, salt: Buffer, rounds: number): [string, Buffer, Buffer] {
  const key = derive('sha1', passphrase, salt, rounds, 1).subarray(0, 24);
  return ['des-ede3-cbc', key, derive('sha1', passphrase, salt, rounds, 2).subarray(0, 8)];
}

function cipherOf(scheme: Element, passphrase: string | undefined): [string, Buffer, Buffer] {
  const [kind, settings] = partsOf(scheme);
  if (oidOf(kind) === TRIPLE_DES) return tripleDes(passphrase, contentOf(at(settings, 0)), roundsOf(at(settings, 1)));
  const cipher = nameOf(oidOf(kind) === PBES2 ? at(settings, 1, 0) : kind);
  const [salt, rounds, ...rest] = partsOf(at(settings, 0, 1));
  const prf = rest.find((part) => part instanceof asn1.Sequence);
  const length = cipher === 'aes-128-cbc' ? 16 : 32;
  const key = pbkdf2Sync(
    passphrase ?? '',
    contentOf(salt),
    roundsOf(rounds),
    length,
    prf ? nameOf(at(prf, 0)) : 'sha1',
  );
  return [cipher, key, contentOf(at(settings, 1, 1))];
}

function macOf(content: Buffer, digest: string, passphrase: string | undefined, salt: Buffer, rounds: number): Buffer {
  return createHmac(digest, derive(digest, passphrase, salt, rounds, 3))
    .update(content)
    .digest();
}

function bagsIn(part: Element, passphrase: string | undefined): asn1.AsnType[] {
  if (oidOf(at(part, 0)) === DATA) return partsOf(parse(contentOf(at(part, 1, 0))));
  const [, scheme, content] = partsOf(at(part, 1, 0, 1));
  const decipher = createDecipheriv(...cipherOf(scheme, passphrase));
  return partsOf(parse(Buffer.concat([decipher.update(contentOf(content)), decipher.final()])));
}

interface Bundle {
  /** PKCS#8, which is still encrypted if the bundle has a passphrase. */
  key: Buffer | undefined;
  certificates: Buffer[];
  friendlyName: string | undefined;
}

/** Nothing if this is not PKCS#12. */
export function readPkcs12(der: Buffer, passphrase: string | undefined): Bundle | undefined {
  const [version, safe, mac] = partsOf(parse(der));
  if (!(version instanceof asn1.Integer) || oidOf(at(safe, 0)) !== DATA) return undefined;
  const content = contentOf(at(safe, 1, 0));
  const fits = (tried: string | undefined): boolean =>
    macOf(content, nameOf(at(mac, 0, 0, 0)), tried, contentOf(at(mac, 1)), roundsOf(at(mac, 2))).equals(
      contentOf(at(mac, 0, 1)),
    );
  // Programs disagree on whether "no passphrase" is an empty one.
  const candidates = passphrase ? [passphrase] : ['', undefined];
  const fitting = mac ? candidates.filter(fits) : candidates;
  if (fitting.length === 0) throw new PassphraseError('Bad decrypt: the passphrase does not open the PKCS#12 data');
  const bags = partsOf(parse(content)).flatMap((part) => bagsIn(part, fitting[0]));
  const ofKind = (...kinds: string[]): Element[] => bags.filter((bag) => kinds.includes(oidOf(at(bag, 0))));
  const [key] = ofKind(KEY_BAG, ENCRYPTED_KEY_BAG);
  const certificates = ofKind(CERTIFICATE_BAG);
  const named = partsOf(at(certificates[0], 2)).find((attribute) => oidOf(at(attribute, 0)) === FRIENDLY_NAME);
  return {
    key: key && wholeOf(at(key, 1, 0)),
    certificates: certificates.map((bag) => contentOf(at(bag, 1, 0, 1, 0))),
    friendlyName: named && (at(named, 1, 0) as asn1.BmpString).getValue(),
  };
}

interface NewBundle {
  key: KeyObject;
  certificates: Buffer[];
  passphrase?: string | undefined;
  /** With 3DES and SHA-1, for programs that know nothing newer. */
  compatible: boolean;
  friendlyName?: string | undefined;
}

function keyBagContent({ key, passphrase, compatible }: NewBundle): asn1.AsnType {
  const plain = key.export({ type: 'pkcs8', format: 'der' });
  if (!passphrase) return verbatim(plain);
  if (!compatible) return verbatim(key.export({ type: 'pkcs8', format: 'der', cipher: 'aes-256-cbc', passphrase }));
  const salt = randomBytes(8);
  const cipher = createCipheriv(...tripleDes(passphrase, salt, ROUNDS));
  const scheme = sequence(oid(TRIPLE_DES), sequence(octets(salt), integer(ROUNDS)));
  return sequence(scheme, octets(Buffer.concat([cipher.update(plain), cipher.final()])));
}

/** The passphrase encrypts the key and authenticates the whole. The certificates are public, and stay readable. */
export function writePkcs12(bundle: NewBundle): Buffer {
  const { certificates, passphrase, compatible, friendlyName } = bundle;
  const [own] = certificates;
  const attributes = [
    ...(own ? [sequence(oid(LOCAL_KEY_ID), set(octets(hash('sha1', own, 'buffer'))))] : []),
    ...(friendlyName ? [sequence(oid(FRIENDLY_NAME), set(new asn1.BmpString({ value: friendlyName })))] : []),
  ];
  // DER wants the members of a set in order.
  const labels = own ? [set(...attributes.map(encode).sort(Buffer.compare).map(verbatim))] : [];
  const certificateBags = certificates.map((der, index) => {
    const content = sequence(oid(X509_CERTIFICATE), tagged(octets(der)));
    return sequence(oid(CERTIFICATE_BAG), tagged(content), ...(index === 0 ? labels : []));
  });
  const keyBag = sequence(oid(passphrase ? ENCRYPTED_KEY_BAG : KEY_BAG), tagged(keyBagContent(bundle)), ...labels);
  const parts = [certificateBags, [keyBag]].filter((bags) => bags.length > 0);
  const content = encode(sequence(...parts.map((bags) => dataOf(encode(sequence(...bags))))));
  const salt = randomBytes(8);
  const mac = macOf(content, compatible ? 'sha1' : 'sha256', passphrase ?? '', salt, ROUNDS);
  const digest = sequence(sequence(oid(compatible ? SHA1 : SHA256), new asn1.Null()), octets(mac));
  return encode(sequence(integer(3), dataOf(content), sequence(digest, octets(salt), integer(ROUNDS))));
}
