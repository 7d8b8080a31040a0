import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { testContext } from '../../testing/context.ts';
import { decodeText, editLines, encodeText } from './text.ts';

test('any bytes survive decoding and encoding', () => {
  const piece = fc.oneof(
    fc.uint8Array({ maxLength: 4 }),
    fc.string({ unit: 'binary', maxLength: 3 }).map((text) => Buffer.from(text)),
  );
  const survives = (pieces: Uint8Array[]) =>
    encodeText(decodeText(Buffer.concat(pieces))).equals(Buffer.concat(pieces));
  fc.assert(fc.property(fc.array(piece), survives), { seed: 1, numRuns: 500 });
});

test.each([
  ['LF', 'a\nb\n', 'a\nB\nc\n'],
  ['CRLF', 'a\r\nb\r\n', 'a\r\nB\r\nc\r\n'],
  ['mixed line ends', 'a\r\nb\nx\nx\r\ny\n', 'a\r\nB\nx\nx\r\ny\nc\n'],
  ['no last line end', 'a\r\nb', 'a\r\nB\r\nc\r\n'],
  ['a byte order mark', '\xef\xbb\xbfb\n', '\xef\xbb\xbfB\nc\n'],
  ['Latin-1 beside UTF-8', 'caf\xe9 \xc3\xa9\nb\n', 'caf\xe9 \xc3\xa9\nB\nc\n'],
])('an edit of a file with %s touches only its own lines', async (_, before, after) => {
  const { context, root } = testContext({ files: { f: Buffer.from(before, 'latin1') } });
  const path = join(root, 'f');
  expect(await editLines(context, path, (lines) => lines)).toBe(false);
  await editLines(context, path, (lines) => [...lines.map((line) => (line === 'b' ? 'B' : line)), 'c']);
  expect(readFileSync(path, 'latin1')).toBe(after);
});
