import { execFileSync, spawnSync } from 'node:child_process';
import {
  appendFileSync,
  closeSync,
  existsSync,
  linkSync,
  mkdtempSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { KeyFolder, Vault } from '@brine/crypto';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { readRegularFile, walk } from '../shared/fs/paths.ts';
import { BatchReader } from './batch-reader.ts';
import { readChanges } from './changes.ts';
import { fileSteps } from './file-steps.ts';
import { asideFolder, batchPath, filesIn, pruneRecords, recordPath } from './folder.ts';
import { RecordReader } from './record.ts';
import { sealBatches } from './seal.ts';
import { startSealer } from './sealer.ts';
import { comments, machine, withIdleSealer } from './testing/machine.ts';
import { UndoLog } from './undo-log.ts';

vi.mock('./sealer.ts', { spy: true });
vi.mock('node:fs', { spy: true });

const actual = await vi.importActual<typeof import('node:fs')>('node:fs');
const LARGE = 'the old password\n'.repeat(40_000);
const TREE = Object.fromEntries(Array.from({ length: 80 }, (_, n) => [`top/tree/${n % 3}/${n}`, `password ${n}`]));

function bulky(files: Record<string, string>, more = {}) {
  withIdleSealer();
  const made = machine({ files, ...more });
  const batches = () => filesIn(asideFolder(made.context)).map(({ name }) => name);
  const seal = () => sealBatches(made.context, batches());
  const stored = () => [...walk(join(made.root, 'data'))].filter(({ stats }) => stats.isFile()).map(({ path }) => path);
  const readable = () => stored().filter((path) => readRegularFile(path).includes('password'));
  return { ...made, batches, seal, readable };
}

function refuseRenames(isRefused: (from: string, to: string) => boolean) {
  const rename = vi.mocked(renameSync);
  onTestFinished(() => rename.mockReset());
  rename.mockImplementation((from, to) => {
    if (isRefused(`${from}`, `${to}`)) throw Object.assign(new Error('refused'), { code: 'EXDEV' });
    actual.renameSync(from, to);
  });
}

describe('old contents that are set aside', () => {
  it.each([
    ['replaced', 'file.managed', { contents: 'new' }],
    ['deleted', 'file.absent', {}],
    ['edited all over', 'file.replace', { pattern: 'old', repl: 'newer', backup: false }],
  ])('are encrypted after the run, and put back: a large file that is %s', async (_, fun, args) => {
    const { context, apply, undo, at, batches, seal, readable } = bulky({ 'top/file': LARGE });
    const { jid } = await apply([[fun, { name: at('file'), ...args }]]);
    expect(startSealer).toHaveBeenCalledExactlyOnceWith(expect.anything(), batches());
    expect(statSync(asideFolder(context)).mode & 0o777).toBe(0o700);
    expect(readable()).toHaveLength(1);
    await seal();
    expect([batches(), readable()]).toEqual([[], []]);
    expect((await undo(jid)).retcode).toBe(0);
    expect(readFileSync(at('file'), 'utf8')).toBe(LARGE);
  });

  it('leave alone a file that was edited all over, and has changed since in one letter', async () => {
    const { apply, undo, at } = bulky({ 'top/file': LARGE });
    const { jid } = await apply([['file.replace', { name: at('file'), pattern: 'old', repl: 'new', backup: false }]]);
    writeFileSync(at('file'), 'T', { flag: 'r+' });
    expect(comments(await undo(jid))[at('file')]).toMatch('changed again');
  });

  it('are named if they are lost after an edit', async () => {
    const { apply, undo, at, readable } = bulky({ 'top/file': LARGE });
    const { jid } = await apply([['file.replace', { name: at('file'), pattern: 'old', repl: 'new', backup: false }]]);
    rmSync(readable()[0]);
    expect(comments(await undo(jid))[at('file')]).toMatch('could not be kept');
  });

  it('include a deleted folder, whole, and undo need not wait for the sealer', async () => {
    const { apply, undo, at, snapshot, readable } = bulky(TREE);
    symlinkSync('0', at('tree/link'));
    writeFileSync(Buffer.from(at('tree/caf\xe9'), 'latin1'), 'not UTF-8');
    const before = readdirSync(at('tree'), 'latin1');
    const { jid } = await apply([['file.absent', { name: at('tree') }]]);
    expect(snapshot()).toEqual([]);
    expect(readable()).toHaveLength(80);
    expect((await undo(jid)).retcode).toBe(0);
    expect(readable()).toEqual([]);
    expect(readdirSync(at('tree'), 'latin1')).toEqual(before);
    expect(readFileSync(at('tree/link/3'), 'utf8')).toBe('password 3');
  });

  it('do not include small files, or anything of a run with revert_in', async () => {
    const agent = { probeMaster: async () => undefined };
    const { apply, at, readable } = bulky({ ...TREE, 'top/file': LARGE }, { agent });
    await apply(Object.keys(TREE).map((name) => ['file.managed', { name: at(name.slice(4)), contents: 'new' }]));
    await apply([['file.absent', { name: at('file') }]], { revert_in: 1 });
    expect([existsSync(at('file')), readable()]).toEqual([false, []]);
  });

  it('do not come from another file system', async ({ skip }) => {
    const { root, apply, undo } = bulky({});
    skip(!existsSync('/dev/shm') || statSync('/dev/shm').dev === statSync(root).dev, 'there is no second one');
    const other = mkdtempSync('/dev/shm/brine-test-');
    onTestFinished(() => rmSync(other, { recursive: true }));
    writeFileSync(`${other}/file`, LARGE);
    const { jid } = await apply([['file.absent', { name: `${other}/file` }]]);
    expect(startSealer).not.toHaveBeenCalled();
    await undo(jid);
    expect(readFileSync(`${other}/file`, 'utf8')).toBe(LARGE);
  });

  it('are encrypted at once if no sealer starts', async () => {
    const { apply, at, readable } = bulky(TREE);
    vi.mocked(startSealer).mockReturnValue(false);
    await apply([['file.absent', { name: at('tree') }]]);
    expect(startSealer).toHaveBeenCalled();
    expect(readable()).toEqual([]);
  });

  it('are handed over while a long run goes on', async () => {
    const { apply, at } = bulky(TREE);
    vi.mocked(startSealer).mockImplementation(() => writeFileSync(at('started'), '') === undefined);
    const { retcode } = await apply([
      ['file.absent', { name: at('tree') }],
      ['cmd.run', { name: `until test -e ${at('started')}; do sleep 0.05; done`, timeout: 20 }],
    ]);
    expect(retcode).toBe(0);
  });

  it.each(['file', 'tree'])('are not changed through another name of a file: deleting the %s', async (name) => {
    const { apply, undo, at, snapshot } = bulky({ ...TREE, 'top/file': LARGE });
    linkSync(at(name === 'file' ? 'file' : 'tree/0/0'), at('other'));
    const before = snapshot().filter((line) => !line.startsWith('/other'));
    const { jid } = await apply([['file.absent', { name: at(name) }]]);
    writeFileSync(at('other'), 'later');
    await undo(jid);
    rmSync(at('other'));
    expect(snapshot()).toEqual(before);
  });

  it('include what a program went on to write to a file that it had open', async () => {
    const { apply, undo, at } = bulky({ 'top/log': LARGE });
    const log = openSync(at('log'), 'a');
    onTestFinished(() => closeSync(log));
    const { jid } = await apply([['file.absent', { name: at('log') }]]);
    appendFileSync(log, 'later');
    await undo(jid);
    expect(readFileSync(at('log'), 'utf8')).toBe(`${LARGE}later`);
  });

  it('are safe from a later edit of a file that could not be replaced', async () => {
    const { apply, undo, at } = bulky({ 'top/file': LARGE });
    refuseRenames((_, to) => to === at('file'));
    const { jid, results } = await apply([
      ['file.managed', { name: at('file'), contents: 'new' }],
      ['file.prepend', { name: at('file'), text: 'first' }],
    ]);
    expect(results.map(({ result }) => result)).toEqual([false, true]);
    expect(statSync(at('file')).nlink).toBe(1);
    await undo(jid);
    expect(readFileSync(at('file'), 'utf8')).toBe(LARGE);
  });

  it('are kept one by one where a folder cannot be moved', async () => {
    const { apply, undo, at, snapshot } = bulky(TREE);
    const before = snapshot();
    refuseRenames((from) => from === at('tree'));
    const { jid } = await apply([['file.absent', { name: at('tree') }]]);
    expect(snapshot()).toEqual([]);
    expect((await undo(jid)).retcode).toBe(0);
    expect(snapshot()).toEqual(before);
  });

  it.for(['i', 'a'])('do not get a file with the flag %s out of its place', async (flag, { skip }) => {
    const { apply, at, readable } = bulky(TREE);
    skip(spawnSync('chattr', [`+${flag}`, at('tree/1/1')]).status !== 0, 'chattr is missing or refused');
    try {
      expect((await apply([['file.absent', { name: at('tree') }]])).retcode).toBe(2);
      expect(readable()).toEqual([]);
    } finally {
      execFileSync('chattr', [`-${flag}`, at('tree/1/1')]);
    }
  });

  it('are deleted if they cannot be encrypted, and undo says why', async () => {
    const { apply, undo, at, seal, readable } = bulky({ ...TREE, 'top/file': LARGE });
    const { jid } = await apply([
      ['file.absent', { name: at('tree') }],
      ['file.managed', { name: at('file'), contents: 'new' }],
      ['file.managed', { name: at('tree/0/0'), contents: 'new', makedirs: true }],
    ]);
    const growing = vi.spyOn(Vault.prototype, 'growPart').mockImplementation(() => {
      throw new Error('no space left');
    });
    onTestFinished(() => growing.mockRestore());
    expect(comments(await undo(jid, { test: true }))[at('file')]).toMatch('no space left');
    expect(readable()).toHaveLength(81);
    await seal();
    expect(readable()).toEqual([]);
    const refusal = expect.stringMatching(/its old content could not be kept.*no space left/);
    expect(comments(await undo(jid))).toMatchObject({ [at('file')]: refusal, [at('tree/1/1')]: refusal });
    expect(['file', 'tree/0/0'].map((name) => readFileSync(at(name), 'utf8'))).toEqual(['new\n', 'new\n']);
  });

  it('are missed one by one, and the others put back', async () => {
    const { apply, undo, at, readable } = bulky(TREE);
    const { jid } = await apply([['file.absent', { name: at('tree') }]]);
    rmSync(readable().find((path) => path.endsWith('/1/4')));
    const refused = Object.entries(comments(await undo(jid))).filter(([, comment]) => comment !== 'Put back');
    expect(refused).toEqual([[at('tree/1/4'), expect.stringContaining('could not be kept')]]);
  });

  it('are put down to the state that deleted their folder, although that is made again', async () => {
    const { context, apply, at } = bulky(TREE);
    const { jid } = await apply([
      ['file.absent', { name: at('tree') }],
      ['file.directory', { name: at('tree') }],
    ]);
    const vault = await new KeyFolder(context.options.pki_dir).vault();
    const record = new RecordReader(recordPath(context, jid), vault);
    const batches = new BatchReader(context, vault);
    const log = new UndoLog(context, jid, record);
    const { states } = fileSteps(context, readChanges(batches.fillIn(record.frames()), log), log);
    record.close();
    batches.close();
    expect([...states]).toEqual(['file: s0']);
  });

  it('are put back over a copy that took the place of a file whose mode had been changed', async () => {
    const { apply, undo, at, snapshot } = bulky({ ...TREE, 'top/other/0/0': 'other' });
    const before = snapshot();
    const { jid } = await apply([
      ['file.managed', { name: at('tree/0/0'), replace: false, mode: '600' }],
      ['file.absent', { name: at('tree') }],
      ['file.copy', { name: at('tree'), source: at('other'), preserve: true }],
    ]);
    await undo(jid);
    expect(snapshot()).toEqual(before);
  });

  it('do not outlast a record that has failed', async () => {
    const { context, root, apply, at, seal } = bulky(TREE);
    const { jid } = await apply([['file.absent', { name: at('tree') }]]);
    rmSync(recordPath(context, jid));
    await seal();
    expect(readdirSync(join(root, 'data/undo-1/records'))).toEqual([]);
  });

  it('are deleted if the storage key is gone, and no new one is made', async () => {
    const { context, apply, at, seal, readable } = bulky(TREE);
    await apply([['file.absent', { name: at('tree') }]]);
    rmSync(context.options.pki_dir, { recursive: true });
    await seal();
    expect([readable(), existsSync(context.options.pki_dir)]).toEqual([[], false]);
  });

  it.each(['cut short', 'damaged'])('are not put back if they were %s after they were encrypted', async (how) => {
    const { context, apply, undo, at, batches, seal } = bulky({ 'top/file': LARGE });
    const { jid } = await apply([['file.absent', { name: at('file') }]]);
    const sealed = batchPath(context, batches()[0]);
    await seal();
    if (how === 'damaged') writeFileSync(sealed, readFileSync(sealed).fill(0, 1000, 1100));
    else truncateSync(sealed, 100_000);
    expect(comments(await undo(jid))[at('file')]).toMatch('could not be kept');
    expect(existsSync(at('file'))).toBe(false);
  });

  it('count towards the size of all records, and go with their own', async () => {
    const opts = { undo_max_bytes: 1_000_000 };
    const { context, root, apply, undo, at, seal } = bulky({ 'top/a': LARGE, 'top/b': LARGE }, { opts });
    await apply([['file.absent', { name: at('a') }]]);
    const { jid } = await apply([['file.absent', { name: at('b') }]]);
    pruneRecords(context);
    await seal();
    expect(readdirSync(join(root, 'data/undo-1/records')).map((name) => name.split('.')[0])).toEqual([jid, jid]);
    expect((await undo(jid)).retcode).toBe(0);
  });

  it('stay within the size of one run', async () => {
    const files = { ...TREE, 'top/tree/a': LARGE, 'top/tree/b': LARGE };
    const { apply, undo, at } = bulky(files, { opts: { undo_max_bytes: 1_000_000 } });
    const { jid } = await apply([['file.absent', { name: at('tree') }]]);
    expect(comments(await undo(jid))).toMatchObject({
      [at('tree/a')]: 'Put back',
      [at('tree/b')]: expect.stringContaining('too large to keep'),
    });
  });
});
