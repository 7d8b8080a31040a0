import { mkdtempSync, readdirSync, rmSync, truncateSync, utimesSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { hashBytes, hashFile } from '@brine/runtime';
import { expect, onTestFinished, test, vi } from 'vitest';
import { currentDigest, rememberDigestsIn } from './digests.ts';

vi.mock('@brine/runtime', { spy: true });

test('a large file is read again only if it has changed, is new, or its note is damaged', async () => {
  const root = mkdtempSync(join(tmpdir(), 'brine-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  onTestFinished(() => void vi.useRealTimers());
  const [path, notes] = [join(root, 'large'), join(root, 'notes')];
  rememberDigestsIn(notes);
  const write = (byte: number) => {
    writeFileSync(path, Buffer.alloc(4 * 2 ** 20, byte));
    utimesSync(path, 1000, 1000);
    return hashBytes(Buffer.alloc(4 * 2 ** 20, byte));
  };
  const readsForTwo = async (digest: string) => {
    vi.mocked(hashFile).mockClear();
    expect([await currentDigest(path), await currentDigest(path)]).toEqual([digest, digest]);
    return vi.mocked(hashFile).mock.calls.length;
  };
  vi.setSystemTime(Date.now());
  const first = write(1);
  vi.setSystemTime(vi.getRealSystemTime());
  expect(await readsForTwo(first)).toBe(2);
  vi.setSystemTime(Date.now() + 600_000);
  expect(await readsForTwo(first)).toBe(1);
  expect(await readsForTwo(first)).toBe(0);
  const second = write(2);
  expect(await readsForTwo(second)).toBe(1);
  truncateSync(join(notes, readdirSync(notes)[0]), 64);
  expect(await readsForTwo(second)).toBe(1);
});
