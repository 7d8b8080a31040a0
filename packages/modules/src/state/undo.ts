import { defineFunction, NO_RECORD_RETCODE, param } from '@brine/sdk';
import { waitsForLock } from './lock-request.ts';
import { refuseIfLocked } from './locks.ts';
import { queue, test } from './params.ts';
import { RETCODE } from './session.ts';

export const undo = defineFunction({
  doc: 'Put back the files, services and firewall rules that the state run of a job changed.',
  outputter: 'highstate',
  locksStates: true,
  params: {
    jid: param.text('The job.'),
    test,
    queue,
    force_firewall: param.flag('Put back the firewall even if it has changed again since.').default(false),
  },
  async run(args, context) {
    await context.agent.lockStateRun(waitsForLock(args, context.opts));
    const { findRun, undoRun } = await import('../undo/undo.ts');
    const options = { test: args.test ?? context.options.test, forceFirewall: args.force_firewall };
    // A run that has cut the minion off is reverted whatever else holds.
    if (!options.test && (await context.agent.jobUser?.()) !== 'revert_in') await refuseIfLocked(context);
    const run = findRun(context, args.jid);
    if (run === undefined) {
      context.job.retcode = NO_RECORD_RETCODE;
      return (
        `ERROR: This minion has no record of job ${args.jid}. It ran no states here or was a dry run, or its record ` +
        'could not be written (see the log), or is past undo_keep_seconds or undo_max_bytes.'
      );
    }
    const { results, succeeded } = await undoRun(context, run, options);
    context.job.retcode = succeeded ? 0 : RETCODE.stateFailed;
    return results;
  },
});
