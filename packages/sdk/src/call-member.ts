import { Dict, toValue, type Value } from '@brine/value';
import { bindArguments } from './bind.ts';
import type { Context } from './context.ts';
import type { ExecutionModule } from './define.ts';
import { ArgumentError, ExecutionError } from './errors.ts';

/** Calls a function of a module that is in no registry, such as a returner or an sdb driver of Salt's. */
export async function callMember(
  module: ExecutionModule,
  name: string,
  positional: Value[],
  context: Context,
  keywords = new Dict(),
): Promise<Value> {
  const member = module.functions[name];
  if (!member) throw new ExecutionError(module.unavailable?.(context) ?? `its file has no function ${name}`);
  const { args, unknown } = bindArguments(name, member.params, positional, keywords);
  if (unknown.length > 0) throw new ArgumentError(unknown.join(' '));
  return toValue((await member.run(args, context)) ?? null);
}
