import { mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { REPOSITORY, Running, run, scratchFolder } from './support/commands.ts';

/** A folder for the demo to take as its TMPDIR. */
function scratch() {
  const folder = scratchFolder();
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  mkdirSync(join(folder, 'tmp'));
  return { folder, TMPDIR: join(folder, 'tmp') };
}

const daemonsIn = async (folder) =>
  (await run(['ps', '-A', '-ww', '-o', 'args'])).stdout.split('\n').filter((line) => line.includes(`-c ${folder}`));

test('the packed package installs with every command, and its demo runs and leaves nothing behind', async () => {
  const { folder, TMPDIR } = scratch();
  // Without scripts, since a build would pull the bundles from under the other tests.
  const packed = await run(['npm', 'pack', '--ignore-scripts', '--pack-destination', folder], { cwd: REPOSITORY });
  expect(packed.code, packed.stderr).toBe(0);
  const tarball = join(folder, packed.stdout.trim().split('\n').at(-1));
  const installed = await run(['npm', 'install', '--global', '--offline', '--prefix', folder, tarball], {
    cwd: folder,
  });
  expect(installed.code, installed.stderr).toBe(0);

  const declared = readdirSync(join(REPOSITORY, 'apps')).flatMap((app) =>
    Object.keys(JSON.parse(readFileSync(join(REPOSITORY, 'apps', app, 'package.json'), 'utf8')).bin ?? {}),
  );
  expect(readdirSync(join(folder, 'bin')).sort()).toEqual(declared.sort());
  const outside = { cwd: folder, env: { TMPDIR, PATH: `${join(folder, 'bin')}${delimiter}${process.env.PATH}` } };
  for (const command of declared) expect((await run([command, '--version'], outside)).stdout).toMatch(/brine \d/i);

  const { code, stdout, stderr } = await run(['brine', 'demo'], outside);
  expect([code, stderr], stdout).toEqual([0, '']);
  const [, ping, first, shown, second] = stdout.split(/^# (?=.*\n\$ salt)/m);
  expect(ping.match(/True/g)).toHaveLength(3);
  expect(first.match(/Succeeded: \d+ \(changed=\d+\)/g)).toHaveLength(3);
  expect(shown).toMatch(/web[12].*web[12]/s);
  expect(second.match(/Succeeded: \d+$/gm)).toHaveLength(3);
  expect([readdirSync(TMPDIR), await daemonsIn(TMPDIR)]).toEqual([[], []]);
}, 300_000);

test('brine demo --stay leaves a fleet that the printed lines reach and stop', async () => {
  const { TMPDIR } = scratch();
  const { code, stdout, stderr } = await run(['brine', 'demo', '--stay'], { env: { TMPDIR } });
  expect(code, stderr).toBe(0);
  const [talk, stop] = stdout.split('The fleet is up')[1].match(/(^ {2}.*\n)+/gm);
  const link = new URL(/http:\S+/.exec(stdout)[0]);
  expect(await (await fetch(link)).text()).toContain('<title>Brine</title>');
  const body = new URLSearchParams(link.hash.split('?')[1]);
  const Cookie = (await fetch(new URL('../login', link), { method: 'POST', body })).headers.get('Set-Cookie');
  expect(await (await fetch(new URL('../views/overview', link), { headers: { Cookie } })).json()).toMatchObject({
    minions: { online: 3, clean: 1, drifted: 1, failed: 1 },
    keys: { pending: 1 },
    plans: [{ status: 'ready' }],
  });
  const talked = await run(['bash', '-ec', talk], { env: { PATH: process.env.PATH } });
  const stopped = await run(['bash', '-ec', stop]);
  expect([talked.code, stopped.code], talked.stderr + stopped.stderr).toEqual([0, 0]);
  expect(talked.stdout).toMatch(/Accepted Keys:\ndb1\nweb1\nweb2\n/);
  await expect.poll(() => daemonsIn(TMPDIR)).toEqual([]);
  expect(readdirSync(TMPDIR)).toEqual([]);
});

test.each([
  ['interrupted', (demo) => demo.child.kill('SIGINT')],
  ['piped into a reader that leaves', (demo) => demo.child.stdout.destroy()],
])('a demo that is %s stops its daemons', async (_, disturb) => {
  const { TMPDIR } = scratch();
  const demo = new Running(['brine', 'demo'], { env: { TMPDIR } });
  await expect.poll(() => demo.stdout).toContain('Starting');
  disturb(demo);
  expect((await demo.done).code).toBeGreaterThan(128);
  expect([readdirSync(TMPDIR), await daemonsIn(TMPDIR)]).toEqual([[], []]);
});
