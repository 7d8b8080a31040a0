import { bindArguments } from '@brine/sdk';
import { splitWords } from '@brine/sdk/words';
import { Dict } from '@brine/value';
import { parseArguments } from '@brine/value/arguments';
import { parseYaml } from '@brine/value/yaml';
import { expect, test } from 'vitest';
import { functions, states } from '../catalog.ts';
import { functionDoc, stateDoc } from './docs.ts';
import { FUNCTION_EXAMPLES } from './function-examples.ts';
import { STATE_EXAMPLES } from './state-examples.ts';

const GLOBAL_ARGUMENTS = ['require', 'watch', 'onchanges', 'creates'];

/** A function's arguments, and its example as a reader would copy it. */
async function shown(registry, write, name: string) {
  const [module, member] = name.split('.');
  const declared = (await registry.module(module))?.functions[member];
  expect(declared, `There is no ${name}`).toBeDefined();
  const example = write(name, declared).split('\nExample:\n\n')[1].replace(/^ {4}/gm, '');
  return { params: declared.params, example };
}

test.each(Object.keys(FUNCTION_EXAMPLES))('the example of the function %s fits its arguments', async (name) => {
  const { params, example } = await shown(functions, functionDoc, name);
  const [, , fun, ...words] = splitWords(example);
  const { args, kwargs } = parseArguments(words, {});
  expect(fun).toBe(name);
  expect(bindArguments(name, params, args, kwargs).unknown).toEqual([]);
});

test.each(Object.keys(STATE_EXAMPLES))('the example of the state %s fits its arguments', async (name) => {
  const { params, example } = await shown(states, stateDoc, name);
  const [[id, body]] = parseYaml(example.replace(/\{\{.*\}\}/, 'rendered'));
  const given = body === name ? [] : body.get(name).flatMap((argument) => [...argument]);
  const keywords = new Dict([['name', id], ...given.filter(([key]) => !GLOBAL_ARGUMENTS.includes(key))]);
  expect(bindArguments(name, params, [], keywords).unknown).toEqual([]);
});
