import { type Dict, str, truthy } from '@brine/value';

const u64 = (value: bigint): bigint => BigInt.asUintN(64, value);
const rotate = (value: bigint, bits: bigint): bigint => u64(value << bits) | (value >> (64n - bits));

/** SipHash-2-4 under a key of zeros, which is how Python up to 3.10 hashes text with PYTHONHASHSEED=0. */
function sipHash(message: Buffer): bigint {
  let a = 0x736f6d6570736575n;
  let b = 0x646f72616e646f6dn;
  let c = 0x6c7967656e657261n;
  let d = 0x7465646279746573n;
  const mix = (rounds: number): void => {
    for (let round = 0; round < rounds; round++) {
      a = u64(a + b);
      c = u64(c + d);
      b = rotate(b, 13n) ^ a;
      d = rotate(d, 16n) ^ c;
      a = u64(rotate(a, 32n) + d);
      c = u64(c + b);
      b = rotate(b, 17n) ^ c;
      d = rotate(d, 21n) ^ a;
      c = rotate(c, 32n);
    }
  };
  const padded = Buffer.concat([message, Buffer.alloc(7 - (message.length % 8)), Buffer.of(message.length)]);
  for (let at = 0; at < padded.length; at += 8) {
    const word = padded.readBigUInt64LE(at);
    d ^= word;
    mix(2);
    a ^= word;
  }
  c ^= 0xffn;
  mix(4);
  return a ^ b ^ c ^ d;
}

function adler32(bytes: Buffer): number {
  let low = 1;
  let high = 0;
  for (const byte of bytes) {
    low = (low + byte) % 65521;
    high = (high + low) % 65521;
  }
  return high * 65536 + low;
}

/** Trees use this number as MySQL's server-id and the like, so it has to be the one that Salt's packages gave. */
export async function serverId(opts: Dict): Promise<number> {
  const id = str(opts.get('id') ?? '');
  const checksum = opts.get('server_id_use_crc');
  if (checksum === 'crc32') return (await import('node:zlib')).crc32(id);
  if (truthy(checksum)) return adler32(Buffer.from(id));
  // Python hashes text as it stores it: in one byte a character where that is enough.
  const stored = Buffer.from(id, /[\u0100-\uffff]/.test(id) ? 'utf16le' : 'latin1');
  return id === '' ? 0 : Number(BigInt.asUintN(31, sipHash(stored)));
}
