import { createHash, timingSafeEqual } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { hashBytes, Refusal } from '@brine/runtime';
import { type Dict, messageOf, str } from '@brine/value';

const TEXT_HASHES = ['md5', 'sha1', 'sha224', 'sha256', 'sha384', 'sha512'];

const same = (one: string, other: string): boolean =>
  timingSafeEqual(Buffer.from(hashBytes(one)), Buffer.from(hashBytes(other)));
const digest = (algorithm: string, text: string, encoding: 'hex' | 'base64' = 'hex'): string =>
  createHash(algorithm).update(text).digest(encoding);

function misconfigured(problem: string): never {
  throw new Refusal('unavailable', `external_auth with file ${problem}`);
}

async function fitsHtpasswd(stored: string, password: string): Promise<boolean> {
  if (/^\$2[aby]\$/.test(stored)) return (await import('bcryptjs')).compare(password, stored);
  if (/^\$[56]\$/.test(stored)) return same((await import('@brine/sdk/crypt')).hashLike(stored, password), stored);
  if (stored.startsWith('{SHA}')) return same(`{SHA}${digest('sha1', password, 'base64')}`, stored);
  if (!/^\$(apr1|1)\$/.test(stored)) return misconfigured("does not know this user's kind of hash. Use htpasswd -B.");
  // The package declares a default export that it does not have.
  const md5Crypt = (await import('apache-md5')).default as unknown as (password: string, salt: string) => string;
  // It takes each character for a byte.
  return same(md5Crypt(Buffer.from(password).toString('latin1'), stored), stored);
}

/** `section` is `external_auth:file`, whose settings start with ^. The file is read at each login. */
export async function checkPasswordFile(section: Dict, user: string, password: string): Promise<boolean> {
  const setting = (name: string, usual?: string): string =>
    str(section.get(`^${name}`) ?? usual ?? misconfigured(`needs ^${name}`));
  const text = await readFile(setting('filename'), 'utf8').catch((error) =>
    misconfigured(`cannot read its file: ${messageOf(error)}`),
  );
  const lines = text.split('\n').map((line) => line.trim());
  const rows = (separator: string): string[][] =>
    lines.filter((line) => !line.startsWith('#')).map((line) => line.split(separator));

  const filetype = setting('filetype', 'text');
  if (filetype === 'htpasswd') {
    const stored = rows(':').find(([name]) => name === user)?.[1];
    return stored !== undefined && fitsHtpasswd(stored, password);
  }
  if (filetype === 'htdigest') {
    const realm = setting('realm');
    const stored = rows(':').find((row) => row[0] === user && row[1] === realm)?.[2];
    return stored !== undefined && same(digest('md5', `${user}:${realm}:${password}`), stored);
  }
  if (filetype !== 'text') misconfigured(`takes text, htpasswd or htdigest as ^filetype, not '${filetype}'`);
  const hashtype = setting('hashtype', 'plaintext');
  if (hashtype !== 'plaintext' && !TEXT_HASHES.includes(hashtype))
    misconfigured(`takes plaintext, ${TEXT_HASHES.join(', ')} as ^hashtype, not '${hashtype}'`);
  const userAt = Number(setting('username_field', '1')) - 1;
  const passwordAt = Number(setting('password_field', '2')) - 1;
  const stored = rows(setting('field_separator', ':')).find((row) => row[userAt] === user)?.[passwordAt];
  if (stored === undefined) return false;
  return hashtype === 'plaintext' ? same(password, stored) : same(digest(hashtype, password), stored.toLowerCase());
}
