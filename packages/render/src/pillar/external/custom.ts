import { ArgumentError, bindArguments, type Context, type ExecutionModule } from '@brine/sdk';
import { Dict, isDict, toValue, truthy, typeName } from '@brine/value';
import { RenderError } from '../../errors.ts';
import { noteReach } from '../../outside.ts';
import type { ExternalSource } from './source.ts';

/** The `ext_pillar(minion_id, pillar, ...)` of a file in `_pillar`. */
export async function customSource(context: Context, name: string): Promise<ExternalSource | undefined> {
  if (context.extensions.names('pillar').includes(name)) noteReach(context, 'py');
  const module = await context.extensions.module('pillar', name, context);
  return module && sourceOf(name, module);
}

/** The same from Salt's library. */
export async function librarySource(context: Context, name: string): Promise<ExternalSource | undefined> {
  if (context.options.salt_python) noteReach(context, `ext_pillar ${name}`);
  const module = await context.extensions.library('pillar', name, context);
  return module && sourceOf(name, module);
}

function sourceOf(name: string, module: ExecutionModule): ExternalSource {
  return async (own, settings) => {
    const member = module.functions.ext_pillar;
    if (!member) throw new RenderError(module.unavailable?.(own) ?? 'its file has no function ext_pillar');
    const positional = [own.id, await own.pillar(), ...(isDict(settings) ? [] : [settings].flat())];
    const { args, unknown } = bindArguments(name, member.params, positional, isDict(settings) ? settings : new Dict());
    if (unknown.length > 0) throw new ArgumentError(unknown.join(' '));
    const data = toValue((await member.run(args, own)) ?? null);
    if (isDict(data)) return data;
    if (truthy(data)) throw new RenderError(`it must return a mapping, not a value of type ${typeName(data)}`);
    return new Dict();
  };
}
