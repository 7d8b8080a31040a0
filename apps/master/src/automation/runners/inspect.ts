import { setTimeout as sleep } from 'node:timers/promises';
import type { MasterConfig } from '@brine/config';
import { param } from '@brine/sdk';
import { Dict, deepCopy, dict, traverse } from '@brine/value';
import type { PillarService } from '../../content/pillar/pillar.ts';
import type { Roster } from '../../fleet/roster.ts';
import { defineRunner, type Runners } from './define.ts';
import { targetParams, targetResolver } from './targets.ts';

interface InspectionParts {
  config: MasterConfig;
  roster: Pick<Roster, 'get' | 'resolve'>;
  pillar: Pick<PillarService, 'render' | 'forgetRenders'>;
}

export function inspectionRunners({ config, roster, pillar }: InspectionParts): Runners {
  const resolve = targetResolver(roster);

  return {
    'cache.grains': defineRunner({
      doc: 'The grains that the master targets by.',
      params: targetParams,
      run: (args, context) => new Dict(resolve(args, context).map((id) => [id, roster.get(id)?.grains ?? new Dict()])),
    }),
    'cache.pillar': defineRunner({
      doc: 'The pillar that the master targets by.',
      returnsPrivate: true,
      params: targetParams,
      run: (args, context) => new Dict(resolve(args, context).map((id) => [id, roster.get(id)?.pillar ?? new Dict()])),
    }),
    'pillar.show_pillar': defineRunner({
      doc: "Renders a minion's pillar.",
      returnsPrivate: true,
      params: {
        minion: param.text('Its id.').default('*'),
        saltenv: param.text('The state environment.').optional(),
        pillarenv: param.text('The pillar environment.').optional(),
        grains: param.keywords('Grains to assume, over the known ones.'),
      },
      async run({ minion, grains, ...request }) {
        const known = roster.get(minion)?.grains ?? dict({ id: minion });
        return (await pillar.render(minion, new Dict([...known, ...grains]), request)).data;
      },
    }),
    'pillar.show_top': defineRunner({
      doc: 'The pillar top files, merged, as they render for a minion.',
      params: { minion: param.text('Its id.').default('*'), saltenv: param.text('The state environment.').optional() },
      async run({ minion, saltenv }) {
        const grains = roster.get(minion)?.grains ?? dict({ id: minion });
        return (await pillar.render(minion, grains, { saltenv, onlyTop: true })).data;
      },
    }),
    'pillar.clear_pillar_cache': defineRunner({
      doc: "Drops the pillars that this master keeps in memory. It is never needed after an edit: a kept pillar's files are checked at each use.",
      params: { minion: param.ignored('Those of all minions are dropped.'), kwargs: param.keywords('Without effect.') },
      run() {
        pillar.forgetRenders();
        return {};
      },
    }),
    'match.compound_matches': defineRunner({
      doc: "Under `res`, a minion's id if it matches a compound target by what the master knows of it, and else False.",
      params: { expr: param.text('The target.'), minion_id: param.text('The minion.') },
      run: ({ expr, minion_id }, context) => ({
        res: resolve({ tgt: expr, tgt_type: 'compound' }, context).includes(minion_id) && minion_id,
      }),
    }),
    'test.sleep': defineRunner({
      doc: 'Waits.',
      params: { s_time: param.number('The seconds.').default(10) },
      run: ({ s_time }, { run }) => sleep(1000 * s_time, true, { signal: run.signal }),
    }),
    'config.get': defineRunner({
      doc: "An option of the master's.",
      params: {
        key: param.text('Its name, or a path into it.'),
        default: param.value('What a missing one gives.').default(''),
        delimiter: param.text('What separates the steps of the path.').default(':'),
      },
      run(args) {
        const found = traverse(config.opts, args.key, args.delimiter);
        return found === undefined ? args.default : deepCopy(found);
      },
    }),
    'test.arg': defineRunner({
      doc: 'Gives back its arguments, as they were read.',
      params: { args: param.rest('Any arguments.'), kwargs: param.keywords('Any keywords.') },
      run: (given) => given,
    }),
  };
}
