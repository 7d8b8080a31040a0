import { execSync } from 'node:child_process';
import { toJs, toValue } from '@brine/value';
import { expect, onTestFinished, test, vi } from 'vitest';
import { testContext } from '../testing/context.ts';
import { openBeacon } from './index.ts';

const loads = vi.hoisted(() => [0, 0, 0]);
vi.mock('node:os', async (original) => ({ ...(await original()), loadavg: () => loads }));

async function open(name, settings, context = testContext().context) {
  const { watcher } = await openBeacon(name, toValue([settings]), context);
  onTestFinished(() => watcher.close?.());
  return async () => toJs(toValue(await watcher.poll(context)));
}

const ALL = ['create', 'delete', 'modify', 'attrib', 'moved_from', 'moved_to'];

test.each([
  ['d', {}, 'echo x > d/new', ['d d/new IN_CREATE', 'd d/new IN_MODIFY']],
  ['d', {}, 'echo x >> d/f; echo y >> d/sub/g', ['d d/f IN_MODIFY']],
  ['d', {}, 'touch d/brief; rm d/brief', ['d d/brief IN_CREATE', 'd d/brief IN_DELETE']],
  ['d', { mask: ALL }, 'mv d/f d/e', ['d d/f IN_MOVED_FROM', 'd d/e IN_MOVED_TO']],
  ['d', { mask: ALL }, 'chmod 751 d/f', ['d d/f IN_ATTRIB']],
  ['d', { mask: ['close_write', 'open'] }, 'echo x >> d/f', ['d d/f IN_CLOSE_WRITE']],
  ['d', { recurse: true }, 'rm -r d/sub', ['d/sub d/sub/g IN_DELETE', 'd d/sub IN_DELETE|IN_ISDIR']],
  ['d', { recurse: true }, 'echo y >> d/sub/g', ['d/sub d/sub/g IN_MODIFY']],
  ['d', { auto_add: true }, 'mkdir d/n; touch d/n/h', ['d d/n IN_CREATE|IN_ISDIR', 'd/n d/n/h IN_CREATE']],
  ['d', { exclude: ['*.swp', { '\\d$': { regex: true } }] }, 'touch d/a.swp d/a1 d/a', ['d d/a IN_CREATE']],
  ['d/f', { mask: ['modify'] }, 'sed -i s/1/2/ d/f', ['d/f d/f IN_MODIFY']],
  ['d/f', { mask: ['modify'] }, 'rm d/f', ['d/f d/f IN_IGNORED']],
  ['later', {}, 'touch later', ['later later IN_CREATE']],
])('inotify on %s with %j: %s', async (path, settings, command, expected) => {
  const { context, root } = testContext({ files: { 'd/f': '1', 'd/sub/g': '1' } });
  const poll = await open('inotify', { files: { [`${root}/${path}`]: settings } }, context);
  expect(await poll()).toEqual([]);
  execSync(command, { cwd: root });
  const seen = [];
  const look = async () => {
    seen.push(...(await poll()).map(({ tag, path, change }) => `${tag} ${path} ${change}`.replaceAll(`${root}/`, '')));
    return seen;
  };
  await expect.poll(look).toEqual(expected);
  expect(await look()).toEqual(expected);
});

test('load fires when it leaves its bounds, or all the while', async () => {
  const averages = { '5m': [0, 2] };
  const polls = [await open('load', { averages }), await open('load', { averages, onchangeonly: true })];
  const counts = [];
  for (const load of [1, 3, 4, 1, 3]) {
    loads[1] = load;
    counts.push((await Promise.all(polls.map((poll) => poll()))).map((events) => events.length).join(''));
  }
  expect(counts).toEqual(['00', '11', '10', '00', '11']);
  expect(await polls[0]()).toEqual([{ '1m': 0, '5m': 3, '15m': 0 }]);
});

test('service reports changes, and one that cannot be read costs only itself', async () => {
  const { context, root } = testContext();
  let running = true;
  const call = async (_, [name]) => (name === 'web' ? running : Promise.reject(new Error('No answer')));
  const web = { onchangeonly: true, emitatstartup: false, uncleanshutdown: root };
  const poll = await open('service', { services: { odd: null, web } }, { ...context, call });
  const error = { error: 'No answer' };
  expect(await poll()).toEqual([error]);
  running = false;
  expect(await poll()).toEqual([
    error,
    { web: { running: false, uncleanshutdown: true }, service_name: 'web', tag: 'web' },
  ]);
  expect(await poll()).toEqual([error]);
});

test('service fires only in the state that onlyifrunning names', async () => {
  const call = async (_, [name]) => name.startsWith('up');
  const [stopped, started] = [{ onlyifrunning: false }, { onlyifrunning: true }];
  const services = { up1: stopped, up2: started, down1: stopped, down2: started };
  const poll = await open('service', { services }, { ...testContext().context, call });
  expect((await poll()).map(({ tag }) => tag)).toEqual(['up2', 'down1']);
});

test('usage below its limit fires nothing', async () => {
  expect(await (await open('memusage', { percent: '101%' }))()).toEqual([]);
  expect(await (await open('diskusage', { '/': 101 }))()).toEqual([]);
});

test.each([
  ['inotify', { files: { '/x': { mask: ['open'] } } }, /cannot watch \/x for open/],
  ['inotify', { files: { '/x': { mask: ['modfy'] } } }, /modfy/],
  ['inotify', { files: { x: {} } }, /absolute/],
  ['load', { averages: { '1m': 3 } }, /two numbers/],
  ['memusage', { percent: 'lots' }, /80%/],
  ['service', {}, /services/],
])('refuses %s with %j', (name, settings, message) => expect(open(name, settings)).rejects.toThrow(message));
