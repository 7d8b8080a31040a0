import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { expect, test } from 'vitest';
import { ApiFleet, credentialsOf } from '../support/api.ts';

const FORM = { 'Content-Type': 'application/x-www-form-urlencoded' };
const ping = { client: 'local', tgt: '*', fun: 'test.ping' };

test('every client, in every format of body', async () => {
  const api = await ApiFleet.start({ minions: ['db1', 'web1', 'web2'] });
  const token = await api.login();
  await api.fleet.minions.db1.kill();
  await api.fleet.waitForUp(['web1', 'web2']);

  expect(await api.run(token, ping)).toEqual([{ db1: false, web1: true, web2: true }]);
  expect(await api.run(token, { ...ping, tgt: 'nobody' })).toEqual([{}]);
  expect(await api.run(token, { ...ping, tgt: ['web1'], tgt_type: 'list', full_return: true })).toEqual([
    { web1: { ret: true, retcode: 0, jid: expect.stringMatching(/^\d{20}$/) } },
  ]);
  expect(await api.run(token, { ...ping, client: 'local_batch', tgt: 'web*', batch: '50%' })).toEqual([
    { web1: true },
    { web2: true },
  ]);
  expect(Object.values((await api.run(token, { ...ping, client: 'local_subset', subset: 1 }))[0])).toEqual([true]);
  const call = { client: 'local', tgt: 'web1', fun: 'test.arg', arg: ['1', 2, 'a=3'], kwarg: { b: [4] } };
  expect((await api.run(token, call))[0].web1).toMatchObject({ args: ['1', 2], kwargs: { a: 3, b: [4] } });
  const large = await api.run(token, { ...call, fun: 'cmd.run', arg: 'seq 400000', kwarg: {} });
  expect(large[0].web1.split('\n')).toHaveLength(400_000);

  const form = await api.request('/', {
    token,
    headers: FORM,
    body: 'client=local&tgt=web1&fun=test.arg&arg=&arg=1&arg=%27%27&arg=x%3D%C3%A9&kwarg=&tgt_type=&timeout',
  });
  expect(form.json.return[0].web1).toMatchObject({ args: [1, ''], kwargs: { x: 'é' } });
  const yaml = { 'Content-Type': 'application/x-yaml', Accept: 'application/x-yaml' };
  const inYaml = await api.request('/', { token, headers: yaml, body: '- {client: local, tgt: web1, fun: test.ping}' });
  expect(inYaml.text).toBe('return:\n- web1: true\n');

  const started = await api.request('/minions', { token, body: { tgt: 'web1', fun: 'test.echo', arg: 'hi' } });
  const [{ jid }] = started.json.return;
  expect([started.status, started.json]).toEqual([
    202,
    { return: [{ jid, minions: ['web1'] }], _links: { jobs: [{ href: `/jobs/${jid}` }] } },
  ]);
  await expect
    .poll(async () => (await api.request(`/jobs/${jid}`, { token })).json)
    .toMatchObject({ info: [{ Function: 'test.echo', User: 'admin' }], return: [{ web1: 'hi' }] });
  expect((await api.request('/jobs', { token })).json.return[0]).toHaveProperty(jid);
  expect(await api.run(token, { client: 'runner', fun: 'jobs.lookup_jid', jid })).toEqual([{ web1: 'hi' }]);
  expect((await api.request('/minions/web2', { token })).json.return[0].web2.id).toBe('web2');

  const [run] = await api.run(token, { client: 'runner_async', fun: 'manage.up' });
  await expect.poll(async () => (await api.request(`/jobs/${run.jid}`, { token })).text).toContain('["web1", "web2"]');

  const direct = await api.request('/run', { body: [{ ...ping, tgt: 'web1', ...credentialsOf('admin') }] });
  expect(direct.json).toEqual({ return: [{ web1: true }] });
  const [minted] = (await api.request('/token', { body: credentialsOf('admin') })).json;
  const withToken = await api.request('/run', { body: { client: 'runner', fun: 'manage.up', token: minted.token } });
  expect(withToken.json).toEqual({ return: [['web1', 'web2']] });

  for (const [body, status, words, headers] of [
    ['{"client": ', 400, 'Invalid JSON'],
    ['[1]', 400, 'mapping'],
    [{ ...ping, client: 'cloud' }, 400, 'Invalid client'],
    [{ client: 'local', fun: 'test.ping' }, 400, 'tgt'],
    [{ ...ping, tgt_type: 'globe' }, 400, 'no target type'],
    [{ client: 'runner', fun: 'jobs.lookup_jd' }, 400, 'jobs.lookup_jid'],
    [{ client: 'runner', fun: 'jobs.list_job', jid: '1'.repeat(20) }, 404, 'no job'],
    ['<a/>', 406, 'Content-Type', { 'Content-Type': 'text/xml' }],
    [{ ...ping, arg: 'x'.repeat(2 ** 20) }, 413, 'max_request_body_size'],
  ]) {
    const { json } = await api.request('/', { token, body, headers });
    expect(json).toEqual({ status, return: expect.stringContaining(words) });
  }
});

test('keys, through the wheel', async () => {
  const master = { auto_accept: false, 'mine.password': 'hunter2', remote: 'https://me:hunter2@example.com/x.git' };
  const api = await ApiFleet.start({ master });
  const { fleet } = api;
  const token = await api.login();
  const wheel = async (fun, more = {}) => (await api.run(token, { client: 'wheel', fun, ...more }))[0].data.return;
  for (const id of ['web1', 'web2']) fleet.startMinion(id);
  await expect.poll(() => wheel('key.list', { match: 'pre' })).toEqual({ minions_pre: ['web1', 'web2'] });

  expect(await wheel('key.accept_dict', { match: { minions_pre: ['web1'] } })).toEqual({ minions: ['web1'] });
  expect(await wheel('key.reject', { match: 'web*' })).toEqual({ minions: ['web1'], minions_rejected: ['web2'] });
  expect(await wheel('key.accept', { match: 'web2' })).toEqual({ minions_rejected: ['web2'] });
  expect((await api.request('/keys/web1', { token })).json.return).toEqual(await fleet.json('salt-key', '-f', 'web1'));
  expect(await wheel('key.finger_master')).toEqual(await fleet.json('salt-key', '-f', 'master.pub'));
  expect((await wheel('key.print', { arg: ['web1'] })).minions.web1).toMatch(/^brine-public-1 /);
  await fleet.minions.web2.kill();
  expect(await wheel('key.delete', { match: 'web2' })).toEqual({});

  const history = Object.values((await api.request('/jobs', { token })).json.return[0]);
  expect(history.at(-1)).toMatchObject({ Function: 'wheel.key.delete', User: 'admin' });

  const preseed = { body: { mid: 'db1', ...credentialsOf('admin') } };
  const tar = await api.request('/keys', preseed);
  const pki = fleet.path('db1/etc/salt/pki/minion');
  mkdirSync(pki, { recursive: true, mode: 0o700 });
  writeFileSync(fleet.path('key.tar'), tar.text);
  expect(await fleet.run('tar', '-xf', 'key.tar', '-C', pki)).toMatchObject({ code: 0, stderr: '' });
  fleet.startMinion('db1');
  await expect.poll(() => wheel('minions.connected')).toEqual(['db1', 'web1']);
  expect((await api.request('/keys', preseed)).status).toBe(409);
  expect((await api.request('/keys', { token })).json.return).toMatchObject({
    minions: ['db1', 'web1'],
    minions_pre: [],
  });

  const values = await wheel('config.values');
  expect(values).toMatchObject({ auto_accept: false, token_expire: 43_200 });
  expect(JSON.stringify(values)).not.toContain('hunter2');
});

test('webhooks become events, and the stream ends with its token', async () => {
  const api = await ApiFleet.start();
  const token = await api.login();
  const stream = await api.listen(token);
  expect((await api.request('/hook/ci/built', { body: {} })).status).toBe(401);
  const sent = await api.request('/hook/ci/built', { token, body: { ref: 'main' }, headers: { 'x-ci-event': 'push' } });
  expect(sent.json).toEqual({ success: true });
  await api.request('/hook', { token, body: '' });
  await expect.poll(stream.tags).toEqual(['salt/netapi/hook/ci/built', 'salt/netapi/hook']);
  const [{ data }] = stream.events();
  expect(data).toMatchObject({
    post: { ref: 'main' },
    body: '{"ref":"main"}',
    headers: { 'X-Ci-Event': 'push' },
    user: 'admin',
  });
  expect(JSON.stringify(data)).not.toContain(token);

  expect((await api.request('/logout', { token, body: '' })).status).toBe(200);
  expect((await api.request('/', { token, body: ping })).status).toBe(401);
  await expect.poll(() => stream.ended).toBe(true);
  for (const log of ['api', 'master'])
    expect(readFileSync(api.fleet.path('master/var/log/salt', log), 'utf8')).not.toMatch(
      new RegExp(`${token}|pässword`),
    );
  expect(api.fleet.read('master/var/log/salt/api')).toContain('127.0.0.1 admin POST /hook/ci/built 200');
});

test('health and metrics follow the master, and a token outlives its restart', async () => {
  const api = await ApiFleet.start({ minions: ['web1'] });
  const token = await api.login();
  const { username, password } = credentialsOf('admin');
  const basic = { Authorization: `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}` };
  expect((await api.request('/health')).json).toEqual({ status: 'ok' });
  for (const path of ['/metrics', '/stats']) expect((await api.request(path)).status).toBe(401);
  expect((await api.request('/metrics?eauth=file', { headers: basic })).text.split('\n')).toEqual(
    expect.arrayContaining([
      'brine_master_up 1',
      'brine_minions_online 1',
      'brine_keys{state="accepted"} 1',
      'brine_api_requests_total{route="/login",status="200"} 1',
      'brine_api_requests_total{route="/stats",status="401"} 1',
    ]),
  );
  expect((await api.request('/stats', { token })).json['CherryPy Applications']['Total Requests']).toBe(5);

  await api.fleet.master.kill();
  expect((await api.request('/health')).status).toBe(503);
  expect((await api.request('/', { token, body: ping })).json).toEqual({
    status: 503,
    return: expect.stringContaining('not running'),
  });
  await api.fleet.startMaster();
  expect((await api.request('/keys', { token })).status).toBe(200);
});

test('static files stay inside their folder, under a prefix, beside an open webhook', async () => {
  const files = { 'gui/index.html': '<p>app', 'gui/static/a b.js': 'code', 'gui/static/.git/config': 'hidden' };
  const rest = { app: '@ROOT@/gui/index.html', static: '@ROOT@/gui/static', root_prefix: '/salt/' };
  const api = await ApiFleet.start({ files, rest: { ...rest, webhook_url: 'in', webhook_disable_auth: true } });
  symlinkSync(api.fleet.path('passwords'), api.fleet.path('gui/static/link'));
  const script = await api.request('/salt/static/a%20b.js');
  expect([script.text, script.headers.get('Content-Type')]).toEqual(['code', 'text/javascript; charset=utf-8']);
  expect((await api.request('/salt/', { headers: { Accept: 'text/html,*/*' } })).text).toBe('<p>app');
  expect((await api.request('/salt/app')).text).toBe('<p>app');
  expect((await api.request('/salt/')).json.return).toBe('Welcome');
  expect((await api.request('/salt/in/x', { body: {} })).json).toEqual({ success: true });
  for (const name of [
    '../../passwords',
    '..%2f..%2fpasswords',
    '%2e%2e/index.html',
    'link',
    '.git/config',
    'a%00',
    'none',
  ]) {
    // Unlike fetch, this sends the path as it is.
    const response = await new Promise((done) => get(api.url, { path: `/salt/static/${name}` }, done));
    expect([name, response.resume().statusCode]).toEqual([name, expect.toBeOneOf([400, 404])]);
  }
});
