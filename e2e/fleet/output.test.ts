import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse as parseYaml } from 'yaml';
import { Fleet } from '../support/fleet.ts';

test('the output of an outputter for programs holds nothing else, whatever the command and its flags', async () => {
  const fleet = await Fleet.start({ minions: ['web1'], master: { cli_summary: true, show_jid: true } });
  const jid = expect.stringMatching(/^\d{20}$/);
  for (const [line, data, aside] of [
    ['salt web1 test.ping', { web1: true }, /jid: \d+.*# of minions returned: 1/s],
    ['salt -v web1 test.ping', { web1: true }, /Executing job with jid/],
    ['salt -v -b 1 --static web1 test.ping', { web1: true }, /Summary/],
    ['salt --async web1 test.ping', { jid }, /Executed command with job ID/],
    ['salt-run --async manage.up', { jid, tag: expect.any(String) }, /Running in asynchronous mode/],
    ['salt-key --invite', expect.objectContaining({ master: `127.0.0.1:${fleet.port}` }), /brine join/],
    ['salt-key -d web1', { minions: ['web1'] }, /Proceed\?/],
  ]) {
    const { stdout, stderr } = await fleet.run(...line.split(' '), '--out=json');
    expect([JSON.parse(stdout), stderr], line).toEqual([data, expect.stringMatching(aside)]);
  }
  expect(parseYaml((await fleet.run('salt', '-v', 'web1', 'test.ping', '--out=yaml')).stdout)).toEqual({ web1: true });
  for (const line of ['salt nobody test.ping', 'salt-cp nobody etc/master /tmp']) {
    expect(await fleet.run(...line.split(' '), '--out=raw')).toMatchObject({ code: 2, stdout: '' });
  }
  expect((await fleet.run('salt', 'web1', 'test.ping')).stdout).toMatch(/^jid: \d+\nweb1:.*Summary/s);
});

test("what a tree's own module prints stays out of salt-call's output", async () => {
  const module = `import { defineFunction } from 'brine';
    export const go = defineFunction({ doc: 'Talks.', params: {}, run() { console.log('noise'); return 1; } });`;
  const fleet = await Fleet.create({ files: { 'states/_modules/loud.ts': module } });
  fleet.configureMinion('web1', { file_client: 'local', file_roots: { base: [fleet.path('states')] } });
  await fleet.call('web1', 'saltutil.sync_modules');
  const { stdout, stderr } = await fleet.call('web1', '--out=json', 'loud.go');
  expect([JSON.parse(stdout), stderr]).toEqual([{ local: 1 }, expect.stringContaining('noise')]);
});

test('salt-run describes the runners that it runs itself, and says when there is none', async () => {
  const fleet = await Fleet.start();
  expect((await fleet.run('salt-run', '-d', 'state.event')).stdout).toMatch(/^state.event:.*tagmatch/s);
  expect(Object.keys(await fleet.runner('-d'))).toEqual(expect.arrayContaining(['cache.migrate', 'nacl.keygen']));
  expect((await fleet.run('salt-run', '-d', 'nothing')).stderr).toContain("No runner's name starts with 'nothing'");
});

test('a halted batch says that the other minions were not started', async () => {
  const fleet = await Fleet.start({ minions: ['a', 'b'] });
  const results = await fleet.salt('-b', '1', '--failhard', '*', 'cmd.run', 'echo no; exit 1');
  expect(Object.values(results).sort()).toEqual(['Minion did not return. [Not started]', 'no']);
});

test('a result is printed in pieces, within a heap that could not hold its text', async () => {
  const fleet = await Fleet.start({ minions: ['web1'] });
  const size = 8_000_000;
  /** The bytes that it prints. */
  const count = async (line: string) => {
    const { stdout, stderr } = await fleet.run('bash', '-c', `NODE_OPTIONS=--max-old-space-size=48 ${line} | wc -c`);
    expect(stderr).toBe('');
    return Number(stdout);
  };
  const jid = await fleet.submit('web1', 'cmd.run', `head -c ${size} /dev/zero`);
  expect(await count(`brine job follow ${jid} --out=json`)).toBe(size * 6 + 19);
  expect(await count(`salt-run jobs.lookup_jid ${jid} --out=yaml`)).toBe(size * 2 + 9);
  const lines = `cmd.run 'yes | head -c ${size}'`;
  expect(await count(`salt web1 ${lines}`)).toBe(size * 3 + 6);
  expect(await count(`salt-call -c web1 -l warning --local --out=txt ${lines}`)).toBe(size * 4.5);
});

test('every command gives up on a frozen master, and a job that it could not hand over never runs', async () => {
  const fleet = await Fleet.start({ minions: ['web1'], master: { timeout: 5 } });
  const waiting = fleet.spawn(['salt', '-v', 'web1', 'cmd.run', fleet.gate('job')]);
  await expect.poll(() => waiting.stdout).toContain('Executing job');
  fleet.master.child.kill('SIGSTOP');
  const [during, ...before] = await Promise.all([
    waiting.done,
    fleet.run('salt', '-t', '5', 'web1', 'cmd.run', fleet.gate('late')),
    fleet.run('salt-key', '-L'),
    fleet.run('salt-run', '-t', '5', 'manage.up'),
  ]);
  const silent = 'The master is not responding: it has been silent for 5 s';
  expect(during).toMatchObject({ code: 1, stderr: expect.stringMatching(`${silent}.*brine job follow \\d{20}`) });
  for (const ran of before) {
    expect(ran).toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(`${silent}.*Nothing was asked`) });
  }
  fleet.master.child.kill('SIGCONT');
  expect(Object.keys(await fleet.runner('jobs.list_jobs', 'search_function=cmd.run'))).toHaveLength(1);
});

test('a job that is quiet for longer than the timeout is waited for', async () => {
  const fleet = await Fleet.start({ minions: ['web1'] });
  expect(await fleet.salt('-t', '1', 'web1', 'test.sleep', '7')).toEqual({ web1: true });
});

test('salt ends with the cause when its job has gone from the store', async () => {
  const fleet = await Fleet.start({ minions: ['web1'] });
  const waiting = fleet.spawn(['salt', '-v', 'web1', 'cmd.run', fleet.gate('job')]);
  await expect.poll(() => waiting.stdout).toContain('Executing job');
  await fleet.master.kill();
  rmSync(fleet.path('master/var/lib/salt'), { recursive: true });
  await fleet.startMaster();
  expect(await waiting.done).toMatchObject({ code: 1, stderr: expect.stringMatching(/\d{20}.* (history|store)/) });
});
