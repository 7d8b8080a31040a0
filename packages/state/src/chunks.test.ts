import { toJs } from '@brine/value';
import { parseYaml } from '@brine/value/yaml';
import { expect, it } from 'vitest';
import { chunksOf, tagOf } from './chunks.ts';
import { CompileError } from './errors.ts';
import { treeOf } from './tree.ts';

const chunks = (high) => chunksOf(treeOf(parseYaml(high)));
const names = (high) => chunks(high).map(({ name }) => name);

it('sorts by order, with first and last, negative numbers from the end, and the rest by name', () => {
  const orders = { end: 'last', late: -1, y: null, x: null, ten: 10, two: 2, start: 'first' };
  const high = Object.entries(orders).map(([id, order]) => `${id}: {a.b: [${order ? `order: ${order}` : ''}]}`);
  expect(names(high.join('\n'))).toEqual(['start', 'two', 'ten', 'x', 'y', 'late', 'end']);
});

it('keeps more than 10,000 names in their order, and ahead of the next state', () => {
  const many = Array.from({ length: 10_050 }, (_, at) => `n${at}`);
  expect(names(`all: {a.b: [order: 1, names: [${many}]]}\nnext: {a.b: [order: 2]}`)).toEqual([...many, 'next']);
});

it('makes one chunk of each name, with its own arguments over the shared ones', () => {
  const made = chunks('id: {a.b: [order: 1, mode: 1, names: [x, y: [mode: 2], x]]}');
  expect(made.map((chunk) => [tagOf(chunk), toJs(chunk.low).mode])).toEqual([
    ['a_|-id_|-x_|-b', 1],
    ['a_|-id_|-y_|-b', 2],
  ]);
});

it('takes the ID for a name that is not text, and says so', () => {
  expect(chunks('id: {a.b: [name: 80]}')).toMatchObject([
    { name: 'id', warnings: [expect.stringContaining('quotes')] },
  ]);
  expect(chunks('id: {a.b: [name: ]}')).toMatchObject([{ name: 'id', warnings: [] }]);
});

it('reports every problem of high data at once', () => {
  const read = () => chunks('include: [x]\na: 1\nb: {cmd: [name: x]}');
  expect(read).toThrow(CompileError);
  expect(read).toThrow(/cannot hold an 'include'.*ID a .*not a dictionary.*No function declared in state 'b'/s);
});
