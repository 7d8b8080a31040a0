import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Fleet } from '../support/fleet.ts';

const SIZE = 100_000;

async function start(options = {}) {
  const fleet = await Fleet.start({ minions: { web1: options } });
  const folder = fleet.path('web1/var/cache/salt/minion/content');
  return {
    fleet,
    /** Puts a file of this letter on the master. */
    put: (name: string, letter: string) => fleet.write({ [`states/${name}`]: letter.repeat(SIZE) }),
    fetch: (name: string) => fleet.salt('web1', 'cp.get_file', `salt://${name}`, fleet.path('out', name)),
    /** The letters of the files in the cache. */
    cached: () =>
      readdirSync(folder)
        .map((name) => readFileSync(`${folder}/${name}`, 'utf8'))
        .flatMap((text) => (text.length === SIZE ? text[0] : []))
        .sort()
        .join(''),
  };
}

test('a version that was replaced is dropped, unless another path still has it', async () => {
  const { fleet, put, fetch, cached } = await start();
  put('twin', 'a');
  await fetch('twin');
  for (const letter of 'abc') {
    put('app', letter);
    await fetch('app');
  }
  await expect.poll(cached).toBe('ac');
  await fleet.minions.web1.kill();
  put('app', 'd');
  await fleet.call('web1', 'cp.get_file', 'salt://app', fleet.path('out/app'));
  expect(cached()).toBe('ad');
});

test('past file_cache_max_bytes, the files that were used longest ago go', async () => {
  const { fleet, put, fetch, cached } = await start({ file_cache_max_bytes: 2.5 * SIZE });
  for (const letter of 'abc') put(letter, letter);
  for (const name of 'abac') await fetch(name);
  await expect.poll(cached).toBe('ac');
  fleet.write({ 'states/huge': 'h'.repeat(3 * SIZE) });
  await fetch('huge');
  expect(fleet.read('out/huge')).toHaveLength(3 * SIZE);
  await expect.poll(() => readdirSync(fleet.path('web1/var/cache/salt/minion/content'))).toEqual([]);
});

test.each(['the daemon', 'salt-call'])('what a running job uses is not dropped by %s', async (who) => {
  const { fleet, put, fetch, cached } = await start({ file_cache_max_bytes: 0 });
  put('app', 'a');
  fleet.write({
    'states/deploy.sls': JSON.stringify({
      [fleet.path('out/first')]: { 'file.managed': [{ source: 'salt://app' }] },
      wait: { 'cmd.run': [{ name: fleet.gate('run') }] },
      [fleet.path('out/second')]: { 'file.managed': [{ source: 'salt://app' }] },
    }),
  });
  const run = fleet.run('salt', 'web1', 'state.apply', 'deploy');
  await fleet.waitForStart('run');
  put('app', 'b');
  await (who === 'salt-call' ? fleet.call('web1', 'cp.get_file', 'salt://app', fleet.path('out/app')) : fetch('app'));
  await expect.poll(cached).toBe('a');
  fleet.release('run');
  expect(await run).toMatchObject({ code: 0 });
  expect([fleet.read('out/second')[0], fleet.read('out/app')[0]]).toEqual(['a', 'b']);
  await expect.poll(cached).toBe('');
});
