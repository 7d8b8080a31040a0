import { type Float, float, formatFloat, int, toNumber, truthy, tuple, type Value, ValueError } from '@brine/value';
import { checkIntegerBits } from '../../limits.ts';
import { asInteger, asText } from '../callable.ts';
import { toList } from '../iterate.ts';
import { asFraction, bitLength } from '../numbers.ts';
import { type Methods, method } from './method.ts';

/** Turns big-endian bytes into `byteOrder`, or back. */
function arranged(bytes: Buffer, byteOrder: Value): Buffer {
  if (byteOrder === 'big') return bytes;
  if (byteOrder === 'little') return bytes.reverse();
  throw new ValueError("byteorder must be 'little' or 'big'");
}

function toBytes(value: bigint, length: Value = 1, byteOrder: Value = 'big', signed: Value = false): Value {
  const bits = asInteger(length) * 8;
  checkIntegerBits(bits);
  if (bits < 0 || (truthy(signed) ? BigInt.asIntN : BigInt.asUintN)(bits, value) !== value) {
    throw new ValueError(`${value} does not fit in ${bits / 8} bytes`);
  }
  return arranged(
    Buffer.from(
      BigInt.asUintN(bits, value)
        .toString(16)
        .padStart(bits / 4, '0'),
      'hex',
    ),
    byteOrder,
  );
}

function fromBytes(_: bigint, bytes: Value, byteOrder: Value = 'big', signed: Value = false): Value {
  const hex = arranged(Buffer.from(toList(bytes).map(asInteger)), byteOrder).toString('hex');
  checkIntegerBits(hex.length * 4);
  return int(truthy(signed) ? BigInt.asIntN(hex.length * 4, BigInt(`0x0${hex}`)) : BigInt(`0x0${hex}`));
}

function toHex(value: number): string {
  if (!Number.isFinite(value)) return formatFloat(value);
  const bytes = Buffer.alloc(8);
  bytes.writeDoubleBE(value);
  const sign = bytes.readInt8() < 0 ? '-' : '';
  if (value === 0) return `${sign}0x0.0p+0`;
  const biased = (bytes.readUInt16BE() >> 4) & 0x7ff;
  const exponent = Math.max(1, biased) - 1023;
  return `${sign}0x${biased ? 1 : 0}.${bytes.toString('hex').slice(3)}p${exponent < 0 ? '' : '+'}${exponent}`;
}

function fromHex(text: string): number {
  const match = /^([+-]?)(?:0x)?(?=\.?[\da-f])([\da-f]*)(?:\.([\da-f]*))?(?:p([+-]?\d+))?$/i.exec(text.trim());
  if (!match) throw new ValueError('not a hexadecimal float');
  const [, sign, whole, fraction = '', exponent = 0] = match;
  return (Number(`0x${whole}${fraction}`) / 16 ** fraction.length) * 2 ** Number(exponent) * (sign === '-' ? -1 : 1);
}

export const INT_METHODS: Methods<bigint> = {
  as_integer_ratio: method('', (value) => tuple([int(value), 1])),
  bit_count: method('', (value) => value.toString(2).replace(/[-0]/g, '').length),
  bit_length: method<bigint>('', bitLength),
  conjugate: method('', int),
  from_bytes: method('bytes, byteorder?, signed?', fromBytes),
  to_bytes: method('length?, byteorder?, signed?', toBytes),
};

export const FLOAT_METHODS: Methods<Float> = {
  as_integer_ratio: method('', (value) => tuple(asFraction(value).map(int))),
  conjugate: method('', (value) => value),
  fromhex: method('text', (_, text) => float(fromHex(asText(text)))),
  hex: method('', (value) => toHex(toNumber(value))),
  is_integer: method('', (value) => Number.isInteger(toNumber(value))),
};
