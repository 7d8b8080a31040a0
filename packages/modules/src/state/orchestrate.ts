import { defineFunction } from '@brine/sdk';
import { Dict } from '@brine/value';
import { exclude, mods, sourceParams, test } from './params.ts';

const { saltenv, pillar, pillarenv } = sourceParams;

export const orchestrate = defineFunction({
  doc: 'Runs SLS files on this machine, and gives the results in the shape of the runner `state.orchestrate`.',
  compilesStates: true,
  outputter: 'highstate',
  params: { mods, saltenv, test, exclude, pillar, pillarenv },
  async run(args, context) {
    const results = await context.call('state.sls', [], args);
    return { data: new Dict([[context.id, results]]), outputter: 'highstate', retcode: context.job.retcode };
  },
});
