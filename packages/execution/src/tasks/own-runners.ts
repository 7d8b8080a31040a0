import {
  ArgumentError,
  bindArguments,
  type Context,
  describe,
  type ExecutionFunction,
  type FunctionCall,
  UnknownFunctionError,
} from '@brine/sdk';
import { Dict, dict, toValue } from '@brine/value';
import { createRegistry, withExtensions } from '../registry.ts';
import { ownMembers } from './own-members.ts';

/** Gives `value` and `outputter` or, if `_runners` has no such function, the reason as `missing`. */
export async function runOwnRunner(context: Context, { fun, args, kwargs }: FunctionCall): Promise<Dict> {
  const member = await withExtensions(createRegistry<ExecutionFunction>({}), 'runners', () => context)
    .resolve(fun, context)
    .catch((error: unknown) => {
      if (error instanceof UnknownFunctionError) return error.message;
      throw error;
    });
  if (typeof member === 'string') return dict({ missing: member });
  const bound = bindArguments(fun, member.params, args, kwargs);
  if (bound.unknown.length > 0) throw new ArgumentError(bound.unknown.join(' '));
  context.secrets.addNamed(kwargs);
  return dict({ value: toValue((await member.run(bound.args, context)) ?? null), outputter: member.outputter });
}

export const describeOwnRunners = async (context: Context): Promise<Dict> =>
  new Dict((await ownMembers(context, 'runners')).map(([name, member]) => [name, describe(member)]));
