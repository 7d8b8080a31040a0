import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { dict } from '@brine/value';
import { describe, expect, onTestFinished, test } from 'vitest';
import { idFromNames } from './identity.ts';
import { loadMasterConfig } from './master.ts';
import { loadMinionConfig, mastersToDial } from './minion.ts';

function folder(files) {
  const configDir = mkdtempSync(join(tmpdir(), 'brine-'));
  onTestFinished(() => rmSync(configDir, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(configDir, name)), { recursive: true });
    writeFileSync(join(configDir, name), text);
  }
  return configDir;
}
const minion = (files, overrides = {}) =>
  loadMinionConfig({ configDir: folder(files), overrides: dict({ id: 'web1', ...overrides }) });
const master = (text) => loadMasterConfig({ configDir: folder({ master: text }) });

describe('a fault stops start-up with its place and what is valid', () => {
  test.each([
    ['\nmaster_type: disabled', /minion, line 2: master_type must be one of str, failover, disable, not 'disabled'/],
    ['master_port: 70000', /line 1: master_port must be a whole number from 1 to 65535, not 70000/],
    ['master:\n  - a\n  - tcp://b', /line 3: master:1 must be a host, host:port/],
    ['master: 10.0.1', /master must be a host/],
    ['test: maybe', /test must be True or False, not 'maybe'/],
    ['file_roots:\n  base:\n    - {a: b}', /line 3: file_roots:base:0 must be a path, not a mapping/],
    ['file_ignore_regex: ["("]', /file_ignore_regex:0 cannot be used/],
    ['a: 1\nb: [\n', /minion, line \d/],
    ['master salt', /must hold lines of 'option: value'/],
    ['master: sdb://a/b', /does not look up sdb:/],
    ['a: 1\nfips_mode: True', /line 2: Brine does not honour fips_mode/],
    ['include: minion', /files include each other/],
    [Buffer.from('\ufeffmaster: a', 'utf16le'), /not UTF-8/],
  ])('%j', (text, message) => expect(minion({ minion: text })).rejects.toThrow(message));

  test('in the included file that has it', async () => {
    const files = { 'minion.d/a.conf': 'env_order: [a]', 'minion.d/b.conf': '\nenv_order: [[b]]' };
    await expect(minion(files)).rejects.toThrow('b.conf, line 2: env_order:0');
  });

  test('on the command line', () => expect(minion({}, { log_level: 'loud' })).rejects.toThrow(/command line.*debug/));

  test('without quoting the file, which may hold passwords', async () => {
    const error = await minion({ minion: 'db.password: "hunter2\n' }).catch((thrown) => thrown);
    expect(error.message).toMatch(/^(?!.*hunter2).*line \d/s);
  });
});

test('the main file gives way to minion.d, that to include, and that to flags', async () => {
  const files = {
    minion: 'include: [more/*.yml, absent]\na: main\nb: main\nc: main\nd: main\ngrains: {main: 1}',
    'minion.d/1.conf': 'b: one\nc: one\ngrains: {one: 1}',
    'minion.d/2.conf': 'b: two\ngrains: {two: 2}',
    'minion.d/2.conf.bak': 'b: stale',
    'more/x.yml': 'c: included\nd: included',
  };
  const { opts, notices } = await minion(files, { d: 'flag' });
  expect([...'abcd'].map((name) => opts.get(name))).toEqual(['main', 'two', 'included', 'flag']);
  expect(opts.get('grains')).toEqual(dict({ one: 1, two: 2 }));
  expect(notices).toEqual([expect.stringContaining("line 1: include 'absent' matches no file")]);
});

test('a file from Windows reads as a clean one', async () => {
  const { settings } = await minion({ minion: '\ufeffmaster: a\r\nmaster_port: "4600"\r\n' });
  expect(settings).toMatchObject({ master: 'a', master_port: 4600 });
});

test("an unknown key is kept in silence, and Salt's that have no effect are named once", async () => {
  const { opts, notices } = await master(
    'mine.own: 5\nworker_threads: 9\nzmq_backlog: 1\npublisher_acl_blacklist: {users: []}',
  );
  expect(opts.get('mine.own')).toBe(5);
  expect(notices).toEqual([expect.stringMatching(/no effect.*: worker_threads, zmq_backlog$/)]);
});

test("root_dir is a prefix for the daemon's own paths, and not for the roots", async () => {
  const { settings } = await master('root_dir: /x\ncachedir: /c\npki_dir: /x/keys\nfile_roots: {base: /srv/a}');
  expect(settings).toMatchObject({ cachedir: '/x/c', pki_dir: '/x/keys', pidfile: '/x/var/run/salt-master.pid' });
  expect(settings.file_roots.get('base')).toEqual(['/srv/a']);
});

test.each([
  ['', 'salt 4506', 'salt 4506'],
  ["master: [a, 'b:1', '::1', '[::1]:2']\nmaster_port: 9", 'a 9,b 1,::1 9,::1 2', 'a 9,b 1,::1 9,::1 2'],
  ['file_client: local', '', ''],
  ['file_client: local\nmaster: a', 'a 4506', ''],
  ['file_client: local\nmaster: a\nuse_master_when_local: True', 'a 4506', 'a 4506'],
  ['master_type: disable\nmaster: a\nuse_master_when_local: True', '', ''],
])('with %j the daemon dials %j and salt-call %j', async (text, ...expected) => {
  const config = await minion({ minion: text });
  const dialled = (caller) => mastersToDial(config, caller).map(({ host, port }) => `${host} ${port}`);
  expect([dialled('daemon').join(), dialled('salt-call').join()]).toEqual(expected);
});

test.each([
  [['Web1', 'Web1.example.com'], {}, 'Web1.example.com'],
  [['localhost.localdomain'], {}, 'Web1'],
  [['Web1.example.com'], { minion_id_lowercase: true, minion_id_remove_domain: true }, 'web1'],
  [['Web1.eu.example.com'], { minion_id_remove_domain: 'example.com' }, 'Web1.eu'],
])('a host that resolves to %j, with %j, is %s', (names, settings, id) => {
  expect(idFromNames('Web1', names, settings)).toBe(id);
});

test('a saved schedule does not hide the configured one, and the rest of its file counts', async () => {
  const saved = 'schedule: {saved: {}}\nschedule_returner: smtp,syslog';
  const { settings } = await minion({ minion: 'schedule: {configured: {}}', 'minion.d/_schedule.conf': saved });
  expect([...settings.schedule.keys()]).toEqual(['configured']);
  expect(settings.schedule_returner).toEqual(['smtp', 'syslog']);
});

test('random_master tries every order, and keeps the master to fail back to in front', async () => {
  const orders = async (more: string) => {
    const config = await minion({ minion: `master: [a, b, c]\nmaster_type: failover\n${more}` });
    const hosts = () => mastersToDial(config, 'daemon').map(({ host }) => host);
    return [...new Set(Array.from({ length: 500 }, () => hosts().join('')))].sort();
  };
  expect(await orders('')).toEqual(['abc']);
  expect(await orders('random_master: True')).toHaveLength(6);
  expect(await orders('random_master: True\nmaster_failback: True')).toEqual(['abc', 'acb']);
});

test('without a job cache, jobs are kept for a minute at most', async () => {
  for (const kept of ['', 'keep_jobs_seconds: 0'])
    expect((await master(`job_cache: False\n${kept}`)).settings.keep_jobs_seconds).toBe(60);
});

test('a slip in publisher_acl_blacklist stops the master', () =>
  expect(master('publisher_acl_blacklist: {module: [cmd.run]}')).rejects.toThrow('users or modules'));
