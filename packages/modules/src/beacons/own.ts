import { isRefusal } from '@brine/runtime';
import { ArgumentError, type Beacon, bindArguments, type Context } from '@brine/sdk';
import { Dict, isDict, str, toValue, truthy, type Value } from '@brine/value';

/** Salt's form: `beacon(config)` and perhaps `validate(config)`, where `config` is a list of one-key mappings. */
export function pythonBeacon(name: string, from: 'module' | 'library'): Beacon {
  async function call(fun: string, settings: Dict, context: Context): Promise<Value | undefined> {
    const { extensions } = context;
    const module = await (from === 'library'
      ? extensions.library('beacons', name, context)
      : extensions.module('beacons', name, context));
    if (!module?.functions.beacon) {
      throw new ArgumentError(module?.unavailable?.(context) ?? `The beacon '${name}' has no function beacon(config)`);
    }
    const member = module.functions[fun];
    if (!member) return undefined;
    const config = Array.from(settings, (pair) => new Dict([pair]));
    try {
      return toValue(await member.run(bindArguments(fun, member.params, [config], new Dict()).args, context));
    } catch (error) {
      // The next look then gets a new process.
      if (isRefusal((error as Error).cause, 'ended')) context.extensions.close();
      throw error;
    }
  }
  return {
    async open(settings, context) {
      const [isValid, reason = ''] = [(await call('validate', settings, context)) ?? true].flat();
      if (!truthy(isValid)) throw new ArgumentError(str(reason));
      return { poll: async (own) => [(await call('beacon', settings, own)) ?? []].flat().filter(isDict) };
    },
  };
}

/** The beacon of that name in `_beacons`. */
export async function ownBeacon(name: string, context: Context): Promise<Beacon> {
  const script = await context.extensions.script('beacons', name);
  if (!script) return pythonBeacon(name, 'module');
  if (typeof script.open !== 'function') throw new ArgumentError(`The beacon '${name}' exports no function open`);
  return script as unknown as Beacon;
}
