import { spawn } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { userInfo } from 'node:os';
import { expect, test, vi } from 'vitest';
import { minionWith, outline, states } from '../../../state/src/testing/tree.ts';

vi.mock('node:child_process', async (original) => {
  const real = await original<typeof import('node:child_process')>();
  return { ...real, spawn: vi.fn(real.spawn) };
});
vi.mock('node:fs', async (original) => {
  const real = await original<typeof import('node:fs')>();
  return { ...real, readFileSync: vi.fn(real.readFileSync) };
});
vi.mock('node:fs/promises', async (original) => {
  const real = await original<typeof import('node:fs/promises')>();
  return { ...real, readFile: vi.fn(real.readFile) };
});

const at = (name: string): string => `name: '{{ opts.cachedir }}/${name}'`;
const readsOf = (path: string): number =>
  [...vi.mocked(readFile).mock.calls, ...vi.mocked(readFileSync).mock.calls].filter(([read]) => read === path).length;

test('unchanged files cost one read each, one of each account list, and no process', async () => {
  const { username, gid } = userInfo();
  const owned = `user: ${username}, group: ${gid}`;
  const lines = [
    `inline file.managed ${at('inline')}, contents: x, mode: 640, ${owned}`,
    `plain file.managed ${at('plain')}, source: 'salt://site/f', check_cmd: 'true', ${owned}`,
    `rendered file.managed ${at('rendered')}, source: 'salt://site/f', template: jinja, ${owned}`,
    `tree file.recurse ${at('tree')}, source: 'salt://site', ${owned}`,
    `folder file.directory ${at('tree')}, recurse: [user, group], ${owned}`,
    `link file.symlink ${at('link')}, target: plain, ${owned}`,
  ];
  const { apply, context, root } = minionWith(states(...lines), { files: { 'states/site/f': 'x\n' } });
  expect(outline(await apply())).toBe('inline+ plain+ rendered+ tree+ folder link+');
  // A change makes the run forget what it knew, and the counts can be other than nothing.
  expect(readsOf('/etc/passwd')).toBeGreaterThan(1);
  expect(spawn).toHaveBeenCalled();

  vi.clearAllMocks();
  context.facts.clear();
  expect(outline(await apply())).toBe('inline plain rendered tree folder link');
  const managed = ['inline', 'plain', 'rendered', 'tree/f'].map((name) => `${root}/cache/${name}`);
  expect([...managed, '/etc/passwd', '/etc/group'].map(readsOf)).toEqual([1, 1, 1, 1, 1, 1]);
  expect(spawn).not.toHaveBeenCalled();
});

test('a binary source is copied as it is, whatever the template', async () => {
  const { apply, root } = minionWith(states(`f file.managed ${at('f')}, source: 'salt://f', template: jinja`));
  const bytes = Buffer.from('\x00\xff{{ {%', 'latin1');
  writeFileSync(`${root}/states/f`, bytes);
  expect(outline(await apply())).toBe('f+');
  expect(readFileSync(`${root}/cache/f`)).toEqual(bytes);
});

test('accumulated text reaches a template and a block, which then stay as they are', async () => {
  const gather = (id: string, file: string): string =>
    `${id} file.accumulated name: all, filename: '{{ opts.cachedir }}/${file}', text: ${id}, require_in: [file: ${file}]`;
  const sls = states(
    gather('a', 'whole'),
    gather('b', 'whole'),
    gather('c', 'block'),
    `whole file.managed ${at('whole')}, source: 'salt://t', template: jinja`,
    `block file.blockreplace ${at('block')}, marker_start: <, marker_end: ;`,
  );
  const files = { 'states/t': "{{ accumulator.all | join(',') }}\n", 'cache/block': '<\n;\n' };
  const { apply, root } = minionWith(sls, { files });
  expect(outline(await apply({ test: true }))).toBe('a b c whole? block?');
  expect(outline(await apply())).toBe('a b c whole+ block+');
  expect(['whole', 'block'].map((name) => readFileSync(`${root}/cache/${name}`, 'utf8'))).toEqual([
    'a,b\n',
    '<\nc\n;\n',
  ]);
  expect(outline(await apply())).toBe('a b c whole block');
});

test.each([
  ['ignore_ordering: true', 'b\n\na\n', false],
  ['ignore_ordering: true', 'b\n a\n', true],
  ['ignore_ordering: true', 'a\na\nb\n', true],
  ['ignore_ordering: true, mode: 700', 'b\na\n', true],
  ['ignore_whitespace: true', 'b\r\n a\r\n', false],
  ['ignore_comment_characters: ["#", //]', '# top\na// why\nb\n', false],
  ['ignore_comment_characters: "#"', '#a\nb\n', true],
  ['ignore_ordering: false', 'b\na\n', true],
])('with %s, rewriting %j triggers requisites: %s', async (rule, before, triggers) => {
  const sls = states(
    'first changes prereq: [f]',
    `f file.managed ${at('f')}, contents: [a, b], ${rule}`,
    'then changes onchanges: [f]',
    'watcher cmd.wait name: "true", watch: [f]',
    'other changes',
    'both changes onchanges: [f, other]',
  );
  const { apply, root } = minionWith(sls, { files: { 'cache/f': before } });
  const expected = triggers ? 'first+ f+ then+ watcher+ other+ both+' : 'first f+ then watcher other+ both+';
  expect(outline(await apply({ test: true }))).toBe(expected.replaceAll('+', '?'));
  expect(outline(await apply())).toBe(expected);
  expect(readFileSync(`${root}/cache/f`, 'utf8')).toBe('a\nb\n');
});
