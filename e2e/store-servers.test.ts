import { rmSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { freePort, Running, run, scratchFolder, writeFiles } from './support/commands.ts';
import { describeNeeding } from './support/sandbox.ts';
import { openStore, StoreServer } from './support/stores.ts';

// What is particular to each server: credentials, TLS, failover and upkeep.

const put = (key: string, value = Buffer.from('x')) => [{ kind: 'put', table: 't', key, value }];
const keysOf = async (store) => (await store.list('t', { limit: 99 })).map(({ key }) => key);
const failureOf = async (options) => (await openStore(options)).get('t', 'a').then(() => 'none', String);

async function serve(kind, args = (_port): string[] => []) {
  const server = await StoreServer.start(kind, { args });
  onTestFinished(() => server.end());
  return server;
}

function folder() {
  const path = scratchFolder();
  onTestFinished(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

async function certificate() {
  const [cert, key] = ['cert', 'key'].map((name) => `${folder()}/${name}.pem`);
  const line =
    'openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /O=test -addext subjectAltName=IP:127.0.0.1';
  expect((await run([...line.split(' '), '-out', cert, '-keyout', key])).code).toBe(0);
  return { cert, key };
}

async function watch(store) {
  const seen = [];
  await store.watch(['t'], { changed: (_, keys) => seen.push(...keys), gap: () => seen.push('gap') });
  return seen;
}

describeNeeding('Redis', { programs: ['redis-server', 'redis-cli', 'openssl'] }, () => {
  const cli = async (port, ...args) => (await run(['redis-cli', '-p', String(port), ...args])).stdout;

  it('is reached with TLS, a password and a database, and says which of them is wrong', async () => {
    const { cert, key } = await certificate();
    const tls = ['--tls-cert-file', cert, '--tls-key-file', key, '--tls-ca-cert-file', cert];
    const server = await serve('redis', (port) => [
      '--port',
      '0',
      '--tls-port',
      `${port}`,
      ...tls,
      '--requirepass',
      'open-sesame',
    ]);
    const { 'cache.redis.ssl_ca_certs': _, ...untrusting } = Object.assign(server.options, {
      'cache.redis.ssl_ca_certs': cert,
      'cache.redis.ssl_certfile': cert,
      'cache.redis.ssl_keyfile': key,
      'cache.redis.password': 'open-sesame',
      'cache.redis.db': 3,
    });
    const store = await openStore(server.options);
    await store.commit(put('a'));
    expect(await keysOf(store)).toEqual(['a']);
    expect(await keysOf(await openStore({ ...server.options, 'cache.redis.db': 0 }))).toEqual([]);
    expect(await failureOf(untrusting)).toMatch(/self-signed/);
    expect(await failureOf({ ...server.options, 'cache.redis.db': 99 })).toMatch(/out of range/);
    const refused = await failureOf({ ...server.options, 'cache.redis.password': 'guessed' });
    expect([/WRONGPASS/.test(refused), refused.includes('guessed')], refused).toEqual([true, false]);
  });

  it('is warned of when its settings can lose records', async () => {
    const server = await serve('redis');
    const warnings = [];
    const log = { warning: (message) => warnings.push(message) };
    await openStore(server.options, '', log);
    expect(warnings).toEqual([]);
    await cli(server.port, 'config', 'set', 'appendfsync', 'everysec', 'maxmemory-policy', 'allkeys-lru');
    await openStore(server.options, '', log);
    expect(warnings).toEqual([expect.stringContaining('appendfsync always'), expect.stringContaining('noeviction')]);
  });

  it('reports a gap after a flush, and gives no revision out twice', async () => {
    const server = await serve('redis');
    const store = await openStore(server.options);
    await store.commit(put('a'));
    const [{ revision }, seen] = [await store.get('t', 'a'), await watch(store)];
    await cli(server.port, 'flushall');
    await store.commit(put('a'));
    await expect.poll(() => seen.slice(-2)).toEqual(['gap', 'a']);
    expect((await store.get('t', 'a')).revision).toBeGreaterThan(revision);
  });

  it('makes a new connection for a call that comes while the old one is closing', async () => {
    const server = await serve('redis');
    const store = await openStore(server.options);
    const failures = new Set();
    for (let round = 0; round < 5; round++) {
      await expect.poll(() => store.tables()).toEqual([]);
      const kill = new Running(['redis-cli', '-p', String(server.port), 'client', 'kill', 'type', 'normal']);
      const calls = [];
      for (; kill.alive; await nextTurn()) calls.push(store.tables().catch((error) => failures.add(error.message)));
      await Promise.all(calls);
      expect(Number((await kill.done).stdout)).toBeGreaterThan(0);
    }
    // Only a call that was already on its way may fail.
    expect([...failures].filter((message) => !/ECONNRESET|EPIPE|Connection is closed/.test(message))).toEqual([]);
  });

  it('follows a failover by Sentinel, with every confirmed write', async () => {
    const primary = await serve('redis', () => ['--repl-diskless-sync-delay', '0']);
    const replica = await serve('redis', () => ['--replicaof', '127.0.0.1', `${primary.port}`]);
    await expect.poll(() => cli(primary.port, 'info', 'replication'), { interval: 200 }).toContain('state=online');
    const [home, port] = [folder(), await freePort()];
    const watching = `sentinel monitor main 127.0.0.1 ${primary.port} 1\nsentinel down-after-milliseconds main 2000\nsentinel failover-timeout main 5000`;
    writeFiles(home, { conf: `bind 127.0.0.1\nport ${port}\ndir ${home}\n${watching}\n` });
    const sentinel = new Running(['redis-server', `${home}/conf`, '--sentinel']);
    onTestFinished(() => sentinel.kill());
    await expect.poll(() => sentinel.stdout).toContain(`+slave slave 127.0.0.1:${replica.port}`);

    const sentinels = [`127.0.0.1:${port}`];
    const store = await openStore({
      cache: 'redis',
      'cache.redis.sentinels': sentinels,
      'cache.redis.sentinel_master': 'main',
    });
    const seen = await watch(store);
    await store.commit(put('before'));
    await primary.stop();
    await expect.poll(() => store.commit(put('after')).then(() => seen), { interval: 200 }).toContain('after');
    expect(await keysOf(store)).toEqual(['after', 'before']);
  });
});

describeNeeding('etcd', { programs: ['etcd', 'openssl'] }, () => {
  const encode = (text: string) => Buffer.from(text).toString('base64');
  const ask = async ({ port }, path, body = {}) =>
    (await fetch(`http://127.0.0.1:${port}/v3/${path}`, { method: 'POST', body: JSON.stringify(body) })).json();

  it('is reached with TLS and a client certificate', async () => {
    const { cert, key } = await certificate();
    const urls = (port) =>
      ['listen', 'advertise'].flatMap((use) => [`--${use}-client-urls`, `https://127.0.0.1:${port}`]);
    const tls = ['--cert-file', cert, '--key-file', key, '--trusted-ca-file', cert, '--client-cert-auth'];
    const { options } = await serve('etcd', (port) => [...urls(port), ...tls]);
    const store = await openStore({ ...options, 'etcd.ca': cert, 'etcd.client_cert': cert, 'etcd.client_key': key });
    const seen = await watch(store);
    await store.commit(put('a'));
    await expect.poll(() => seen).toEqual(['a']);
    expect(await failureOf({ ...options, 'etcd.protocol': 'https' })).toMatch(/self-signed/);
  });

  it('needs rights to its prefix alone, and logs in again after a restart', async () => {
    const server = await serve('etcd', () => ['--bcrypt-cost', '4']);
    for (const name of ['root', 'brine']) {
      await ask(server, 'auth/user/add', { name, password: 'open-sesame' });
      await ask(server, 'auth/role/add', { name });
      await ask(server, 'auth/user/grant', { user: name, role: name });
    }
    const perm = { permType: 'READWRITE', key: encode('/brine/'), range_end: encode('/brine0') };
    await ask(server, 'auth/role/grant', { name: 'brine', perm });
    await ask(server, 'auth/enable');
    const options = { ...server.options, 'etcd.username': 'brine', 'etcd.password': 'open-sesame' };
    const store = await openStore(options);
    const seen = await watch(store);
    await store.commit([{ ...put('a', Buffer.alloc(1_100_000))[0], expiresInSeconds: 600 }]);
    await store.tidy();
    await server.stop();
    await server.start();
    await expect.poll(() => store.commit(put('b')).then(() => seen), { interval: 200 }).toContain('b');
    expect(await keysOf(store)).toEqual(['a', 'b']);
    expect(await failureOf({ ...options, 'etcd.password': 'guessed' })).toMatch(/authentication failed/);
  });

  it('passes over a member that is down or hangs', async () => {
    const [hung, down, sound] = [await serve('etcd'), await serve('etcd'), await serve('etcd')];
    hung.freeze();
    await down.stop();
    const store = await openStore({
      cache: 'etcd',
      'etcd.host': [hung, down, sound].map(({ port }) => `127.0.0.1:${port}`),
    });
    await store.commit(put('a'));
    expect(await keysOf(await openStore(sound.options))).toEqual(['a']);
  });

  it('is kept below its quota, so that other clients can write, and takes more after a deletion', async () => {
    const quota = 32 * 2 ** 20;
    const server = await serve('etcd', () => ['--quota-backend-bytes', String(quota)]);
    const store = await openStore(server.options);
    const piece = Buffer.alloc(2 ** 18);
    let pieces = 0;
    const flood = async () => {
      while (pieces < 250) await store.commit(put(`piece${pieces++}`, piece));
    };
    await expect(flood()).rejects.toThrow('too near its quota of 32 MiB');
    expect(pieces).toBeGreaterThan(40);
    expect(await store.space()).toMatchObject({ free: 0, quota });
    const leases = Array.from({ length: 400 }, (_, index) => store.commit(put(`lease${index}`)));
    expect(await Promise.all(leases)).not.toContain(false);
    expect((await ask(server, 'kv/put', { key: encode('other'), value: encode('x') })).header).toBeDefined();

    await store.commit([{ kind: 'delete-prefix', table: 't', prefix: '' }]);
    await expect.poll(async () => (await store.space()).free).toBeGreaterThan(quota / 3);
    // Old revisions count too.
    for (let round = 0; round < 130; round++) await store.commit(put('same', piece));
    expect(Number((await ask(server, 'maintenance/status')).dbSize)).toBeLessThan(quota);
  });

  it('clears old history and the parts of values that are gone', async () => {
    const server = await serve('etcd');
    const store = await openStore(server.options);
    const parts = async () =>
      (
        await ask(server, 'kv/range', {
          key: encode('/brine/parts/'),
          range_end: encode('/brine/parts0'),
          count_only: true,
        })
      ).count;
    for (const key of ['a', 'a', 'b']) await store.commit(put(key, Buffer.alloc(1_100_000)));
    await store.commit([{ kind: 'delete', table: 't', key: 'b' }]);
    expect(await parts()).toBe('6');
    await store.tidy();
    await store.tidy();
    expect([await parts(), (await store.get('t', 'a')).value.length]).toEqual(['2', 1_100_000]);
    expect((await ask(server, 'kv/range', { key: encode('a'), revision: 2 })).message).toMatch(/compacted/);
  });
});
