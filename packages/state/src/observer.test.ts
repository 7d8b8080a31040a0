import { parseYaml } from '@brine/value/yaml';
import { expect, it } from 'vitest';
import { compile } from './compile.ts';
import { runGraph } from './run.ts';
import { minionWith, states } from './testing/tree.ts';
import { treeOf } from './tree.ts';

async function observe(lines, seen, { onlyId, failAt } = {}) {
  const { context } = minionWith('');
  const note = async (what) => {
    await new Promise(setImmediate);
    if (what === failAt) throw new Error('the spool is gone');
    seen.push(what);
  };
  const observer = {
    planned: (planned) => note(`plan ${planned.map(({ id }) => id)}`),
    started: ({ id }) => note(`start ${id}`),
    finished: ({ id }, result) => note(`${id} ${result.get('result')}`),
  };
  await runGraph(context, await compile(context, treeOf(parseYaml(states(...lines)))), { observer, onlyId });
  return seen.join('; ');
}

it('is told the plan, and of each state before and after, also of one that is skipped', async () => {
  expect(await observe(['a same require: [b]', 'b fails'], [])).toBe('plan b,a; start b; b false; start a; a false');
});

it('hears nothing of predictions, and of a listener only when it runs', async () => {
  expect(await observe(['a same prereq: [b], listen: [b]', 'b changes'], [])).toBe(
    'plan a,b; start a; a true; start b; b true; start listener_a; listener_a true',
  );
});

it('is told only of one ID and what it needs', async () => {
  const lines = ['a same', 'b same require: [c]', 'c same'];
  expect(await observe(lines, [], { onlyId: 'b' })).toBe('plan c,b; start c; c true; start b; b true');
});

it('ends the run with its error', async () => {
  const seen = [];
  await expect(observe(['a same', 'b same'], seen, { failAt: 'start a' })).rejects.toThrow('the spool is gone');
  expect(seen).toEqual(['plan a,b']);
});
