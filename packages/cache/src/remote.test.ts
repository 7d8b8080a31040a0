import { expect, it } from 'vitest';
import { joinAddress, report, splitAddress } from './remote.ts';

it.each([
  ['db', 'db:2379'],
  ['db:1', 'db:1'],
  ['::1', '[::1]:2379'],
  ['[::1]', '[::1]:2379'],
  ['[fe80::1%eth0]:1', '[fe80::1%eth0]:1'],
])('reads the address %s', (given, whole) => expect(joinAddress(splitAddress(given, 2379))).toBe(whole));

it('reports the changes to watched tables in order, a run at a time', () => {
  const calls = [];
  const changes = ['a 1', 'other 2', 'a 3', 'b 4', 'a 5'].map((change) => change.split(' '));
  report(changes, ['a', 'b'], { changed: (table, keys) => calls.push(`${table} ${keys}`) });
  expect(calls).toEqual(['a 1,3', 'b 4', 'a 5']);
});
