import { expect, it } from 'vitest';
import { describeInSandbox } from './support/sandbox.ts';

const PROGRAMS = ['setfattr', 'getfattr', 'setfacl', 'getfacl', 'chattr', 'tar', 'mkfifo'];

describeInSandbox('files', { programs: PROGRAMS }, (box) => {
  /** A file system of its own, so that its size and features do not depend on the machine's. */
  const mount = (path: string, size = '8m') =>
    box.sh(`mkdir -p ${path}; mount -t tmpfs -o size=${size},mode=755 none ${path}`);
  const attributes = (path: string) =>
    box.sh(`stat -c '%U %G %a' ${path}; getfacl -cp ${path}; getfattr -d -m trusted --absolute-names ${path}`);

  it('keeps the owner, mode, ACL and extended attributes through every kind of change', async () => {
    await mount('/srv/kept');
    await box.sh(`cd /srv/kept; echo a=1 >f; chown daemon:daemon f; chmod 4750 f
      setfacl -m u:nobody:r f; setfattr -n trusted.note -v kept f; setfacl -d -m u:bin:rwx .`);
    const before = await attributes('/srv/kept/f');
    expect(before).toMatch(/daemon daemon 4750.*user:nobody:r--.*trusted.note="kept"/s);
    // The later states edit what the first one wrote.
    const results = await box.apply(
      `
      whole: {file.managed: [{name: /srv/kept/f}, {contents: a=2}]}
      edit: {file.replace: [{name: /srv/kept/f}, {pattern: a=2}, {repl: a=3}]}
      ini: {ini.options_present: [{name: /srv/kept/f}, {sections: {b: 4}}]}`,
      { replan: false },
    );
    expect(results.map(({ result }) => result)).toEqual([true, true, true]);
    expect([await box.read('/srv/kept/f'), await attributes('/srv/kept/f')]).toEqual(['a=3\nb=4\n', before]);
  });

  it('sets owners, also for a user that an earlier state makes', async () => {
    await box.sh(
      'mkdir -p /srv/salt/site/sub /srv/pack/app; echo x | tee /srv/salt/site/sub/f >/srv/pack/app/f; tar -C /srv/pack -cf /srv/salt/a.tar app',
    );
    const owner = '{user: shop}, {group: shop}';
    await box.converge(`
      account: {cmd.run: [{name: useradd shop}, {unless: id shop}]}
      /opt/own/a/f: {file.managed: [{contents: x}, {makedirs: true}, {mode: 640}, ${owner}]}
      /opt/own/site: {file.recurse: [{source: 'salt://site'}, ${owner}]}
      /opt/own/link: {file.symlink: [{target: /etc/passwd}, ${owner}]}
      /opt/own/a: {archive.extracted: [{source: 'salt://a.tar'}, ${owner}]}
      /opt/own/null: {file.mknod: [{ntype: c}, {major: 1}, {minor: 3}, ${owner}]}`);
    expect(await box.sh('find /opt/own ! -user shop -o ! -group shop; stat -c %U /etc/passwd')).toBe('root');
  });

  it('leaves the old content, and nothing else, when the disk is full', async () => {
    await mount('/srv/full', '256k');
    await box.sh(`cd /srv/full; echo old >f; mkdir app; echo old >app/f; seq 100000 >/srv/salt/big
      mkdir -p /srv/big/app; cp /srv/salt/big /srv/big/app/f; tar -C /srv/big -cf /srv/salt/big.tar app`);
    const results = await box.apply(`
      whole: {file.managed: [{name: /srv/full/f}, {source: 'salt://big'}]}
      end: {file.append: [{name: /srv/full/f}, {source: 'salt://big'}, {template: null}]}
      start: {file.prepend: [{name: /srv/full/f}, {source: 'salt://big'}, {template: null}]}
      copy: {file.copy: [{name: /srv/full/f}, {source: /srv/salt/big}, {force: true}]}
      move: {file.rename: [{name: /srv/full/f}, {source: /srv/salt/big}, {force: true}]}
      unpack: {archive.extracted: [{name: /srv/full}, {source: 'salt://big.tar'}, {overwrite: true}, {clean: true}]}`);
    expect(results.map(({ comment }) => comment)).toEqual(Array(6).fill(expect.stringMatching(/no space left/i)));
    expect(await box.sh('cd /srv/full; find . | sort; cat f app/f; wc -l </srv/salt/big')).toBe(
      '.\n./app\n./app/f\n./f\nold\nold\n100000',
    );
  });

  it('writes a bind-mounted file in place, and keeps it whole when its disk is full', async () => {
    await mount('/srv/host', '64k');
    await box.sh(
      'echo a long old line >/srv/host/f; touch /srv/bound; mount --bind /srv/host/f /srv/bound; seq 100000 >/srv/salt/big',
    );
    const results = await box.apply(`
      fits: {file.managed: [{name: /srv/bound}, {contents: new}, {mode: 600}]}
      too-big: {file.managed: [{name: /srv/bound}, {source: 'salt://big'}, {mode: 644}]}`);
    expect(results.map(({ result }) => result)).toEqual([true, false]);
    expect(await box.sh('cat /srv/host/f; stat -c %a /srv/host/f')).toBe('new\n600');
  });

  it('edits in place for a user who cannot write the folder, and loses nothing when the disk is full', async () => {
    await mount('/srv/shared', '64k');
    await box.sh('echo a=1 >/srv/shared/f; chown nobody /srv/shared/f; install -d -o nobody /srv/own');
    await box.sh("mkdir /srv/own/etc; echo 'root_dir: /srv/own' >/srv/own/etc/minion; chown -R nobody /srv/own");
    const call = 'setpriv --reuid=65534 --regid=65534 --clear-groups salt-call -c /srv/own/etc --local';
    await box.sh(`cd /; ${call} ini.set_option /srv/shared/f '{b: 2}'`);
    const said = await box.sh(`cd /; ${call} file.prepend /srv/shared/f $(printf 'x%.0s' $(seq 90000)) 2>&1 || true`);
    expect(said).toMatch(/no space left/i);
    expect(await box.sh('cat /srv/shared/f; find /srv/own -path "*edits-1/*"')).toBe('a=1\nb=2');
  });

  it('mends, at the next job, a file whose edit was killed half way', async () => {
    await box.sh(`echo a long old line >/srv/torn; cat >/srv/kill.cjs <<'END'
require('fs').ftruncateSync = () => process.kill(process.pid, 'SIGKILL');
require('module').syncBuiltinESMExports();
END`);
    await box.sh('NODE_OPTIONS="-r /srv/kill.cjs" salt-call --local file.write /srv/torn new || true');
    expect(await box.read('/srv/torn')).toBe('new\nng old line\n');
    await box.sh('salt-call --local test.ping');
    expect(await box.read('/srv/torn')).toBe('a long old line\n');
  });

  it('keeps a half-written file from everyone, leaves the old content when killed, and tidies up later', async () => {
    await box.sh('mkdir /srv/killed; echo old >/srv/killed/f; mkfifo /run/slow');
    // The source is a pipe, so the write is still under way when the kill comes.
    const seen = await box.sh(`exec 3<>/run/slow; echo half >&3
      salt-call --local file.copy /run/slow /srv/killed/f >/dev/null 2>&1 & job=$!
      until grep -qs half /srv/killed/.brine*; do kill -0 $job; sleep 0.02; done
      setpriv --reuid=65534 --regid=65534 --clear-groups cat /srv/killed/.brine* 2>&1 || true
      kill -KILL $job; wait $job 2>/dev/null || true; cat /srv/killed/f`);
    expect(seen).toMatch(/Permission denied\nold$/);
    // As after a power cut, when nothing is left to tidy up at once.
    await box.sh(`mkdir /srv/killed/.brine-staging-cut; touch -c -d "2 days ago" /srv/killed/.brine*
      salt-call --local state.single file.managed /srv/killed/f contents=new`);
    expect(await box.sh('ls -A /srv/killed')).toBe('f');
  });

  it("is not led astray when a folder's owner swaps the staging folder for a link", async () => {
    await box.sh(`install -d -o nobody /srv/home; mkdir /srv/private; echo old | tee /srv/home/f >/srv/private/f
      chmod 600 /srv/private/f; mkfifo /run/paused`);
    await box.sh(`exec 3<>/run/paused; echo new >&3
      salt-call --local file.copy /run/paused /srv/home/f >/dev/null 3>&- & job=$!
      until grep -qs new /srv/home/.brine*/f; do kill -0 $job; sleep 0.02; done
      staging=$(echo /srv/home/.brine*); mv $staging /srv/home/moved; ln -s /srv/private $staging
      exec 3>&-; wait $job`);
    expect(await box.sh('cat /srv/home/f /srv/private/f; stat -c %a /srv/private/f')).toBe('new\nold\n600');
  });

  it('changes a file that it keeps immutable', async () => {
    await mount('/srv/fixed');
    for (const contents of ['one', 'two'])
      await box.converge(['file.managed', { name: '/srv/fixed/f', contents, attrs: 'i' }]);
    expect(await box.sh('cat /srv/fixed/f; lsattr /srv/fixed/f')).toMatch(/^two\n-+i-+ /);
  });
});
