import { expect, test } from 'vitest';
import { Clock } from '../support/clock.ts';
import { Fleet } from '../support/fleet.ts';

test('steps of either wall clock break no link', async () => {
  const fleet = await Fleet.create();
  const clocks = [new Clock(), new Clock()];
  await clocks[0].run(() => fleet.startMaster());
  const minion = clocks[1].run(() => fleet.startMinion('web1'));
  await fleet.waitForUp(['web1']);
  for (const clock of clocks) {
    for (const seconds of [60, -3600]) {
      clock.step(seconds);
      expect(await fleet.salt('web1', 'test.ping')).toEqual({ web1: true });
    }
  }
  expect(fleet.master.stderr + minion.stderr).not.toContain('closed');
});
