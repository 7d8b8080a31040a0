import type { RolloutOptions, Submission } from '@brine/protocol/admin';
import { splitWords } from '@brine/sdk/words';
import { type Dict, messageOf, str } from '@brine/value';
import { readCalls } from './calls.ts';
import { durationFlag, type Given, numberFlag, takesValue, UsageError } from './flags.ts';

const CHECK_RETRIES = 5;
const CHECK_INTERVAL_SECONDS = 5;

export const ROLLOUT_FLAGS = {
  batch: {
    names: '-b --batch --batch-size SIZE',
    doc: 'Run on this many minions at a time, or on a share such as 10%.',
  },
  batch_wait: { names: '--batch-wait SECONDS', doc: 'Pause after each minion of a batch before starting the next.' },
  max_failures: { names: '--max-failures COUNT', doc: 'Halt a batch once this many minions have failed.' },
  failhard: { names: '--failhard', doc: 'The same as --max-failures 1.' },
  waves: { names: '--waves SIZES', doc: 'Run in waves, such as 1,10%,50%, and then on the rest.' },
  soak: { names: '--soak TIME', doc: 'Wait this long after each wave, and check its health again.' },
  pause: { names: '--pause', doc: "After each wave, wait for 'brine job resume'." },
  check: { names: '--check CALL', doc: "The health check that each minion must pass, such as 'service.status nginx'." },
  check_retries: {
    names: '--check-retries COUNT',
    doc: `Try a failed check again this often. Default: ${CHECK_RETRIES}.`,
  },
  check_interval: {
    names: '--check-interval TIME',
    doc: `The time between those tries. Default: ${CHECK_INTERVAL_SECONDS}s.`,
  },
  drain: { names: '--drain CALL', doc: 'Run this on each minion before the job.' },
  restore: { names: '--restore CALL', doc: 'Run this on each minion once it is healthy.' },
  undo: { names: '--undo', doc: 'Undo the state run if the rollout fails.' },
  reboots: { names: '--reboots', doc: 'The job reboots the machine: wait until each minion is back.' },
  reboot_timeout: { names: '--reboot-timeout TIME', doc: 'How long a reboot may take. Default: 15m.' },
} as const;

type RolloutFlags = Given<typeof ROLLOUT_FLAGS>;

function readShare(name: string, text: string): { size: number; percent: boolean } {
  const size = numberFlag(name, text.trim().replace(/%$/, ''));
  if (!size) throw new UsageError(`${name} must be above 0`);
  return { size, percent: text.trim().endsWith('%') };
}

function readCount(name: string, text: string | undefined, least: number): number | undefined {
  if (text === undefined || (/^\d{1,9}$/.test(text) && Number(text) >= least)) return numberFlag(name, text);
  throw new UsageError(`${name} must be a whole number${least > 0 ? ' above 0' : ''}, not '${text}'`);
}

/** A function with its arguments, quoted as in a shell. */
function readCall(name: string, text: string | undefined): RolloutOptions['drain'] {
  if (text === undefined) return undefined;
  try {
    const [call] = readCalls(splitWords(text), {});
    if (/^\w+\.\w+$/.test(call.fun)) return call;
  } catch (error) {
    throw new UsageError(`${name} cannot be read: ${messageOf(error)}`, { cause: error });
  }
  throw new UsageError(`${name} must begin with a function, as in 'service.status nginx' or 'cmd.run "curl -f URL"'`);
}

function readOptions(given: RolloutFlags): RolloutOptions | undefined {
  if (!given.waves && (given.soak || given.pause)) throw new UsageError('--soak and --pause need --waves');
  if (!given.check && (given.check_retries || given.check_interval))
    throw new UsageError('--check-retries and --check-interval need --check');
  const call = readCall('--check', given.check);
  const options: RolloutOptions = {
    waves: given.waves?.split(',').map((text) => readShare('Each of --waves', text)),
    soakSeconds: durationFlag('--soak', given.soak),
    pause: given.pause || undefined,
    check: call && {
      call,
      retries: readCount('--check-retries', given.check_retries, 0) ?? CHECK_RETRIES,
      intervalSeconds: durationFlag('--check-interval', given.check_interval) ?? CHECK_INTERVAL_SECONDS,
    },
    drain: readCall('--drain', given.drain),
    restore: readCall('--restore', given.restore),
    undo: given.undo || undefined,
    reboots: given.reboots || undefined,
    rebootSeconds: durationFlag('--reboot-timeout', given.reboot_timeout),
  };
  return Object.values(options).some((value) => value !== undefined) ? options : undefined;
}

/** How a job is to be spread over its targets. */
export function readRollout(
  given: RolloutFlags,
  { settings }: { settings: { failhard: boolean } },
): Pick<Submission, 'batch' | 'rollout'> {
  const rollout = readOptions(given);
  if (given.batch === undefined && !rollout?.waves) {
    if (given.max_failures)
      throw new UsageError('--max-failures needs --batch or --waves: without them every minion starts at once');
    if (!rollout) return {};
  }
  const batch = {
    ...readShare('--batch', given.batch ?? '100%'),
    waitSeconds: numberFlag('--batch-wait', given.batch_wait) ?? 0,
    maxFailures: given.failhard || settings.failhard ? 1 : readCount('--max-failures', given.max_failures, 1),
  };
  return { batch, rollout };
}

/** Whether a field of a request is true. A form has only text. */
export const isSet = (fields: Dict, name: string): boolean => /^(true|yes|on|1)$/i.test(str(fields.get(name) ?? null));

/** The same from a request's fields, which are named as the flags are in a Saltfile. */
export function readRolloutFields(fields: Dict, usualBatch?: string): Pick<Submission, 'batch' | 'rollout'> {
  const given = Object.entries(ROLLOUT_FLAGS).flatMap(([name, flag]) => {
    const value = fields.get(name) ?? '';
    if (!takesValue(flag)) return [[name, isSet(fields, name)]];
    const isNone = value === '' || (name === 'batch' && !usualBatch && !value);
    return isNone ? [] : [[name, name === 'waves' ? [value].flat().map(str).join(',') : str(value)]];
  });
  try {
    const batch = fields.get('waves') ? undefined : usualBatch;
    return readRollout({ batch, ...Object.fromEntries(given) }, { settings: { failhard: false } });
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    throw new UsageError(error.message.replace(/--([a-z-]+)/g, (_, name: string) => `'${name.replaceAll('-', '_')}'`));
  }
}
