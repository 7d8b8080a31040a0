// What the console reads, without a browser.
import { SqliteStore } from '@brine/cache';
import { expect, test } from 'vitest';
import { ApiFleet, EVERYTHING } from '../support/api.ts';

test('views page, group and mask, and show each user only what their rules give them', async () => {
  const users = {
    admin: EVERYTHING,
    web: [{ 'web*': ['test.*', 'grains.items'] }, '@jobs'],
    own: ['test.ping'],
    keys: [{ '@wheel': ['key.list_all'] }],
  };
  const files = {
    'pillar/top.sls': "base: {'*': [app]}",
    'pillar/app.sls': 'api_key: s3cret-value-1\nbig: 12345678901234567890\nratio: 1.0',
  };
  const api = await ApiFleet.start({ users, files, minions: ['db1', 'web2', 'web10'] });
  const tokens = Object.fromEntries(
    await Promise.all(Object.keys(users).map(async (name) => [name, await api.login(name)])),
  );
  const ask = (user: string, path: string, body?) => api.request(path, { token: tokens[user], body });
  async function view(user: string, path: string) {
    const { status, json, headers } = await ask(user, `/views/${path}`);
    return status === 200 ? json : `${status} ${headers.get('X-Refusal')}`;
  }
  async function run(user: string, tgt: string, fun: string, ...arg: string[]): Promise<string> {
    const [{ jid }] = await api.run(tokens[user], { client: 'local_async', tgt, fun, arg });
    await expect.poll(async () => (await view(user, `job?jid=${jid}`)).isOpen).toBe(false);
    return jid;
  }
  const ids = async (user: string, query = '') => (await view(user, `minions?${query}`)).rows.map(({ id }) => id);
  const jids = async (user: string, query = '') => (await view(user, `jobs?${query}`)).rows.map(({ jid }) => jid);

  expect(await ids('admin')).toEqual(['db1', 'web2', 'web10']);
  expect(await ids('admin', 'limit=2&offset=2')).toEqual(['web10']);
  expect(await ids('admin', 'limit=2&offset=50')).toEqual(['web10']);
  expect([await ids('web'), await ids('keys')]).toEqual([['web2', 'web10'], []]);
  expect((await view('own', 'minions?columns=id')).rows.map(({ grains }) => grains)).toEqual(Array(3).fill(undefined));
  expect([await ids('own', 'columns=kernel&q=linux'), await ids('web', 'columns=kernel&q=linux')]).toEqual([
    [],
    ['web2', 'web10'],
  ]);
  expect(await view('keys', 'targets?tgt=G@kernel:Linux')).toEqual({
    count: 0,
    ids: [],
    online: 0,
    isBeyondRules: false,
  });
  expect((await ask('admin', '/views/targets', { tgt: 'db1,web2', tgt_type: 'list' })).json.count).toBe(2);
  expect((await view('admin', 'pillar?id=db1')).fields).toEqual([
    { name: 'api_key', text: '**********' },
    { name: 'big', text: '12345678901234567890' },
    { name: 'ratio', text: '1.0' },
  ]);

  const all = await run('admin', '*', 'cmd.run', 'test $MINION != web2');
  const onWeb = await run('admin', 'web*', 'test.echo', 's3cret-value-1');
  const pillar = await run('admin', 'db1', 'pillar.get', 'ratio');
  const owned = await run('own', 'db1', 'test.ping');
  const { groups } = await view('admin', `job?jid=${all}`);
  expect(groups.rows.map(({ kind, ids }) => [kind, ids])).toEqual([
    ['failed', ['web2']],
    ['ok', ['db1', 'web10']],
  ]);
  for (const path of [`job?jid=${onWeb}`, `result?jid=${onWeb}&id=web2`, `result?jid=${pillar}&id=db1`]) {
    expect(JSON.stringify(await view('admin', path))).toMatch(/^(?!.*s3cret).*\*{10}/);
  }
  // The index follows within seconds, and must not change an answer.
  async function checkHistory() {
    expect([await jids('admin'), await jids('web'), await jids('own')]).toEqual([
      [owned, pillar, onWeb, all],
      [onWeb],
      [owned],
    ]);
    expect([await jids('admin', 'status=failed'), await jids('admin', 'minion=web2')]).toEqual([[all], [onWeb, all]]);
    expect(await view('admin', 'jobs?limit=2')).toMatchObject({ next: pillar });
    expect(await jids('admin', `before=${pillar}`)).toEqual([onWeb, all]);
    const sums = async (user: string) =>
      (await view(user, 'activity')).hours.reduce(([a, b], { jobs, failed }) => [a + jobs, b + failed], [0, 0]);
    expect([await sums('admin'), await sums('web'), await sums('own')]).toEqual([
      [4, 1],
      [1, 0],
      [1, 0],
    ]);
  }
  await checkHistory();
  const store = new SqliteStore(api.fleet.path('master/var/lib/salt/master/store.sqlite'));
  await expect.poll(() => store.list('closed-jobs', { limit: 1 })).toEqual([]);
  await store.close();
  await checkHistory();

  for (const [user, path] of [
    ['web', `job?jid=${all}`],
    ['web', `result?jid=${all}&id=web2`],
    ['own', `job?jid=${onWeb}`],
    ['own', `again?jid=${onWeb}`],
    ['web', 'minion?id=db1'],
    ['web', 'minion?id=nobody'],
    ['web', 'pillar?id=web2'],
    ['own', 'grains?id=web2'],
    ['web', 'timeline?id=db1'],
    ['web', 'why?id=web2'],
    ['web', 'minions?tgt=I@api_key:s*'],
    ['web', 'keys'],
    ['keys', 'changed-grains?id=db1'],
  ]) {
    expect(await view(user, path), `${user} ${path}`).toBe('401 denied');
  }
  expect((await ask('web', `/jobs/${all}/progress`)).status).toBe(401);
  expect((await ask('web', `/jobs/${onWeb}/kill`, {})).status).toBe(401);
  expect((await view('keys', 'keys')).rows[0]).toEqual({
    id: 'db1',
    state: 'accepted',
    unapproved: false,
    fingerprint: '',
  });
  expect([
    await view('nobody', 'overview'),
    await view('admin', 'constructor'),
    await view('admin', 'job?jid=1'),
    await view('admin', 'minions?offset=-1'),
  ]).toEqual(['401 unauthenticated', '404 not-found', '400 bad-request', '400 bad-request']);
  for (const call of [
    { fun: 'key.delete', match: 'db1', finger: 'aa:bb' },
    { fun: 'key.approve_grains', id: 'db1', digest: 'old' },
  ]) {
    expect((await ask('admin', '/', { client: 'wheel', ...call })).headers.get('X-Refusal')).toBe('changed');
  }

  const spread = {
    waves: '1',
    soak: '1s',
    max_failures: '2',
    check: `test.arg 'two words' '"1"' 1.0 key=s3cret-value-1`,
    check_retries: '0',
    check_interval: '3s',
    drain: 'test.ping',
  };
  const careful = { client: 'local_async', tgt: ['db1', 'web2'], tgt_type: 'list', fun: 'test.ping', ...spread };
  const [{ jid }] = await api.run(tokens.admin, careful);
  expect(await view('admin', `again?jid=${jid}`)).toEqual({
    target: ['db1', 'web2'],
    targetType: 'list',
    fun: 'test.ping',
    arguments: [],
    spread: { ...spread, check: spread.check.replace('key=s3cret-value-1', "'key=**********'") },
  });

  const elsewhere = { 'Sec-Fetch-Site': 'cross-site', Accept: 'text/html' };
  const { status, headers } = await api.request('/console/', { headers: elsewhere });
  expect([status, headers.get('X-Frame-Options')]).toEqual([200, 'DENY']);
  expect(headers.get('Content-Security-Policy')).toMatch(
    /default-src 'none'; script-src 'self';.*frame-ancestors 'none'/,
  );
  for (const [path, body] of [['/views/overview'], [`/jobs/${all}/kill`, {}]]) {
    expect(
      (await api.request(path, { body, headers: { ...elsewhere, Cookie: `session_id=${tokens.admin}` } })).status,
    ).toBe(403);
  }
  expect((await api.request('/console/assets/..%2f..%2fpackage.json')).status).toBe(404);
});

test('views are off with the clients whose data they give, and the console with its option', async () => {
  const api = await ApiFleet.start({ master: { netapi_enable_clients: ['local', 'wheel'] } });
  const token = await api.login();
  expect((await api.request('/views/jobs', { token })).json.return).toMatch(/^Client disabled: 'runner'/);
  expect((await api.request('/views/keys', { token })).status).toBe(200);
  const without = await ApiFleet.create({ rest: { console: false } });
  await without.startApi();
  for (const path of ['/console/', '/views/session', '/functions'])
    expect((await without.request(path)).status).toBe(404);
});
