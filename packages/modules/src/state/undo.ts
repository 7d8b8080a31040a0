import { type Context, defineFunction, NO_RECORD_RETCODE, param } from '@brine/sdk';
import { type Dict, dict, isDict, messageOf, str } from '@brine/value';
import { isWithin } from '../shared/fs/paths.ts';
import { linkDestination } from '../shared/fs/write.ts';
import { waitsForLock } from './lock-request.ts';
import { refuseIfLocked } from './locks.ts';
import { queue, test } from './params.ts';
import { RETCODE } from './session.ts';

function hasPutBackConfig({ opts }: Context, results: Dict): boolean {
  const folder = linkDestination(str(opts.get('config_dir') ?? ''));
  const done = [...results.values()].filter(isDict).filter((step) => step.get('result') === true);
  return done.map((step) => str(step.get('name') ?? '')).some((name) => name[0] === '/' && isWithin(folder, name));
}

async function warnOfLock(context: Context, results: Dict): Promise<void> {
  const lock = await refuseIfLocked(context).catch(messageOf);
  if (!lock) return;
  const step = { name: 'lock', result: true, comment: 'The undo would be refused', changes: {}, warnings: [lock] };
  const place = { __run_num__: results.size, __id__: 'lock', __sls__: null };
  results.set('undo_|-lock_|-lock_|-locked', dict({ ...step, ...place }));
}

export const undo = defineFunction({
  doc: 'Put back the files, services and firewall rules that the state run of a job changed.',
  outputter: 'highstate',
  locksStates: true,
  params: {
    jid: param.text('The job.'),
    test,
    queue,
    force_firewall: param.flag('Put back the firewall even if it has changed again since.').default(false),
    restart_minion: param
      .flag('Restart the minion, as `minion.restart` does, if a file of its configuration is put back.')
      .default(false),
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
        `ERROR: This minion has no record of job ${args.jid}. It ran no states here, or was a dry run or an undo, or its ` +
        'record could not be written (see the log), or is past undo_keep_seconds or undo_max_bytes.'
      );
    }
    const { results, succeeded } = await undoRun(context, run, options);
    if (args.restart_minion && hasPutBackConfig(context, results)) {
      // Not by `config.get`, which would wait for the pillar of a master that is out of reach.
      const command = context.opts.get('minion_restart_command') ?? null;
      await (await import('../minion/restart.ts')).restart(context, command);
    }
    if (options.test) await warnOfLock(context, results);
    context.job.retcode = succeeded ? 0 : RETCODE.stateFailed;
    return results;
  },
});
