import type { Call, JobSpec } from '@brine/cache';
import type { ROLLOUT_FLAGS } from '@brine/command';
import { stepCalls } from '@brine/protocol/admin';
import type { Views } from '@brine/protocol/views';
import { quoteWord } from '@brine/runtime';
import { maskCall, noteCall } from '@brine/sdk';
import { str, type Value } from '@brine/value';
import { parseArguments } from '@brine/value/arguments';
import { dumpJson } from '@brine/value/json';
import { textOf } from './fields.ts';
import { argumentsOf } from './jobs.ts';
import type { Query } from './query.ts';
import type { Viewer } from './viewer.ts';

type Spread = Partial<Record<keyof typeof ROLLOUT_FLAGS, string | number | boolean | undefined>>;

/** As `--check` takes it. */
function lineOf({ fun, args, kwargs }: Call): string {
  const word = (value: Value): string =>
    typeof value === 'string' && parseArguments([value]).args[0] === value ? value : dumpJson(value, { fallback: str });
  const words = [...args.map(word), ...Array.from(kwargs, ([name, value]) => `${str(name)}=${word(value)}`)];
  return [fun, ...words.map((text) => quoteWord(text, { bareEquals: true }))].join(' ');
}

/** The fields of a request that would spread a job as this one was. Shares have become counts by now. */
function spreadOf({ batch, rollout, targets }: JobSpec, show: (call: Call) => string): Spread {
  const { waves = [], soakSeconds, pause, check, drain, restore, undo, reboots, rebootSeconds } = rollout ?? {};
  const time = (seconds: number | undefined): string | undefined => (seconds === undefined ? undefined : `${seconds}s`);
  // The last wave is whatever is left.
  const sizes = (waves.length === 1 && (pause || soakSeconds) ? waves : waves.slice(0, -1)).join();
  return {
    batch: sizes && batch?.size === targets.length ? undefined : batch?.size,
    batch_wait: batch?.waitSeconds || undefined,
    max_failures: batch?.maxFailures,
    waves: sizes,
    soak: time(soakSeconds || undefined),
    pause,
    check: check && show(check.call),
    check_retries: check?.retries,
    check_interval: time(check?.intervalSeconds),
    drain: drain && show(drain),
    restore: restore && show(restore),
    undo,
    reboots,
    reboot_timeout: time(rebootSeconds),
  };
}

/** What it takes to ask for a job once more, with the care that it was first asked for. */
export async function again(query: Query, viewer: Viewer): Promise<Views['again']> {
  const { roster, specs } = viewer.context;
  const jid = query.jid();
  await viewer.checkSeesJob(jid);
  const { spec, summary, targets } = await specs.get(jid);
  const ids = [...targets.keys()];
  const steps = stepCalls(spec.rollout);
  const given = steps.map(({ args, kwargs }) => [args, kwargs]);
  const secrets = await roster.secretsToMask(given, steps.length > 0 ? ids : []);
  const traits = roster.traitsOn(ids);
  for (const call of [...spec.calls, ...steps]) noteCall(call, secrets, traits);
  const spread = Object.entries(spreadOf(spec, (call) => lineOf(maskCall(call, secrets, traits))));
  const { target, targetType, calls } = summary;
  return {
    target: Array.isArray(target) && targetType === 'list' ? target.map(str) : textOf(target, ','),
    targetType,
    fun: calls.map((call) => call.fun).join(),
    arguments: calls.flatMap(argumentsOf),
    spread: Object.fromEntries(
      spread.filter(([, value]) => value || value === 0).map(([name, value]) => [name, String(value)]),
    ),
  };
}
