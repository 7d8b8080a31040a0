import { spawnSync } from 'node:child_process';
import {
  appendFileSync,
  chmodSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { recordPath, undoLogPath } from './folder.ts';
import { comments, machine } from './testing/machine.ts';

vi.mock('node:fs', { spy: true });

const actual = await vi.importActual<typeof import('node:fs')>('node:fs');
const FILES = { 'top/a/x': 'x\n', 'top/a/sub/y': 'y\n', 'top/other/z': 'z\n' };
const NOTHING = [expect.stringContaining('Nothing to undo')];

function tree(more = {}) {
  const made = machine({ files: FILES, ...more });
  const { at } = made;
  const rename = (from: string, to: string): [string, object] => [
    'file.rename',
    { name: at(to), source: at(from), force: true, makedirs: true },
  ];
  const write = (name: string, contents: string): [string, object] => [
    'file.managed',
    { name: at(name), contents, makedirs: true },
  ];
  /** The times of files are only as fine as the kernel's tick. */
  async function later() {
    const now = Date.now();
    await vi.waitUntil(() => Date.now() > now + 25, { interval: 5 });
  }
  return { ...made, rename, write, later };
}

describe('a folder that was moved', () => {
  it('goes back as it is, whatever its size, and none of it is kept', async () => {
    const { context, apply, undo, at, rename } = tree();
    truncateSync(at('a/x'), 2 ** 30);
    const { ino } = statSync(at('a/x'));
    const { jid } = await apply([rename('a', 'b')]);
    expect(statSync(recordPath(context, jid)).size).toBeLessThan(500);
    const changes = { path: { old: at('b'), new: at('a') } };
    expect((await undo(jid, { test: true })).results).toMatchObject([{ comment: 'Would be moved back', changes }]);
    expect(comments(await undo(jid))).toEqual({ [at('b')]: 'Moved back' });
    expect([statSync(at('a/x')).ino, existsSync(at('b'))]).toEqual([ino, false]);
  });

  it('goes back if it is a large file', async () => {
    const { apply, undo, at, rename } = tree();
    truncateSync(at('a/x'), 2 ** 30);
    const { jid } = await apply([rename('a/x', 'other/z')]);
    expect((await undo(jid)).retcode).toBe(0);
    expect([statSync(at('a/x')).size, readFileSync(at('other/z'), 'utf8')]).toEqual([2 ** 30, 'z\n']);
  });

  it.for([
    ['into new folders', ({ rename }) => [rename('a', 'new/deep/b')]],
    ['over another', ({ rename }) => [rename('a', 'other')]],
    ['between two edits', ({ rename, write }) => [write('a/x', '1'), rename('a', 'b'), write('b/x', '2')]],
    ['and made again alike', ({ rename, write }) => [rename('a', 'b'), write('a/x', 'x')]],
    ['and moved back', ({ rename, write }) => [rename('a', 'b'), write('b/x', '2'), rename('b', 'a')]],
    ['to make way for another', ({ rename }) => [rename('a', 'b'), rename('other', 'a')]],
    [
      'and edited by a new name',
      ({ rename, at }) => [
        ['file.hardlink', { name: at('c'), target: at('a/x') }],
        rename('a', 'b'),
        ['file.append', { name: at('c'), text: 'more' }],
      ],
    ],
    ['and deleted', ({ rename, at }) => [rename('a', 'b'), ['file.absent', { name: at('b') }]]],
    ['out of one that is deleted', ({ rename, at }) => [rename('a/sub', 'b'), ['file.absent', { name: at('a') }]]],
  ])('is undone as the preview says, and only once: moved %s', async ([, states]) => {
    const made = tree();
    const { apply, undo, snapshot } = made;
    const before = snapshot();
    const { jid, retcode } = await apply(states(made));
    const preview = await undo(jid, { test: true });
    const undone = await undo(jid);
    expect([retcode, undone.retcode, snapshot()]).toEqual([0, 0, before]);
    const shown = ({ results }) => results.map(({ name, changes }) => [name, changes]);
    expect(shown(preview)).toEqual(shown(undone));
    expect(Object.values(comments(await undo(jid)))).toEqual(NOTHING);
    expect(snapshot()).toEqual(before);
  });

  it.for([
    ['b/sub/y', (path) => writeFileSync(path, 'by hand')],
    ['b/x', (path) => chmodSync(path, 0o600)],
    ['b/sub', (path) => rmSync(`${path}/y`)],
  ])('stays whole, with the link to it, if %s has changed since', async ([name, change]) => {
    const { apply, undo, at, snapshot, later } = tree();
    const { jid } = await apply([['file.symlink', { name: at('a'), target: at('b'), backupname: at('b') }]]);
    await later();
    change(at(name));
    const changed = snapshot();
    await later();
    for (let round = 0; round < 2; round++) {
      expect(comments(await undo(jid))).toEqual({
        [at('a')]: `Left alone: ${at('b')} is not moved back`,
        [at('b')]: `Left alone: ${at(name)} has changed again since the run`,
      });
    }
    expect([snapshot(), readlinkSync(at('a'))]).toEqual([changed, at('b')]);
  });

  it('goes back once a later run that changed it is undone, and not before', async () => {
    const { apply, undo, snapshot, rename, write, later } = tree();
    const before = snapshot();
    const first = await apply([rename('a', 'b')]);
    await later();
    const second = await apply([write('b/x', 'new'), write('b/sub/new', 'new')]);
    await later();
    expect((await undo(first.jid)).retcode).toBe(2);
    expect([(await undo(second.jid)).retcode, (await undo(first.jid)).retcode]).toEqual([0, 0]);
    expect(snapshot()).toEqual(before);
  });

  it('stays while something is in its old place, and so does what it replaced', async () => {
    const { apply, undo, at, snapshot, rename } = tree();
    const before = snapshot();
    const { jid } = await apply([rename('a', 'other')]);
    mkdirSync(at('a'));
    const blocked = snapshot();
    const { results } = await undo(jid);
    expect(results[0].comment).toBe(`Left alone: ${at('a')} is in the way`);
    expect(snapshot()).toEqual(blocked);
    rmSync(at('a'), { recursive: true });
    expect([(await undo(jid)).retcode, snapshot()]).toEqual([0, before]);
  });

  it.each([
    ['deleted', 'rm -r b', 'it is gone'],
    ['replaced', 'mv b c && mkdir b', 'changed again'],
  ])('is named if a command of the run has %s it', async (_, name, reason) => {
    const { apply, undo, at, rename } = tree();
    const { jid } = await apply([rename('a', 'b'), ['cmd.run', { name, cwd: at('.') }]]);
    expect(comments(await undo(jid))[at('b')]).toMatch(reason);
    expect(existsSync(at('a'))).toBe(false);
  });

  it('stays on a second try, although the run had made a file beside one that has since been deleted', async () => {
    const { apply, undo, at, snapshot, rename, write, later } = tree();
    const { jid } = await apply([rename('a', 'b'), write('b/new', 'new')]);
    await later();
    rmSync(at('b/x'));
    const changed = snapshot();
    expect([(await undo(jid)).retcode, (await undo(jid)).retcode, snapshot()]).toEqual([2, 2, changed]);
  });

  it('stays after a later run that could not be undone', async () => {
    const { apply, undo, at, rename, write, later } = tree();
    truncateSync(at('a/x'), 17 * 2 ** 20);
    const first = await apply([rename('a/x', 'b')]);
    await later();
    const second = await apply([write('b', 'new')]);
    expect([(await undo(second.jid)).retcode, (await undo(first.jid)).retcode]).toEqual([2, 2]);
    expect(existsSync(at('a/x'))).toBe(false);
  });

  it('goes back although the run ended with new modes for all in it', async () => {
    const { apply, undo, at, snapshot, rename } = tree();
    for (let n = 0; n < 400; n++) writeFileSync(at(`a/${`${n}`.padStart(200, '0')}`), '');
    const before = snapshot();
    const modes = { name: at('b'), dir_mode: '700', file_mode: '600', recurse: ['mode'] };
    const { jid } = await apply([rename('a', 'b'), ['file.directory', modes]]);
    expect([(await undo(jid)).retcode, snapshot()]).toEqual([0, before]);
  });

  it('goes back although what it replaced could not be deleted', async ({ skip }) => {
    const { apply, undo, at, rename } = tree();
    skip(spawnSync('chattr', ['+i', at('other/z')]).status !== 0, 'chattr is missing or refused');
    try {
      const { jid, retcode } = await apply([rename('a', 'other')]);
      expect([retcode, (await undo(jid)).retcode]).toEqual([2, 0]);
      expect(['a/x', 'other/z'].map((name) => readFileSync(at(name), 'utf8'))).toEqual(['x\n', 'z\n']);
    } finally {
      spawnSync('chattr', ['-R', '-i', at('.')]);
    }
  });

  it.for(['moving-back', 'moved-back'])('goes back after an undo that was cut off at %s', async (entry) => {
    const { context, apply, undo, snapshot, rename, write, later } = tree();
    const before = snapshot();
    const { jid } = await apply([rename('a', 'other'), write('other/x', 'new'), write('a', 'new')]);
    await later();
    let isCutOff = false;
    onTestFinished(() => vi.mocked(appendFileSync).mockReset());
    vi.mocked(appendFileSync).mockImplementation((path, text, options) => {
      isCutOff ||= path === undoLogPath(context, jid) && `${text}`.includes(entry);
      if (isCutOff) throw Object.assign(new Error('cut off'), { code: 'EIO' });
      actual.appendFileSync(path, text, options);
    });
    expect((await undo(jid)).retcode).toBe(2);
    vi.mocked(appendFileSync).mockReset();
    expect([(await undo(jid)).retcode, snapshot()]).toEqual([0, before]);
  });

  it('goes back without a file that was too large to keep, if the run then deleted it', async () => {
    const { apply, undo, at, rename } = tree();
    truncateSync(at('a/x'), 17 * 2 ** 20);
    const { jid } = await apply([rename('a', 'b'), ['file.absent', { name: at('b') }]]);
    expect(comments(await undo(jid))[at('b/x')]).toMatch('too large to keep');
    expect(readFileSync(at('a/sub/y'), 'utf8')).toBe('y\n');
  });

  it('keeps the only copy of a large file, however often it was moved on', async () => {
    const { apply, undo, at, rename } = tree();
    truncateSync(at('a/x'), 17 * 2 ** 20);
    const { jid } = await apply([rename('a', 'b'), rename('b', 'c'), rename('c', 'd')]);
    expect([(await undo(jid)).retcode, (await undo(jid)).retcode]).toEqual([2, 2]);
    expect(statSync(at('d/x')).size).toBe(17 * 2 ** 20);
  });

  it('stays while the only copy of a file has come from its old place', async () => {
    const { apply, undo, at, rename } = tree();
    const { jid } = await apply([
      rename('a', 'b'),
      ['file.directory', { name: at('a') }],
      ['cmd.run', { name: 'truncate --size 17M a/dump', cwd: at('.') }],
      rename('a/dump', 'dump'),
      ['file.prepend', { name: at('dump'), text: 'first' }],
    ]);
    expect([(await undo(jid)).retcode, (await undo(jid)).retcode]).toEqual([2, 2]);
    expect(existsSync(at('dump'))).toBe(true);
  });

  it('keeps the only copy of a large file that was put in it before the move', async () => {
    const { apply, undo, at, rename } = tree();
    truncateSync(at('other/z'), 17 * 2 ** 20);
    const { jid } = await apply([
      ['file.copy', { name: at('a/z'), source: at('other/z') }],
      rename('a', 'b'),
      ['file.absent', { name: at('other/z') }],
    ]);
    for (const test of [true, false, false]) {
      expect(comments(await undo(jid, { test }))[at('a/z')]).toMatch('may be the only copy');
    }
    expect(statSync(at('a/z')).size).toBe(17 * 2 ** 20);
  });

  it('is not missed if the run was killed just before it moved it', async () => {
    const { context, apply, undo, at, snapshot, rename, write } = tree();
    const before = snapshot();
    let record: Buffer;
    onTestFinished(() => vi.mocked(renameSync).mockReset());
    vi.mocked(renameSync).mockImplementation((from, to) => {
      if (from !== at('new')) return actual.renameSync(from, to);
      record = readFileSync(recordPath(context, '1'));
      throw Object.assign(new Error('killed'), { code: 'EIO' });
    });
    const { jid } = await apply([write('new/x', 'new'), rename('new', 'b')]);
    writeFileSync(recordPath(context, jid), record);
    expect([(await undo(jid)).retcode, (await undo(jid)).retcode, snapshot()]).toEqual([0, 0, before]);
  });

  it.for([
    ['', () => []],
    [', with a link to it', (at) => [['file.symlink', { name: at('a'), target: at('other') }]]],
  ])('is left alone by a second undo, if the move has been made again%s', async ([, more]) => {
    const { apply, undo, at, snapshot, rename } = tree();
    const states = [rename('a', 'other'), ...more(at)];
    const { jid } = await apply(states);
    await undo(jid);
    await apply(states);
    const moved = snapshot();
    expect([(await undo(jid)).retcode, snapshot()]).toEqual([2, moved]);
  });

  it('stays, with all that belongs to it, while the undo cannot be noted', async () => {
    const { apply, undo, at, snapshot, rename, write } = tree();
    const { jid } = await apply([rename('a', 'b'), write('a', 'new')]);
    const moved = snapshot();
    onTestFinished(() => vi.mocked(appendFileSync).mockReset());
    vi.mocked(appendFileSync).mockImplementation(() => {
      throw Object.assign(new Error('no space left'), { code: 'ENOSPC' });
    });
    expect(comments(await undo(jid))[at('b')]).toMatch('no space left');
    expect(snapshot()).toEqual(moved);
  });

  it('is kept file by file in a run with revert_in', async () => {
    const { apply, undo, at, rename } = tree({ agent: { probeMaster: async () => undefined } });
    const { jid } = await apply([rename('a', 'b')], { revert_in: 1 });
    rmSync(at('b'), { recursive: true });
    await undo(jid);
    expect(readFileSync(at('a/sub/y'), 'utf8')).toBe('y\n');
  });

  it('is copied back from another file system', async ({ skip }) => {
    const { root, apply, undo, at, snapshot, write } = tree();
    skip(!existsSync('/dev/shm') || statSync('/dev/shm').dev === statSync(root).dev, 'there is no second one');
    const other = mkdtempSync('/dev/shm/brine-test-');
    onTestFinished(() => rmSync(other, { recursive: true }));
    const before = snapshot();
    const { jid } = await apply([write('a/x', 'new'), ['file.rename', { name: `${other}/b`, source: at('a') }]]);
    expect([existsSync(`${other}/b/sub/y`), (await undo(jid)).retcode]).toEqual([true, 0]);
    expect([snapshot(), existsSync(`${other}/b`)]).toEqual([before, false]);
  });
});
