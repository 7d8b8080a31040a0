import { expect, onTestFinished, test, vi } from 'vitest';
import { FairShare } from './fair-share.ts';

test('after a costly target, even one that was cut off, the others go before its author', async () => {
  const clock = vi.spyOn(performance, 'now').mockReturnValue(0);
  onTestFinished(() => clock.mockRestore());
  const [share, served] = [new FairShare(), []];
  const costly = share.run('greedy', () => {
    clock.mockReturnValue(101);
    throw new Error('cut off');
  });
  const next = ['greedy', 'modest'].map((id) => share.run(id, () => served.push(id)));
  await expect(costly).rejects.toThrow('cut off');
  await Promise.all(next);
  expect(served).toEqual(['modest', 'greedy']);
});
