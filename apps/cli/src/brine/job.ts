import {
  COMMON_FLAGS,
  configRequest,
  OUTPUT_FLAGS,
  outputOverrides,
  Printer,
  readCommandLine,
  UsageError,
} from '@brine/command';
import { describeRollout, showJob } from '@brine/command/jobs';
import { connectToMaster, JobWatch } from '@brine/command/master';
import { loadMasterConfig } from '@brine/config';
import { EAUTH_FLAGS, readCredentials } from '../eauth.ts';

const ACTIONS = ['follow', 'status', 'pause', 'resume', 'abort', 'kill'] as const;
const STEERED = {
  pause: 'is paused. The minions whose turn it is will finish it.',
  resume: 'goes on.',
  abort: 'starts on no further minion. Those whose turn it is will finish it.',
};
const FLAGS = {
  static: { names: '-s --static', doc: 'Print all results together at the end.' },
  ...EAUTH_FLAGS,
  ...OUTPUT_FLAGS,
  config_dir: COMMON_FLAGS.config_dir,
  help: COMMON_FLAGS.help,
} as const;

export async function job(words: string[]): Promise<number> {
  const { given, positionals } = readCommandLine(
    { name: 'brine job', usage: `${ACTIONS.join('|')} JID [options]`, flags: FLAGS },
    words,
  );
  const [word, jid = ''] = positionals;
  const action = ACTIONS.find((one) => one === word);
  if (!action) throw new UsageError(`Say 'job ACTION JID', with one of: ${ACTIONS.join(', ')}`);
  if (!/^\d{20}$/.test(jid)) throw new UsageError(`A job id has 20 digits, and '${jid}' does not`);
  const config = await loadMasterConfig(configRequest(given, outputOverrides(given)));
  const printer = new Printer(given, config);
  const credentials = await readCredentials(given, config);
  if (action === 'follow') {
    const watch = new JobWatch(config, credentials);
    await watch.attach(jid);
    return showJob(watch, printer, { static: given.static });
  }
  const { master } = await connectToMaster(config, {}, credentials);
  if (action === 'kill') {
    const { killed, cancelled } = await master.ask('job.kill', { jid });
    await printer.answer(
      `Job ${jid}: killed on ${killed} minions, and cancelled for ${cancelled} that had not started.`,
      { jid, killed, cancelled },
    );
  } else if (action === 'status') {
    const rollout = await master.ask('job.rollout', { jid });
    if (!rollout) throw new UsageError(`Job ${jid} has no waves, checks or hooks. See 'salt-run jobs.status ${jid}'.`);
    await printer.answer(describeRollout(jid, rollout).join('\n'), { jid, ...rollout });
  } else {
    await master.ask('job.steer', { jid, action });
    await printer.answer(`Job ${jid} ${STEERED[action]}`, { jid, action });
  }
  return 0;
}
