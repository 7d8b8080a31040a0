import type { Call } from '@brine/cache';
import type { AdminApi, Result } from '@brine/protocol/admin';
import { Refusal } from '@brine/runtime';
import { ArgumentError, bindArguments, describe, manifestEntry, param } from '@brine/sdk';
import { Dict, didYouMean, isDict, type Plain, str, toValue, type Value } from '@brine/value';
import type { Services } from '../../services.ts';
import { bankRunners } from './banks.ts';
import { cacheRunners } from './cache.ts';
import { describeCustom, mayBeCustom, runCustom, syncRunners } from './custom.ts';
import {
  type ActingContext,
  type ActingRunner,
  defineActingRunner,
  type PreparedCall,
  StoredResult,
} from './define.ts';
import { driftRunners } from './drift.ts';
import { fileserverRunners } from './fileserver.ts';
import { inspectionRunners } from './inspect.ts';
import { jobRunners } from './jobs.ts';
import { manageRunners } from './manage.ts';
import { mineRunners } from './mine.ts';
import { orchestrationRunners } from './orchestration.ts';

type Answer = Result<AdminApi, 'runner.run'>;

const RUNNERS: Map<string, ActingRunner> = new Map(
  Object.entries<ActingRunner>({
    ...orchestrationRunners,
    ...jobRunners,
    ...manageRunners,
    ...inspectionRunners,
    ...fileserverRunners,
    ...driftRunners,
    ...mineRunners,
    ...cacheRunners,
    ...bankRunners,
    ...syncRunners,
    'doc.runner': defineActingRunner({
      acts: false,
      doc: 'Describes the runners.',
      params: { prefix: param.text('Only those whose name starts with this.').default('') },
      async run({ prefix }, context) {
        const builtIn = Array.from(RUNNERS, ([name, runner]): [string, string] => [name, describe(runner)]);
        return new Dict(
          [...builtIn, ...(await describeCustom(context))].filter(([name]) => str(name).startsWith(prefix)),
        );
      },
    }),
  }),
);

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
  { fun, args, kwargs }: Call,
  saltenv: string | undefined,
): (context: ActingContext) => Plain | Promise<Plain> {
  const runner = RUNNERS.get(fun);
  if (!runner) throw new Refusal('unknown-function', `'${fun}' is not available.${didYouMean(fun, RUNNERS.keys())}`);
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

/** Throws at once if there is no such runner or the arguments do not fit. `saltenv` is for one that is given none. */
export function prepareRunner(call: Call, services: Services, saltenv?: string): PreparedCall {
  const builtIn = RUNNERS.get(call.fun);
  const perform = mayBeCustom(call.fun, services)
    ? (context: ActingContext) => runCustom(call, context, builtIn && (() => bindBuiltIn(call, saltenv)(context)))
    : bindBuiltIn(call, saltenv);
  return {
    acts: !builtIn || builtIn.acts === true,
    declared: (builtIn && manifestEntry(builtIn)) ?? {},
    forwarded: builtIn?.forwards?.(bindArguments(call.fun, builtIn.params, call.args, call.kwargs).args),
    async run(run) {
      const reply = { retcode: 0 };
      const value = toValue(await perform({ ...services, reply, run }));
      const stored: Answer['stored'] = [];
      extract(value, [], stored);
      return { value, stored, ...reply };
    },
  };
}
