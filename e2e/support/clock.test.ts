import { expect, test } from 'vitest';
import { Clock } from './clock.ts';
import { run } from './commands.ts';

test('a stepped clock reaches a program and its workers, and no other program', async () => {
  const print = 'console.log(Date.now(), new Date().getTime())';
  const argv = [process.execPath, '-e', `${print}; new worker_threads.Worker('${print}', { eval: true })`];
  const daysAhead = ({ stdout }) =>
    stdout.match(/\d+/g).map((time) => Math.abs(Math.round((time - Date.now()) / 864e5)));
  const clock = new Clock();
  clock.step(3 * 86_400);
  clock.step(-86_400);
  expect(daysAhead(await clock.run(() => run(argv)))).toEqual([2, 2, 2, 2]);
  expect(daysAhead(await run(argv))).toEqual([0, 0, 0, 0]);
});
