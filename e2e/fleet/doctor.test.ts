import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:net';
import { keyPairFrom } from '@brine/crypto';
import { Listener } from '@brine/protocol/listener';
import { createLogger } from '@brine/runtime';
import { expect, onTestFinished, test } from 'vitest';
import { freePort } from '../support/commands.ts';
import { Fleet } from '../support/fleet.ts';

test('brine doctor names the step that fails, and changes neither side', async () => {
  const fleet = await Fleet.start({ master: { auto_accept: false } });
  async function failure(options?) {
    if (options) fleet.configureMinion('web1', options);
    const { code, stdout } = await fleet.run('brine', 'doctor', '-c', fleet.path('web1'));
    const failed = /^FAILED +(.*)/m.exec(stdout)?.[1];
    expect(code, stdout).toBe(failed ? 1 : 0);
    return failed;
  }
  const other = createServer((socket) => socket.on('error', () => {}).resume()).listen(await freePort(), '127.0.0.1');
  onTestFinished(() => void other.close());
  await once(other, 'listening');

  expect(await failure({ master_port: 'x' })).toMatch(/^config .*master_port/);
  // A label this long is refused before any name server is asked.
  expect(await failure({ master: `${'a'.repeat(70)}.invalid` })).toMatch(/^name .*does not resolve/);
  expect(await failure({ master: `127.0.0.1:${await freePort()}` })).toMatch(/^port .*connection refused/);
  expect(await failure({ master: `127.0.0.1:${other.address().port}`, auth_timeout: 1 })).toMatch(/^handshake /);
  const later = { host: '127.0.0.1', port: await freePort(), offer: { oldest: 98, newest: 99, capabilities: [] } };
  const quiet = createLogger(() => {});
  const listener = await Listener.open({
    ...later,
    identity: keyPairFrom(),
    silenceMs: 60_000,
    log: quiet,
    onSession() {},
  });
  onTestFinished(() => listener.close());
  expect(await failure({ master: `127.0.0.1:${later.port}` })).toMatch(/^version .*Upgrade the minion/);
  expect(await failure({ master_finger: `${'00:'.repeat(31)}00` })).toMatch(/^master key .*master_finger/);
  expect(await failure({})).toMatch(/^key .*has not reached the master/);
  expect(existsSync(fleet.path('web1/etc'))).toBe(false);
  expect((await fleet.json('salt-key', '-L')).minions_pre).toEqual([]);
  fleet.write({ 'web1/etc/salt/pki/minion/minion.pem': '' });
  expect(await failure()).toMatch(/^key .*needs no accepting/);

  const minion = fleet.startMinion('web1');
  await expect.poll(() => minion.stderr).toContain('pending');
  expect(await failure()).toMatch(/^key .*salt-key -a web1/);
  await fleet.run('salt-key', '-y', '-a', 'web1');
  await fleet.waitForUp(['web1']);
  expect(await failure()).toBeUndefined();
  await minion.kill();
  expect(await failure()).toMatch(/^daemon .*not running/);
});

test("completion offers flags, functions, ids, SLS names and grains as text, and check knows the master's minions", async () => {
  const odd = 'w$(touch pwned)';
  const fleet = await Fleet.create({ files: { 'states/top.sls': 'base: {}' } });
  await fleet.startMaster();
  fleet.startMinion('web1');
  fleet.startMinion('odd', { id: odd });
  await fleet.waitForUp(['web1', odd]);
  const script = `eval "$(brine completion bash)"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _brine; printf '%s\\n' "\${COMPREPLY[@]}"`;
  const complete = async (...words) => (await fleet.run('bash', '-c', script, '-', ...words)).stdout.trim().split('\n');

  expect(await complete('salt', '-t', '5', 'w')).toEqual(['w\\$\\(touch\\ pwned\\)', 'web1']);
  expect(await complete('salt-key', '-d', "'w")).toEqual(['web1']);
  expect(await complete('salt', 'web1', 'test.pi')).toEqual(['test.ping']);
  expect(await complete('salt-run', 'manage.u')).toContain('manage.up');
  expect(await complete('salt-call', '--retcode')).toEqual(['--retcode-passthrough']);
  expect(await complete('brine', 'do')).toEqual(['doctor']);
  expect(await complete('brine', 'check', '--str')).toEqual(['--strict']);
  fleet.write({ 'states/web/init.sls': '', 'states/web/tls.sls': '', 'states/web/a.conf': '' });
  expect(await complete('salt', 'web1', 'state.apply', '')).toEqual(['web', 'web.tls']);
  expect(await complete('salt', 'web1', 'state.sls', 'saltenv', '=', 'base', 'a,web.')).toEqual(['a,web.tls']);
  expect(await complete('salt-call', '-c', fleet.path('web1'), 'state.sls_id', 'id', 'web.')).toEqual(['web.tls']);
  expect(await complete('salt-call', '-c', fleet.path('web1'), 'grains.get', 'os_f')).toEqual(['os_family']);
  expect(await complete('salt', '-G', 'os_f')).toEqual(['os_family:']);
  expect(await complete('salt', '-G', 'kernel', ':')).toEqual(['Linux']);
  expect(await complete('salt', '-G', 'id', ':', 'w')).toEqual(['w\\$\\(touch\\ pwned\\)', 'web1']);
  expect(fleet.read('pwned')).toBeUndefined();
  expect(JSON.parse((await fleet.run('brine', 'check', '--out=json')).stdout).minions).toEqual([odd, 'web1']);
});
