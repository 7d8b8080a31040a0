import { closeSync, openSync, readFileSync, writeSync } from 'node:fs';
import { expect, test } from 'vitest';
import { scratch } from '../testing/tree.ts';

test('a program that has the file open loses none of its later lines', async () => {
  const { context, out } = scratch();
  const log = openSync(out('log'), 'a');
  await context.call('file.append', [out('log'), 'ours']);
  writeSync(log, 'theirs\n');
  closeSync(log);
  expect(readFileSync(out('log'), 'utf8')).toBe('ours\ntheirs\n');
});

test('additions at the same time all arrive', async () => {
  const { out, sh, apply } = scratch();
  sh('echo 0 >out/f');
  await Promise.all(['1', '2', '3'].map((text) => apply('file.append', { name: out('f'), text })));
  expect(sh('sort out/f')).toBe('0\n1\n2\n3\n');
});
