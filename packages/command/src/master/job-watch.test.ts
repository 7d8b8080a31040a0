import { expect, test, vi } from 'vitest';
import { JobWatch } from './job-watch.ts';

vi.mock('./client.ts', () => ({
  async connectToMaster(_, handlers) {
    async function ask(method) {
      if (method === 'job.rollout') return null;
      handlers['job.reports']({ reports: ['lost', 'running'].map((state) => ({ id: 'web1', state })) });
      return { targets: ['web1'] };
    }
    return { master: { ask }, closed: new Promise(() => {}), close() {} };
  },
}));

test('a state that is reported after the outcome does not make the command wait again', async () => {
  const watch = new JobWatch({});
  await watch.attach('1');
  const news = watch.news();
  expect((await news.next()).value.map(({ report }) => report.state)).toEqual(['lost']);
  expect((await news.next()).done).toBe(true);
});
