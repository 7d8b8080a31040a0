import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  statfsSync,
  statSync,
  symlinkSync,
  utimesSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { beforeEach, describe, expect, it, onTestFinished, type TestContext } from 'vitest';
import { Fleet } from '../support/fleet.ts';
import { describeNeeding } from '../support/sandbox.ts';

const OVERLAY_FS = 0x794c7630;
const OLD = {
  'out/large': 'password\n'.repeat(100_000),
  'out/edited': 'password\n'.repeat(100_000),
  ...Object.fromEntries(Array.from({ length: 100 }, (_, n) => [`out/tree/${n % 2}/${n}`, `password ${n}`])),
};
/** A root of its own that shows this machine's folders, in a mount namespace that ends with the command. */
const CHROOT = `mkdir jail; mount -t tmpfs none jail
for path in /*; do
  if [ -L $path ]; then cp -P $path jail; elif [ -d $path ]; then mkdir jail$path; mount --rbind $path jail$path; fi
done
exec chroot jail "$@"`;
const isOnHost = readlinkSync('/proc/self/ns/pid') === 'pid:[4026531836]';

async function site(minions: string[]) {
  const fleet = minions.length > 0 ? await Fleet.start({ minions, files: OLD }) : await Fleet.create({ files: OLD });
  if (minions.length === 0)
    fleet.configureMinion('web1', { file_client: 'local', file_roots: { base: [fleet.path('states')] } });
  fleet.write({
    'states/bulk.sls': `${fleet.path('out/tree')}: file.absent
${fleet.path('out/large')}: {file.managed: [contents: new]}
${fleet.path('out/edited')}: {file.replace: [pattern: pass, repl: '', backup: false, show_changes: false]}`,
    'states/killed.sls': `include: [bulk]\nkill -9 $PPID: {cmd.run: [order: last]}`,
    'states/nothing.sls': 'nothing: test.nop',
  });
  const undoFolder = (name = '') => fleet.path('web1/var/lib/salt/minion/undo-1', name);
  const list = (name: string) => (existsSync(undoFolder(name)) ? readdirSync(undoFolder(name)).sort() : []);
  async function expectSealed() {
    await expect.poll(() => list('aside')).toEqual([]);
    expect(list('records').length).toBeGreaterThan(1);
    for (const name of list('records'))
      expect(readFileSync(undoFolder(`records/${name}`)).includes('password')).toBe(false);
  }
  async function expectUndone() {
    const [jid] = list('records');
    expect((await fleet.call('web1', 'state.undo', jid)).code).toBe(0);
    expect(Object.keys(OLD).filter((name) => fleet.read(name) !== OLD[name])).toEqual([]);
  }
  /** Leaves what a killed run has set aside, as if a minute had passed. */
  async function abandon() {
    // On a slow machine the run may have started a sealer.
    fleet.write({ 'none.cjs': "if (process.argv[1].endsWith('seal-undo.js')) process.exit();" });
    const env = { NODE_OPTIONS: `--require ${fleet.path('none.cjs')}` };
    await fleet.spawn(['salt-call', '-c', fleet.path('web1'), 'state.apply', 'killed'], { env }).done;
    expect(list('aside')).not.toEqual([]);
    for (const name of list('aside')) utimesSync(undoFolder(`aside/${name}`), 1, 1);
  }
  return { fleet, list, abandon, expectSealed, expectUndone };
}

describe('old contents in bulk', () => {
  beforeEach(({ skip }) => skip(statfsSync(tmpdir()).type === OVERLAY_FS, 'nothing is set aside on an overlay'));

  it("are encrypted after a daemon's run", async () => {
    const { fleet, expectSealed, expectUndone } = await site(['web1']);
    expect((await fleet.run('salt', 'web1', 'state.apply', 'bulk')).code).toBe(0);
    await expectSealed();
    await expectUndone();
  });

  it('are put back by an undo that follows at once, whether it or the sealer is quicker', async () => {
    const { fleet, expectSealed, expectUndone } = await site(['web1']);
    for (let n = 0; n < 8; n++) fleet.write({ [`out/tree/large${n}`]: Buffer.alloc(2 ** 23, n) });
    expect((await fleet.run('salt', 'web1', 'state.apply', 'bulk')).code).toBe(0);
    await expectUndone();
    await expectSealed();
    expect(readFileSync(fleet.path('out/tree/large7')).equals(Buffer.alloc(2 ** 23, 7))).toBe(true);
  });

  it('are encrypted after salt-call, although all that it leaves is told to end', async ({ skip }) => {
    skip(!isOnHost, 'salt-call sets nothing aside in a container');
    const { fleet, expectSealed, expectUndone } = await site([]);
    // The first sealer ends its own process group before it has begun, as systemd does when a unit ends.
    fleet.write({
      'end.cjs': `const fs = require('node:fs');
if (process.argv[1].endsWith('seal-undo.js') && !fs.existsSync(__dirname + '/ended')) {
  fs.writeFileSync(__dirname + '/ended', '');
  process.kill(0, 'SIGTERM');
}`,
    });
    const env = { NODE_OPTIONS: `--require ${fleet.path('end.cjs')}` };
    expect((await fleet.spawn(['salt-call', '-c', fleet.path('web1'), 'state.apply', 'bulk'], { env }).done).code).toBe(
      0,
    );
    await expectSealed();
    expect(fleet.read('ended')).toBe('');
    await expectUndone();
  });

  it('are encrypted by a later run if their own was killed', async ({ skip }) => {
    skip(!isOnHost, 'salt-call sets nothing aside in a container');
    const { fleet, abandon, expectSealed, expectUndone } = await site([]);
    await abandon();
    await fleet.call('web1', 'state.apply', 'nothing');
    await expectSealed();
    await expectUndone();
  });

  it('are encrypted by a daemon if their run was killed', async ({ skip }) => {
    skip(!isOnHost, 'salt-call sets nothing aside in a container');
    const { fleet, abandon, expectSealed, expectUndone } = await site(['web1']);
    await abandon();
    await expectSealed();
    expect(fleet.minions.web1.stderr).toMatch('are not encrypted yet');
    await expectUndone();
  });

  async function abandonInAnnex(skip: TestContext['skip']) {
    skip(!isOnHost, 'salt-call sets nothing aside in a container');
    const { dev } = statSync('/');
    skip(statSync(tmpdir()).dev !== dev || !existsSync('/dev/shm') || statSync('/dev/shm').dev === dev, 'it takes two');
    const made = await site([]);
    const { fleet } = made;
    const other = mkdtempSync('/dev/shm/brine-test-');
    onTestFinished(() => rmSync(other, { recursive: true }));
    symlinkSync(other, fleet.path('web1/var'));
    const annexes = () =>
      readdirSync(fleet.path('web1'))
        .filter((name) => name.startsWith('.brine-staging-undo-'))
        .map((name) => fleet.path('web1', name));
    await made.abandon();
    expect(new Set(annexes().map((path) => statSync(path).mode & 0o777))).toEqual(new Set([0o700]));
    for (const path of annexes()) utimesSync(path, 1, 1);
    return { ...made, other, annexes };
  }

  it('wait on the root file system, in private, if data_dir has its own, whatever happens there', async ({ skip }) => {
    const { fleet, annexes, expectSealed, expectUndone } = await abandonInAnnex(skip);
    expect((await fleet.call('web1', 'file.copy', fleet.path('none.cjs'), fleet.path('web1/copy'))).code).toBe(0);
    chmodSync(fleet.path('web1'), 0o775);
    await fleet.call('web1', 'state.apply', 'nothing');
    await expectSealed();
    expect(annexes()).toEqual([]);
    await expectUndone();
  });

  it('do not stay there if data_dir is emptied, and those of another minion do', async ({ skip }) => {
    const { fleet, other, annexes } = await abandonInAnnex(skip);
    const foreign = fleet.path('web1/.brine-staging-undo-00000000-1.abcdef');
    mkdirSync(foreign, 0o700);
    utimesSync(foreign, 1, 1);
    rmSync(`${other}/lib`, { recursive: true });
    await fleet.call('web1', 'state.apply', 'nothing');
    await expect.poll(annexes).toEqual([foreign]);
  });

  describeNeeding('as root', { root: true, programs: ['unshare', 'mount', 'chroot'] }, () => {
    it.for([
      ['container', 'exec unshare --pid --fork --mount-proc "$@"'],
      ['chroot', `exec unshare --mount --propagation private sh -ec '${CHROOT}' sh "$@"`],
    ])('are encrypted before salt-call ends in a %s', async ([, enter], { skip }) => {
      skip(!isOnHost, 'this is a container already');
      const { fleet, list, expectUndone } = await site([]);
      const call = ['salt-call', '-c', fleet.path('web1'), 'state.apply', 'bulk'];
      const { code, stderr } = await fleet.run('sh', '-c', enter, 'sh', ...call);
      expect(code, stderr).toBe(0);
      expect([list('aside'), list('records').length]).toEqual([[], 1]);
      await expectUndone();
    });

    it('do not take a mount point along', async ({ skip }) => {
      skip(!isOnHost, 'salt-call sets nothing aside in a container');
      const { fleet, list } = await site([]);
      const point = fleet.path('out/tree/1');
      execFileSync('mount', ['--bind', point, point]);
      onTestFinished(() => void execFileSync('umount', [point]));
      const { code, stdout } = await fleet.call('web1', 'state.apply', 'bulk');
      expect([code, stdout]).toEqual([1, expect.stringContaining('Could not remove')]);
      await expect.poll(() => list('aside')).toEqual([]);
    });
  });
});
