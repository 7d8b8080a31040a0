import { dict } from '@brine/value';
import { expect, test } from 'vitest';
import { Clock } from '../support/clock.ts';
import { Fleet } from '../support/fleet.ts';
import { onlineRawMinion, rawMinion } from '../support/raw-minion.ts';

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

const filler = (mebibytes: number) => 'x'.repeat(mebibytes * 2 ** 20);
const PILLAR_OF_SIZES = {
  'pillar/top.sls': "base: {'*': [sizes]}",
  'pillar/sizes.sls': "big: {{ grains.get('big', '') | length }}\nhuge: {{ 'huge' in grains }}",
};

test('large grains reach the master and are approved with the key, and past the limit both logs say why', async () => {
  const fleet = await Fleet.start({ master: { auto_accept: false }, files: PILLAR_OF_SIZES });
  fleet.write({ 'web1/grains': JSON.stringify({ big: filler(2), huge: filler(17), role: 'web' }) });
  const minion = fleet.startMinion('web1');
  await expect.poll(() => minion.stderr).toContain('is pending');
  await fleet.run('salt-key', '-ya', 'web1');
  await fleet.waitForUp(['web1']);
  expect(await fleet.salt('-G', 'role:web', 'pillar.items')).toEqual({ web1: { big: 2 * 2 ** 20, huge: false } });
  for (const { stderr } of [minion, fleet.master]) expect(stderr).toMatch(/grains of web1 are over .* 8 MiB.*: "huge"/);
  expect((await fleet.run('salt-key', '--approve-grains', 'web1')).stderr).toContain('No grain has changed');
});

test('a released minion, which enrols with all its grains at once, may have large ones under an accepted key', async () => {
  const fleet = await Fleet.start({ files: PILLAR_OF_SIZES });
  const grains = dict({ big: filler(2), huge: filler(9) });
  await expect((await rawMinion(fleet.port)).enrol('web1', { grains })).rejects.toThrow();
  await expect.poll(() => fleet.master.stderr).toContain('A peer at 127.0.0.1 sent over 1 MiB before it had enrolled');

  const { identity } = await onlineRawMinion(fleet.port, 'web1');
  const again = await rawMinion(fleet.port, { identity });
  expect(await again.enrol('web1', { grains })).toMatchObject({ state: 'accepted' });
  await expect.poll(() => fleet.master.stderr).toMatch(/grains of web1 are over .*: "huge"/);
  expect((await fleet.runner('cache.grains', 'web1')).web1).toEqual({ id: 'web1', big: filler(2) });
});
