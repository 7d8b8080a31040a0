import type { StatusReport } from '@brine/protocol/admin';
import { param } from '@brine/sdk';
import { mineQueryParams, queryOf, shapeAnswer } from '@brine/sdk/mine-query';
import { Dict, dict, type Value } from '@brine/value';
import type { Mine } from '../../content/mine/mine.ts';
import type { Roster } from '../../fleet/roster.ts';
import { whyNoResult } from '../../jobs/gather.ts';
import type { JobClient } from '../runs/job-client.ts';
import { defineActingRunner, defineRunner, type Runners, StoredResult } from './define.ts';
import { targetResolver } from './targets.ts';

interface MineRunnerParts {
  roster: Pick<Roster, 'resolve'>;
  mine: Pick<Mine, 'get'>;
  jobClient: Pick<JobClient, 'submit' | 'wait'>;
}

export function mineRunners({ roster, mine, jobClient }: MineRunnerParts): Runners {
  const resolve = targetResolver(roster);

  return {
    'mine.get': defineRunner({
      doc: 'What the minions that match have published under a name, whatever its `allow_tgt`.',
      params: mineQueryParams,
      async run(args, context) {
        const query = queryOf(args);
        const { matched } = roster.resolve(query, context.limits.byPillar);
        return shapeAnswer(await mine.get({ ...query, target: matched, targetType: 'list' }, 'operator'), args);
      },
    }),
    'mine.update': defineActingRunner({
      doc: 'Has minions update their mine, and gives what each answered.',
      params: {
        tgt: mineQueryParams.tgt,
        tgt_type: mineQueryParams.tgt_type,
        clear: param.flag('Remove every other entry.').default(false),
        mine_functions: param.value('Functions to run in place of the configured ones.').default(null),
      },
      async run({ tgt, tgt_type, ...keywords }, context) {
        const ids = resolve({ tgt, tgt_type }, context);
        if (ids.length === 0) return new Dict();
        const call = { fun: 'mine.update', args: [], kwargs: dict(keywords) };
        const jid = await jobClient.submit({ target: tgt, targetType: tgt_type, call }, ids, context.run);
        const reports = await jobClient.wait(jid, context.run.signal);
        const answerOf = (report: StatusReport): Value =>
          report.state === 'returned'
            ? new StoredResult({ jid, id: report.id, chunks: report.chunks ?? 1 })
            : whyNoResult(report);
        context.reply.retcode = Number(reports.some(({ retcode }) => retcode !== 0));
        return new Dict(reports.map((report) => [report.id, answerOf(report)]));
      },
    }),
  };
}
