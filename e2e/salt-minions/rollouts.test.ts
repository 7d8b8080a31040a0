import { expect, it } from 'vitest';
import { freePort } from '../support/commands.ts';
import { Fleet } from '../support/fleet.ts';
import { StockClient } from './client.ts';

it('a stock minion keeps its place in a rolling reboot until another run of its daemon answers', async () => {
  const publish_port = await freePort();
  const fleet = await Fleet.start({ master: { salt_minions: true, publish_port } });
  const [one, two] = ['one', 'two'].map((id) => new StockClient(fleet.port, id));
  for (const client of [one, two]) expect(await client.signIn()).toBe('accepted');
  await Promise.all([one, two].map((client) => client.listen(publish_port)));

  const answered = new Set();
  /** Answers the next question about which run of the daemon this is. */
  async function tellPid(client, pid) {
    const isNew = ({ fun, tgt, jid }) => Array.isArray(fun) && tgt.includes(client.id) && !answered.has(jid);
    await expect.poll(() => client.overheard.some(isNew)).toBe(true);
    const { jid, fun } = client.overheard.find(isNew);
    answered.add(jid);
    await client.give(jid, fun, { 'grains.item': { pid }, 'file.read': 'a-boot-id' });
  }
  async function reboot(client) {
    await tellPid(client, 100);
    await expect.poll(() => client.jobs('system.reboot')).toHaveLength(1);
    await client.give(client.jobs('system.reboot')[0].jid, 'system.reboot', '');
  }

  const command = fleet.spawn(['salt', '-b', '1', '--check', 'test.ping', '*', 'system.reboot']);
  await reboot(one);
  await tellPid(one, 100);
  await tellPid(one, 200);
  expect(two.jobs('system.reboot')).toEqual([]);
  await reboot(two);
  expect(one.jobs('test.ping')).toHaveLength(1);
  await tellPid(two, 200);
  expect(await command.done).toMatchObject({ code: 0 });
});
