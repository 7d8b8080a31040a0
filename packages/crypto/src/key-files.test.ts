import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { KeyFolder } from './key-files.ts';

test('an identity is derived once, and again when another process has renewed it', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'brine-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const keys = new KeyFolder(folder);
  const first = await keys.identity();
  expect(await keys.identity()).toBe(first);
  await new KeyFolder(folder).renewIdentity();
  expect((await keys.identity()).publicKey).not.toEqual(first.publicKey);
});
