import { join } from 'node:path';
import { expect, it } from 'vitest';
import { tryLock } from './lock.ts';
import { StoreError } from './store.ts';
import { scratchFolder } from './testing/scratch.ts';

it('has one holder at a time', () => {
  const path = join(scratchFolder(), 'lock');
  const first = tryLock(path);
  expect(tryLock(path)).toBeUndefined();
  first.release();
  const second = tryLock(path);
  expect(second).toBeDefined();
  second.release();
});

it('does not take a file that cannot be opened for one that is held', () => {
  expect(() => tryLock(scratchFolder())).toThrow(StoreError);
});
