import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, it, onTestFinished } from 'vitest';
import { Fleet } from '../support/fleet.ts';

it('leaves workers for the other devices, however many hang', async () => {
  let isHung = false;
  const unanswered = [];
  const api = createServer((_, response) => (isHung ? unanswered.push(response) : response.end('{}')));
  await once(api.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void api.close().closeAllConnections());
  const hung = ['h1', 'h2', 'h3', 'h4', 'h5', 'h6'];
  const device = {
    proxytype: 'rest',
    url: `http://127.0.0.1:${api.address().port}`,
    config_path: 'config',
    timeout: 600,
  };
  const fleet = await Fleet.start({
    files: {
      'pillar/top.sls': "base: {hub: [hub], well: [well], 'h?': [hung]}",
      'pillar/hub.sls': JSON.stringify({ proxy: { proxytype: 'deltaproxy', ids: ['well', ...hung] } }),
      'pillar/well.sls': 'proxy: {proxytype: dummy}',
      'pillar/hung.sls': JSON.stringify({ proxy: device }),
    },
  });
  const options = { root_dir: fleet.path('proxy'), master: `127.0.0.1:${fleet.port}`, process_count_max: 4 };
  fleet.write({ 'proxy/proxy': JSON.stringify(options) });
  fleet.spawn(['salt-proxy', '-c', fleet.path('proxy'), '--proxyid', 'hub']);
  await fleet.waitForUp(['hub', 'well', ...hung]);

  isHung = true;
  const jid = await fleet.submit('h?', 'net.load_config', `text='{"a": 1}'`);
  await expect.poll(() => unanswered.length).toBe(hung.length);
  const { well } = await fleet.salt('well', 'state.single', 'pkg.installed', 'name=vim');
  expect(Object.values(well)).toMatchObject([{ result: true }]);

  isHung = false;
  for (const response of unanswered) response.end('{}');
  await expect.poll(async () => Object.values(await fleet.states(jid))).toEqual(hung.map(() => 'returned'));
});
