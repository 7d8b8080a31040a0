// Other people's clients, unchanged.
import { join } from 'node:path';
import { which } from '@brine/runtime';
import { expect, onTestFinished, test } from 'vitest';
import { ApiFleet, credentialsOf } from '../support/api.ts';
import { launchChromium } from '../support/browser.ts';
import { describeNeeding } from '../support/sandbox.ts';

const { username, password } = credentialsOf('admin');

describeNeeding('pepper', { programs: ['salt-pepper', 'openssl'] }, () => {
  test('logs in over TLS and runs local, async, batch, runner and wheel calls', async () => {
    const api = await ApiFleet.create({ rest: { disable_ssl: false, ssl_crt: '@ROOT@/crt', ssl_key: '@ROOT@/key' } });
    const { fleet } = api;
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out crt -subj /CN=api';
    await fleet.run('openssl', ...request.split(' '), '-addext', 'subjectAltName=IP:127.0.0.1');
    await api.startAll(['web1', 'web2']);
    const env = { SALTAPI_URL: api.url, SALTAPI_EAUTH: 'file', SALTAPI_USER: username, SALTAPI_PASS: password };
    const run = (args, more = {}) =>
      fleet.spawn(['salt-pepper', ...args], {
        env: { ...env, SSL_CERT_FILE: fleet.path('crt'), no_proxy: '*', ...more },
      }).done;
    const pepper = async (...args) => {
      const { code, stdout, stderr } = await run(args);
      expect(code, stderr).toBe(0);
      return JSON.parse(stdout).return;
    };

    expect(await pepper('*', 'test.ping')).toEqual([{ web1: true, web2: true }]);
    expect(await pepper('-L', 'web2', 'test.echo', 'text=hi')).toEqual([{ web2: 'hi' }]);
    expect(await pepper('--run-uri', 'web1', 'test.ping')).toEqual([{ web1: true }]);
    expect(await pepper('--batch', '1', '*', 'test.ping')).toEqual([{ web1: true }, { web2: true }]);
    const [{ jid, minions }] = await pepper('--client', 'local_async', 'web1', 'test.echo', 'later');
    expect(minions).toEqual(['web1']);
    await expect.poll(() => pepper('--client', 'runner', 'jobs.lookup_jid', jid)).toEqual([{ web1: 'later' }]);
    const [{ data }] = await pepper('--client', 'wheel', 'key.name_match', 'match=*2');
    expect(data).toMatchObject({ return: { minions: ['web2'] }, success: true, user: username });
    const refused = await run(['*', 'test.ping'], { SALTAPI_PASS: 'wrong' });
    expect(refused.stdout + refused.stderr).toContain('Authentication denied');
  });
});

test('SaltGUI logs in, lists minions, keys and jobs, and runs a command', async ({ skip }) => {
  const checkout = process.env.SALTGUI_DIR;
  if (!checkout) {
    process.stderr.write(
      'Not run: the test of SaltGUI needs SALTGUI_DIR, a checkout of erwindon/SaltGUI, and chromium\n',
    );
    skip('SALTGUI_DIR is not set');
  }
  const rest = { app: join(checkout, 'saltgui/index.html'), static: join(checkout, 'saltgui/static') };
  const api = await ApiFleet.start({ rest, minions: ['web1', 'web2'] });
  const jid = await api.fleet.submit('web1', 'test.echo', 'earlier');
  expect(which('chromium'), 'chromium is not on the PATH').toBeDefined();
  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('response', (response) => {
    if (response.request().method() === 'POST' && !response.ok())
      faults.push(`${response.status()} ${response.request().postData()}`);
  });
  const textOf = (selector) => page.locator(selector).innerText();

  await page.goto(api.url);
  await page.fill('#username', username);
  await page.fill('#password', password);
  await page.locator('#page-login select').selectOption('file');
  await page.click('#login-button');
  const { web1: grains } = await api.fleet.salt('web1', 'grains.items');
  await expect.poll(() => textOf('#page-minions')).toMatch(new RegExp(`web1.*${grains.os}.*web2.*${grains.os}`, 's'));

  await page.goto(`${api.url}/#keys`);
  const { minions: fingerprints } = await api.fleet.json('salt-key', '-f', 'web2');
  await expect.poll(() => textOf('#page-keys')).toContain(fingerprints.web2);

  await page.goto(`${api.url}/#jobs`);
  await expect.poll(() => textOf('#page-jobs')).toMatch(new RegExp(`${jid}.*test\\.echo`, 's'));

  await page.click('#button-manual-run');
  await page.fill('#target', 'web2');
  await page.fill('#command', 'cmd.run "expr 6000 + 789"');
  await page.click('#run-command');
  await expect.poll(() => textOf('#popup-output')).toMatch(/web2.*6789/s);
  expect(faults).toEqual([]);
});
