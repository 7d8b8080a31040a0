import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { dict } from '@brine/value';
import { afterAll, expect, test } from 'vitest';
import { checkPasswordFile } from './password-file.ts';

const folder = mkdtempSync(join(tmpdir(), 'brine-'));
afterAll(() => rmSync(folder, { recursive: true }));

function check(text, settings, user, password) {
  writeFileSync(join(folder, 'users'), text);
  return checkPasswordFile(dict({ '^filename': join(folder, 'users'), ...settings }), user, password);
}

const htpasswd = { '^filetype': 'htpasswd' };

// The hashes are from openssl, coreutils and libxcrypt.
test.each([
  ['plain text as Notepad saves it', '\uFEFFann:sésame\r\n\r\nbob:other\r\n', {}],
  ['other fields', 'x|sésame|ann', { '^field_separator': '|', '^username_field': 3, '^password_field': 2 }],
  ['sha256', 'ann:686f14b7389c463b8b75489e34ad82f4c206bfdb22add67c5c0368bbc2149ded', { '^hashtype': 'sha256' }],
  ['apr1', 'ann:$apr1$Xk3r2i/g$mQoMbdnrsPJMGml7Er2mZ0', htpasswd],
  ['bcrypt', 'ann:$2y$05$abcdefghijklmnopqrstuusY9ytikdQX18IpqoLS8jcXCaCcrDEaO', htpasswd],
  ['SHA-crypt', 'ann:$5$ueeyfPMe15vuz6.Z$VOWcrATj08cXsTYiN4IhWtdrwXGQ3VG7mXyZi5ox747', htpasswd],
  ['SHA-1', 'ann:{SHA}i69eePmkar6dL/jZzqrSAvOgn7E=', htpasswd],
  ['htdigest', 'ann:other:0\nann:salt:6fe8ed2d10a71485b65c0d040fd26e4a', { '^filetype': 'htdigest', '^realm': 'salt' }],
])('%s', async (_, text, settings) => {
  expect(await check(text, settings, 'ann', 'sésame')).toBe(true);
  expect(await check(text, settings, 'ann', 'sesame')).toBe(false);
  expect(await check(text, settings, 'an', 'sésame')).toBe(false);
});

test('a user who is commented out cannot log in', async () => {
  expect(await check('#ann:pw', {}, '#ann', 'pw')).toBe(false);
});

test('what cannot be checked is an error, and no wrong password', async () => {
  await expect(check('ann:abJnggxhB/yWI', htpasswd, 'ann', 'abJnggxhB/yWI')).rejects.toThrow('kind of hash');
  await expect(check('', { '^filename': join(folder, 'none') }, 'ann', 'pw')).rejects.toThrow('cannot read');
});
