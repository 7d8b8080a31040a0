import { execFileSync } from 'node:child_process';
import { appendFileSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { toJs, toValue } from '@brine/value';
import { expect, test, vi } from 'vitest';
import { testContext } from '../testing/context.ts';
import { openBeacon } from './index.ts';

const addresses = vi.hoisted(() => ({ lo: [{ address: '127.0.0.1', cidr: '127.0.0.1/8' }] }));
vi.mock('node:os', async (original) => ({ ...(await original()), networkInterfaces: () => addresses }));

async function open(name, settings, context = testContext().context) {
  const { watcher } = await openBeacon(name, toValue([settings]), context);
  return async () => toJs(toValue(await watcher.poll(context)));
}

test('log reports whole new lines, also after the file is rotated', async () => {
  const file = `${testContext({ files: { log: 'error: old\n' } }).root}/log`;
  const poll = await open('log', { file, tags: { bad: { regex: 'error' } } });
  expect(await poll()).toEqual([]);
  appendFileSync(file, 'no error\nerror: one\nerror: tw');
  expect(await poll()).toEqual([{ tag: 'bad', match: 'yes', raw: 'error: one', error: '' }]);
  appendFileSync(file, 'o\n');
  expect(await poll()).toMatchObject([{ raw: 'error: two' }]);
  renameSync(file, `${file}.1`);
  expect(await poll()).toEqual([]);
  writeFileSync(file, 'error: three\n');
  expect(await poll()).toMatchObject([{ raw: 'error: three' }]);
});

test('ps and status report what was asked for', async () => {
  const own = readFileSync('/proc/self/comm', 'utf8').trim();
  const processes = { [own]: 'running', 'no-such': 'stopped', 'nor-this': 'running' };
  expect(await (await open('ps', { processes }))()).toEqual([{ [own]: 'Running' }, { 'no-such': 'Stopped' }]);
  expect(await (await open('status', { loadavg: ['1-min'] }))()).toEqual([
    { tag: expect.stringMatching(/^\d{4}-/), data: { loadavg: { '1-min': expect.any(Number) } } },
  ]);
  await expect(open('status', { lodavg: ['all'] })).rejects.toThrow('status.lodavg');
});

test('cert_info reports a certificate that is about to expire', async () => {
  const { root, context, logged } = testContext();
  const path = `${root}/cert.pem`;
  const words = 'req -x509 -newkey ed25519 -nodes -days 30 -subj /CN=tea -set_serial 300';
  execFileSync('openssl', [...words.split(' '), '-keyout', `${root}/key`, '-out', path], { stdio: 'ignore' });
  expect(await (await open('cert_info', { files: [path, `${root}/none`] }, context))()).toMatchObject([
    { certificates: [{ cert_path: path, subject: 'CN="tea"', serial_number: 300, has_expired: false }] },
  ]);
  expect(logged.join()).toContain('Unable to load certificate');
  expect(await (await open('cert_info', { files: [{ [path]: { notify_days: 7 } }] }))()).toEqual([]);
});

test('network_settings reports a change once', async () => {
  const poll = await open('network_settings', { interfaces: { '^l.$': { ipaddr: null, mtu: null } } });
  expect(await poll()).toEqual([]);
  addresses.lo = [{ address: '127.0.0.2', cidr: '127.0.0.2/8' }];
  expect(await poll()).toEqual([{ tag: 'lo', interface: 'lo', change: { ipaddr: [['127.0.0.2', 8]] } }]);
  expect(await poll()).toEqual([]);
});

test("pkg reports a change of a package's status", async () => {
  const { context } = testContext();
  const answers = { 'pkg.version': '1', 'pkg.latest_version': '' };
  vi.spyOn(context, 'call').mockImplementation(async (name) => answers[name]);
  const poll = await open('pkg', { pkgs: ['tea'] }, context);
  expect(await poll()).toEqual([]);
  answers['pkg.latest_version'] = '2';
  expect(await poll()).toEqual([{ pkg: 'tea', version: '2', status: 'upgrade' }]);
  expect(await poll()).toEqual([]);
});
