import type { Records } from '@brine/cache';
import { ArgumentError, param } from '@brine/sdk';
import { Dict, dict, traverse, type Value } from '@brine/value';
import type { Mine } from '../../content/mine/mine.ts';
import type { Roster } from '../../fleet/roster.ts';
import { mineOf } from './cache.ts';
import { defineRunner, type Runners } from './define.ts';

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

interface BankParts {
  records: Records;
  roster: Pick<Roster, 'ids' | 'get'>;
  mine: Pick<Mine, 'read'>;
}

export function bankRunners({ records, roster, mine }: BankParts): Runners {
  const { store, banks } = records;

  async function viewOf(path: string): Promise<Dict> {
    const [, id = '', ...deeper] = stepsOf(path);
    const minion = deeper.length === 0 && roster.get(id);
    if (!minion) return new Dict();
    const data = dict({ grains: minion.grains ?? new Dict(), pillar: minion.pillar ?? new Dict() });
    return dict({ data, mine: traverse(await mineOf([id], mine), [id]) ?? null });
  }

  return {
    'cache.store': defineRunner({
      doc: 'Keeps a value in the store.',
      params: { bank, key, data: param.value('The value.'), cachedir },
      async run(args) {
        await store.commit([banks.put(writable(args.bank) + args.key, args.data)]);
        return null;
      },
    }),
    'cache.fetch': defineRunner({
      doc: 'A value of a bank, or an empty mapping. `minions/ID` has `data` and `mine`.',
      returnsPrivate: true,
      params: { bank, key, cachedir },
      async run(args) {
        const found = isView(args.bank)
          ? (await viewOf(args.bank)).get(args.key)
          : await banks.get(folderOf(args.bank) + args.key);
        return found === undefined ? new Dict() : found;
      },
    }),
    'cache.list': defineRunner({
      doc: 'The keys and banks in a bank.',
      params: { bank, cachedir },
      async run(args): Promise<Value[]> {
        const folder = folderOf(args.bank);
        if (folder === 'minions/') return roster.ids();
        if (isView(folder)) return [...(await viewOf(folder)).keys()];
        const names = new Set(folder === '' ? ['minions'] : []);
        for await (const row of banks.rows(folder)) names.add(stepsOf(row.key.slice(folder.length))[0] ?? '');
        return [...names];
      },
    }),
    'cache.flush': defineRunner({
      doc: 'Removes a key, or a whole bank. False if there was none.',
      params: { bank, key: key.optional(), cachedir },
      async run(args) {
        const place = writable(args.bank) + (args.key ?? '');
        const whole = args.key === undefined;
        const found = whole ? (await banks.rows(place).next()).value : await banks.row(place);
        await store.commit([whole ? banks.deletePrefix(place) : banks.delete(place)]);
        return found !== undefined;
      },
    }),
  };
}
