import { Dict, dict, PIECE_LENGTH, repr } from '@brine/value';
import { dumpJson } from '@brine/value/json';
import { parseYaml } from '@brine/value/yaml';
import { expect, test } from 'vitest';
import { formatOutput, OUTPUTTERS } from './index.ts';

/** Each piece is encoded by itself, as when it is written. */
const printed = async (name, data, options = {}) =>
  Array.from(await formatOutput(name, data, options), (piece) => Buffer.from(piece).toString()).join('');

test.each(['\r\n', '😀', '  ', '\n\n', "'\0"])('%j may lie across the end of a piece', async (pair) => {
  for (const shift of [0, 1, 2]) {
    const text = `${'x'.repeat(PIECE_LENGTH - shift)}${pair}end`;
    const data = dict({ web: text });
    const lines = text.split(/\r?\n/);
    expect(await printed('nested', data)).toBe(`web:\n${lines.map((line) => `    ${line}\n`).join('')}`);
    expect(await printed('txt', data)).toBe(lines.map((line) => `web: ${line}\n`).join(''));
    expect(await printed('raw', data)).toBe(`${repr(data)}\n`);
    expect(JSON.parse(await printed('json', data))).toEqual({ web: text });
    expect(parseYaml(await printed('yaml', data)).get('web')).toBe(text);
  }
});

test.each([-1, 0, 4])('large JSON is laid out as small JSON is, with the indentation %i', async (indent) => {
  const items = Array.from({ length: 2000 }, (_, index) => dict({ index, empty: [] }));
  const data = new Dict([
    [1, items],
    [null, Buffer.alloc(2 * PIECE_LENGTH, "'\xff")],
  ]);
  const whole = dumpJson(data, { indent: indent < 0 ? null : indent, fallback: repr });
  expect(await printed('json', data, { indent })).toBe(`${whole}\n`);
});

test.each(OUTPUTTERS.filter((name) => name !== 'drift'))(
  '%s output of a long text comes in short pieces',
  async (name) => {
    const text = 'a short line\n'.repeat(50_000);
    const state = { result: true, comment: text, changes: { stdout: text } };
    for (const result of [text, [text], { 'cmd_|-a_|-a_|-run': state }]) {
      for (const { length } of await formatOutput(name, dict({ web: result })))
        expect(length).toBeLessThan(text.length / 4);
    }
  },
);
