import { expect, test } from 'vitest';
import { SharedWork } from './shared-work.ts';

test('those who ask together share the work, and whoever asks once it has begun gets it anew', async () => {
  const shared = new SharedWork();
  let runs = 0;
  let late: Promise<number>;
  const work = async () => {
    late ??= shared.get('same', work);
    return ++runs;
  };
  const answers = await Promise.all(Array.from({ length: 1000 }, () => shared.get('same', work)));
  expect(new Set(answers)).toEqual(new Set([1]));
  expect(await late).toBe(2);
});
