import type { StatusReport } from '@brine/protocol/admin';
import { param } from '@brine/sdk';
import { mineQueryParams, queryOf, shapeAnswer } from '@brine/sdk/mine-query';
import { Dict, dict, type Value } from '@brine/value';
import { awaitJob, whyNoResult } from '../../jobs/gather.ts';
import { resolveFor, submitJob } from '../runs/actions.ts';
import { defineActingRunner, defineRunner, StoredResult } from './define.ts';
import { resolve } from './manage.ts';

export const mineRunners = {
  'mine.get': defineRunner({
    doc: 'What the minions that match have published under a name, whatever its `allow_tgt`.',
    params: mineQueryParams,
    async run(args, context) {
      const query = queryOf(args);
      const { matched } = resolveFor(query, context);
      return shapeAnswer(await context.mine.get({ ...query, target: matched, targetType: 'list' }), args);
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
      const jid = await submitJob({ target: tgt, targetType: tgt_type, call }, ids, context.run, context);
      const reports = await awaitJob(jid, context, context.run.signal);
      const answerOf = (report: StatusReport): Value =>
        report.state === 'returned'
          ? new StoredResult({ jid, id: report.id, chunks: report.chunks ?? 1 })
          : whyNoResult(report);
      context.reply.retcode = Number(reports.some(({ retcode }) => retcode !== 0));
      return new Dict(reports.map((report) => [report.id, answerOf(report)]));
    },
  }),
};
