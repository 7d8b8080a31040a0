import type { Delivery } from '@brine/execution';
import { ArgumentError, bindArguments, type Context, callMember, type Params } from '@brine/sdk';
import { Dict, dict, didYouMean, isDict, str, type Value } from '@brine/value';
import type { Returner } from './returner.ts';

export const RETURNERS: Record<string, () => Promise<Returner>> = {
  rawfile_json: async () => (await import('./local.ts')).rawfileJson,
  smtp: async () => (await import('./smtp.ts')).smtp,
  syslog: async () => (await import('./local.ts')).syslog,
  webhook: async () => (await import('./webhook.ts')).webhook,
};

export const RETURNER_NAMES = Object.keys(RETURNERS);

async function configured(context: Context, prefix: string, options: Params): Promise<[Value, Value][]> {
  const read = (key: string): Promise<Value> => context.call('config.option', [key]);
  const found: [Value, Value][] = [];
  for (const option of Object.keys(options)) found.push([option, await read(`${prefix}.${option}`)]);
  const nested = await read(prefix);
  const own = isDict(nested) ? [...nested].filter(([key]) => Object.hasOwn(options, str(key))) : [];
  return [...found, ...own].filter(([, value]) => value !== '' && value !== null);
}

/** The tree's returners, and Salt's, read their own options, and find the job's choice of them in the result. */
async function deliverToExtension(context: Context, { name, config, kwargs, result }: Delivery): Promise<void> {
  const module =
    (await context.extensions.module('returners', name, context)) ??
    (await context.extensions.library('returners', name, context));
  if (!module) {
    const advice = (await context.extensions.advice('returners', name)) || didYouMean(name, RETURNER_NAMES);
    throw new ArgumentError(`There is no such returner.${advice}`);
  }
  await context.pillar();
  if (kwargs) context.secrets.addNamed(kwargs);
  const masked = context.secrets.maskValue(result) as Dict;
  const sent = new Dict([...masked, ...dict({ ret_config: config, ret_kwargs: kwargs })]);
  await callMember(module, 'returner', [sent], context);
}

/** Sends a result to one returner. It comes masked, but for the returner's own credentials. */
export async function deliver(context: Context, delivery: Delivery): Promise<void> {
  const { name, config, kwargs, result } = delivery;
  const isDisabled = [name, `${name}_return`].some((one) => context.options.disable_returners.includes(one));
  if (isDisabled) throw new ArgumentError('The option disable_returners lists it.');
  const returner = Object.hasOwn(RETURNERS, name) ? await RETURNERS[name]?.() : undefined;
  if (!returner || context.extensions.names('returners').includes(name)) return deliverToExtension(context, delivery);
  await context.pillar();
  const usual = await configured(context, name, returner.options);
  const alternative = config ? await configured(context, `${config}.${name}`, returner.options) : [];
  const given = new Dict([...usual, ...alternative, ...(kwargs ?? [])]);
  context.secrets.addNamed(given);
  const { args } = bindArguments(`the returner ${name}`, returner.options, [], given);
  await returner.send(context.secrets.maskValue(result) as Dict, args, context);
}
