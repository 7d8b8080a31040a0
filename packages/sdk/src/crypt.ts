import { createHash, randomBytes } from 'node:crypto';
import { ArgumentError } from './errors.ts';

const SCHEMES = { sha512: '6', sha256: '5' };
type Algorithm = keyof typeof SCHEMES;

const ALPHABET = './0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz';
const SETTING = /^(?:rounds=([1-9]\d{3,6})\$)?([^\s$:;*!\\]{1,16})[^\s$:;*!\\]*$/;
/** libxcrypt refuses a longer one, so it could never be used to log in. */
const MAX_PASSWORD_BYTES = 511;

/** SHA-crypt, as Ulrich Drepper specifies it. The unixcrypt package gets passwords of 32 or 64 bytes wrong. */
function stretch(algorithm: Algorithm, password: Buffer, salt: Buffer, rounds: number): Buffer {
  const hash = (...parts: Buffer[]): Buffer => createHash(algorithm).update(Buffer.concat(parts)).digest();
  const repeated = (part: Buffer, times: number): Buffer => Buffer.alloc(part.length * times, part);
  const nothing = Buffer.alloc(0);
  const alternate = hash(password, salt, password);
  const byBit: Buffer[] = [];
  for (let bits = password.length; bits > 0; bits >>= 1) byBit.push(bits & 1 ? alternate : password);
  let digest = hash(password, salt, Buffer.alloc(password.length, alternate), ...byBit);
  const p = Buffer.alloc(password.length, hash(repeated(password, password.length)));
  const s = Buffer.alloc(salt.length, hash(repeated(salt, 16 + digest.readUInt8())));
  for (let round = 0; round < rounds; round++) {
    digest = hash(round % 2 ? p : digest, round % 3 ? s : nothing, round % 7 ? p : nothing, round % 2 ? digest : p);
  }
  return digest;
}

/** Each group of three bytes takes one from each third of the digest, and starts one third further round. */
function encode(digest: Buffer): string {
  const third = Math.floor(digest.length / 3);
  const turn = digest.length === 64 ? 1 : 2;
  const characters = (bytes: Buffer): string => {
    const bits = bytes.readUIntBE(0, bytes.length);
    return Array.from({ length: bytes.length + 1 }, (_, at) => ALPHABET[(bits >> (6 * at)) & 63]).join('');
  };
  const groups = Array.from({ length: third }, (_, group) =>
    Buffer.from([0, 1, 2].map((place) => digest.readUInt8(group + third * ((place + group * turn) % 3)))),
  );
  return [...groups, Buffer.from(digest.subarray(third * 3)).reverse()].map(characters).join('');
}

const randomSalt = (): string => randomBytes(12).toString('base64').replaceAll('+', '.');

/** `setting` is a salt, which `rounds=N$` may precede. */
export function hashPassword(password: string, algorithm: Algorithm = 'sha512', setting = randomSalt()): string {
  const [, rounds, salt] = SETTING.exec(setting) ?? [];
  if (salt === undefined) throw new ArgumentError("Give a salt of letters, digits, '.' and '/'");
  const bytes = Buffer.from(password);
  if (bytes.length > MAX_PASSWORD_BYTES)
    throw new ArgumentError(`A password cannot be longer than ${MAX_PASSWORD_BYTES} bytes`);
  const digest = stretch(algorithm, bytes, Buffer.from(salt), Number(rounds ?? 5000));
  return `$${SCHEMES[algorithm]}$${rounds ? `rounds=${rounds}$` : ''}${salt}$${encode(digest)}`;
}

/** A hash of `password`: `existing` itself, if that is one. */
export function hashLike(existing: string, password: string): string {
  const [, scheme, setting = ''] = /^\$([56])\$(.+)\$[^$]+$/.exec(existing) ?? [];
  const same =
    SETTING.test(setting) && hashPassword(password, scheme === '5' ? 'sha256' : 'sha512', setting) === existing;
  return same ? existing : hashPassword(password);
}
