import { spawn } from 'node:child_process';
import { chmodSync, fsyncSync, mkdtempSync, readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { syncFolder } from '@brine/runtime';
import { getAttributeSync, setAttributeSync } from '@napi-rs/xattr';
import { expect, onTestFinished, test, vi } from 'vitest';
import { testContext } from '../../testing/context.ts';

vi.mock('node:child_process', { spy: true });
vi.mock('node:fs', async (original) => {
  const real = await original();
  return { ...real, fsyncSync: vi.fn(real.fsyncSync), mkdtempSync: vi.fn(real.mkdtempSync) };
});
vi.mock('@brine/runtime', async (original) => {
  const real = await original();
  return { ...real, syncFolder: vi.fn(real.syncFolder) };
});

const NAMES = ['a', 'b', 'c', 'd'];

function setUp(more = {}) {
  const files = { ...Object.fromEntries(NAMES.map((name) => [`out/${name}`, 'old'])), ...more };
  const { context, root } = testContext({ files, opts: { undo_max_bytes: 0 } });
  // A series is also cut by time, which a busy machine must not decide.
  const clock = vi.spyOn(performance, 'now').mockReturnValue(0);
  onTestFinished(() => clock.mockRestore());
  const managed = (name: string, ...args) => ({
    [name]: { 'file.managed': [{ name: `${root}/out/${name}` }, { contents: 'new' }, ...args] },
  });
  const apply = async (...states) => {
    vi.clearAllMocks();
    const results = await context.call('state.template_str', [JSON.stringify(Object.assign({}, ...states))]);
    return [...results.values()].map((state) => state.get('result'));
  };
  return { root, managed, apply };
}

const counts = () => [spawn, mkdtempSync, fsyncSync, syncFolder].map((call) => vi.mocked(call).mock.calls.length);

test('rewriting files costs no process, a sync each, and one for their folder', async () => {
  const { root, managed, apply } = setUp();
  expect(await apply(...NAMES.map((name) => managed(name, { mode: '0640' })))).toEqual([true, true, true, true]);
  expect(counts()).toEqual([0, 0, 4, 1]);
  expect(readdirSync(`${root}/out`)).toEqual(NAMES);
  expect([readFileSync(`${root}/out/d`, 'utf8'), statSync(`${root}/out/d`).mode & 0o777]).toEqual(['new\n', 0o640]);
});

test('the folder is synced before a state that requires something, or is of another kind', async () => {
  const { managed, apply } = setUp();
  await apply(managed('a'), managed('b', { require: ['a'] }), { other: 'test.nop' }, managed('c'), managed('d'));
  expect(counts()).toEqual([0, 0, 4, 3]);
});

test('a shared sync that fails is a failed state', async () => {
  const { managed, apply } = setUp();
  const applying = apply(managed('a'), managed('b'));
  vi.mocked(syncFolder).mockRejectedValueOnce(new Error('EIO'));
  expect(await applying).toEqual([true, false]);
});

test('only a file with extended attributes costs a process, and keeps them', async () => {
  const { root, managed, apply } = setUp();
  setAttributeSync(`${root}/out/b`, 'user.colour', 'blue');
  await apply(...NAMES.map((name) => managed(name)));
  expect(counts()).toEqual([1, 1, 4, 1]);
  expect(getAttributeSync(`${root}/out/b`, 'user.colour')?.toString()).toBe('blue');
});

test('file.recurse syncs each folder once', async () => {
  const { root, apply } = setUp(Object.fromEntries(NAMES.map((name) => [`states/tree/${name}`, name])));
  expect(await apply({ [`${root}/out`]: { 'file.recurse': [{ source: 'salt://tree' }] } })).toEqual([true]);
  expect(counts()).toEqual([0, 0, 4, 1]);
  expect(readFileSync(`${root}/out/c`, 'utf8')).toBe('c');
});

test('only a link that replaces something costs a folder', async () => {
  const { root, apply } = setUp();
  const link = (name: string) => ({ [`${root}/out/${name}`]: { 'file.symlink': [{ target: 'b' }, { force: true }] } });
  expect(await apply(link('a'), link('new'))).toEqual([true, true]);
  expect(mkdtempSync).toHaveBeenCalledOnce();
  expect(['a', 'new'].map((name) => readlinkSync(`${root}/out/${name}`))).toEqual(['b', 'b']);
});

test('only the copy of a file with attributes or special bits costs a process', async () => {
  const { root, apply } = setUp();
  const modes = { a: 0o640, b: 0o604, c: 0o4755 };
  for (const [name, mode] of Object.entries(modes)) chmodSync(`${root}/out/${name}`, mode);
  setAttributeSync(`${root}/out/b`, 'user.colour', 'blue');
  const copy = ([name, mode]) => ({
    [`${root}/out/${name}2`]: { 'file.copy': [{ source: `${root}/out/${name}` }, { mode: mode.toString(8) }] },
  });
  expect(await apply(...Object.entries(modes).map(copy))).toEqual([true, true, true]);
  expect(spawn).toHaveBeenCalledTimes(2);
  expect(Object.keys(modes).map((name) => statSync(`${root}/out/${name}2`).mode & 0o7777)).toEqual(
    Object.values(modes),
  );
  expect(readFileSync(`${root}/out/a2`, 'utf8')).toBe('old');
});

test('only the backup of a file with attributes costs a folder, and has them', async () => {
  const { root, apply } = setUp();
  chmodSync(`${root}/out/a`, 0o640);
  setAttributeSync(`${root}/out/b`, 'user.colour', 'blue');
  const replace = (name: string) => ({
    [`${root}/out/${name}`]: { 'file.replace': [{ pattern: 'o' }, { repl: 'b' }] },
  });
  expect(await apply(...NAMES.map(replace))).toEqual([true, true, true, true]);
  expect(mkdtempSync).toHaveBeenCalledOnce();
  const backup = `${root}/out/a.bak`;
  expect([readFileSync(backup, 'utf8'), statSync(backup).mode & 0o777]).toEqual(['old', 0o640]);
  expect(getAttributeSync(`${root}/out/b.bak`, 'user.colour')?.toString()).toBe('blue');
});
