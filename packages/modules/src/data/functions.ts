import { defineFunction, type ExecutionFunction, type ExecutionModule, param } from '@brine/sdk';
import { Dict, equals, isDict, type Value } from '@brine/value';
import { editData, loadData, replaceData } from './store.ts';

const key = param.value('The key.');
const value = param.value('The value.');
const fallback = param.value('What a missing key gives.').default(null);

const valueIn = (data: Dict, name: Value, missing: Value): Value =>
  data.has(name) ? (data.get(name) ?? null) : missing;

const view = (doc: string, show: (data: Dict) => Value): ExecutionFunction =>
  defineFunction({ doc, params: {}, run: async (_, context) => show(await loadData(context)) });

const items = view('Gives all keys with their values.', (data) => data);

export const dataFunctions: ExecutionModule = {
  doc: 'Values that the minion keeps between jobs, unencrypted, in the file `datastore-1` of its `data_dir`.',
  onDevice: true,
  functions: {
    items,
    load: items,
    keys: view('Lists the keys.', (data) => [...data.keys()]),
    values: view('Lists the values.', (data) => [...data.values()]),
    has_key: defineFunction({
      doc: 'Whether a key is stored.',
      params: { key },
      run: async (args, context) => (await loadData(context)).has(args.key),
    }),
    get: defineFunction({
      doc: 'Gives the value of a key, or the values of a list of keys. Without a default, a list skips missing keys.',
      params: { key, default: fallback },
      async run(args, context) {
        const data = await loadData(context);
        if (!Array.isArray(args.key)) return valueIn(data, args.key, args.default);
        const names = args.key.filter((name) => args.default !== null || data.has(name));
        return names.map((name) => valueIn(data, name, args.default));
      },
    }),
    update: defineFunction({
      doc: 'Stores a value.',
      params: { key, value },
      run: (args, context) => editData(context, (data) => data.set(args.key, args.value)).then(() => true),
    }),
    cas: defineFunction({
      doc: 'Stores a value only if the key has the expected one, and tells whether it had.',
      params: { key, value, old_value: param.value('The expected value.') },
      run: (args, context) =>
        editData(context, (data) => {
          const expected = data.has(args.key) && equals(data.get(args.key) ?? null, args.old_value);
          if (expected) data.set(args.key, args.value);
          return expected;
        }),
    }),
    pop: defineFunction({
      doc: 'Removes a key, and gives its value.',
      params: { key, default: fallback },
      run: (args, context) =>
        editData(context, (data) => {
          const held = valueIn(data, args.key, args.default);
          data.delete(args.key);
          return held;
        }),
    }),
    dump: defineFunction({
      doc: 'Replaces all that is stored.',
      params: { new_data: param.value('The keys with their values, as a mapping or as the text of one.') },
      async run({ new_data }, context) {
        const data = typeof new_data === 'string' ? (await import('@brine/value/yaml')).parseYaml(new_data) : new_data;
        if (isDict(data)) await replaceData(context, data);
        return isDict(data);
      },
    }),
    clear: defineFunction({
      doc: 'Removes all that is stored.',
      params: {},
      run: (_, context) => replaceData(context, new Dict()).then(() => true),
    }),
  },
};
