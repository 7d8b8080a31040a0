import { mkdirSync, mkdtempSync, rmSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { changesSince, gatherNearby, Roots, recording } from './index.ts';

function tree(files: Record<string, string>, options = {}) {
  const root = mkdtempSync(join(tmpdir(), 'brine-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const write = (name: string, text = '') => {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text);
  };
  for (const [name, text] of Object.entries(files)) write(name, text);
  return { root, write, roots: new Roots(new Map([['base', [join(root, 'first'), root]]]), options) };
}

const many = (count: number, name: (index: number) => string) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [name(index), '']));

async function changedPaths(roots, readings) {
  const paths = [];
  for await (const { path } of changesSince(roots, readings)) paths.push(path);
  return paths;
}

test('an edit that keeps the size and the time of a file is seen', async () => {
  const { root, write, roots } = tree({ a: 'one', b: 'same' });
  const { files, readings } = recording(roots);
  utimesSync(join(root, 'a'), 1000, 1000);
  await Promise.all(['a', 'b', 'c'].map((path) => files.read('base', path)));
  expect(await changedPaths(roots, readings())).toEqual([]);
  write('a', 'two');
  utimesSync(join(root, 'a'), 1000, 1000);
  write('c');
  expect((await changedPaths(roots, readings())).sort()).toEqual(['a', 'c']);
});

test('a large listing is walked again only when a folder in it has changed', async () => {
  const { write, roots } = tree(many(300, (index) => `bulk/${index % 3}/${index}`));
  const realNow = Date.now;
  const written = realNow();
  // File times tick more slowly than the clock.
  await expect.poll(() => realNow() - written).toBeGreaterThan(20);
  const clock = vi.spyOn(Date, 'now').mockImplementation(() => realNow() + 5000);
  onTestFinished(() => clock.mockRestore());
  const listing = await roots.list('base', 'bulk');
  expect(await roots.list('base', 'bulk')).toBe(listing);
  write('bulk/2/new');
  expect((await roots.list('base', 'bulk')).files).toContain('bulk/2/new');
  write('first/bulk/other');
  expect((await roots.list('base', 'bulk')).files).toContain('bulk/other');
});

test('what lies near a file is what its text leads to, and nothing that is not served', async () => {
  const { root, roots } = tree(
    {
      'top.sls': "base: {'*': [web.server]}",
      'web/server.sls': "{% import 'lib/map.jinja' as m %} source: salt://shared/{{ name }}",
      'web/hidden': '',
      'lib/map.jinja': '',
      'shared/deep/motd': '',
      ...many(20, (index) => `bulk/${index}`),
    },
    { ignore: (path) => path.endsWith('hidden') },
  );
  symlinkSync(join(tree({ secret: 'x' }).root, 'secret'), join(root, 'web/outside'));
  const gather = (reach, fetched) => gatherNearby(roots, { environment: 'base', path: 'top.sls', reach, fetched });
  const near = await gather('near', []);
  const paths = ['lib/map.jinja', 'shared/deep/motd', 'top.sls', 'web/server.sls'];
  expect(near.answers.map(({ path }) => path).sort()).toEqual(paths);
  expect(near.folders).toContainEqual({ path: 'web', names: ['outside', 'server.sls'], fetched: false });
  expect((await gather('wide', ['web'])).answers).toHaveLength(23);
});
