import { spawnSync } from 'node:child_process';
import {
  chmodSync,
  existsSync,
  linkSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { KeyFolder, Vault } from '@brine/crypto';
import { NO_RECORD_RETCODE, pending, reversible } from '@brine/sdk';
import { runPlan } from '@brine/state';
import { Dict } from '@brine/value';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { walk } from '../shared/fs/paths.ts';
import { addJidOfRun, noteRecord, pruneRuns, recordPath } from './folder.ts';
import { realPlace } from './nodes.ts';
import { RecordReader, RecordWriter } from './record.ts';
import { withUndo } from './recording.ts';
import { startSealer } from './sealer.ts';
import { comments, machine, withIdleSealer } from './testing/machine.ts';

vi.mock('./sealer.ts', { spy: true });

function seeded(seed: number) {
  let state = seed * 2654435761;
  const next = () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
  return <T>(choices: T[]) => choices[Math.floor(next() * choices.length)];
}

describe.each([
  ['small', 1],
  ['large', 20_000],
])('undoing random file states, with %s files', (_, repeats) => {
  const isLarge = repeats > 1;
  const files = { 'states/tree/x': 'tree x\n', 'states/tree/y/x': 'tree y x\n' };
  const seeds = Array.from({ length: Number(process.env.UNDO_SEEDS ?? 25) }, (_, index) => index + 1);
  it.for(seeds)('finds the machine as it was, with seed %i', async (seed, { skip }) => {
    const pick = seeded(seed);
    const { apply, undo, snapshot, at } = machine({ files });
    if (isLarge) withIdleSealer(seed % 3 > 0);
    const path = () => at(pick(['a', 'b', 'c', 'a/x', 'a/y', 'b/x', 'a/y/x', 'c/y']));
    const text = () => pick(['one\n', 'two\none\n', '', 'k=v\n']).repeat(repeats);
    const owner = () => (process.geteuid() === 0 ? pick([{}, { user: 1 }, { user: 2, group: 3 }]) : {});
    const force = { force: true, makedirs: true };
    const kinds: (() => [string, object])[] = [
      () => ['file.managed', { contents: text(), makedirs: true, mode: pick(['600', '644', '4755']), ...owner() }],
      () => ['file.managed', { contents: text(), makedirs: true, follow_symlinks: pick([true, false]) }],
      () => ['file.managed', { replace: false, mode: pick(['640', '755']), ...owner() }],
      () => ['file.directory', { ...force, mode: pick(['700', '755']), clean: pick([true, false]), ...owner() }],
      () => ['file.directory', { dir_mode: '750', file_mode: '604', recurse: ['mode'] }],
      () => ['file.absent', {}],
      () => ['file.symlink', { target: pick([path(), 'x', 'b']), ...force }],
      () => ['file.symlink', { target: path(), backupname: path(), ...force }],
      () => ['file.hardlink', { target: path(), ...force }],
      () => ['file.append', { text: pick(['one', 'three']), makedirs: true }],
      () => ['file.replace', { pattern: 'one', repl: 'uno', backup: pick(['.bak', false]) }],
      () => ['file.replace', { pattern: pick(['one', 'two', 'k=']), repl: pick(['', 'six']), count: 1, backup: false }],
      () => ['file.copy', { source: path(), ...force }],
      () => ['file.rename', { source: path(), ...force }],
      () => ['file.rename', { source: at(pick(['a', 'b', 'c'])), ...force }],
      () => ['file.touch', { makedirs: true }],
      () => ['file.recurse', { source: 'salt://tree', clean: pick([true, false]) }],
      () => ['file.serialize', { dataset: { a: text() }, serializer: 'json', makedirs: true }],
      () => ['file.pruned', { recurse: true, ignore_errors: true }],
    ];
    const runs: { jid: string; before: string[] }[] = [];
    for (let round = 0; round < 3; round++) {
      // It uses up what a run encrypts at once, so that all else is set aside.
      if (isLarge) writeFileSync(at('ballast'), 'x'.repeat(600_000));
      const before = snapshot();
      const states = Array.from({ length: 7 }, (): [string, object] => {
        const [fun, args] = pick(kinds)();
        return [fun, { name: path(), ...args }];
      });
      if (isLarge) states.unshift(['file.absent', { name: at('ballast') }]);
      runs.push({ jid: (await apply(states)).jid, before });
      if (process.env.UNDO_DEBUG) console.log(JSON.stringify(states), snapshot());
    }
    expect([...runs.flatMap(({ before }) => before), ...snapshot()]).not.toEqual([]);
    if (isLarge) expect(startSealer).toHaveBeenCalled();
    for (const { jid, before } of runs.reverse()) {
      const changed = snapshot();
      await undo(jid, { test: true });
      expect(snapshot()).toEqual(changed);
      const { results } = await undo(jid);
      const meetsLimit = results.some(({ name }) => name.includes('other hard links'));
      skip(meetsLimit && `${snapshot()}` !== `${before}`, 'undo says that it cannot reach the other names of a file');
      expect(results.filter(({ result }) => result !== true)).toEqual([]);
      expect(snapshot()).toEqual(before);
      expect(Object.values(comments(await undo(jid)))).toEqual([expect.stringContaining('Nothing to undo')]);
      rmSync(at('ballast'), { force: true });
    }
  });
});

describe('state.undo', () => {
  it('leaves alone what has changed again, names commands, and has nothing to do a second time', async () => {
    const { apply, undo, at } = machine({ files: { 'top/edited': 'old', 'top/kept': 'old' } });
    const { jid } = await apply([
      ['file.managed', { name: at('edited'), contents: 'new' }],
      ['file.managed', { name: at('kept'), contents: 'new' }],
      ['file.directory', { name: at('made') }],
      ['cmd.run', { name: 'true' }],
    ]);
    writeFileSync(at('edited'), 'by hand');
    writeFileSync(at('made/data'), 'precious');
    const undone = await undo(jid);
    expect(comments(undone)).toEqual({
      [at('edited')]: 'Left alone: it has changed again since the run',
      [at('kept')]: 'Put back',
      [at('made')]: 'Left alone: it holds data, which stays',
      'cmd.run s3': 'Cannot be undone',
    });
    expect(undone.retcode).toBe(2);
    expect(['edited', 'kept', 'made/data'].map((name) => readFileSync(at(name), 'utf8'))).toEqual([
      'by hand',
      'old',
      'precious',
    ]);
    expect(comments(await undo(jid))[at('kept')]).toBeUndefined();
  });

  it('does not write through a link that has taken the place of a directory', async () => {
    const { apply, undo, at } = machine({ files: { 'top/home/file': 'old', 'top/etc/.keep': '' } });
    const { jid } = await apply([['file.absent', { name: at('home/file') }]]);
    rmSync(at('home'), { recursive: true });
    symlinkSync('etc', at('home'));
    expect((await undo(jid)).retcode).toBe(2);
    expect(existsSync(at('etc/file'))).toBe(false);
  });

  it("gives a file that became a hard link its own mode again, and leaves the target's", async () => {
    const { apply, undo, snapshot, at } = machine({ files: { 'top/secret': 'same', 'top/open': 'same' } });
    chmodSync(at('secret'), 0o600);
    const before = snapshot();
    const { jid } = await apply([
      ['file.hardlink', { name: at('open'), target: at('secret'), force: true }],
      ['file.managed', { name: at('secret'), replace: false, mode: '640' }],
    ]);
    expect((await undo(jid)).retcode).toBe(0);
    expect(snapshot()).toEqual(before);
  });

  it('parts a hard link that took the place of an equal file, before it changes the other', async () => {
    const { apply, undo, snapshot, at } = machine({ files: { 'top/a': 'x\ny\n', 'top/b': 'x\n' } });
    const before = snapshot();
    const { jid } = await apply([
      ['file.append', { name: at('b'), text: 'y' }],
      ['file.hardlink', { name: at('a'), target: at('b'), force: true }],
    ]);
    expect((await undo(jid)).retcode).toBe(0);
    expect([snapshot(), statSync(at('a')).nlink]).toEqual([before, 1]);
  });

  it('says that the other names of a file keep an edit, if the run then deleted the one it knew', async () => {
    const { apply, undo, at } = machine({ files: { 'top/a': 'old\n' } });
    linkSync(at('a'), at('b'));
    const { jid } = await apply([
      ['file.append', { name: at('a'), text: 'more' }],
      ['file.absent', { name: at('a') }],
    ]);
    expect(comments(await undo(jid))).toEqual({
      [at('a')]: 'Put back',
      [`changing the other hard links of ${at('a')}`]: 'Cannot be undone',
    });
  });

  it.for([
    ['file.copy', 'source'],
    ['file.managed', 'source'],
    ['file.hardlink', 'target'],
  ])('keeps what %s made of a file too large to keep, only if that is gone', async ([fun, argument]) => {
    const { apply, undo, at } = machine({ files: { 'top/large': '' } });
    truncateSync(at('large'), 17 * 2 ** 20);
    const copy = [fun, { name: at('copy'), [argument]: at('large') }];
    expect(comments(await undo((await apply([copy])).jid))).toEqual({ [at('copy')]: 'Removed' });
    const more = ['file.append', { name: at('copy'), text: 'more' }];
    const { jid } = await apply([copy, ...(fun === 'file.copy' ? [more] : []), ['file.absent', { name: at('large') }]]);
    expect(comments(await undo(jid))[at('copy')]).toMatch(`may be the only copy of ${at('large')}`);
    expect(statSync(at('copy')).size).toBeGreaterThanOrEqual(17 * 2 ** 20);
  });

  it.for([
    ['a file, whose hunk has moved', 'dir/file', '', '--- a\n+++ b\n@@ -1,2 +1,2 @@\n-old\n+new\n last\n'],
    ...['', '--silent', '-b -z .bak'].map((options) => [
      `a folder ${options}`,
      'dir',
      options,
      '--- file\n+++ file\n@@ -2,2 +2,2 @@\n-old\n+new\n last\n' +
        '--- /dev/null\n+++ new/deep/file\n@@ -0,0 +1 @@\n+new\n' +
        '--- /dev/null\n+++ "with a space"\n@@ -0,0 +1 @@\n+new\n' +
        '--- sub/only\n+++ /dev/null\n@@ -1 +0,0 @@\n-only\n',
    ]),
  ])('puts back what was patched: %s', async ([, name, options, patch], { skip }) => {
    skip(spawnSync('patch', ['--version']).status !== 0, 'patch is missing');
    const files = { 'top/dir/file': 'first\nold\nlast\n', 'top/dir/sub/only': 'only\n', 'top/patch': patch };
    const { context, apply, undo, at, snapshot } = machine({ files: { ...files, 'top/dir/bulk': 'x'.repeat(20_000) } });
    const before = snapshot();
    const { jid, retcode } = await apply([['file.patch', { name: at(name), source: at('patch'), options }]]);
    expect([retcode, readFileSync(at('dir/file'), 'utf8')]).toEqual([0, 'first\nnew\nlast\n']);
    // Only what the patch names was kept, and not the whole folder.
    expect(statSync(recordPath(context, jid)).size).toBeLessThan(10_000);
    expect([(await undo(jid)).retcode, snapshot()]).toEqual([0, before]);
  });

  it('puts back names and link targets that are not UTF-8', async () => {
    const { apply, undo, at } = machine({ files: { 'top/tree/plain': '' } });
    const raw = (name: string) => Buffer.from(at(`tree/${name}`), 'latin1');
    mkdirSync(raw('d\xe9'));
    writeFileSync(raw('d\xe9/caf\xe9'), 'old');
    symlinkSync(raw('d\xe9/caf\xe9'), raw('l\xe9'));
    const { jid } = await apply([['file.absent', { name: at('tree') }]]);
    expect((await undo(jid)).retcode).toBe(0);
    expect(readdirSync(at('tree'), 'latin1')).toEqual(['d\xe9', 'l\xe9', 'plain']);
    expect(readdirSync(raw('d\xe9'), 'latin1')).toEqual(['caf\xe9']);
    expect(readFileSync(raw('l\xe9'), 'utf8')).toBe('old');
  });

  it('keeps old contents encrypted, and refuses a record that was altered', async () => {
    const { context, apply, undo, at } = machine({ files: { 'top/file': 'the old password' } });
    const { jid } = await apply([['file.managed', { name: at('file'), contents: 'new' }]]);
    const record = readFileSync(recordPath(context, jid));
    expect(record.toString('latin1')).not.toMatch(/password|top/);
    expect(statSync(recordPath(context, jid)).mode & 0o777).toBe(0o600);
    record[record.length - 2] ^= 1;
    writeFileSync(recordPath(context, jid), record);
    await expect(undo(jid)).rejects.toThrow('is damaged');
  });

  it('undoes a run that was cut off before it wrote what it left', async () => {
    const { context, apply, undo, at } = machine({ files: { 'top/file': 'old' } });
    const { jid } = await apply([['file.managed', { name: at('file'), contents: 'new' }]]);
    truncateSync(recordPath(context, jid), statSync(recordPath(context, jid)).size - 5);
    await undo(jid);
    expect(readFileSync(at('file'), 'utf8')).toBe('old');
  });

  it('writes once for each change, and once at the end', async () => {
    // A slow state would otherwise have what waits written by itself.
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => vi.useRealTimers());
    const { growPart } = Vault.prototype;
    const growing = vi.spyOn(Vault.prototype, 'growPart').mockImplementation(function (...place) {
      const part = growPart.apply(this, place);
      return { ...part, add: vi.fn(part.add) };
    });
    onTestFinished(() => growing.mockRestore());
    const { context, apply, at } = machine();
    const { jid } = await apply(
      Array.from({ length: 20 }, (_, n) => ['file.managed', { name: at(`${n}`), contents: 'a' }]),
    );
    const record = new RecordReader(recordPath(context, jid), await new KeyFolder(context.options.pki_dir).vault());
    const frames = [...record.frames()];
    record.close();
    expect(frames).toHaveLength(40);
    // The first piece of a part is its mark.
    expect(growing.mock.results.map(({ value }) => value.add.mock.calls.slice(1).length)).toEqual([21]);
  });

  /** The record as a run leaves it that is killed: its last part has neither length nor tag. */
  async function killedRun(old: string) {
    const made = machine({ files: { 'top/file': old } });
    const { jid } = await made.apply([['file.managed', { name: made.at('file'), contents: 'new' }]]);
    const path = recordPath(made.context, jid);
    const record = readFileSync(path).fill(0, 0, 20);
    return { ...made, jid, record, save: (bytes: Buffer) => writeFileSync(path, bytes) };
  }

  it('undoes a killed run wherever its record ends, or leaves the file whole', async () => {
    const { undo, at, jid, record, save } = await killedRun('old');
    const found = new Set<string>();
    for (let length = 0; length <= record.length; length += 9) {
      writeFileSync(at('file'), 'new\n');
      save(record.subarray(0, length));
      await undo(jid);
      found.add(readFileSync(at('file'), 'utf8'));
    }
    expect([...found]).toEqual(['new\n', 'old']);
  });

  it('says that a record is unfinished, and refuses such a one under another key', async () => {
    const { context, undo, jid, record, save } = await killedRun('old');
    save(record);
    expect(comments(await undo(jid, { test: true }))[jid]).toBe('Its record is unfinished');
    save(record.subarray(0, 45));
    rmSync(join(context.options.pki_dir, 'brine_storage.key'));
    await expect(undo(jid)).rejects.toThrow('under another storage key');
  });

  it('adds to a finished record, and to no other', async () => {
    const { context, jid, record, save } = await killedRun('old');
    const vault = await new KeyFolder(context.options.pki_dir).vault();
    function add() {
      const writer = new RecordWriter(recordPath(context, jid), vault);
      onTestFinished(() => writer.close());
      writer.add({ kind: 'irreversible', state: 'later' });
      writer.sync();
    }
    add();
    const reader = new RecordReader(recordPath(context, jid), vault);
    expect(Array.from(reader.frames(), ({ frame }) => frame.kind)).toEqual(['before', 'after', 'irreversible']);
    reader.close();
    save(record);
    expect(add).toThrow('An earlier write');
    expect(readFileSync(recordPath(context, jid))).toEqual(record);
  });

  it('records a path under its one real name', () => {
    expect(['//tmp', '/tmp/', '/tmp/../tmp', '/./tmp'].map(realPlace)).toEqual(Array(4).fill('/tmp'));
  });

  it('puts back no content that was damaged in the record of a killed run', async () => {
    const { undo, at, jid, record, save } = await killedRun('old'.repeat(1000));
    save(record.fill(0, 1500, 1600));
    await expect(undo(jid)).rejects.toThrow('is damaged');
    expect(readFileSync(at('file'), 'utf8')).toBe('new\n');
  });

  it('seals many changes together, and finds each content among them', async () => {
    const names = Array.from({ length: 100 }, (_, n) => `top/tree/${n}`);
    const files = Object.fromEntries(names.map((name) => [name, name.repeat(100)]));
    const { apply, undo, snapshot, at } = machine({ files });
    const before = snapshot();
    const growing = vi.spyOn(Vault.prototype, 'growPart');
    onTestFinished(() => growing.mockRestore());
    const { jid } = await apply([
      ...names
        .slice(0, 20)
        .map((name): [string, object] => ['file.managed', { name: at(name.slice(4)), contents: 'a' }]),
      ['file.absent', { name: at('tree') }],
    ]);
    expect(growing).toHaveBeenCalledTimes(2);
    expect((await undo(jid)).retcode).toBe(0);
    expect(snapshot()).toEqual(before);
  });

  it('does not delete the only copy of what was moved and too large to keep', async () => {
    const { apply, undo, at } = machine({ opts: { undo_max_bytes: 2000 }, files: { 'top/a': 'x'.repeat(5000) } });
    const { jid } = await apply([['file.rename', { name: at('b'), source: at('a') }]]);
    expect(comments(await undo(jid))[at('a')]).toMatch('too large to keep');
    expect(lstatSync(at('b')).size).toBe(5000);
  });

  it('keeps to its size and age, and says so of a job that it has no record of', async () => {
    const { context, root, apply, undo, at } = machine({ opts: { undo_max_bytes: 8000 } });
    const jids: string[] = [];
    for (const letter of 'abcde') {
      jids.push((await apply([['file.managed', { name: at('file'), contents: letter.repeat(3000) }]])).jid);
    }
    expect(await undo(jids[1])).toMatchObject({ retcode: NO_RECORD_RETCODE });
    await expect(undo('../x')).rejects.toThrow('is not a job id');
    addJidOfRun(context, jids[4], 'from-master');
    expect((await undo('from-master')).retcode).toBe(0);
    expect(readFileSync(at('file'), 'utf8')).toMatch(/^d/);
    for (const { path, stats } of walk(join(root, 'data/undo-1'))) if (stats.isFile()) utimesSync(path, 1, 1);
    pruneRuns(context);
    expect(readdirSync(join(root, 'data/undo-1/records'))).toEqual([]);
  });

  it('counts the record of a killed run towards the size', async () => {
    const { context, apply, at } = machine({ opts: { undo_max_bytes: 8000 } });
    await apply([['file.managed', { name: at('file'), contents: 'a' }]]);
    noteRecord(context);
    writeFileSync(recordPath(context, 'killed'), 'x'.repeat(7900));
    await apply([['file.managed', { name: at('file'), contents: 'b' }]]);
    expect(existsSync(recordPath(context, 'killed'))).toBe(false);
  });

  it('puts back the modes of a tree, apart from one that has changed since', async () => {
    const names = ['top/t/a', 'top/t/b', 'top/t/d/c', 'top/t/e'];
    const { apply, undo, at, snapshot } = machine({ files: Object.fromEntries(names.map((name) => [name, ''])) });
    chmodSync(at('t/b'), 0o2755);
    symlinkSync('t', at('link'));
    chmodSync(at('t/e'), 0o400);
    const expected = snapshot();
    chmodSync(at('t/e'), 0o644);
    const { jid } = await apply([
      ['file.directory', { name: at('link'), dir_mode: '700', file_mode: '600', recurse: ['mode'] }],
    ]);
    chmodSync(at('t/e'), 0o400);
    expect(comments(await undo(jid))).toMatchObject({
      [at('t/e')]: expect.stringContaining('changed again'),
      [at('t/b')]: 'Put back',
    });
    expect(snapshot()).toEqual(expected);
  });

  it('runs the states although the record cannot be written, unless they are to revert', async () => {
    const files = { 'data/undo-1/records': 'in the way' };
    const { apply, undo, at, logged } = machine({ files, agent: { probeMaster: async () => undefined } });
    const { jid, retcode } = await apply([['file.managed', { name: at('file'), contents: 'new' }]]);
    expect([retcode, logged.join()]).toEqual([0, expect.stringContaining('This run cannot be undone')]);
    expect(await undo(jid)).toMatchObject({ retcode: NO_RECORD_RETCODE });
    await expect(apply([['file.absent', { name: at('file') }]], { revert_in: 1 })).rejects.toThrow('could not undo it');
    expect(existsSync(at('file'))).toBe(true);
  });

  it("undoes what an extension's plan names: paths, and a value that two functions read and write", async () => {
    const { context, undo, at } = machine({ files: { 'top/raw': 'old', 'top/mode': '' } });
    chmodSync(at('mode'), 0o640);
    const act = async () => {
      renameSync(at('raw'), at('moved'));
      chmodSync(at('mode'), 0o600);
      return { comment: '' };
    };
    const read = { fun: 'file.get_mode', args: [at('mode')] };
    const plan = reversible(
      pending('', {}, act),
      { kind: 'files', paths: [at('raw'), at('moved')] },
      { kind: 'value', name: 'the mode', read, write: { ...read, fun: 'file.set_mode' } },
    );
    await withUndo(context, undefined, async () => {
      await runPlan(context, false, () => plan);
      return { results: new Dict(), succeeded: true };
    });
    expect((await undo(context.job.jid)).retcode).toBe(0);
    expect([readdirSync(at('.')), statSync(at('mode')).mode & 0o777]).toEqual([['mode', 'raw'], 0o640]);
  });
});
