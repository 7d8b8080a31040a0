import { readdirSync, rmSync, statSync } from 'node:fs';
import { userInfo } from 'node:os';
import { delimiter, join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { BIN, freePort, Running, run, scratchFolder, writeFiles } from './support/commands.ts';

/** Folders that each hold one release of Salt's commands. */
const RELEASES = process.env.BRINE_SALT_BINS?.split(delimiter).filter(Boolean) ?? [];
const SLOWLY = { timeout: 400_000, interval: 1000 };

const FILES = {
  'pillar/top.sls': "base: {'*': [app]}",
  'pillar/app.sls': 'ports: {80: http}\nratio: 1.0\npassword: hunter2-hunter2\nmine_functions: {test.echo: [mined]}',
  'states/top.sls': "base: {'*': [app]}",
  'states/_modules/site.py': 'def name():\n    return "own"\n',
  'states/_grains/site.py': 'def rack():\n    return {"rack": "r1"}\n',
  'states/app/init.sls': `
@ROOT@/host/conf:
  file.managed: [source: salt://app/conf.j2, template: jinja, require: [file: @ROOT@/host/tree]]
@ROOT@/host/tree:
  file.recurse: [source: salt://app/tree]
@ROOT@/host/plain:
  file.managed: [source: salt://app/tree/plain, mode: '0600']
touch @ROOT@/host/ran:
  cmd.run: [onchanges: [file: @ROOT@/host/conf]]`,
  'states/app/conf.j2':
    "{{ pillar.ports[80] }} {{ pillar.ratio }} {{ grains.rack }} {{ salt.site.name() }} {{ opts.cachedir }}\n{{ salt['mine.get']('*', 'test.echo') | json }}\n",
  'states/app/tree/plain': 'new\n',
  'states/app/treetop': 'not within the tree',
  // Only Brine has this grain.
  'states/other.sls': `{% set brine = 'brineversion' in grains %}
@ROOT@/host/new:
  file.managed: [source: salt://other.j2, template: jinja, context: {port: {{ 1 if brine else 2 }}}]`,
  'states/other.j2': 'word {{ pillar.password }}\nport {{ port }}\n',
  'host/plain': 'old\n',
  'tmp/.keep': '',
};

function host(release, minion) {
  const root = scratchFolder();
  onTestFinished(() => rmSync(root, { recursive: true, force: true, maxRetries: 5 }));
  const shared = { user: userInfo().username, enable_fqdns_grains: false };
  const roots = { file_roots: { base: [`${root}/states`] }, pillar_roots: { base: [`${root}/pillar`] } };
  const own = { ...shared, id: 'web1', root_dir: `${root}/host`, ...(minion ?? { file_client: 'local', ...roots }) };
  writeFiles(root, { ...FILES, 'host/etc/minion': JSON.stringify(own) });
  const inventory = () =>
    ['host', 'tmp'].flatMap((top) =>
      readdirSync(join(root, top), { recursive: true }).map((name) => {
        const { mtimeMs, mode } = statSync(join(root, top, name));
        return [name, mtimeMs, mode];
      }),
    );
  async function compare(...words) {
    const before = inventory();
    const env = { PATH: `${release}${delimiter}${process.env.PATH}`, TMPDIR: join(root, 'tmp') };
    const ran = await run([join(BIN, 'brine'), 'compare', '-c', 'host/etc', ...words], { cwd: root, env });
    expect(inventory()).toEqual(before);
    return ran;
  }
  async function comparesBoth() {
    expect(await compare()).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Verdict: same\..* 4 states/) });
    const { code, stdout } = await compare('other');
    expect([code, stdout]).toEqual([
      1,
      expect.stringMatching(/^argument: .*context:port.*content: .*-port 2\n +\+port 1/s),
    ]);
    expect(stdout).not.toContain('hunter2');
  }
  return { root, shared, roots, compare, comparesBoth };
}

test('without Salt, or without its key, nothing is compared or made', async () => {
  const { compare } = host('', { master: '127.0.0.1' });
  expect(await compare('--salt-python', '/bin/false')).toMatchObject({
    code: 2,
    stdout: expect.stringMatching(/has no key/),
  });
  const { code, stdout } = await compare('--local', '--salt-python', '/no/python');
  expect([code, stdout]).toEqual([2, expect.stringMatching(/^Verdict: failed.*\/no\/python/s)]);
});

describe.skipIf(RELEASES.length === 0)('beside real Salt, which BRINE_SALT_BINS names', { timeout: 900_000 }, () => {
  test.each(RELEASES)('without a master: %s', (release) => host(release, undefined).comparesBoth());

  test.each(RELEASES)("through Salt's master, and from there across the fleet: %s", async (release) => {
    const [ret_port, publish_port] = [await freePort(), await freePort()];
    const { root, shared, roots, comparesBoth } = host(release, { master: '127.0.0.1', master_port: ret_port });
    const master = { interface: '127.0.0.1', ret_port, publish_port, auto_accept: true, worker_threads: 2 };
    writeFiles(root, { 'etc/master': JSON.stringify({ ...shared, ...roots, ...master, root_dir: `${root}/master` }) });
    function start(command, folder) {
      const daemon = new Running([join(release, command), '-c', join(root, folder)]);
      // Salt's daemons are several processes, in the group of the one that was started.
      async function stop() {
        if (daemon.alive) process.kill(-daemon.child.pid, 'SIGKILL');
        await daemon.done;
      }
      onTestFinished(stop);
      return stop;
    }
    const salt = (command, folder, ...words) => run([join(release, command), '-c', join(root, folder), ...words]);
    start('salt-master', 'etc');
    const stopMinion = start('salt-minion', 'host/etc');
    const mined = async () => (await salt('salt', 'etc', '*', 'mine.get', '*', 'test.echo', '-t', '60')).stdout;
    await expect.poll(mined, SLOWLY).toContain('mined');
    const line = `${join(BIN, 'brine')} compare other -c ${root}/host/etc --salt-python ${release}/python --out=json`;
    const asked = ['*', 'cmd.run', line, 'ignore_retcode=True', '-t', '600', '--static', '--out=json'];
    writeFiles(root, { 'answers.json': (await salt('salt', 'etc', ...asked)).stdout });
    const { stdout } = await run(['brine', 'compare', '--group', 'answers.json'], { cwd: root });
    expect(stdout).toMatch(/^1 minion \[web1\]\nargument: .*0 the same, 1 different, 0 failed/s);

    // A daemon writes to its folders by itself.
    await stopMinion();
    await comparesBoth();
  });
});
