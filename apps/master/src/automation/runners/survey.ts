import { type Args, param } from '@brine/sdk';
import { str } from '@brine/value';
import type { JobClient } from '../runs/job-client.ts';
import { defineActingRunner, type Runner, type RunnerContext, type Runners } from './define.ts';

/** A comparison runs on the thread that serves the minions. */
const DIFF_MS = 50;

const params = {
  tgt: param.value('The target.'),
  fun: param.text('The function.'),
  args: param.rest('Its arguments.'),
  tgt_type: param.text('The kind of target.').default('compound'),
  survey_sort: param.choice(['down', 'up'], 'Whether the largest pool comes first or last.').default('down'),
  kwargs: param.keywords('Its keyword arguments.'),
};

type Pool = { pool: string[]; result: string };

export function surveyRunners({ jobClient }: { jobClient: Pick<JobClient, 'run'> }): Runners {
  /** Minions that gave no result are pooled by the reason. */
  async function poolsOf(given: Args<typeof params>, { run, limits }: RunnerContext): Promise<Pool[]> {
    const { tgt, tgt_type, survey_sort, ...call } = given;
    const { answers } = await jobClient.run({ target: tgt, targetType: tgt_type, call }, run, limits);
    const pools = new Map<string, Pool>();
    for (const { id, value } of answers.toSorted((a, b) => (a.id < b.id ? -1 : 1))) {
      const result = str(value);
      if (!pools.has(result)) pools.set(result, { pool: [], result });
      pools.get(result)?.pool.push(id);
    }
    return [...pools.values()].sort((a, b) => (survey_sort === 'up' ? 1 : -1) * (a.pool.length - b.pool.length));
  }

  const survey = (doc: string, show: (pools: Pool[]) => Pool[] | Promise<Pool[]>): Runner =>
    defineActingRunner({
      doc,
      params,
      forwards: ({ fun, args, kwargs }) => ({ fun, args, kwargs }),
      run: async (args, context) => show(await poolsOf(args, context)),
    });

  return {
    'survey.hash': survey('Runs a function, and pools the minions that gave the same result.', (pools) => pools),
    'survey.diff': survey(
      'As `survey.hash`, with a `diff` from the first pool in each of the others.',
      async (pools) => {
        const { createTwoFilesPatch, FILE_HEADERS_ONLY } = await import('diff');
        const [first, ...others] = pools;
        if (!first) return [];
        const options = { context: 0, headerOptions: FILE_HEADERS_ONLY, timeout: DIFF_MS };
        const diffTo = ({ pool, result }: Pool): string =>
          createTwoFilesPatch(
            first.pool[0] ?? '',
            pool[0] ?? '',
            `${first.result}\n`,
            `${result}\n`,
            '',
            '',
            options,
          ) ?? 'The results differ too much to compare';
        return [first, ...others.map((other) => ({ ...other, diff: diffTo(other) }))];
      },
    ),
  };
}
