import {
  COMMON_FLAGS,
  COMPOUND_FLAG,
  complain,
  configRequest,
  durationFlag,
  type Given,
  OUTPUT_FLAGS,
  outputOverrides,
  Printer,
  readCommandLine,
  readTarget,
  TARGET_FLAGS,
  UsageError,
} from '@brine/command';
import { explain, reportNoMatch } from '@brine/command/jobs';
import { isAtRest, JobWatch, type TargetUpdate } from '@brine/command/master';
import { loadMasterConfig } from '@brine/config';
import { terminalSafe } from '@brine/output';
import { compareText, Dict, dict, isDict, str, type Value } from '@brine/value';
import { EAUTH_FLAGS, readCredentials } from '../eauth.ts';

/** How long a change is held for a minion that is offline, unless the lock ends sooner. */
const HOLD_SECONDS = 86_400;
const SHARED_FLAGS = {
  ...EAUTH_FLAGS,
  ...TARGET_FLAGS,
  ...COMPOUND_FLAG,
  ...OUTPUT_FLAGS,
  config_dir: COMMON_FLAGS.config_dir,
  help: COMMON_FLAGS.help,
} as const;
const UNLOCK_FLAGS = {
  force: { names: '--force', doc: 'Even if another user holds the lock.' },
  ...SHARED_FLAGS,
} as const;
const LOCK_FLAGS = {
  reason: { names: '--reason TEXT', doc: 'What whoever tries a state run is told.' },
  for: { names: '--for TIME', doc: 'For how long, such as 2h. Default: until it is unlocked.' },
  ...UNLOCK_FLAGS,
} as const;

interface Request {
  fun: string;
  kwargs: Dict;
  queueSeconds?: number;
  /** The line for a minion's answer, if it gets one. */
  say(value: Value): string | undefined;
}

function sayLock(lock: Value): string | undefined {
  if (!isDict(lock)) return undefined;
  const field = (name: string): string => str(lock.get(name) ?? 'it is unlocked');
  return `locked by ${field('user')} until ${field('until')}: ${field('reason')}`;
}

function whyNot({ report, value }: TargetUpdate, fun: string): string {
  if (value === undefined) return explain(report);
  const isUnknown = str(value).includes(`'${fun}' is not available`);
  return isUnknown ? 'Locks are not supported here: it is a stock Salt minion, or an older Brine.' : str(value);
}

/** A lock is kept on its minion, so each of these commands is a job. */
async function askMinions(targets: string[], given: Given<typeof SHARED_FLAGS>, request: Request): Promise<number> {
  if (targets.length > 1) throw new UsageError('Name one target, in quotes if it has a * or a space');
  const { fun, kwargs, queueSeconds, say } = request;
  const config = await loadMasterConfig(configRequest(given, outputOverrides(given)));
  const printer = new Printer(given, config);
  const target = readTarget(targets[0], given);
  const watch = new JobWatch(config, await readCredentials(given, config));
  const job = await watch
    .submit({
      ...target,
      calls: [{ fun, args: [], kwargs }],
      graceSeconds: config.settings.timeout,
      queueSeconds,
      sudoUser: process.env.SUDO_USER,
      watch: true,
    })
    .catch((error) => reportNoMatch(error, printer));
  if (typeof job === 'number') return job;

  const ends = new Map<string, TargetUpdate>();
  for await (const batch of watch.news()) {
    for (const update of batch) if (isAtRest(update.report)) ends.set(update.report.id, update);
  }
  const answers = new Dict();
  const lines = [];
  const problems = job.unknown.map((id) => `${id}: there is no accepted key with this id`);
  for (const [id, end] of [...ends].sort(([a], [b]) => compareText(a, b))) {
    const { report, value = null } = end;
    const line = say(value);
    if (report.retcode !== 0) problems.push(`${id}: ${whyNot(end, fun)}`);
    else if (line) {
      answers.set(id, value);
      lines.push(`${id}: ${line}`);
    }
  }
  if (printer.isNamed) await printer.print(answers);
  else if (lines.length > 0) printer.say(`${terminalSafe(lines.join('\n'))}\n`);
  if (problems.length > 0) complain(terminalSafe(problems.join('\n')));
  return Number(problems.length > 0);
}

export function lock(words: string[]): Promise<number> {
  const command = { name: 'brine lock', usage: 'TARGET --reason TEXT [--for TIME] [options]', flags: LOCK_FLAGS };
  const { given, positionals } = readCommandLine(command, words);
  if (!given.reason?.trim()) throw new UsageError('Say why, with --reason TEXT');
  const seconds = durationFlag('--for', given.for);
  if (seconds === 0) throw new UsageError('--for must be above 0');
  return askMinions(positionals, given, {
    fun: 'state.lock',
    kwargs: dict({ reason: given.reason, seconds, force: given.force }),
    queueSeconds: Math.min(seconds ?? HOLD_SECONDS, HOLD_SECONDS),
    say: sayLock,
  });
}

export function unlock(words: string[]): Promise<number> {
  const { given, positionals } = readCommandLine(
    { name: 'brine unlock', usage: 'TARGET [options]', flags: UNLOCK_FLAGS },
    words,
  );
  const kwargs = dict({ force: given.force });
  return askMinions(positionals, given, {
    fun: 'state.unlock',
    kwargs,
    queueSeconds: HOLD_SECONDS,
    say: (value) => (value ? 'unlocked' : 'was not locked'),
  });
}

export function locks(words: string[]): Promise<number> {
  const { given, positionals } = readCommandLine(
    { name: 'brine locks', usage: '[TARGET] [options]', flags: SHARED_FLAGS },
    words,
  );
  return askMinions(positionals.length > 0 ? positionals : ['*'], given, {
    fun: 'state.locked',
    kwargs: new Dict(),
    say: sayLock,
  });
}
