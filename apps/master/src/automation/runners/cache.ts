import type { Write } from '@brine/cache';
import { type MineChange, param } from '@brine/sdk';
import { Dict } from '@brine/value';
import { defineRunner, type Runner, type RunnerContext } from './define.ts';
import { resolve, targetParams } from './manage.ts';

const AT_ONCE = 32;

const clearParams = { ...targetParams, tgt: param.value('The minions. Without it nothing is cleared.').default(null) };

/** The minions whose data is to go, a few at a time. False, as in Salt, without a target. */
async function clear(
  args: Parameters<typeof resolve>[0],
  context: RunnerContext,
  each: (id: string) => Promise<unknown>,
): Promise<boolean> {
  if (args.tgt === null) return false;
  const ids = resolve(args, context);
  while (ids.length > 0) await Promise.all(ids.splice(0, AT_ONCE).map(each));
  return true;
}

type Forget = (id: string, context: RunnerContext) => Write;

const grains: Forget = (id, { records }) => records.grains.delete(id);
const pillar: Forget = (id, { records, roster }) => records.pillar.put(id, { secrets: roster.secretsOf([id]).list() });
const mine: Forget = (id, { records }) => records.mine.delete(id);

function clearing(doc: string, ...parts: Forget[]): Runner {
  return defineRunner({
    doc,
    params: clearParams,
    run: (args, context) =>
      clear(args, context, async (id) => {
        await context.records.store.commit(parts.map((forget) => forget(id, context)));
        await context.roster.reload(id);
      }),
  });
}

export async function mineOf(ids: string[], context: RunnerContext): Promise<Dict> {
  const rows = await context.mine.read(ids);
  return new Dict(ids.map((id) => [id, new Dict(rows.get(id)?.map(({ name, value }) => [name, value]))]));
}

export const cacheRunners = {
  'cache.mine': defineRunner({
    doc: 'All that minions have published.',
    params: targetParams,
    run: (args, context) => mineOf(resolve(args, context), context),
  }),
  'cache.clear_grains': clearing('Forgets the grains that minions are targeted by.', grains),
  'cache.clear_pillar': clearing('Forgets the pillar that minions are targeted by.', pillar),
  'cache.clear_mine': clearing('Removes all that minions have published.', mine),
  'cache.clear_all': clearing('Forgets grains, pillar and mine.', grains, pillar, mine),
  'cache.clear_mine_func': defineRunner({
    doc: 'Removes one entry from the mine.',
    params: { ...clearParams, clear_mine_func_flag: param.text('Its name.').alias('clear_mine_func') },
    run(args, context) {
      const change: MineChange = { put: [], remove: [args.clear_mine_func_flag] };
      return clear(args, context, (id) => context.mine.change(id, change));
    },
  }),
};
