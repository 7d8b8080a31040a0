import { expect, it } from 'vitest';
import { nearest } from './diagnostics.ts';

const KNOWN = 'npm pip pkg nacl file cache iptables service pkg.installed pkg.hold web.db --local --log'.split(' ');

it.each([
  ['pgk', 'pkg'],
  ['PKG', 'pkg'],
  ['pkgs', 'pkg'],
  ['fiel', 'file'],
  ['ervice', 'service'],
  ['itpable', 'iptables'],
  ['pkg.install', 'pkg.installed'],
  ['pgk.hold', 'pkg.hold'],
  ['--loacl', '--local'],
])('takes %s for a slip for %s', (typed, meant) => {
  expect(nearest(typed, KNOWN)).toBe(meant);
});

it.each(['lvm', 'php', 'ip', 'acl', 'apache', 'nftables', 'pkg.help', 'web.lb', '--lot', 'npm', ''])(
  'suggests nothing for %j',
  (typed) => {
    expect(nearest(typed, KNOWN)).toBeUndefined();
  },
);
