import { Refusal } from '@brine/runtime';
import { ArgumentError, bindArguments, manifestEntry } from '@brine/sdk';
import { didYouMean, toValue } from '@brine/value';
import type { MinionLinks } from '../../fleet/links.ts';
import type { Roster } from '../../fleet/roster.ts';
import { defineRunner, type Runners } from '../runners/define.ts';
import type { PrepareCall } from '../runs/origin.ts';
import { type ApprovalParts, approvalFunctions } from './approvals.ts';
import { maskOptions } from './config.ts';
import { keyFunctions } from './keys.ts';

interface WheelParts extends ApprovalParts {
  roster: Pick<Roster, 'ids' | 'get'>;
  links: Pick<MinionLinks, 'whoIsUp'>;
}

export function wheelFunctions(parts: WheelParts): Runners {
  const { config, roster, links } = parts;
  return {
    ...keyFunctions(parts),
    ...approvalFunctions(parts),
    'minions.connected': defineRunner({
      doc: 'The minions that are connected.',
      params: {},
      run: () => links.whoIsUp(roster.ids()),
    }),
    'config.values': defineRunner({
      doc: "The master's options, with secrets masked.",
      params: {},
      run: () => maskOptions(config.opts),
    }),
  };
}

/** Salt's wheel functions administer the master itself. One that is missing, or is called wrongly, fails when it is run. */
export function wheelTable(parts: WheelParts): PrepareCall {
  const functions = new Map(Object.entries(wheelFunctions(parts)));
  return ({ fun, args, kwargs }) => {
    const wheel = functions.get(fun);
    return {
      acts: wheel?.acts === true,
      declared: (wheel && manifestEntry(wheel)) ?? {},
      async run(run, limits) {
        if (!wheel)
          throw new Refusal('unknown-function', `'${fun}' is not available.${didYouMean(fun, functions.keys())}`);
        const bound = bindArguments(fun, wheel.params, args, kwargs);
        if (bound.unknown.length > 0) throw new ArgumentError(bound.unknown.join(' '));
        return {
          value: toValue(await wheel.run(bound.args, { run, limits, reply: { retcode: 0 } })),
          retcode: 0,
          stored: [],
        };
      },
    };
  };
}
