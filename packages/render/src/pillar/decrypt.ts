import type { Context } from '@brine/sdk';
import { Dict, isDict, str, traverse, truthy, type Value } from '@brine/value';
import { decryptData } from '../decrypt/data.ts';
import { RenderError } from '../errors.ts';
import { noteOutside } from '../outside.ts';

/** The option is a mapping of paths to renderers, or a list of paths and such mappings. */
function configuredPaths(option: Value): [Value, Value][] {
  if (Array.isArray(option)) return option.flatMap(configuredPaths);
  return isDict(option) ? [...option] : truthy(option) ? [[option, null]] : [];
}

/** Decrypts, in place, the parts of a finished pillar that `decrypt_pillar` names. */
export async function decryptConfiguredPaths(context: Context, pillar: Dict): Promise<void> {
  const delimiter = context.options.decrypt_pillar_delimiter;
  const allowed = context.options.decrypt_pillar_renderers;
  for (const [path, named] of configuredPaths(context.options.decrypt_pillar)) {
    const renderer = truthy(named) ? str(named) : context.options.decrypt_pillar_default || 'gpg';
    const steps = str(path).split(delimiter);
    const value = traverse(pillar, steps);
    if (value === undefined) continue;
    if (!allowed.includes(renderer)) {
      throw new RenderError(`decrypt_pillar uses '${renderer}', which decrypt_pillar_renderers does not list`);
    }
    noteOutside(context, renderer);
    const clear = await decryptData(context, value, renderer, () => `decrypt_pillar '${str(path)}'`);
    const last = steps.pop() ?? '';
    const parent = traverse(pillar, steps);
    if (clear !== value && parent instanceof Dict) parent.set(last, clear);
  }
}
