import { ArgumentError, param } from '@brine/sdk';
import { Dict, dict, traverse, type Value } from '@brine/value';
import { mineOf } from './cache.ts';
import { defineRunner, type RunnerContext } from './define.ts';

// Salt's cache as folders of keys. `minions` is a view of what the master knows, and other banks are the operator's.

const bank = param.text('A path, such as `deploys/shop`.');
const key = param.text('A name in that bank.');
const cachedir = param.unsupported('banks are kept in the store');

const stepsOf = (path: string): string[] => path.split('/').filter(Boolean);
const folderOf = (path: string): string =>
  stepsOf(path)
    .map((step) => `${step}/`)
    .join('');
const isView = (path: string): boolean => stepsOf(path)[0] === 'minions';

function writable(path: string): string {
  if (stepsOf(path).length === 0) throw new ArgumentError('The bank needs a name');
  if (isView(path))
    throw new ArgumentError("The bank 'minions' is the master's own. Use cache.clear_all and its like.");
  return folderOf(path);
}

async function viewOf(path: string, context: RunnerContext): Promise<Dict> {
  const [, id = '', ...deeper] = stepsOf(path);
  const minion = deeper.length === 0 && context.roster.get(id);
  if (!minion) return new Dict();
  const data = dict({ grains: minion.grains ?? new Dict(), pillar: minion.pillar ?? new Dict() });
  return dict({ data, mine: traverse(await mineOf([id], context), [id]) ?? null });
}

export const bankRunners = {
  'cache.store': defineRunner({
    doc: 'Keeps a value in the store.',
    params: { bank, key, data: param.value('The value.'), cachedir },
    async run(args, { records: { store, banks } }) {
      await store.commit([banks.put(writable(args.bank) + args.key, args.data)]);
      return null;
    },
  }),
  'cache.fetch': defineRunner({
    doc: 'A value of a bank, or an empty mapping. `minions/ID` has `data` and `mine`.',
    returnsPrivate: true,
    params: { bank, key, cachedir },
    async run(args, context) {
      const found = isView(args.bank)
        ? (await viewOf(args.bank, context)).get(args.key)
        : await context.records.banks.get(folderOf(args.bank) + args.key);
      return found === undefined ? new Dict() : found;
    },
  }),
  'cache.list': defineRunner({
    doc: 'The keys and banks in a bank.',
    params: { bank, cachedir },
    async run(args, context): Promise<Value[]> {
      const folder = folderOf(args.bank);
      if (folder === 'minions/') return context.roster.ids();
      if (isView(folder)) return [...(await viewOf(folder, context)).keys()];
      const names = new Set(folder === '' ? ['minions'] : []);
      for await (const row of context.records.banks.rows(folder))
        names.add(stepsOf(row.key.slice(folder.length))[0] ?? '');
      return [...names];
    },
  }),
  'cache.flush': defineRunner({
    doc: 'Removes a key, or a whole bank. False if there was none.',
    params: { bank, key: key.optional(), cachedir },
    async run(args, { records: { store, banks } }) {
      const place = writable(args.bank) + (args.key ?? '');
      const whole = args.key === undefined;
      const found = whole ? (await banks.rows(place).next()).value : await banks.row(place);
      await store.commit([whole ? banks.deletePrefix(place) : banks.delete(place)]);
      return found !== undefined;
    },
  }),
};
