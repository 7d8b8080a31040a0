import { randomBytes } from 'node:crypto';
import { cpSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Fleet } from '../support/fleet.ts';

const step = (id: string, line: string) => `${id}:\n  cmd.run:\n    - name: ${JSON.stringify(line)}\n`;

test('a state run is paused, resumed and ended softly, and a request waits for approval', async () => {
  const fleet = await Fleet.start({ minions: ['m1'] });
  const out = fleet.path('out');
  fleet.write({
    'states/slow.sls':
      step('first', `touch ${out}/first; until test -e ${out}/go; do sleep 0.05; done`) +
      step('second', `touch ${out}/second`) +
      step('third', `touch ${out}/third`),
    'states/asked.sls': step('asked', `touch ${out}/asked`),
  });
  const asked = async (...words: string[]) => (await fleet.salt('m1', ...words)).m1;
  const jid = await fleet.submit('m1', 'state.apply', 'slow');
  await expect.poll(() => fleet.read('out/first')).toBe('');
  await asked('state.pause', jid, 'second');
  await asked('state.soft_kill', jid, 'third');
  fleet.write({ 'out/go': '' });
  expect(await asked('state.get_pauses')).toEqual({ [jid]: { second: {}, third: { kill: true } } });
  expect(fleet.read('out/second')).toBeUndefined();
  await asked('state.resume', jid, 'second');
  await expect.poll(() => fleet.states(jid)).toEqual({ m1: 'returned' });
  expect([fleet.read('out/second'), fleet.read('out/third')]).toEqual(['', undefined]);
  expect(await asked('state.pause', jid)).toContain('is not running');

  expect(Object.values(await asked('state.request', 'asked'))).toMatchObject([{ result: null }]);
  expect(await asked('state.check_request')).toMatchObject({ default: { mods: 'asked' } });
  expect(fleet.read('out/asked')).toBeUndefined();
  expect((await fleet.run('salt', '--out=profile', 'm1', 'state.run_request')).stdout).toMatch(
    /\| +cmd\.run +\| +\d+\.\d{4} +\|/,
  );
  expect([fleet.read('out/asked'), await asked('state.check_request')]).toEqual(['', {}]);
});

test('minions push files within their own folder, and runners survey, match and read sdb', async () => {
  const fleet = await Fleet.start({
    minions: ['m1', 'm2'],
    master: { file_recv: true, file_recv_max_size: 1, own: { driver: 'env' } },
  });
  const content = randomBytes(600_000);
  fleet.write({ 'out/logs/a': content, 'out/logs/empty': '', 'out/large': randomBytes(1_100_000) });
  const asked = async (...words: string[]) => (await fleet.salt('m1', ...words)).m1;
  const files = 'master/var/cache/salt/master/minions/m1/files';
  expect(await asked('cp.push_dir', fleet.path('out/logs'), 'upload_path=/logs')).toBe(true);
  expect(readFileSync(fleet.path(files, 'logs/a')).equals(content)).toBe(true);
  expect(fleet.read(`${files}/logs/empty`)).toBe('');
  expect(await asked('cp.push', fleet.path('out/large'), 'remove_source=True')).toContain('file_recv_max_size');
  expect(fleet.read('out/large')).toBeDefined();
  expect(await asked('cp.push', fleet.path('out/logs/a'), 'upload_path=../../m2/files/a')).toContain("without '..'");

  expect(await fleet.runner('manage.present', 'show_ip=True')).toEqual([
    ['m1', '127.0.0.1'],
    ['m2', '127.0.0.1'],
  ]);
  expect(await fleet.runner('survey.hash', '*', 'test.echo', 'hi')).toEqual([{ pool: ['m1', 'm2'], result: 'hi' }]);
  expect((await fleet.runner('survey.diff', '*', 'grains.get', 'id'))[1].diff).toContain('-m1\n+m2');
  expect(await fleet.runner('match.compound_matches', 'G@id:m1', 'm1')).toEqual({ res: 'm1' });
  expect(await fleet.runner('match.compound_matches', 'G@id:m1', 'm2')).toEqual({ res: false });
  expect(await fleet.runner('sdb.get', 'sdb://own/PATH')).toContain('/bin');
  expect(await fleet.runner('http.query', 'http://127.0.0.1:1/')).toHaveProperty('error');
  expect(await fleet.runner('salt.cmd', 'saltutil.cmd', 'm2', 'test.ping')).toMatchObject({
    m2: { ret: true, retcode: 0 },
  });
});

test('a master takes no files unless it is told to', async () => {
  const fleet = await Fleet.start({ minions: ['m1'] });
  expect((await fleet.salt('m1', 'cp.push', fleet.path('out/.keep'))).m1).toContain('file_recv: True');
});

test('a key that is made ahead lets its minion in', async () => {
  const fleet = await Fleet.start({ master: { auto_accept: false } });
  const generate = (folder: string) => fleet.run('salt-key', '--gen-keys=new', `--gen-keys-dir=${fleet.path(folder)}`);
  expect(await generate('out')).toMatchObject({ code: 0 });
  expect(await generate('etc')).toMatchObject({ code: 1, stderr: expect.stringContaining('already') });
  expect(fleet.read('etc/new.pem')).toBeUndefined();
  await fleet.run('salt-key', '-y', '-a', 'new');
  cpSync(fleet.path('out/new.pem'), fleet.path('new/etc/salt/pki/minion/brine_identity.key'));
  fleet.startMinion('new');
  await fleet.waitForUp(['new']);
});
