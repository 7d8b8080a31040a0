import { expect, test } from 'vitest';
import { testContext } from '../testing/context.ts';

const opts = { lost: { driver: 'yaml', files: ['/no/such/file'] }, far: { driver: 'nowhere' } };

test.each([
  ['sdb.get', ['sdb://unknown/key'], "no sdb profile 'unknown'"],
  ['sdb.get', ['sdb://lost/key'], 'Cannot read the sdb file'],
  ['sdb.get', ['sdb://far/key'], "no sdb driver 'nowhere'"],
  ['sdb.get', ['plain', true], 'does not have the form'],
  ['sdb.set', ['sdb://lost/key', 1], 'can only read'],
  ['sdb.delete', ['sdb://lost/key'], 'can only read'],
])('%s %j is an error', (name, args, said) =>
  expect(testContext({ opts }).context.call(name, args)).rejects.toThrow(said),
);

test('sdb.delete unsets a variable', async () => {
  const { context } = testContext({ opts: { vars: { driver: 'env' } } });
  const address = 'sdb://vars/BRINE_SDB_TEST';
  expect(await context.call('sdb.set', [address, 'x'])).toBe('x');
  expect(await context.call('sdb.delete', [address])).toBe(true);
  expect(await context.call('sdb.get', [address])).toBe(null);
  expect(await context.call('sdb.delete', [address])).toBe(false);
});
