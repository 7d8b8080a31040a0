import type { MineEntry } from '@brine/sdk';
import { Dict, isDict, str, truthy } from '@brine/value';
import type { Command } from './route.ts';
import { Load } from './wire.ts';

/** Salt wraps a value that only some may read. */
export function mineEntries(data: Dict): MineEntry[] {
  return Array.from(data, ([key, value]) => {
    const name = str(key);
    if (!isDict(value) || !value.has('__saltmine_acl__')) return { name, value };
    const wrapped = new Load(value);
    const entry = { name, value: wrapped.value('__data__') };
    const target = wrapped.value('allow_tgt');
    if (target === null) return entry;
    return { ...entry, allow: { target, targetType: wrapped.optionalText('allow_tgt_type') ?? 'glob' } };
  });
}

export const mineCommands: Record<string, Command> = {
  _mine: (load, { requests }) =>
    requests['mine.change']({
      put: mineEntries(load.mapping('data')),
      remove: truthy(load.value('clear')) ? 'all' : [],
    }),
  _mine_delete: (load, { requests }) => requests['mine.change']({ put: [], remove: [load.text('fun')] }),
  _mine_flush: (_, { requests }) => requests['mine.change']({ put: [], remove: 'all' }),
  async _mine_get(load, { requests }) {
    const asked = load.value('fun');
    const names = [...new Set(Array.isArray(asked) ? asked.map((name) => str(name)) : load.text('fun').split(','))];
    const targetType = load.optionalText('tgt_type') ?? 'glob';
    const found = await requests['mine.get']({ target: load.value('tgt'), targetType, names });
    return Array.isArray(asked) || names.length > 1 ? found : (found.get(names[0] ?? '') ?? new Dict());
  },
};
