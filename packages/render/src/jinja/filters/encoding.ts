import { createHash, randomBytes, randomInt } from 'node:crypto';
import { asInteger, asText, checkItemCount, define, defined } from '@brine/jinja';
import { Dict, isDict, truthy, type Value, ValueError } from '@brine/value';
import { digest, hmacHex, hmacMatches } from '../../digests.ts';
import { decodeBase64, textOrBytes, toBytes } from '../../text.ts';
import type { Callables } from '../host.ts';
import { harmless, repeatable } from '../repeatable.ts';

/** The namespace of every UUID that Salt's filter has ever made. */
const UUID_NAMESPACE = '91633ebf1c865e33935a28061f4b480e';

function nameBasedUuid(name: Value): string {
  const bytes = createHash('sha1')
    .update(UUID_NAMESPACE, 'hex')
    .update(toBytes(defined(name)))
    .digest();
  bytes.writeUInt8((bytes.readUInt8(6) & 0x0f) | 0x50, 6);
  bytes.writeUInt8((bytes.readUInt8(8) & 0x3f) | 0x80, 8);
  return bytes.toString('hex', 0, 16).replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

function encodeDeep(value: Value): Value {
  if (Array.isArray(value)) return value.map(encodeDeep);
  if (isDict(value)) return new Dict(Array.from(value, ([key, item]) => [encodeDeep(key), encodeDeep(item)]));
  return typeof value === 'string' ? toBytes(value) : value;
}

const hashing = ['md5', 'sha1', 'sha256', 'sha512'].map((name) => [
  name,
  define('instr', (value) => digest(defined(value), name)),
]);
const encodeAll = define('data', encodeDeep);
const randomHash = define('size, hash_type?', (size, type = null) =>
  digest(String(randomInt(Math.min(asInteger(size) + 1, 2 ** 48 - 1))), truthy(type) ? asText(type) : 'md5'),
);

export const encodingFilters: Callables = repeatable({
  ...Object.fromEntries(hashing),
  hmac: define('string, shared_secret, challenge_hmac', (message, key, claimed) => hmacMatches(message, key, claimed)),
  hmac_compute: define('string, shared_secret', (message, key) => hmacHex(message, key)),
  base64_encode: define('instr', (value) => toBytes(defined(value)).toString('base64')),
  base64_decode: define('instr', (value) => textOrBytes(decodeBase64(defined(value)))),
  uuid: define('val', nameBasedUuid),
  to_bytes: define('s, encoding?', (value, encoding = null) => {
    if (encoding === null || /^utf-?8$/i.test(asText(encoding))) return toBytes(defined(value));
    throw new ValueError('to_bytes writes UTF-8 only: use the method encode() for another encoding');
  }),
  json_encode_dict: encodeAll,
  json_decode_dict: encodeAll,
  json_encode_list: encodeAll,
  json_decode_list: encodeAll,
  ...harmless({
    random_hash: randomHash,
    rand_str: randomHash,
    random_str: define('size', (size) => {
      const length = asInteger(size);
      checkItemCount(length);
      return randomBytes(length).toString('base64').slice(0, length);
    }),
  }),
});
