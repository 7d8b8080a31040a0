import type { Delivery } from '@brine/execution';
import { ArgumentError, bindArguments, type Context, type Params } from '@brine/sdk';
import { Dict, didYouMean, isDict, str, type Value } from '@brine/value';
import type { Returner } from './returner.ts';

const RETURNERS: Record<string, () => Promise<Returner>> = {
  rawfile_json: async () => (await import('./local.ts')).rawfileJson,
  smtp: async () => (await import('./smtp.ts')).smtp,
  syslog: async () => (await import('./local.ts')).syslog,
  webhook: async () => (await import('./webhook.ts')).webhook,
};

async function configured(context: Context, prefix: string, options: Params): Promise<[Value, Value][]> {
  const read = (key: string): Promise<Value> => context.call('config.option', [key]);
  const found: [Value, Value][] = [];
  for (const option of Object.keys(options)) found.push([option, await read(`${prefix}.${option}`)]);
  const nested = await read(prefix);
  const own = isDict(nested) ? [...nested].filter(([key]) => Object.hasOwn(options, str(key))) : [];
  return [...found, ...own].filter(([, value]) => value !== '' && value !== null);
}

/** Sends a result to one returner. It comes masked, but for the returner's own credentials. */
export async function deliver(context: Context, { name, config, kwargs, result }: Delivery): Promise<void> {
  const returner = Object.hasOwn(RETURNERS, name) ? await RETURNERS[name]?.() : undefined;
  if (!returner) throw new ArgumentError(`There is no such returner.${didYouMean(name, Object.keys(RETURNERS))}`);
  await context.pillar();
  const usual = await configured(context, name, returner.options);
  const alternative = config ? await configured(context, `${config}.${name}`, returner.options) : [];
  const given = new Dict([...usual, ...alternative, ...(kwargs ?? [])]);
  context.secrets.addNamed(given);
  const { args } = bindArguments(`the returner ${name}`, returner.options, [], given);
  await returner.send(context.secrets.maskValue(result) as Dict, args, context);
}
