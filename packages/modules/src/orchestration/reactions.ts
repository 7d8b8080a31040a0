import { type Fence, RenderError, raiseFence, renderData, splitKeywords } from '@brine/render';
import { bindArguments, type Context, type FunctionCall, type Reaction, type ReactionFile, traitsOf } from '@brine/sdk';
import { Dict, dict, isDict, isNumber, str, toNumber, truthy, type Value } from '@brine/value';
import { sshCallFor } from './over-ssh.ts';
import { jobFor, targetParams } from './targets.ts';

const FORM = /^(local|cmd|runner|wheel|caller)\.(\w+\.[\w.]+)$/;

interface Declaration {
  id: string;
  name: string;
  settings: Dict;
}

/** One mapping of a list of them. Only the file itself says which arguments there are. */
function merged(items: Value[], fence: Fence): Dict | undefined {
  const written = items.filter((item): item is Dict => isDict(item) && !fence.isPrinted(item));
  return written.length === items.length ? new Dict(written.flatMap((item) => [...item])) : undefined;
}

function declarationsOf(id: string, body: Value, fence: Fence): Declaration[] {
  if (typeof body === 'string') return [{ id, name: body, settings: new Dict() }];
  if (!isDict(body) || fence.isPrinted(body))
    throw new RenderError(`'${id}' is not a reaction, such as 'local.state.apply'`);
  return Array.from(body, ([key, written]) => {
    const items = Array.isArray(written) ? written : written === null ? [] : [written];
    const fun = str(key).includes('.') ? undefined : items.find((item) => typeof item === 'string');
    const settings = merged(
      items.filter((item) => item !== fun),
      fence,
    );
    if (!settings || fence.isPrinted(written))
      throw new RenderError(`The arguments of '${id}' must be a list of 'name: value' that the file itself spells out`);
    return { id, name: fun ? `${str(key)}.${fun}` : str(key), settings };
  });
}

/** Takes the function's own arguments out of `settings`, in either of Salt's two schemas. */
function takeArguments(
  { id, settings }: Declaration,
  client: string,
  context: Context,
  fence: Fence,
): Omit<FunctionCall, 'fun'> {
  const [args = null, arg = null, kwarg = null] = ['args', 'arg', 'kwarg'].map((name) => settings.get(name));
  for (const name of ['args', 'arg', 'kwarg', 'order']) settings.delete(name);
  if (args === null) {
    if (kwarg !== null && !isDict(kwarg)) throw new RenderError(`The 'kwarg' of '${id}' must be a mapping`);
    const beside = client === 'local' ? [] : settings;
    return splitKeywords(context, arg === null ? [] : [arg].flat(), new Dict([...beside, ...(kwarg ?? [])]));
  }
  if (arg !== null || kwarg !== null)
    context.log.warning(`The reaction '${id}' has 'args', so 'arg' and 'kwarg' are left out`);
  const kwargs = Array.isArray(args) ? merged(args, fence) : args;
  if (kwargs !== undefined && isDict(kwargs)) return { args: [], kwargs };
  if (client === 'caller' && Array.isArray(args)) return { args, kwargs: new Dict() };
  throw new RenderError(`The 'args' of '${id}' must be a list of 'name: value'`);
}

function reactionOf(declaration: Declaration, sender: Value | undefined, context: Context, fence: Fence): Reaction {
  const { id, name, settings } = declaration;
  const [, client, fun] = FORM.exec(name)?.map((part) => (part === 'cmd' ? 'local' : part)) ?? [];
  if (!client || !fun)
    throw new RenderError(`'${id}' has '${name}'. Write local, runner, wheel or caller, and then a function.`);
  const call = { fun, ...takeArguments(declaration, client, context, fence) };
  if (
    (traitsOf(fun).rendersArguments || truthy(call.kwargs.get('template'))) &&
    fence.printedMatch([call.args, call.kwargs], /\{[{%#]/)
  ) {
    throw new RenderError(`'${id}' would have ${fun} render a printed value as a template`);
  }
  const patterns = client === 'wheel' ? [...call.args, call.kwargs.get('match')] : [settings.get('tgt')];
  if (typeof sender === 'string' && /[*?[,]/.test(sender) && patterns.includes(sender)) {
    throw new RenderError(`'${id}' would read the minion's id as a pattern, which could match other minions`);
  }
  if (client !== 'local') return { id, client: client as 'runner' | 'wheel' | 'caller', call };
  const { args, unknown } = bindArguments(`The reaction '${id}'`, targetParams, [], settings);
  for (const warning of unknown) context.log.warning(warning);
  if (args.ssh) return { id, client: 'runner', call: sshCallFor(args, call, context) };
  return { id, client, job: jobFor(args, call, context) };
}

function orderOf({ settings }: Declaration): number {
  const order = settings.get('order') ?? null;
  return isNumber(order) ? toNumber(order) : order === 'first' ? 0 : order === 'last' ? 2e6 : 1e6;
}

/** What a reactor file asks for, given one event. */
export async function renderReactions(context: Context, { path, text, tag, data }: ReactionFile): Promise<Reaction[]> {
  const sender = data.get('id');
  const fence = raiseFence(context, [tag, ...tag.split('/'), data]);
  const { data: high } = await renderData(context, {
    path,
    text,
    saltenv: context.saltenv,
    variables: dict({ tag, data }),
  });
  if (!isDict(high) || fence.isPrinted(high)) throw new RenderError('It must be a mapping of IDs to reactions');
  return [...high]
    .flatMap(([id, body]) => declarationsOf(str(id), body, fence))
    .sort((first, second) => orderOf(first) - orderOf(second))
    .map((declaration) => reactionOf(declaration, sender, context, fence));
}
