import { StoreDamagedError, StoreError, StoreFullError } from '@brine/cache';
import { createLogger } from '@brine/runtime';
import { expect, test, vi } from 'vitest';
import { retryStore } from './retry.ts';

const log = createLogger(() => {});
const failingOnce = (error) => vi.fn().mockRejectedValueOnce(error).mockResolvedValue('done');

test.each([StoreError, StoreFullError])('work is repeated after a %o', async (Failure) => {
  expect(await retryStore(log, 'Jobs are', failingOnce(new Failure('not now')))).toBe('done');
});

test.each([TypeError, StoreDamagedError])('a %o is thrown, since it would only come again', async (Failure) => {
  await expect(retryStore(log, 'Jobs are', failingOnce(new Failure('never')))).rejects.toThrow('never');
});
