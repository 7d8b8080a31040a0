import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmdirSync, symlinkSync, unlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { quoteWord } from '@brine/runtime';
import { splitWords } from '@brine/sdk/words';
import { type PlainRecord, toJs } from '@brine/value';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished } from 'vitest';
import { runState, testContext } from '../testing/context.ts';

const ALWAYS_ACTS = { replan: false };

describe('words', () => {
  it.each([
    ['a  b\tc', ['a', 'b', 'c']],
    [`a'b c'"d \\" \\n"\\ e ''`, ['ab cd " \\n e', '']],
    ['$HOME # *', ['$HOME', '#', '*']],
  ])('splits %s', (line, words) => expect(splitWords(line)).toEqual(words));

  it('refuses an open quotation', () => expect(() => splitWords('a "b')).toThrow('not closed'));

  it('reads back what it quoted', () => {
    const roundTrips = fc.property(fc.array(fc.string()), (words) => {
      expect(splitWords(words.map((word) => quoteWord(word)).join(' '))).toEqual(words);
    });
    fc.assert(roundTrips, { seed: 1 });
  });
});

describe('cmd functions', () => {
  it.each<[string, PlainRecord, string]>([
    ['echo a; echo b >&2; echo c > /dev/stderr; echo d', {}, 'a\nb\nc\nd'],
    ['cat /dev/stdin', { stdin: 'a\\nb' }, 'a\nb'],
    ['cat', { stdin: 'a\\nb', stdin_raw_newlines: true }, 'a\\nb'],
    ['echo "[$A][$B][$HOME]"', { env: [{ A: 1 }, { B: null }], clean_env: true, shell: '/bin/sh' }, '[1][][]'],
    ['umask', { umask: 27 }, '0027'],
    ['echo $HOME | cat', { python_shell: false }, '$HOME | cat'],
    ["printf 'caf\\351'", { output_encoding: 'latin-1' }, 'café'],
    ['test -t 1 && echo terminal', { use_vt: true }, 'terminal'],
    ['echo {{ grains.id }}', { template: 'jinja' }, 'web1'],
  ])('runs %s with %j', async (command, keywords, output) => {
    expect(await testContext().context.call('cmd.run', [command], keywords)).toBe(output);
  });

  it.each<[PlainRecord, number]>([
    [{}, 3],
    [{ ignore_retcode: true }, 0],
    [{ success_retcodes: '2,3' }, 0],
    [{ success_stdout: ['fine'] }, 0],
    [{ success_stderr: ['fine'] }, 3],
  ])("sets the job's return code with %j", async (keywords, retcode) => {
    const { context } = testContext();
    await context.call('cmd.run_all', ['echo fine; exit 3'], keywords);
    expect(context.job.retcode).toBe(retcode);
  });

  it.each<[PlainRecord, string]>([
    [{ cwd: 'relative' }, 'is not available'],
    [{ shell: '/no/shell' }, 'The shell /no/shell is not available'],
    [{ runas: 'no-such-user' }, 'no-such-user is not available'],
    [{ umask: 99 }, 'octal'],
    [{ raise_err: true }, 'exited with 1'],
  ])('fails with %j', async (keywords, message) => {
    await expect(testContext().context.call('cmd.run', ['false'], keywords)).rejects.toThrow(message);
  });

  it('uses no shell in a template, unless cmd.shell asks for one', async () => {
    const context = testContext().context.derive({ inTemplate: true });
    expect(await context.call('cmd.run', ['echo a; echo b'])).toBe('a; echo b');
    expect(await context.call('cmd.shell', ['echo a; echo b'])).toBe('a\nb');
  });

  it('keeps hidden output out of the log', async () => {
    const { context, logged } = testContext();
    expect(await context.call('cmd.run', ['echo swordfish; false'], { hide_output: true })).toBe('');
    expect(logged.join()).toContain('failed with return code: 1');
    expect(logged.join()).not.toContain('swordfish');
  });

  it('obeys the command lists', async () => {
    const { context } = testContext({
      opts: { cmd_whitelist_glob: ['echo *'] },
      pillar: { cmd_blacklist_glob: '*no*' },
    });
    expect(await context.call('cmd.run', ['echo yes'])).toBe('yes');
    for (const command of ['echo no', 'id'])
      await expect(context.call('cmd.run', [command])).rejects.toThrow('permitted');
  });

  it('runs a script saved on Windows, and leaves no copy of it', async () => {
    const script = '\uFEFF#!/bin/sh\r\necho "{{ word }} $1"\r\n';
    const { context, root } = testContext({ files: { 'states/a.sh': script } });
    const keywords = { args: ['b c'], template: 'jinja', context: { word: 'é' }, cwd: root };
    expect(toJs(await context.call('cmd.script', ['salt://a.sh'], keywords))).toMatchObject({ stdout: 'é b c' });
    expect(readdirSync(root)).toEqual(['states']);
  });

  it('keeps a background script until it ends', async () => {
    const { context, root } = testContext({ files: { 'states/a.sh': '#!/bin/sh\ntouch done\n' } });
    await context.call('cmd.script', ['salt://a.sh'], { bg: true, cwd: root });
    await expect.poll(() => readdirSync(root)).toEqual(['done', 'states']);
  });

  it('runs code with an interpreter', async () => {
    expect(await testContext().context.call('cmd.exec_code', ['sh', 'echo $1'], { args: 'a b' })).toBe('a b');
  });
});

describe('cmd states', () => {
  it('runs nothing in a dry run, even if the folder is yet to be made', async () => {
    const { context, root } = testContext();
    const args = { name: `touch ${root}/ran`, cwd: join(root, 'later') };
    expect(await runState(context, 'cmd.run', args, { test: true })).toMatchObject({ result: null });
    expect(existsSync(join(root, 'ran'))).toBe(false);
  });

  it.each([false, true])('stops at the timeout, with ignore_timeout %s', async (ignore_timeout) => {
    const ran = await runState(
      testContext().context,
      'cmd.run',
      { name: 'sleep 30', timeout: 0.05, ignore_timeout },
      ALWAYS_ACTS,
    );
    expect(ran).toMatchObject({ result: ignore_timeout, changes: { stdout: expect.stringContaining('Timed out') } });
  });

  it('ends the whole process group at the timeout', async () => {
    const { context } = testContext();
    const name = `sh -c 'trap "" TERM HUP; echo $$; exec sleep 300' & wait`;
    const { changes } = await runState(context, 'cmd.run', { name, timeout: 2 });
    const child = /^\d+$/m.exec((changes as { stdout: string }).stdout)?.[0] ?? '';
    expect(child).not.toBe('');
    const state = (): string => spawnSync('ps', ['-o', 'stat=', '-p', child], { encoding: 'utf8' }).stdout.trim();
    await expect.poll(state).toMatch(/^(Z.*)?$/);
  });

  it.each([
    ['echo changed=no comment=fine', { result: true, comment: 'fine', changes: {} }],
    ['echo changed=yes url=a=b', { result: true, changes: expect.objectContaining({ url: 'a=b', stdout: '' }) }],
    ['echo changed=perhaps', { result: false }],
    ['echo plain words', { result: false }],
    ['echo changed=no; false', { result: false }],
  ])('reads the report of the stateful %s', async (name, expected) => {
    expect(await runState(testContext().context, 'cmd.run', { name, stateful: true }, ALWAYS_ACTS)).toMatchObject(
      expected,
    );
  });

  it('runs test_name in a dry run only', async () => {
    const args = { name: 'echo changed=yes comment=real', stateful: [{ test_name: 'echo changed=yes comment=probe' }] };
    const dry = testContext({ opts: { test: true } }).context;
    expect(await runState(dry, 'cmd.run', args, { test: true })).toMatchObject({ result: null, comment: 'probe' });
    expect(await runState(testContext().context, 'cmd.run', args, ALWAYS_ACTS)).toMatchObject({
      result: true,
      comment: 'real',
    });
  });
});

const canUnshare = spawnSync('unshare', ['--mount', 'true']).status === 0;

describe.skipIf(!canUnshare && process.env.CI !== 'true')('as root (needs root and mount namespaces)', () => {
  it("runs a command and a script with a user's ids and login environment", async () => {
    const { context } = testContext({ files: { 'states/a.sh': '#!/bin/sh\nid -un\n' } });
    const keywords = { runas: 'nobody', shell: '/bin/sh', clean_env: true };
    expect(await context.call('cmd.run', ['id -un; printenv USER PATH'], keywords)).toMatch(/^nobody\nnobody\n.*\/bin/);
    expect(toJs(await context.call('cmd.script', ['salt://a.sh'], keywords))).toMatchObject({ stdout: 'nobody' });
  });

  it('runs a command in another root, and leaves nothing mounted there', async () => {
    const root = mkdtempSync(join(tmpdir(), 'brine-test-'));
    const links = ['bin', 'lib', 'lib64'];
    mkdirSync(join(root, 'usr'));
    for (const link of links) symlinkSync(`usr/${link}`, join(root, link));
    // Never recursively: were the mount to leak, that would empty the real /usr.
    onTestFinished(() => {
      for (const link of links) unlinkSync(join(root, link));
      for (const folder of [join(root, 'usr'), root]) rmdirSync(folder);
    });
    const ran = await testContext().context.call('cmd.run_chroot', [root, 'echo /*'], { binds: ['/usr'] });
    expect(toJs(ran)).toMatchObject({ retcode: 0, stdout: '/bin /lib /lib64 /usr' });
    expect(readdirSync(join(root, 'usr'))).toEqual([]);
  });
});
