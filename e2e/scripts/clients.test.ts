import { chmodSync, cpSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { userInfo } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { freePort, REPOSITORY } from '../support/commands.ts';
import { Fleet } from '../support/fleet.ts';
import { describeNeeding } from '../support/sandbox.ts';

const SCRIPT = join(import.meta.dirname, 'script.py');
/** What Salt 3007.8 printed. */
const RECORDED = join(import.meta.dirname, 'script.json');
const PACKAGE = join(REPOSITORY, 'packages/client/python');
const [SALT] = process.env.BRINE_SALT_BINS?.split(delimiter).filter(Boolean) ?? [];

async function site(options = {}) {
  const fleet = await Fleet.create({ files: { passwords: 'ops:sesame\n', 'states/.keep': '' } });
  const ops = ['test.ping', '@runner', '@wheel'];
  fleet.configureMaster({ external_auth: { file: { '^filename': fleet.path('passwords'), ops } }, ...options });
  return fleet;
}

async function started(options = {}) {
  const fleet = await site(options);
  await fleet.startMaster();
  for (const id of ['web1', 'web2']) fleet.startMinion(id);
  await fleet.waitForUp(['web1', 'web2']);
  return fleet;
}

test('the script gives on real Salt what was recorded', { timeout: 900_000 }, async ({ skip }) => {
  if (!SALT) skip('BRINE_SALT_BINS is not set');
  const forSalt = { user: userInfo().username, enable_fqdns_grains: false, publish_port: await freePort() };
  const fleet = await site({ ...forSalt, worker_threads: 3, timeout: 60, gather_job_timeout: 60 });
  const start = (command: string, folder: string) => {
    const daemon = fleet.spawn([join(SALT, command), '-c', fleet.path(folder)]);
    // Salt's daemons are several processes, in the group of the one that was started.
    onTestFinished(() => void process.kill(-daemon.child.pid, 'SIGKILL'));
    return daemon;
  };
  start('salt-master', 'etc');
  const minions = ['web1', 'web2'].map((id) => {
    fleet.configureMinion(id, { ...forSalt, master: '127.0.0.1', master_port: fleet.port });
    return start('salt-minion', id);
  });
  const areReady = () => minions.every(({ stderr }) => stderr.includes('ready to receive requests'));
  await expect.poll(areReady, { timeout: 400_000 }).toBe(true);
  const { code, stdout, stderr } = await fleet.run(join(SALT, 'python'), SCRIPT, fleet.root);
  expect(code, stderr).toBe(0);
  await expect(stdout).toMatchFileSnapshot(RECORDED);
});

describeNeeding("Python's clients", { root: true, portableNode: true, programs: ['/usr/bin/python3'] }, () => {
  const python = (fleet: Fleet, argv: string[], PYTHONPATH = PACKAGE, before: string[] = []) =>
    fleet.spawn([...before, '/usr/bin/python3', '-B', ...argv], { env: { PYTHONPATH } });

  test("give what Salt's give, under the caller's permissions, and outlast the master", async () => {
    const fleet = await started({ publisher_acl: { nobody: ['test.ping'] } });
    const { code, stdout, stderr } = await python(fleet, [SCRIPT, fleet.root]).done;
    expect(code, stderr).toBe(0);
    expect(JSON.parse(stdout)).toEqual(JSON.parse(readFileSync(RECORDED, 'utf8')));

    // As installed, since other users may be unable to read this checkout or its Node.
    for (const path of ['packages/client/python', 'apps/cli/dist'])
      cpSync(join(REPOSITORY, path), fleet.path('program', path), { recursive: true });
    cpSync(process.execPath, fleet.path('program/node/node'));
    chmodSync(fleet.root, 0o755);
    const attempts = `import salt.client
print(salt.client.LocalClient().cmd("web1", "test.ping"))
salt.client.LocalClient().cmd("web1", "cmd.run", ["id"])`;
    const as = (user: string) =>
      python(fleet, ['-c', attempts], fleet.path('program/packages/client/python'), ['setpriv', `--reuid=${user}`])
        .done;
    expect(await as('nobody')).toMatchObject({
      stdout: "{'web1': True}\n",
      stderr: expect.stringContaining('AuthorizationError: publisher_acl does not let nobody run cmd.run'),
    });
    expect(await as('daemon')).toMatchObject({ stdout: '', stderr: expect.stringContaining('Permission denied') });

    const listening = `import salt.client, salt.utils.event
bus = salt.utils.event.get_event("master")
print("listening", flush=True)
for event in bus.iter_events("site/"):
    print(salt.client.LocalClient().cmd("web1", "test.echo", [event["word"]]), flush=True)`;
    const listener = python(fleet, ['-c', listening]);
    await expect.poll(() => listener.stdout + listener.stderr).toBe('listening\n');
    await fleet.master.kill();
    expect((await python(fleet, ['-c', attempts]).done).stderr).toContain('The master is not running');
    await fleet.startMaster();
    await fleet.waitForUp(['web1', 'web2']);
    await expect
      .poll(() => fleet.runner('event.send', 'site/again', '{word: back}').then(() => listener.stdout))
      .toContain("{'web1': 'back'}");
  });

  test('give way to a Salt that is later on the path', async () => {
    const files = {
      'real/salt/__init__.py': 'from salt import minion',
      'real/salt/minion.py': '',
      'real/salt/client.py': 'WHOSE = "real"',
    };
    const fleet = await Fleet.create({ files });
    const script = 'import salt.client; print(salt.client.WHOSE, salt.__file__)';
    const { stdout, stderr } = await python(fleet, ['-c', script], `${PACKAGE}:${fleet.path('real')}`).done;
    expect(stdout + stderr).toBe(`real ${fleet.path('real/salt/__init__.py')}\n`);
  });
});

test("the manual's program runs with the npm package's client, and then exits by itself", async () => {
  const fleet = await started();
  const manual = readFileSync(join(REPOSITORY, 'docs/scripts.md'), 'utf8');
  const more = `
const caller = await createCaller({ configDir: 'web1', options: { file_client: 'local' } });
console.log(await caller.cmd('test.echo', ['a=b']));
caller.close();
for await (const { id } of brine.results(jid)) console.log(id);
console.log(await brine.wheel('key.list', ['accepted']), await brine.cmd('db*', 'test.ping').catch(({ code }) => code));`;
  fleet.write({
    'program.mjs': `import { createCaller } from 'brine/client';\n${/```js\n(.*?)```/s.exec(manual)[1]}${more}`,
  });
  mkdirSync(dirname(fleet.path('node_modules/brine')));
  symlinkSync(REPOSITORY, fleet.path('node_modules/brine'));
  const { stdout, stderr } = await fleet.run(process.execPath, 'program.mjs');
  const lines = [
    'web1 true',
    'web2 true',
    "[ 'web1', 'web2' ]",
    'done',
    'a=b',
    'web1',
    "{ minions: [ 'web1', 'web2' ] } no-match",
  ];
  expect(stdout + stderr).toBe(`${lines.join('\n')}\n`);
});
