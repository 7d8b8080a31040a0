import type { Records, Write } from '@brine/cache';
import { type MineChange, param } from '@brine/sdk';
import { Dict } from '@brine/value';
import type { Mine } from '../../content/mine/mine.ts';
import type { Roster } from '../../fleet/roster.ts';
import { defineRunner, type Runner, type RunnerContext, type Runners } from './define.ts';
import { type TargetArgs, targetParams, targetResolver } from './targets.ts';

const AT_ONCE = 32;

const clearParams = { ...targetParams, tgt: param.value('The minions. Without it nothing is cleared.').default(null) };

export async function mineOf(ids: string[], mine: Pick<Mine, 'read'>): Promise<Dict> {
  const rows = await mine.read(ids);
  return new Dict(ids.map((id) => [id, new Dict(rows.get(id)?.map(({ name, value }) => [name, value]))]));
}

type Forget = (id: string) => Write;

interface CacheParts {
  records: Records;
  roster: Pick<Roster, 'resolve' | 'reload' | 'secretsOf'>;
  mine: Pick<Mine, 'read' | 'change'>;
}

export function cacheRunners({ records, roster, mine }: CacheParts): Runners {
  const resolve = targetResolver(roster);

  /** The minions whose data is to go, a few at a time. False, as in Salt, without a target. */
  async function clear(
    args: TargetArgs,
    context: RunnerContext,
    each: (id: string) => Promise<unknown>,
  ): Promise<boolean> {
    if (args.tgt === null) return false;
    const ids = resolve(args, context);
    while (ids.length > 0) await Promise.all(ids.splice(0, AT_ONCE).map(each));
    return true;
  }

  const forgetGrains: Forget = (id) => records.grains.delete(id);
  const forgetPillar: Forget = (id) => records.pillar.put(id, { secrets: roster.secretsOf([id]).list() });
  const forgetMine: Forget = (id) => records.mine.delete(id);

  function clearing(doc: string, ...steps: Forget[]): Runner {
    return defineRunner({
      doc,
      params: clearParams,
      run: (args, context) =>
        clear(args, context, async (id) => {
          await records.store.commit(steps.map((forget) => forget(id)));
          await roster.reload(id);
        }),
    });
  }

  return {
    'cache.mine': defineRunner({
      doc: 'All that minions have published.',
      params: targetParams,
      run: (args, context) => mineOf(resolve(args, context), mine),
    }),
    'cache.clear_grains': clearing('Forgets the grains that minions are targeted by.', forgetGrains),
    'cache.clear_pillar': clearing('Forgets the pillar that minions are targeted by.', forgetPillar),
    'cache.clear_mine': clearing('Removes all that minions have published.', forgetMine),
    'cache.clear_all': clearing('Forgets grains, pillar and mine.', forgetGrains, forgetPillar, forgetMine),
    'cache.clear_mine_func': defineRunner({
      doc: 'Removes one entry from the mine.',
      params: { ...clearParams, clear_mine_func_flag: param.text('Its name.').alias('clear_mine_func') },
      run(args, context) {
        const change: MineChange = { put: [], remove: [args.clear_mine_func_flag] };
        return clear(args, context, (id) => mine.change(id, change));
      },
    }),
  };
}
