import { readFileSync, statSync, writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { spanOfBytes } from '../shared/fs/spans.ts';
import { recordPath } from './folder.ts';
import { spliceFor } from './splices.ts';
import { comments, machine } from './testing/machine.ts';

const LINES = Array.from({ length: 60_000 }, (_, n) => `line ${n}\n`).join('');
const replace = (pattern: string, repl: string) => ['file.replace', { pattern: `^${pattern}$`, repl, backup: false }];
const append = (text: string) => ['file.append', { text }];

async function edited(states: unknown[][], kwargs = {}) {
  const made = machine({ files: { 'top/file': LINES }, agent: { probeMaster: async () => undefined } });
  const name = made.at('file');
  const { jid, retcode } = await made.apply(
    states.map(([fun, args]) => [
      fun as string,
      typeof args === 'function' ? args(name) : { name, ...(args as object) },
    ]),
    kwargs,
  );
  expect(retcode).toBe(0);
  const read = () => readFileSync(name, 'utf8');
  return { ...made, name, jid, read, recorded: statSync(recordPath(made.context, jid)).size };
}

describe('edits of a large file', () => {
  it.each([
    ['an addition', [append('more')], true],
    ['one line', [replace('line 20000', 'other')], true],
    ['several', [replace('line 7', 'longer than before'), append('more'), replace('line 39000', '')], false],
    ['lines far apart', [replace('line (1|39999)', 'other')], false],
    ['a line, and then all', [replace('line 7', 'other'), ['file.managed', { contents: 'new', mode: '600' }]], false],
    ['a line, and then its deletion', [append('more'), ['file.absent', {}]], false],
  ])('are undone, and only once: %s', async (_, states, isSmall) => {
    const { undo, jid, read, recorded } = await edited(states);
    expect(recorded < 5000).toBe(isSmall);
    expect(Object.values(comments(await undo(jid)))).toEqual(['Put back']);
    expect(read()).toBe(LINES);
    expect(Object.values(comments(await undo(jid)))).toEqual([expect.stringContaining('Nothing to undo')]);
  });

  it.each(['line 9\n', 'other\n'])('are left alone after a change of %j that keeps the size', async (line) => {
    const { undo, jid, name, read } = await edited([replace('line 20000', 'other')]);
    const byHand = read().replace(line, line.toUpperCase());
    writeFileSync(name, byHand);
    expect(comments(await undo(jid))[name]).toMatch('changed again');
    expect(read()).toBe(byHand);
  });

  it('are not taken for undone because the file has its old size again', async () => {
    const { undo, jid, name, read } = await edited([append('more 9')]);
    writeFileSync(name, read().replace('line 8\n', ''));
    expect(comments(await undo(jid))[name]).toMatch('changed again');
  });

  const around = (script: string) => [
    replace('line 7', 'other'),
    ['cmd.run', (name: string) => ({ name: `sed -i '${script}' ${name}` })],
    append('more'),
  ];

  it.each(['1d', '1s/line/LINE/'])('are left alone if sed %s has come between two of them', async (script) => {
    const { undo, jid, name, read } = await edited(around(script));
    const left = read();
    expect(comments(await undo(jid))[name]).toMatch('between two changes');
    expect(read()).toBe(left);
  });

  it('are undone whatever has come between, in a run with revert_in', async () => {
    const { undo, jid, read } = await edited(around('1d'), { revert_in: 1 });
    await undo(jid);
    expect(read()).toBe(LINES);
  });

  it('need no undoing if they failed', async () => {
    const { apply, undo, at } = machine({ files: { 'top/file': LINES, 'data/edits-1': 'no journal can be made' } });
    const { jid, retcode } = await apply([['file.append', { name: at('file'), text: 'more' }]]);
    expect(retcode).toBe(2);
    expect(Object.values(comments(await undo(jid)))).toEqual([expect.stringContaining('Nothing to undo')]);
  });

  it('are narrowed to the stretch that differs', () => {
    const old = Buffer.from(LINES);
    const stats = { isFile: () => true, nlink: 1, size: old.length };
    const edits = fc.tuple(fc.nat(old.length), fc.nat(1000), fc.nat(1000));
    fc.assert(
      fc.property(edits, ([offset, removed, added]) => {
        const next = Buffer.concat([old.subarray(0, offset), Buffer.alloc(added + 1), old.subarray(offset + removed)]);
        const splice = spliceFor(
          stats as never,
          { before: spanOfBytes(old), after: spanOfBytes(next), journal: '' },
          Infinity,
        );
        const gone = old.toString('base64', offset, offset + removed);
        expect(splice).toMatchObject({ offset, removed: gone, added: Buffer.alloc(added + 1).toString('base64') });
      }),
      { seed: 1 },
    );
  });
});
