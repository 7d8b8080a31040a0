import { readFileSync, statSync, writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { recordPath } from './folder.ts';
import { patchFor } from './patches.ts';
import { comments, machine } from './testing/machine.ts';

const LINES = Array.from({ length: 40_000 }, (_, n) => `line ${n}\n`).join('');
const replace = (pattern: string, repl: string) => ['file.replace', { pattern: `^${pattern}$`, repl, backup: false }];
const append = (text: string) => ['file.append', { text }];

async function edited(states: unknown[][]) {
  const made = machine({ files: { 'top/file': LINES } });
  const name = made.at('file');
  const { jid, retcode } = await made.apply(
    states.map(([fun, args]) => [
      fun as string,
      typeof args === 'function' ? args(name) : { name, ...(args as object) },
    ]),
  );
  expect(retcode).toBe(0);
  const read = () => readFileSync(name, 'utf8');
  return { ...made, name, jid, read, recorded: statSync(recordPath(made.context, jid)).size };
}

describe('edits of a large file', () => {
  it.each([
    ['an addition', [append('more')], true],
    ['one line', [replace('line 20000', 'other')], true],
    ['several', [replace('line 7', 'longer than before'), append('more'), replace('line 39000', '')], true],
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

  it('are left alone if a command has shifted the lines between two of them', async () => {
    const command = ['cmd.run', (name: string) => ({ name: `sed -i 1d ${name}` })];
    const { undo, jid, name, read } = await edited([replace('line 7', 'other'), command, append('more')]);
    const left = read();
    expect(comments(await undo(jid))[name]).toMatch('between two edits');
    expect(read()).toBe(left);
  });

  it('are narrowed to the stretch that differs', () => {
    const old = Buffer.from(LINES);
    const stats = { isFile: () => true, nlink: 1, size: old.length };
    const edits = fc.tuple(fc.nat(old.length), fc.nat(1000), fc.nat(1000));
    fc.assert(
      fc.property(edits, ([offset, removed, added]) => {
        const next = Buffer.concat([old.subarray(0, offset), Buffer.alloc(added + 1), old.subarray(offset + removed)]);
        const patch = patchFor(stats as never, { old, next }, Infinity);
        const gone = old.toString('base64', offset, offset + removed);
        expect(patch).toMatchObject({ offset, removed: gone, next: { size: next.length, length: added + 1 } });
      }),
      { seed: 1 },
    );
  });
});
