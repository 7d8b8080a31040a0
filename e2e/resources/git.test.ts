import { beforeAll, expect, it } from 'vitest';
import { describeInSandbox } from '../support/sandbox.ts';
import { type State, sls } from '../support/sls.ts';

const name = '/srv/origin';
const latest = (target: string, args = {}): State => ['git.latest', { name, target: `/srv/${target}`, ...args }];
const commit = (repo: string, file: string, text: string) =>
  `cd /srv/${repo}; echo ${text} >${file}; git add -f ${file}; git commit -qm ${text}`;

/** Serves /srv as dumb HTTP, to one user. */
const SERVER = `require('http').createServer((request, response) => {
  if (request.headers.authorization !== 'Basic ' + btoa('deploy:s3cr@t word')) {
    return response.writeHead(401, { 'www-authenticate': 'Basic realm="git"' }).end();
  }
  require('fs').readFile('/srv' + request.url.split('?')[0], (error, data) => response.writeHead(error ? 404 : 200).end(data));
}).listen(8080, '127.0.0.1', () => require('fs').writeFileSync('/run/serving', ''))`;

describeInSandbox('git', { programs: ['git', 'sshd'] }, (box) => {
  const head = (repo: string, rev = 'HEAD') => box.sh(`git -C '/srv/${repo}' rev-parse '${rev}'`);

  beforeAll(() =>
    box.sh(`git config --system user.name Tester; git config --system user.email tester@example.com
      git config --system safe.directory '*'; git config --system protocol.file.allow always
      git init -qb main /srv/library; ${commit('library', 'lib', 'one')}
      git init -qb main ${name}; ${commit('origin', '.gitignore', 'local.conf')}; git submodule -q add /srv/library
      ${commit('origin', 'file', 'one')}; git tag -am first v1; git branch stable; ${commit('origin', 'file', 'two')}
      useradd -m deployer; install -do deployer /srv/owned; mkdir /srv/junk; touch /srv/junk/old`),
  );

  it('clones at a branch, tag or commit, in each form', async () => {
    const first = await head('origin', 'v1^{}');
    const { applied } = await box.converge(
      sls(
        latest('app'),
        latest("it's $(a) tag", { rev: 'v1' }),
        latest('pinned', { rev: first.slice(0, 8), branch: 'deploy' }),
        latest('owned', { rev: 'stable', branch: 'stable', user: 'deployer', submodules: true }),
        latest('shallow', { name: `file://${name}`, depth: 1 }),
        latest('mirror', { mirror: true }),
        latest('junk', { force_clone: true }),
        ['git.detached', { name, target: '/srv/detached', rev: 'stable' }],
        ['git.cloned', { name, target: '/srv/cloned', branch: 'stable' }],
        ['git.present', { name: '/srv/new.git', shared: 'group' }],
      ),
    );
    expect(applied[0]?.changes).toEqual({
      new: `${name} => /srv/app`,
      revision: { old: null, new: await head('origin') },
    });
    expect(applied[7]?.changes).toEqual({ HEAD: { old: null, new: first } });
    for (const repo of ["it'\\''s $(a) tag", 'pinned', 'owned', 'detached', 'cloned'])
      expect(await head(repo)).toBe(first);
    expect(await box.sh('stat -c %U /srv/owned/library/lib; git -C /srv/shallow rev-list --count HEAD')).toBe(
      'deployer\n1',
    );
    expect(await box.exists('/srv/junk/old')).toBe(false);
  });

  it('follows the remote', async () => {
    const old = await head('app');
    await box.sh(`${commit('origin', 'file', 'three')}; git tag v2; git -C /srv/app tag mine`);
    const { applied } = await box.converge(
      sls(latest('app'), latest('shallow', { name: `file://${name}`, depth: 1 }), latest('mirror', { mirror: true }), [
        'git.detached',
        { name, target: '/srv/detached', rev: 'v2' },
      ]),
    );
    const now = await head('origin');
    expect(applied[0]?.changes).toEqual({ new_tags: ['v2'], revision: { old, new: now } });
    for (const repo of ['app', 'shallow', 'mirror', 'detached']) expect(await head(repo)).toBe(now);
    expect(await head('app', 'mine')).toBe(old);
  });

  it('loses no local work, and takes no name for an option', async () => {
    const repos = ['edited', 'committed', 'ignored', 'adrift'];
    await box.sh(`for repo in ${repos.join(' ')}; do git clone -q ${name} /srv/$repo; done
      echo mine >/srv/edited/file; ${commit('committed', 'file', 'mine')}; echo mine >/srv/ignored/local.conf
      git -C /srv/adrift checkout -q --detach; ${commit('adrift', 'file', 'mine')}
      ${commit('origin', 'local.conf', 'theirs')}; mkdir -p /srv/full /srv/broken/.git; echo mine | tee /srv/{full,broken}/file`);
    const results = await box.apply(
      sls(
        latest('edited'),
        latest('committed'),
        latest('ignored'),
        latest('adrift', { branch: 'main' }),
        latest('full'),
        latest('broken', { force_clone: true }),
        latest('app', { rev: 'nowhere' }),
        latest('app', { rev: '--output=/srv/made' }),
        latest('dash', { name: '--upload-pack=touch /srv/made' }),
      ),
    );
    const causes = [
      'uncommitted changes',
      'not a fast-forward',
      'local.conf',
      'on no branch',
      'force_clone',
      'not a git repo',
      'No revision',
      'dash',
      'ls-remote',
    ];
    expect(results).toMatchObject(causes.map((cause) => ({ result: false, comment: expect.stringContaining(cause) })));
    expect(await box.sh('cat /srv/{edited,committed,adrift,full,broken}/file /srv/ignored/local.conf | uniq')).toBe(
      'mine',
    );
    expect(await box.exists('/srv/made')).toBe(false);

    await box.converge(sls(...repos.map((repo) => latest(repo, { branch: 'main', force_reset: true }))));
    expect(await box.sh(`cat /srv/{${repos}}/file | uniq`)).toBe('three');
  });

  it('accepts rewritten history only when told to', async () => {
    await box.sh(`git -C ${name} commit -q --amend -m rewritten`);
    const results = await box.apply(
      sls(latest('edited', { force_reset: true }), latest('edited', { force_reset: true, force_fetch: true })),
    );
    expect(results).toMatchObject([
      { result: false, comment: expect.stringContaining('force_fetch') },
      { result: true, changes: { 'forced update': true } },
    ]);
    expect(await head('edited')).toBe(await head('origin'));
  });

  it('keeps a password out of the repository and the report', async () => {
    await box.write('/srv/server.cjs', SERVER);
    await box.sh('git -C /srv/mirror update-server-info');
    await box.start('node /srv/server.cjs', 'test -e /run/serving');
    const [result] = await box.apply(
      latest('private', { name: 'http://deploy:s3cr%40t%20word@127.0.0.1:8080/mirror' }),
    );
    expect(result).toMatchObject({ result: true, changes: { new: 'http://127.0.0.1:8080/mirror => /srv/private' } });
    expect(await box.sh('cat /srv/private/.git/{config,logs/HEAD}')).not.toContain('s3cr');
  });

  it('tries each identity, and lends one from the file server to the user', async () => {
    await box.sh(`mkdir -p /run/sshd /srv/salt; cd /srv; for key in host wrong salt/key; do ssh-keygen -qt ed25519 -N '' -f $key; done
      chown deployer wrong; useradd -mp '*' forge; install -Dm644 salt/key.pub /home/forge/.ssh/authorized_keys
      echo "127.0.0.1 $(cat host.pub)" >/etc/ssh/ssh_known_hosts; install -do deployer /srv/keyed`);
    const server = '/usr/sbin/sshd -De -f /dev/null -h /srv/host -o ListenAddress=127.0.0.1';
    await box.start(server, 'test -e /run/sshd.pid');
    const identity = ['/srv/wrong', 'salt://key'];
    const [result] = await box.apply(latest('keyed', { name: `forge@127.0.0.1:${name}`, user: 'deployer', identity }));
    expect(result).toMatchObject({ result: true, changes: { revision: { new: await head('origin') } } });
  });

  it('changes the branch that is tracked, and the address', async () => {
    const { applied } = await box.converge(
      latest('shallow', { name: '/srv/mirror', rev: 'stable', force_reset: true, depth: 1 }),
    );
    expect(applied[0]?.changes).toMatchObject({
      'remotes/origin': { new: '/srv/mirror' },
      upstream: { old: 'origin/main', new: 'origin/stable' },
    });
    expect(await head('shallow')).toBe(await head('origin', 'stable'));
  });

  it('sets and unsets configuration', async () => {
    const repo = '/srv/app';
    await box.sh(`git -C ${repo} config old.key value`);
    const { applied } = await box.converge(
      sls(
        ['git.config_set', { name: 'alias.odd', value: '--unset\n"x"', repo }],
        ['git.config_set', { name: 'a.b', multivar: ['one', 'two'], global: true, user: 'deployer' }],
        ['git.config_unset', { name: 'old\\..*', repo }],
      ),
    );
    expect(applied.map(({ changes }) => changes)).toEqual([
      { 'alias.odd': { old: null, new: ['--unset\n"x"'] } },
      { 'a.b': { old: null, new: ['one', 'two'] } },
      { 'old.key': ['value'] },
    ]);
  });

  it('has execution functions', async () => {
    await box.sh(`echo more >>/srv/app/file; touch '/srv/app/new file'; git -C ${name} branch feature`);
    expect(await box.call('git.status', '/srv/app')).toEqual({ modified: ['file'], untracked: ['new file'] });
    expect(await box.call('git.fetch', '/srv/app')).toMatchObject({ 'new branches': ['feature'] });
    expect(await box.call('git.commit', '/srv/app', 'a message', 'opts=--all')).toContain('a message');
    expect(await box.call('git.remotes', '/srv/app')).toEqual({ origin: { fetch: name, push: name } });
  });

  it('tags, archives, and keeps further checkouts', async () => {
    const repo = '/srv/tagged';
    await box.sh(
      `git init -q ${repo}; ${commit('tagged', 'file', 'one')}; git tag v1; ${commit('tagged', 'file', 'two')}`,
    );
    await box.call('git.tag', repo, 'v2', 'message=second');
    await box.call('git.archive', repo, '/srv/v1.tgz', 'v1', 'prefix=app/');
    expect(await box.sh('tar -xzOf /srv/v1.tgz app/file')).toBe('one');
    expect(await box.call('git.merge_base', repo, 'refs=v1,v2')).toBe(await head('tagged', 'v1'));
    expect(await box.call('git.merge_base', repo, 'refs=v2,v1', 'is_ancestor=True')).toBe(false);
    await box.call('git.worktree_add', repo, '/srv/hotfix', 'v1');
    await box.call('git.worktree_add', repo, '/srv/look', 'v2', 'detach=True');
    await box.sh('echo edited >/srv/hotfix/file');
    expect(await box.call('git.discard_local_changes', '/srv/hotfix')).toContain('+edited');
    expect(await box.read('/srv/hotfix/file')).toBe('one\n');
    await box.sh('rm -r /srv/look');
    expect(await box.call('git.list_worktrees', repo, 'all=True')).toMatchObject({
      '/srv/hotfix': { branch: 'hotfix', detached: false, stale: false },
      '/srv/look': { branch: null, tags: ['v2'], stale: true },
    });
    expect(await box.call('git.worktree_prune', repo)).toContain('Removing worktrees/look');
    expect((await box.saltCall('git.worktree_rm', repo)).result).toContain('main working tree');
    await box.call('git.worktree_rm', '/srv/hotfix');
    expect(Object.keys(await box.call('git.list_worktrees', repo, 'all=True'))).toEqual([repo]);
  });
});
