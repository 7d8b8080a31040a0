import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { writeDurably, writeWhole } from './fs.ts';

it('replaces a file only with a whole one, which is private, and leaves no draft', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'brine-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const path = join(folder, 'file');
  await writeDurably(path, 'old');
  const half = writeWhole(path, async (file) => {
    await file.writeFile('ha');
    throw new Error('cut off');
  });
  await expect(half).rejects.toThrow('cut off');
  expect([readdirSync(folder), readFileSync(path, 'utf8')]).toEqual([['file'], 'old']);
  const { size, ctimeMs, mode } = await writeWhole(path, (file) => file.writeFile('newer'));
  expect([size, ctimeMs, mode & 0o777]).toEqual([5, statSync(path).ctimeMs, 0o600]);
});
