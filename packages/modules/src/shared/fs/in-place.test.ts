import { spawn } from 'node:child_process';
import { appendFileSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { scratch } from '../../file/testing/tree.ts';
import { mendEdits, openEditJournal } from './journal.ts';
import { spanOfBytes } from './spans.ts';

const [A, B] = ['a', 'b'].map((letter) => letter.repeat(4096));
const span = (text) => spanOfBytes(Buffer.from(text));

/** Leaves a file as `left`, with the journal of a writer that was on its way from `before` to `after`. */
function cutOff({ before, after, left, offset = 0 }) {
  const { context, root, out } = scratch();
  writeFileSync(out('f'), left);
  const { ino, uid } = statSync(out('f'));
  const journal = openEditJournal(context, String(ino));
  journal.record({ path: out('f'), offset, before: span(before), after: span(after) }, uid);
  const folder = join(root, 'data/edits-1');
  const journals = () => readdirSync(folder).map((name) => join(folder, name));
  return { context, journal, journals, path: out('f'), read: () => readFileSync(out('f'), 'utf8') };
}

test.each([
  ['grown', { before: 'old', after: 'new and more', left: 'old and' }, 'old'],
  ['grown by zeros', { before: 'old', after: 'new and more', left: 'old\0\0' }, 'old'],
  ['half overwritten', { before: A + A, after: B + B, left: B + A }, A + A],
  ['not yet cut', { before: 'old and more', after: 'new', left: 'new and more' }, 'old and more'],
  ['half appended to', { before: '', after: 'two\n', left: 'one\ntw', offset: 4 }, 'one\n'],
  ['finished', { before: 'old and more', after: 'new', left: 'new' }, 'new'],
])('a file that a killed writer left %s is whole afterwards', (_, story, whole) => {
  const { context, journal, journals, read } = cutOff(story);
  mendEdits(context);
  expect(read(), 'its writer is still at work').toBe(story.left);
  journal.close(true);
  mendEdits(context);
  expect([read(), journals()]).toEqual([whole, []]);
});

test.each([
  ['rewritten', { before: 'old one', after: 'new', left: 'by hand' }],
  ['taken a line from', { before: 'a\nb\nc\n', after: 'a\n', left: 'a\nb\n' }],
  ['made half the change in', { before: 'a=0\nb=0\n', after: 'a=1\nb=1\n', left: 'a=1\nb=0\n' }],
])('a file that someone has since %s is left alone, and its old content is kept', (_, story) => {
  const { context, journal, journals, read } = cutOff(story);
  journal.close(true);
  mendEdits(context);
  mendEdits(context);
  expect([read(), journals().map((path) => readFileSync(path, 'utf8'))]).toEqual([story.left, [story.before]]);
});

test('a journal that is not whole changes nothing', () => {
  const { context, journal, journals, read } = cutOff({ before: A + A, after: B + B, left: B + A });
  journal.close(true);
  appendFileSync(journals()[0], 'x');
  mendEdits(context);
  expect([read(), journals()]).toEqual([B + A, []]);
});

test('an edit waits for the writer that has the file, and builds on what that wrote', async () => {
  const { context, journal, path, read } = cutOff({ before: 'a\n', after: 'a\nb\n', left: 'a\n' });
  const editing = context.call('file.prepend', [path, 'first']);
  await new Promise((resolve) => setTimeout(resolve, 100));
  expect(read()).toBe('a\n');
  writeFileSync(path, 'a\nb\n');
  journal.close();
  await editing;
  expect(read()).toBe('first\na\nb\n');
});

test('edits at the same time all arrive', async () => {
  const { out, sh, apply } = scratch();
  sh('touch out/f');
  const set = (key) => apply('file.keyvalue', { name: out('f'), key, value: 1, append_if_not_found: true });
  await Promise.all(['a', 'b', 'c'].map(set));
  expect(sh('sort out/f')).toBe('a=1\nb=1\nc=1\n');
});

test('a program that is running is replaced, since it cannot be written', async () => {
  const { context, out, sh } = scratch();
  sh('cp "$(command -v sleep)" out/sleep; echo new >new');
  const child = spawn(out('sleep'), ['60']);
  onTestFinished(() => void child.kill());
  await context.call('file.copy', [out('../new'), out('sleep')]);
  expect(sh('cat out/sleep')).toBe('new\n');
});
