import {
  CALL_FLAGS,
  COMMON_FLAGS,
  COMPOUND_FLAG,
  complain,
  configRequest,
  durationFlag,
  type Given,
  numberFlag,
  OUTPUT_FLAGS,
  outputOverrides,
  Printer,
  RETURN_FLAGS,
  ROLLOUT_FLAGS,
  readCalls,
  readFlags,
  readReturning,
  readRollout,
  readTarget,
  runCommand,
  TARGET_FLAGS,
  type TargetChoice,
  UsageError,
} from '@brine/command';
import { reportNoMatch, showJob } from '@brine/command/jobs';
import { connectToMaster, JobWatch } from '@brine/command/master';
import { loadMasterConfig, type MasterConfig } from '@brine/config';
import type { Submission } from '@brine/protocol/admin';
import { EAUTH_FLAGS, readCredentials } from './eauth.ts';

const DEFAULT_SAFE_SIZE = '8';
const FLAGS = {
  timeout: { names: '-t --timeout SECONDS', doc: 'How long to wait for a minion whose link breaks during the job.' },
  static: { names: '-s --static', doc: 'Print all results together at the end.' },
  async: { names: '--async', doc: 'Print the job id and exit.' },
  queue_for: { names: '--queue-for TIME', doc: 'Hold the job for offline minions, for a time such as 2h.' },
  follow: { names: '--follow', doc: 'Show the output of commands as it comes, on standard error.' },
  ...ROLLOUT_FLAGS,
  batch_safe_limit: { names: '--batch-safe-limit COUNT', doc: 'Run in batches if the target has this many minions.' },
  batch_safe_size: {
    names: '--batch-safe-size SIZE',
    doc: `The size of those batches. Default: ${DEFAULT_SAFE_SIZE}.`,
  },
  subset: { names: '--subset COUNT', doc: 'Run on this many of the online targets, chosen at random.' },
  verbose: { names: '-v --verbose', doc: 'Print the job id first.' },
  show_jid: { names: '--show-jid', doc: 'The same, in one line.' },
  hide_timeout: { names: '--hide-timeout', doc: 'Leave out the minions that did not return.' },
  cli_summary: { names: '--summary', doc: 'End with the numbers of minions that returned and failed.' },
  progress: { names: '-p --progress', doc: 'No effect: a terminal always shows progress.' },
  preview_target: { names: '--preview-target', doc: 'Only show the minions that the target matches.' },
  args_separator: {
    names: '--args-separator TEXT',
    doc: "What separates several functions' arguments. Default: a comma.",
  },
  ...EAUTH_FLAGS,
  ...TARGET_FLAGS,
  ...COMPOUND_FLAG,
  ...CALL_FLAGS,
  ...RETURN_FLAGS,
  ...OUTPUT_FLAGS,
  ...COMMON_FLAGS,
} as const;
type SaltFlags = Given<typeof FLAGS>;

function positive(name: string, text: string | undefined): number | undefined {
  if (text === undefined || /^[1-9]\d*$/.test(text)) return numberFlag(name, text);
  throw new UsageError(`${name} must be a whole number above 0, not '${text}'`);
}

async function resolveTarget(config: MasterConfig, target: TargetChoice): Promise<string[]> {
  return (await connectToMaster(config)).master.ask('target.resolve', target);
}

async function readSpread(
  given: SaltFlags,
  config: MasterConfig,
  target: TargetChoice,
): Promise<Pick<Submission, 'batch' | 'rollout'>> {
  const safeLimit = numberFlag('--batch-safe-limit', given.batch_safe_limit);
  if (given.batch || !safeLimit) return readRollout(given, config);
  if ((await resolveTarget(config, target)).length >= safeLimit)
    return readRollout({ ...given, batch: given.batch_safe_size ?? DEFAULT_SAFE_SIZE }, config);
  return readRollout({ ...given, max_failures: given.waves && given.max_failures }, config);
}

async function main(): Promise<number> {
  const { given, positionals } = readFlags({
    name: 'salt',
    usage: "[options] '<target>' <function> [arguments]",
    flags: FLAGS,
  });
  const config = await loadMasterConfig(
    configRequest(given, { ...outputOverrides(given), timeout: numberFlag('--timeout', given.timeout) }),
  );
  const { settings } = config;
  const [targetText, ...words] = given.doc && positionals.length < 2 ? ['*', ...positionals] : positionals;
  const target = readTarget(targetText, given);
  if (given.preview_target) {
    await new Printer(given, config).print(await resolveTarget(config, target));
    return 0;
  }
  const calls = readCalls(given.doc ? ['sys.doc', ...words] : words, given, given.args_separator ?? ',');
  const printer = new Printer(given, config, calls[0].kwargs);
  const { batch, rollout } = await readSpread(given, config, target);

  const watch = new JobWatch(config, await readCredentials(given, config));
  const submission: Submission = {
    ...target,
    calls,
    batch,
    rollout,
    graceSeconds: settings.timeout,
    queueSeconds: durationFlag('--queue-for', given.queue_for),
    subset: given.doc ? 1 : positive('--subset', given.subset),
    follow: given.follow,
    returning: readReturning(given),
    sudoUser: process.env.SUDO_USER,
    watch: !given.async,
  };
  const job = await watch.submit(submission).catch((error) => reportNoMatch(error, printer));
  if (typeof job === 'number') return job;
  const { jid, unknown } = job;
  for (const id of unknown) complain(`${id}: there is no accepted key with this id`);
  if (given.async) {
    await printer.answer(`Executed command with job ID: ${jid}`, { jid });
    return 0;
  }
  if (given.verbose) printer.say(`Executing job with jid ${jid}\n${'-'.repeat(43)}\n\n`);
  else if (given.show_jid || settings.show_jid) printer.say(`jid: ${jid}\n`);
  const code = await showJob(watch, printer, {
    static: given.static,
    docs: calls.length === 1 && calls[0].fun === 'sys.doc',
    batch: batch !== undefined,
    hideMissing: given.hide_timeout,
    summary: given.cli_summary || settings.cli_summary,
    verbose: given.verbose,
  });
  return code || Number(unknown.length > 0);
}

void runCommand('salt', main);
