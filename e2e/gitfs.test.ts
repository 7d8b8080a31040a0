import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { createServer as createHttpsServer } from 'node:https';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { loadMasterConfig } from '../packages/config/src/index.ts';
import { Backends } from '../packages/files/src/index.ts';
import { createLogger } from '../packages/runtime/src/index.ts';
import { scratchFolder, writeFiles } from './support/commands.ts';
import { commit, git } from './support/git.ts';
import { describeNeeding } from './support/sandbox.ts';

function scratch() {
  const root = scratchFolder();
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(root, { recursive: true, force: true });
  });
  return { root, repository: join(root, 'repository') };
}

async function serve(root: string, options: object) {
  writeFiles(root, { 'etc/master': JSON.stringify({ root_dir: root, fileserver_backend: ['gitfs'], ...options }) });
  const { settings } = await loadMasterConfig({ configDir: join(root, 'etc') });
  const log = [];
  const backends = await Backends.open(
    settings,
    false,
    createLogger((_, message) => log.push(message)),
  );
  await backends.gitfs.mirrors.fetchAll();
  const tree = await backends.at();
  const read = async (environment: string, path: string) => (await tree.read(environment, path))?.toString();
  return { tree, read, log, backends };
}

describeNeeding('gitfs', { programs: ['git'] }, () => {
  test('branches, tags and commits are environments, as the options say', async () => {
    const { root, repository } = scratch();
    const first = commit(repository, { 'salt/f': 'main', 'other/f': 'elsewhere' }, 'main');
    git(repository, ['tag', '-am', 'One', 'v1']);
    for (const name of ['develop', 'feature/x', 'private']) commit(repository, { 'salt/f': name }, name);
    const { tree, read, backends } = await serve(root, {
      gitfs_base: 'main',
      gitfs_root: 'salt',
      gitfs_saltenv: [{ dev: [{ ref: 'develop' }] }],
      gitfs_saltenv_blacklist: ['priv.*'],
      gitfs_remotes: [
        repository,
        {
          [repository]: [
            { root: 'other' },
            { mountpoint: 'salt://a/b' },
            { all_saltenvs: 'v1' },
            { saltenv_whitelist: ['base', 'd*'] },
          ],
        },
      ],
    });
    expect(await tree.environments()).toEqual(['base', 'dev', 'feature/x', 'v1']);
    const names = ['base', 'dev', 'feature/x', 'v1', first.slice(0, 10), 'private', 'absent', 'HEAD', '__proto__'];
    const found = await Promise.all(names.map((name) => read(name, 'f')));
    expect(found).toEqual(['main', 'develop', 'feature/x', 'main', 'main', ...Array(4).fill(undefined)]);
    expect(await tree.list('dev')).toEqual({ files: ['a/b/f', 'f'], folders: ['a', 'a/b'], links: [] });
    expect([await read('dev', 'a/b/f'), await read('v1', 'a/b/f')]).toEqual(['elsewhere', undefined]);

    git(repository, ['branch', '-D', 'feature/x']);
    commit(repository, { 'salt/f': 'renamed' }, 'feature');
    await backends.gitfs.mirrors.fetchAll();
    expect(await (await backends.at()).environments()).toEqual(['base', 'dev', 'feature', 'v1']);
    expect(await read('feature/x', 'f')).toBe('feature/x');
  });

  test('no link or odd name leads out of the repository', async () => {
    const { root, repository } = scratch();
    writeFiles(root, { secret: 'outside' });
    mkdirSync(join(repository, 'd'), { recursive: true });
    const links = {
      absolute: join(root, 'secret'),
      up: '../secret',
      loop: 'loop',
      'd/back': '../f',
      'd/top': '..',
      e: 'd',
    };
    for (const [path, target] of Object.entries(links)) symlinkSync(target, join(repository, path));
    commit(repository, { f: 'inside', '-n\nü': 'odd' });
    const blob = git(repository, ['rev-parse', 'HEAD:f']);
    const entries = ['..', '.git', '../escape', 'fine'].map((name) => [
      Buffer.from(`100644 ${name}\0`),
      Buffer.from(blob, 'hex'),
    ]);
    const forged = git(
      repository,
      ['hash-object', '-w', '-t', 'tree', '--literally', '--stdin'],
      Buffer.concat(entries.flat()),
    );
    git(repository, ['branch', 'forged', git(repository, ['commit-tree', '-m', 'Odd', forged])]);

    const { tree, read } = await serve(root, { gitfs_remotes: [repository] });
    for (const path of ['absolute', 'up', 'loop', '../secret', 'd/top/up', '.git/config'])
      expect(await read('base', path), path).toBeUndefined();
    expect((await tree.list('base')).files).toEqual(['-n\nü', 'd/back', 'e/back', 'f']);
    expect(readFileSync(await tree.localPath('base', 'e/back'), 'utf8')).toBe('inside');
    expect((await tree.list('forged')).files).toEqual(['fine']);
  });

  test('a hung fetch is ended', async () => {
    const { root } = scratch();
    const silent = createServer((socket) => socket.resume()).listen(0, '127.0.0.1');
    await once(silent, 'listening');
    const { tree } = await serve(root, {
      gitfs_remotes: [`git://127.0.0.1:${silent.address().port}/x`],
      git_fetch_timeout: 1,
    });
    await expect(tree.list('base')).rejects.toThrow(/never been fetched: git did not finish in 1 s/);
    // It closes only once git has let go of its connection.
    await once(silent.close(), 'close');
  });

  test("a remote's proxy is asked in its place", async () => {
    let request = '';
    const proxy = createServer((socket) =>
      socket.once('data', (data) => {
        request = String(data);
        socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
      }),
    ).listen(0, '127.0.0.1');
    onTestFinished(() => void proxy.close());
    await once(proxy, 'listening');
    const remote = { 'https://127.0.0.1:1/r': [{ proxy: `http://127.0.0.1:${proxy.address().port}` }] };
    await serve(scratch().root, { gitfs_remotes: [remote] });
    expect(request).toMatch(/^CONNECT 127\.0\.0\.1:1 /);
  });

  test.each([
    [
      { 'https://u:hunter2@127.0.0.1:1/r': [{ mountpiont: 'a' }] },
      /127.0.0.1:1\/r: there is no option 'mountpiont'.*mountpoint/,
    ],
    [{ '/r': [{ root: '../a' }] }, /root must not lead out/],
    [{ '/r': null, root: 'a' }, /must be indented/],
    ['https://u:hunter2/x@127.0.0.1:1/r', /is no URL/],
    ['http://u:hunter2@127.0.0.1:1/r', /would be sent in clear/],
  ])('the remote %j is refused', async (remote, message) => {
    const error = await serve(scratch().root, { gitfs_remotes: [remote] }).catch((thrown) => thrown);
    expect(error.message).toMatch(message);
    expect(error.message).not.toContain('hunter2');
  });
});

describeNeeding('gitfs over HTTPS', { programs: ['git', 'openssl'] }, () => {
  test('the certificate is checked, and the password is in no argument, file or message', async () => {
    const { root, repository } = scratch();
    commit(repository, { f: 'served' });
    git(repository, ['update-server-info']);
    const request =
      'req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=x -addext subjectAltName=IP:127.0.0.1';
    execFileSync('openssl', request.split(' '), { cwd: root, stdio: 'pipe' });
    const [key, cert] = ['key', 'cert'].map((name) => readFileSync(join(root, name)));
    const server = createHttpsServer({ key, cert }, ({ headers, url }, response) => {
      if (headers.authorization !== `Basic ${btoa('deploy:hunter2/@')}`)
        return response.writeHead(401, { 'WWW-Authenticate': 'Basic realm="git"' }).end();
      try {
        response.end(readFileSync(join(repository, url.split('?')[0])));
      } catch {
        response.writeHead(404).end();
      }
    }).listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const place = `127.0.0.1:${server.address().port}/.git`;
    const real = execFileSync('sh', ['-c', 'command -v git'], { encoding: 'utf8' }).trim();
    writeFiles(root, { 'bin/git': `#!/bin/sh\necho "$@" >> @ROOT@/arguments\nexec ${real} "$@"\n` });
    execFileSync('chmod', ['+x', join(root, 'bin/git')]);
    vi.stubEnv('PATH', `${root}/bin:${process.env.PATH}`);
    vi.stubEnv('GIT_SSL_NO_VERIFY', '1');
    const inAddress = { gitfs_remotes: [`https://deploy:hunter2%2F%40@${place}`] };

    const untrusted = await serve(root, inAddress);
    await expect(untrusted.read('base', 'f')).rejects.toThrow(/certificate/i);
    vi.stubEnv('GIT_SSL_CAINFO', join(root, 'cert'));
    const inOptions = { gitfs_remotes: [`https://${place}`], gitfs_user: 'deploy' };
    const wrong = await serve(root, { ...inOptions, gitfs_password: 'hunter2' });
    await expect(wrong.read('base', 'f')).rejects.toThrow(/Authentication failed/);
    expect(await (await serve(root, inAddress)).read('base', 'f')).toBe('served');
    expect((await serve(root, { ...inOptions, gitfs_password: 'hunter2/@' })).log).toEqual([]);

    const stored = readdirSync(join(root, 'var'), { recursive: true, withFileTypes: true }).filter((one) =>
      one.isFile(),
    );
    const texts = [join(root, 'arguments'), ...stored.map((one) => join(one.parentPath, one.name))].map((path) =>
      readFileSync(path),
    );
    expect(String(texts[0])).toContain('fetch');
    expect([...texts, ...untrusted.log, ...wrong.log].join()).not.toContain('hunter2');
  });
});

describeNeeding('gitfs over SSH', { root: true, programs: ['git', 'ssh', 'ssh-keygen', 'sshd', 'unshare'] }, () => {
  test('an unknown host is refused, and a key with a passphrase works', async () => {
    const { root, repository } = scratch();
    commit(repository, { f: 'served' });
    for (const [name, phrase] of [
      ['host', ''],
      ['my key', 'open sesame'],
    ])
      execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', phrase, '-f', join(root, name)]);
    // The server runs on ssh's own pipes, in a /run of its own.
    writeFiles(root, {
      sshd_config: 'HostKey @ROOT@/host\nAuthorizedKeysFile "@ROOT@/my key.pub"\nStrictModes no\nUsePAM yes\n',
      server:
        'mount -t tmpfs none /run && mkdir /run/sshd && exec "$(command -v sshd)" -i -f @ROOT@/sshd_config -E /dev/null',
      ssh_config:
        'ProxyCommand unshare -m sh @ROOT@/server\nUserKnownHostsFile @ROOT@/known\nStrictHostKeyChecking no\n',
    });
    vi.stubEnv('GIT_SSH_COMMAND', `ssh -F ${root}/ssh_config`);
    const options = {
      gitfs_remotes: [`root@repositories.test:${repository}`],
      gitfs_privkey: join(root, 'my key'),
      gitfs_passphrase: 'open sesame',
    };
    await expect((await serve(root, options)).read('base', 'f')).rejects.toThrow(/Host key verification failed/);
    writeFiles(root, { known: `repositories.test ${readFileSync(join(root, 'host.pub'))}` });
    expect(await (await serve(root, options)).read('base', 'f')).toBe('served');
  });
});
