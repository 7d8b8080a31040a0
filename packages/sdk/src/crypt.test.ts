import { expect, it } from 'vitest';
import { hashLike, hashPassword } from './crypt.ts';

// The hashes are libxcrypt's.
it.each([
  [
    'Hello world!',
    'sha512',
    'saltstring',
    '$6$saltstring$svn8UoSVapNtMuq1ukKS4tPQd8iKwSMHWjl/O817G3uBnIFNjnQJuesI68u4OTLiBFdcbYEdFCoEOfaS35inz1',
  ],
  [
    'Hello world!',
    'sha256',
    'rounds=10000$saltstringsaltstring',
    '$5$rounds=10000$saltstringsaltst$3xv.VbSHBb41AL9AvLeujZkZRBAwqFMz2.opqey6IcA',
  ],
  [
    '',
    'sha512',
    'abc',
    '$6$abc$mJP3a6FyA8uCnzRtlnNypPwjnvpi5TP9qOrInzrfDmwxUQG38PkpCPdqfTb8JQfAngapMxeim4AZ..hSdRRzD.',
  ],
  [
    'pässwörd✓',
    'sha512',
    'a-b_c',
    '$6$a-b_c$14pMG/eugSHlec6GSVoWpQCnJfaEcV0o.l37RgjSQesfJfqzLoR74mFrSMQySg5mE3QhKalEYWbOmsuJ0RwjI0',
  ],
  [
    'x'.repeat(64),
    'sha512',
    'abc',
    '$6$abc$lqm/hsz9bcZkUtAtYbLwpnjmKC.15FR72lU6wIZyIc.62cqMaU1Vt98zOjFNTEe2ODzyk2BzpnkwLzH2YLN3J0',
  ],
  ['x'.repeat(32), 'sha256', 'abc', '$5$abc$PGqnZP4y3M8fsLo10BMyAmieWlMdZPF1a3FTd9GG2ZD'],
  [
    'y'.repeat(200),
    'sha512',
    'abc',
    '$6$abc$7qtbzMqk.IrBqOGNZkHlR1R6wFAO5HaRVA13dzLj7isoX1uLbb/YE.4UWJZbwgOnD7XWxdgABd8Deaw0JEKs30',
  ],
] as const)('hashes %j with %s', (password, algorithm, salt, hash) => {
  expect(hashPassword(password, algorithm, salt)).toBe(hash);
  expect(hashLike(hash, password)).toBe(hash);
});

it.each(['!', '', '$y$j9T$salt$hash', hashPassword('other', 'sha512', 'abc')])(
  'makes a new hash in place of %j',
  (existing) => {
    const hash = hashLike(existing, 'secret');
    expect(hash).toMatch(/^\$6\$[./\w]{16}\$[./\w]{86}$/);
    expect(hash).not.toBe(existing);
    expect(hashLike(hash, 'secret')).toBe(hash);
  },
);

it.each([
  ['secret', 'a:b', 'salt'],
  ['x'.repeat(512), 'abc', '511 bytes'],
])('refuses what libc would', (password, salt, message) => {
  expect(() => hashPassword(password, 'sha512', salt)).toThrow(message);
});
