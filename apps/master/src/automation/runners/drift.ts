import { ArgumentError, param } from '@brine/sdk';
import type { DriftParts } from '../drift/report.ts';
import { defineActingRunner, type Runners } from './define.ts';
import { targetParams } from './targets.ts';

export function driftRunners(parts: DriftParts): Runners {
  return {
    'drift.report': defineActingRunner({
      // A fresh dry run is a job of its own in the history.
      acts: false,
      doc: 'Which minions differ from their highstate, with identical differences grouped.',
      params: {
        ...targetParams,
        fresh: param.flag("Do a dry run now, instead of reading each minion's last highstate.").default(false),
        jid: param.text('Read this highstate job instead.').optional(),
        timeout: param.number('The seconds to wait for a fresh run.').default(600),
        max_age: param.number('The seconds after which a stored result counts as no check.').optional(),
      },
      async run({ tgt, tgt_type, fresh, jid, timeout, max_age }, { run, limits, reply }) {
        if (fresh && jid) throw new ArgumentError('drift.report takes fresh or jid, not both');
        const { reportDrift } = await import('../drift/report.ts');
        const target = { target: tgt, targetType: tgt_type };
        const request = { target, fresh, jid, timeoutSeconds: timeout, maxAgeSeconds: max_age };
        const { report, retcode } = await reportDrift(request, { ...parts, run, limits });
        reply.outputter = 'drift';
        reply.retcode = retcode;
        return report;
      },
    }),
  };
}
