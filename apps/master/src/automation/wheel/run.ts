import type { Call } from '@brine/cache';
import { Refusal } from '@brine/runtime';
import { ArgumentError, bindArguments, manifestEntry } from '@brine/sdk';
import { didYouMean, toValue } from '@brine/value';
import type { Services } from '../../services.ts';
import { defineRunner, type PreparedCall, type Runner } from '../runners/define.ts';
import { maskOptions } from './config.ts';
import { keyFunctions } from './keys.ts';

const WHEEL: Map<string, Runner> = new Map(
  Object.entries<Runner>({
    ...keyFunctions,
    'minions.connected': defineRunner({
      doc: 'The minions that are connected.',
      params: {},
      run: (_, { roster, links }) => links.whoIsUp(roster.ids()),
    }),
    'config.values': defineRunner({
      doc: "The master's options, with secrets masked.",
      params: {},
      run: (_, { config }) => maskOptions(config.opts),
    }),
  }),
);

/** Salt's wheel functions administer the master itself. One that is missing, or is called wrongly, fails when it is run. */
export function prepareWheel({ fun, args, kwargs }: Call, services: Services): PreparedCall {
  const wheel = WHEEL.get(fun);
  return {
    acts: wheel?.acts === true,
    declared: (wheel && manifestEntry(wheel)) ?? {},
    async run() {
      if (!wheel) throw new Refusal('unknown-function', `'${fun}' is not available.${didYouMean(fun, WHEEL.keys())}`);
      const bound = bindArguments(fun, wheel.params, args, kwargs);
      if (bound.unknown.length > 0) throw new ArgumentError(bound.unknown.join(' '));
      return {
        value: toValue(await wheel.run(bound.args, { ...services, reply: { retcode: 0 } })),
        retcode: 0,
        stored: [],
      };
    },
  };
}
