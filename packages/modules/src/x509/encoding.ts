// The forms in which users give and get keys, certificates, serial numbers and dates.
import { ArgumentError, ExecutionError, PrerequisiteError } from '@brine/sdk';
import { Dict, isDict, isInt, str, type Value } from '@brine/value';
import { AsnConvert } from '@peculiar/asn1-schema';
import { Integer } from 'asn1js';
import { isFile } from '../shared/fs/paths.ts';
import { readBytes } from '../shared/fs/text.ts';

/** The bytes are not what they were taken for, so a state may replace the file that holds them. */
export class FormatError extends ExecutionError {}

export class PassphraseError extends ExecutionError {}

const DAY_MS = 86_400_000;
/** Enough for a revocation list of 100,000 entries. */
export const PARSE_LIMITS = { maxNodes: 1_000_000, parseEmbedded: false };

export const toDer = (structure: unknown): Buffer => Buffer.from(AsnConvert.serialize(structure));
export const toArrayBuffer = (bytes: Uint8Array): ArrayBuffer => new Uint8Array(bytes).buffer;
export const sameDer = (one: unknown, other: unknown): boolean => toDer(one).equals(toDer(other));

export function fromDer<T>(bytes: Uint8Array | ArrayBuffer, type: new () => T, what: string): T {
  try {
    return AsnConvert.parse(bytes, type, { berOptions: PARSE_LIMITS });
  } catch (cause) {
    throw new FormatError(`The data is not a valid ${what}`, { cause });
  }
}

export const isPath = (source: Value): source is string =>
  typeof source === 'string' && !/[\n\0]|[^/]{256}/.test(source) && source.length < 4096 && isFile(source);

/** The content of a file, or of PEM, hex or base64 text. Only a path is named in an error, as the rest may be a key. */
export async function readMaterial(source: Value): Promise<Buffer> {
  if (source instanceof Uint8Array) return Buffer.from(source);
  if (typeof source !== 'string') throw new ArgumentError('A key or certificate must be a path, text or bytes');
  if (source.includes('-----BEGIN')) return Buffer.from(source);
  const content = isPath(source) ? await readBytes(source) : undefined;
  if (content) return content;
  // DER starts with a sequence, which is never a slash in base64.
  if (source.startsWith('/')) throw new PrerequisiteError(`The file ${source} does not exist`);
  if (/^([\da-f]{2})+$/i.test(source)) return Buffer.from(source, 'hex');
  if (/^(b64:)?[\w+/=\s]+$/.test(source)) return Buffer.from(source.replace(/^b64:/, ''), 'base64');
  throw new FormatError('A key or certificate is neither an existing file, nor PEM, hex or base64');
}

interface PemBlock {
  label: string;
  /** Those of a key that is encrypted in OpenSSL's old way. */
  headers: string[];
  der: Buffer;
}

/** Line breaks may be lost, or written as `\n`, as happens to PEM on its way through a template. */
export function pemBlocks(bytes: Buffer): PemBlock[] {
  const HEADER = /Proc-Type: \S+|DEK-Info: \S+/g;
  const text = bytes.toString('latin1').replaceAll('\\n', '\n');
  const blocks = text.matchAll(/-----BEGIN ([A-Z\d ]+)-----((?:[^-]+(?=-)|-(?!----))*)-----(END \1-----)?/g);
  return Array.from(blocks)
    .filter(([, , , end]) => end)
    .map(([, label = '', body = '']) => ({
      label,
      headers: body.match(HEADER) ?? [],
      der: Buffer.from(body.replace(HEADER, ''), 'base64'),
    }));
}

export function toPem(label: string, der: Buffer, headers: string[] = []): string {
  const lines = der.toString('base64').match(/.{1,64}/g) ?? [];
  const head = headers.length > 0 ? [...headers, ''] : [];
  return [`-----BEGIN ${label}-----`, ...head, ...lines, `-----END ${label}-----\n`].join('\n');
}

export function colonHex(bytes: Uint8Array | ArrayBuffer): string {
  const hex = Buffer.from(new Uint8Array(bytes)).toString('hex');
  return hex.toUpperCase().replace(/..(?!$)/g, '$&:');
}

export function readHex(value: Value, what: string): Buffer {
  if (value instanceof Uint8Array) return Buffer.from(value);
  const hex = str(value).replaceAll(':', '');
  if (!/^[\da-f]+$/i.test(hex)) throw new ArgumentError(`${what} must be hexadecimal, not '${str(value)}'`);
  return Buffer.from(hex.length % 2 ? `0${hex}` : hex, 'hex');
}

export const integerBytes = (value: bigint): ArrayBuffer =>
  toArrayBuffer(Integer.fromBigInt(value).valueBlock.valueHexView);
export const integerOf = (bytes: Uint8Array | ArrayBuffer): bigint =>
  BigInt(`0x0${colonHex(bytes).replaceAll(':', '')}`);
export const showSerial = (bytes: ArrayBuffer): string => colonHex(bytes).replace(/^00:/, '');

export function readSerial(value: Value): ArrayBuffer {
  const serial = isInt(value) ? BigInt(value) : integerOf(readHex(value, 'A serial number'));
  if (serial <= 0n || serial >= 2n ** 159n) throw new ArgumentError('A serial number must be from 1 to 2^159 - 1');
  return integerBytes(serial);
}

export const showTime = (date: Date): string => date.toISOString().slice(0, 19).replace('T', ' ');
export const inDays = (days: number): Date => new Date(Math.floor((Date.now() + days * DAY_MS) / 1000) * 1000);

export function readTime(value: Value): Date {
  const text = str(value);
  const date = new Date(`${text.replace(' ', 'T')}Z`);
  if (!Number.isNaN(date.getTime()) && showTime(date) === text) return date;
  throw new ArgumentError(`'${text}' is not a time in UTC of the form 2030-12-31 23:59:59`);
}

/** A mapping, or Salt's older list of mappings as one. */
export const merged = (value: Value | undefined): Dict =>
  new Dict([value ?? []].flat().flatMap((part) => (isDict(part) ? [...part] : [])));
