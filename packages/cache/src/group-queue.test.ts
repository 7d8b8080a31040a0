import { expect, it } from 'vitest';
import { GroupQueue } from './group-queue.ts';

/** Groups of numbers that add up to 10 at most. */
function queueOf(send) {
  const sent = [];
  const queue = new GroupQueue({
    newGroup() {
      let sum = 0;
      return (item) => {
        sum += item;
        return sum <= 10;
      };
    },
    async send(group) {
      sent.push(group);
      return send(group);
    },
  });
  return { queue, sent };
}

it('sends in order what came together, an item that is too large alone, and gives each its outcome', async () => {
  const { queue, sent } = queueOf((group) => group.map((item) => -item));
  expect(await Promise.all([4, 5, 20, 1, 2].map((item) => queue.add(item)))).toEqual([-4, -5, -20, -1, -2]);
  expect(sent).toEqual([[4, 5], [20], [1, 2]]);
});

it('has one request under way, and is settled only when the last has ended', async () => {
  const answers = [];
  const { queue, sent } = queueOf((group) => new Promise((resolve) => answers.push(() => resolve(group))));
  queue.add(1);
  await expect.poll(() => sent).toEqual([[1]]);
  queue.add(2);
  queue.add(3);
  const settled = queue.settled().then(() => sent.push('settled'));
  await new Promise(setImmediate);
  expect(sent).toEqual([[1]]);
  answers[0]();
  await expect.poll(() => sent).toEqual([[1], [2, 3]]);
  answers[1]();
  await settled;
  expect(sent.at(-1)).toBe('settled');
});

it('fails those behind a failure without sending them, and then goes on', async () => {
  const { queue, sent } = queueOf((group) => (group[0] === 9 ? Promise.reject('down') : group));
  const outcomes = await Promise.allSettled([queue.add(9), queue.add(8)]);
  expect(outcomes.map(({ reason }) => reason)).toEqual(['down', 'down']);
  expect([await queue.add(1), sent]).toEqual([1, [[9], [1]]]);
});
