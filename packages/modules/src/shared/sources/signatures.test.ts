import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { which } from '@brine/runtime';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { scratch, serve } from '../../file/testing/tree.ts';

/** Ann's and Bob's keys are in the keyring `known.gpg`, and Eve's is not. */
const PREPARE = `
  for name in ann bob eve; do gpg --batch --passphrase '' --quick-generate-key $name@example.com ed25519 sign never; done
  gpg --export ann@example.com bob@example.com >known.gpg
  mkdir app; echo good | tee f >app/f; echo evil >evil; tar -cf a.tar app; sha256sum f >sums
  for name in ann eve; do gpg -u $name@ -o f.$name --detach-sign f; done
  gpg -u ann@ -u bob@ -u eve@ -o f.all --detach-sign f
  for file in sums a.tar; do gpg -u ann@ --detach-sign $file; done
  gpg -u ann@ --clearsign sums
  (sha256sum evil; cat sums.asc) >padded.asc
  gpgconf --kill all`;

describe.skipIf(!which('gpg') && process.env.CI !== 'true')('signatures (needs gpg)', () => {
  let home: string;
  const sh = (line: string): string =>
    execFileSync('sh', ['-ec', line], {
      cwd: home,
      env: { ...process.env, GNUPGHOME: home },
      stdio: 'pipe',
    }).toString();
  const fingerprint = (name: string): string => /^fpr:+(\w+)/m.exec(sh(`gpg --with-colons -k ${name}@`))?.[1] ?? '';

  beforeAll(() => {
    home = mkdtempSync(join(tmpdir(), 'brine-gpg-'));
    sh(PREPARE);
  });
  afterAll(() => rmSync(home, { recursive: true, force: true }));

  /** `@` stands for a server of the signed files, and a name in capitals for its key's fingerprint. */
  async function prepare(given: object) {
    const box = scratch({ files: { 'states/f': 'good\n', 'states/evil': 'evil\n' } });
    const origin = await serve(({ url = '' }, response) => response.end(readFileSync(join(home, basename(url)))));
    const text = JSON.stringify({ name: box.out('f'), gnupghome: home, keyring: join(home, 'known.gpg'), ...given });
    return { ...box, args: JSON.parse(text.replaceAll('@/', `${origin}/`).replace(/ANN|BOB|EVE/g, fingerprint)) };
  }

  test.each([
    { source: 'salt://f', signature: '@/f.ann' },
    { source: '@/f', skip_verify: true, signature: '@/f.all', signed_by_all: ['ANN', 'BOB'] },
    { source: 'salt://f', template: 'jinja', signature: '@/f.ann', signed_by_any: ['BOB', 'ANN'] },
    { source: '@/f', source_hash: '@/sums', source_hash_sig: '@/sums.sig' },
    { source: '@/f', source_hash: '@/sums.asc', source_hash_sig: true },
  ])('file.managed takes %j', async (given) => {
    const { args, converge, tree } = await prepare(given);
    await converge('file.managed', args);
    expect(tree()).toEqual({ f: 'good\n' });
  });

  test.each<[object, RegExp]>([
    [{ source: 'salt://evil', signature: '@/f.ann' }, /BAD signature/],
    [{ source: 'salt://evil', template: 'jinja', signature: '@/f.ann' }, /BAD signature/],
    [{ source: 'salt://evil', signature: '@/sums.asc' }, /The file's signature could not be verified: /],
    [{ source: 'salt://f', signature: '@/f.eve' }, /No public key/],
    [{ source: 'salt://f', signature: '@/f.ann', signed_by_any: 'BOB' }, /not signed by/],
    [{ source: 'salt://f', signature: '@/f.all', signed_by_all: ['ANN', 'EVE'] }, /not signed by/],
    [{ source: 'salt://f', signature: 'salt://none' }, /not found/],
    [{ source: 'salt://f', signature: true }, /detached/],
    [{ contents: 'x', signature: '@/f.ann' }, /needs a source/],
    [{ source: '@/f', source_hash: '@/sums', source_hash_sig: true }, /The file's signature could not be verified: /],
    [{ source: '@/f', source_hash: '@/sums', source_hash_sig: '@/f.ann' }, /BAD signature/],
    [{ source: '@/evil', source_hash: '@/padded.asc', source_hash_sig: true }, /does not match/],
  ])('file.managed refuses %j', async (given, message) => {
    const { args, refusal } = await prepare(given);
    expect(await refusal('file.managed', args)).toMatch(message);
  });

  test('an archive is held to its signature, even one that was extracted before', async () => {
    const { args, converge, out, refusal } = await prepare({ source: '@/a.tar', signature: '@/a.tar.sig' });
    const pinned = { ...args, source_hash: sh('sha256sum a.tar').slice(0, 64) };
    await converge('archive.extracted', pinned);
    const wrong = { ...pinned, name: out('other'), signature: join(home, 'f.ann') };
    expect(await refusal('archive.extracted', wrong)).toMatch(/BAD signature/);
  });

  test('a download that fails its signature does not stay in the cache', async () => {
    const { args, refusal, sh: here } = await prepare({ name: '@/evil', skip_verify: true, signature: '@/f.ann' });
    expect(await refusal('file.cached', args)).toMatch(/BAD signature/);
    expect(here('find cache -name evil -o -name f.ann')).toBe('');
    const listed = await prepare({ source: '@/f', source_hash: '@/sums', source_hash_sig: true });
    expect(await listed.refusal('file.managed', listed.args)).toMatch(/could not be verified/);
    expect(listed.sh('find cache -name sums')).toBe('');
  });
});
