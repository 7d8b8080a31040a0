import {
  COMMON_FLAGS,
  configRequest,
  OUTPUT_FLAGS,
  outputOverrides,
  Printer,
  readCommandLine,
  UsageError,
} from '@brine/command';
import { showJob } from '@brine/command/jobs';
import { connectToMaster, JobWatch } from '@brine/command/master';
import { loadMasterConfig } from '@brine/config';

const FLAGS = {
  static: { names: '-s --static', doc: 'Print all results together at the end.' },
  ...OUTPUT_FLAGS,
  config_dir: COMMON_FLAGS.config_dir,
  help: COMMON_FLAGS.help,
} as const;

export async function job(words: string[]): Promise<number> {
  const { given, positionals } = readCommandLine(
    { name: 'brine job', usage: 'follow|kill JID [options]', flags: FLAGS },
    words,
  );
  const [action, jid = ''] = positionals;
  if (action !== 'follow' && action !== 'kill') throw new UsageError("Say 'job follow JID' or 'job kill JID'");
  if (!/^\d{20}$/.test(jid)) throw new UsageError(`A job id has 20 digits, and '${jid}' does not`);
  const config = await loadMasterConfig(configRequest(given, outputOverrides(given)));
  const printer = new Printer(given, config);
  if (action === 'kill') {
    const { killed, cancelled } = await (await connectToMaster(config)).master.ask('job.kill', { jid });
    await printer.answer(
      `Job ${jid}: killed on ${killed} minions, and cancelled for ${cancelled} that had not started.`,
      { jid, killed, cancelled },
    );
    return 0;
  }
  const watch = new JobWatch(config);
  await watch.attach(jid);
  return showJob(watch, printer, { static: given.static });
}
