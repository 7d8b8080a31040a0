import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { Roots } from './roots.ts';

const top = mkdtempSync(join(tmpdir(), 'brine-'));
afterAll(() => rmSync(top, { recursive: true }));
for (const path of ['one/a', 'one/.git/config', 'two/a', 'two/sub/b', 'envs/qa/a', 'one-private/key']) {
  mkdirSync(dirname(join(top, path)), { recursive: true });
  writeFileSync(join(top, path), path);
}
const LINKS = {
  inside: '../two/sub/b',
  outside: '../one-private/key',
  away: '../one-private',
  loop: '.',
  broken: 'nothing',
};
for (const [name, target] of Object.entries(LINKS)) symlinkSync(target, join(top, 'one', name));

const folders = { base: [join(top, 'one'), join(top, 'two')], __env__: [join(top, 'envs/__env__')] };
const open = (options = {}) => new Roots(new Map(Object.entries(folders)), options);
const read = async (path, options = {}, environment = 'base') =>
  (await open(options).read(environment, path))?.toString();

test('the first root that has a path wins', async () => {
  expect([await read('a'), await read('sub/b'), await read('sub'), await read('a/b')]).toEqual([
    'one/a',
    'two/sub/b',
    undefined,
    undefined,
  ]);
});

test('neither a path nor an environment leads out of the roots', async () => {
  for (const path of ['../one-private/key', 'sub/../../one-private/key', join(top, 'one-private/key'), 'a\0'])
    expect(await read(path), path).toBeUndefined();
  expect([await read('a', {}, 'qa'), await read('key', {}, '../one-private')]).toEqual(['envs/qa/a', undefined]);
});

test.each([
  ['none', [undefined, undefined]],
  ['all', ['two/sub/b', 'one-private/key']],
])('links: %s', async (links, expected) => {
  expect([await read('inside', { links }), await read('outside', { links })]).toEqual(expected);
});

test('a link out of the roots is neither served nor passed off as missing', async () => {
  expect(await read('inside')).toBe('two/sub/b');
  await expect(read('outside')).rejects.toThrow(/salt:..outside is a symbolic link.*fileserver_links_outside_roots/);
  await expect(read('away/key')).rejects.toThrow('salt://away is a symbolic link');
  await expect(open().list('base', 'away')).rejects.toThrow('salt://away is a symbolic link');
  expect(await read('broken')).toBeUndefined();
});

test('a listing joins the roots, ends at a loop, and leaves out what is ignored', async () => {
  const ignore = (path) => path === '.git';
  expect(await open({ ignore }).list('base')).toMatchObject({
    files: ['a', 'inside', 'outside', 'sub/b'],
    folders: ['sub'],
  });
  expect(await read('.git/config', { ignore })).toBeUndefined();
});

test('an edit that keeps the size changes the hash at once', async () => {
  const roots = open();
  const hashOf = async (text) => {
    writeFileSync(join(top, 'envs/qa/edited'), text);
    return (await roots.stat('qa', 'edited')).hash;
  };
  expect(await hashOf('1')).not.toBe(await hashOf('2'));
});
