import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Roots } from '@brine/files';
import { CHUNK_BYTES } from '@brine/protocol';
import { expect, onTestFinished, test } from 'vitest';
import { FrozenTree, freeze } from './frozen-tree.ts';

function treeOf(files: Record<string, string | Buffer>) {
  const root = mkdtempSync(join(tmpdir(), 'frozen-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  return { root, live: new Roots(new Map([['base', [root]]])) };
}

async function frozenFrom(live: Roots, maxBytes = Infinity) {
  const chunks = [];
  const index = await freeze(live, { also: 'base', maxBytes }, async (number, chunk) => {
    chunks[number] = chunk;
  });
  return { chunks, frozen: new FrozenTree(index, { chunk: async (at) => chunks[at], origin: async () => live }) };
}

test('gives every file back whole and in pieces, wherever the chunks are cut', async () => {
  const sizes = [0, 1, CHUNK_BYTES - 2, CHUNK_BYTES - 1, CHUNK_BYTES, CHUNK_BYTES + 1, 2.5 * CHUNK_BYTES];
  const files = Object.fromEntries(sizes.map((size) => [`f${size}`, Buffer.alloc(size, `${size} bytes, `)]));
  const { root, live } = treeOf({ ...files, copy: files[`f${CHUNK_BYTES}`] });
  const { frozen, chunks } = await frozenFrom(live);
  expect(Buffer.concat(chunks).length).toBe(sizes.reduce((sum, size) => sum + size));
  for (const [path, content] of Object.entries(files)) {
    writeFileSync(join(root, path), 'edited');
    expect(content.equals(await frozen.read('base', path)), path).toBe(true);
    const second = await frozen.piece('base', path, CHUNK_BYTES, CHUNK_BYTES);
    expect(content.subarray(CHUNK_BYTES, 2 * CHUNK_BYTES).equals(second), path).toBe(true);
  }
});

test('answers as the live tree did', async () => {
  const { root, live } = treeOf({ 'top.sls': 't', 'web/init.sls': 'w', 'web/conf/a': 'a', 'website/b': 'b' });
  mkdirSync(join(root, 'web/empty'));
  symlinkSync('conf/a', join(root, 'web/link'));
  const { frozen } = await frozenFrom(live);
  for (const path of ['', 'web', 'web/', 'web/conf', 'web/link', './top.sls', 'web/../top.sls', 'none', '../x']) {
    for (const environment of ['base', 'other']) {
      for (const ask of ['list', 'entriesOf', 'stat', 'sizeOf'])
        expect(await frozen[ask](environment, path), `${ask} ${path}`).toEqual(await live[ask](environment, path));
    }
  }
});

test('keeps the fault of a link out of the roots, and leaves out .git', async () => {
  const { root, live } = treeOf({ '.git/config': 'c', a: 'a' });
  symlinkSync(treeOf({ key: 'k' }).root, join(root, 'out'));
  const { frozen } = await frozenFrom(live);
  expect((await frozen.list('base')).files).toEqual(['a']);
  await expect(frozen.stat('base', 'out/key')).rejects.toThrow('leads out of file_roots');
  await expect(frozen.list('base', 'out')).rejects.toThrow('leads out of file_roots');
});

test('serves a file that it had no room for only while that is unchanged', async () => {
  const { root, live } = treeOf({ small: 's', large: 'l'.repeat(100) });
  const { frozen } = await frozenFrom(live, 10);
  expect(await frozen.read('base', 'large')).toHaveLength(100);
  writeFileSync(join(root, 'large'), 'm'.repeat(100));
  await expect(frozen.read('base', 'large')).rejects.toThrow('has changed since the plan');
});
