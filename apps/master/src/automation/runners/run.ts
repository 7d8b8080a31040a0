import type { Call } from '@brine/cache';
import type { AdminApi, Result } from '@brine/protocol/admin';
import { Refusal } from '@brine/runtime';
import { ArgumentError, bindArguments, describe, manifestEntry, param } from '@brine/sdk';
import { Dict, didYouMean, isDict, type Plain, str, toValue, type Value } from '@brine/value';
import type { PrepareCall } from '../runs/origin.ts';
import { type CustomRunnerParts, describeCustom, mayBeCustom, runCustom } from './custom.ts';
import { defineRunner, type Runner, type RunnerContext, type Runners, StoredResult } from './define.ts';

type Answer = Result<AdminApi, 'runner.run'>;

/** Takes the stored results out of an answer, and notes where each belongs. */
function extract(value: Value, path: Value[], stored: Answer['stored']): void {
  if (!isDict(value)) return;
  for (const [key, item] of value) {
    if (item instanceof StoredResult) {
      stored.push({ path: [...path, key], ...item.place });
      value.set(key, 'VALUE_TRIMMED');
    } else extract(item, [...path, key], stored);
  }
}

function bindBuiltIn(
  runners: ReadonlyMap<string, Runner>,
  { fun, args, kwargs }: Call,
  saltenv: string | undefined,
): (context: RunnerContext) => Plain | Promise<Plain> {
  const runner = runners.get(fun);
  if (!runner) throw new Refusal('unknown-function', `'${fun}' is not available.${didYouMean(fun, runners.keys())}`);
  const inherits = saltenv !== undefined && Object.keys(runner.params).indexOf('saltenv') >= args.length;
  const bound = bindArguments(
    fun,
    runner.params,
    args,
    inherits ? new Dict([['saltenv', saltenv], ...kwargs]) : kwargs,
  );
  if (bound.unknown.length > 0) throw new ArgumentError(bound.unknown.join(' '));
  return (context) => runner.run(bound.args, context);
}

/** What it gives throws at once if there is no such runner or the arguments do not fit. */
export function runnerTable(groups: Runners, custom: CustomRunnerParts): PrepareCall {
  const isDisabled = (fun: string): boolean => custom.config.settings.disable_runners.includes(fun.split('.')[0] ?? '');
  const runners = new Map(Object.entries(groups).filter(([fun]) => !isDisabled(fun)));
  const doc = defineRunner({
    doc: 'Describes the runners.',
    params: { prefix: param.text('Only those whose name starts with this.').default('') },
    async run({ prefix }, context) {
      const builtIn = Array.from(runners, ([name, runner]): [string, string] => [name, describe(runner)]);
      const all = [...builtIn, ...(await describeCustom(custom, context))];
      return new Dict(all.filter(([name]) => str(name).startsWith(prefix)));
    },
  });
  runners.set('doc.runner', doc);

  return (call, saltenv) => {
    if (isDisabled(call.fun))
      throw new Refusal(
        'unknown-function',
        `'${call.fun}' is not available. The option disable_runners lists its module.`,
      );
    const builtIn = runners.get(call.fun);
    const perform = mayBeCustom(call.fun, custom)
      ? (context: RunnerContext) =>
          runCustom(call, custom, context, builtIn && (() => bindBuiltIn(runners, call, saltenv)(context)))
      : bindBuiltIn(runners, call, saltenv);
    return {
      acts: !builtIn || builtIn.acts === true,
      declared: (builtIn && manifestEntry(builtIn)) ?? {},
      forwarded: builtIn?.forwards?.(bindArguments(call.fun, builtIn.params, call.args, call.kwargs).args),
      async run(run, limits) {
        const reply = { retcode: 0 };
        const value = toValue(await perform({ run, limits, reply }));
        const stored: Answer['stored'] = [];
        extract(value, [], stored);
        return { value, stored, ...reply };
      },
    };
  };
}
