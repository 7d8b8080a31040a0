import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { CryptoError } from './errors.ts';
import { Vault } from './vault.ts';

const vault = new Vault(randomBytes(32));
const plain = Buffer.from('the old content');

test('a part opens only at its position, in its place, under its key', () => {
  const seal = vault.sealParts('one');
  const [first, second] = [0, 2 ** 40].map((position) => seal(position, plain));
  expect([vault.openPart('one', 0, first), vault.openPart('one', 2 ** 40, second)]).toEqual([plain, plain]);
  expect(() => vault.openPart('one', 0, second)).toThrow(CryptoError);
  expect(() => vault.openPart('other', 0, first)).toThrow(CryptoError);
  expect(() => new Vault(randomBytes(32)).openPart('one', 0, first)).toThrow(CryptoError);
  expect(() => vault.open('one', first)).toThrow(CryptoError);
});

test('no key and nonce serve twice', () => {
  const seal = vault.sealParts('one');
  const ciphertext = (sealed) => sealed.subarray(16);
  expect(ciphertext(seal(7, plain))).not.toEqual(ciphertext(vault.sealParts('one')(7, plain)));
  expect(() => seal(7, plain)).toThrow('would be sealed twice');
});

test('a part that grew opens with its tag, and shows its pieces before it has one', () => {
  const part = vault.growPart('one', 9);
  const begun = Buffer.concat([part.salt, part.add(plain.subarray(0, 5)), part.add(plain.subarray(5))]);
  expect(begun.includes('old')).toBe(false);
  expect(vault.peekPart('one', 9, begun.subarray(0, -1))).toEqual(plain.subarray(0, -1));
  const whole = Buffer.concat([begun, part.end()]);
  expect(vault.openPart('one', 9, whole)).toEqual(plain);
  expect(() => vault.openPart('one', 8, whole)).toThrow(CryptoError);
});
