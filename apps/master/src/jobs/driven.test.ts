import { expect, test } from 'vitest';
import { DrivenJobs } from './driven.ts';

test('a minion that connects visits only the jobs that wait for it', () => {
  const driven = new DrivenJobs();
  let visits = 0;
  const drivers = Array.from({ length: 1000 }, (_, jid) => {
    const open = new Set(['all', `only${jid}`]);
    const concerns = (id) => ++visits && open.has(id);
    const job = { spec: { targets: [...open].map((id) => [id]) } };
    return { jid: String(jid), job, rollout: { concerns }, reported: (id) => open.delete(id) };
  });
  for (const driver of drivers) driven.add(driver);
  for (const { jid } of drivers.slice(2)) driven.reported(jid, 'all', {});
  driven.remove(drivers[0]);
  visits = 0;
  expect([driven.concerning('all'), driven.concerning('only7')]).toEqual([[drivers[1]], [drivers[7]]]);
  expect(visits).toBe(2);
});
