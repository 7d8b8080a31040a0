import type { Module, Registry, Traits } from '@brine/sdk';
import { type Dict, isDict } from '@brine/value';
import { createRegistry, type Loaders } from './registry.ts';

/** What declares nothing is taken to act on the machine, so that a new function is safe until someone has thought. */
function leavesHostAlone({ pure, harmless, onDevice }: Traits): boolean {
  return Boolean(pure || harmless || onDevice);
}

/** The built-in modules as a proxy minion has them. */
export function forDevice<Member extends object>(
  builtIn: Registry<Member>,
  opts: Dict,
  standIns: () => Promise<Record<string, Module<Member>>>,
): Registry<Member> {
  const allowed = opts.get('proxy_host_modules');
  const proxy = opts.get('proxy') ?? null;
  const load = async (name: string): Promise<Module<Member>> => {
    const whole = (await builtIn.module(name)) as Module<Member>;
    if (whole.onDevice || (Array.isArray(allowed) && allowed.includes(name))) return whole;
    const obstacle =
      `It would act on the machine that runs salt-proxy, and not on the device. ` +
      `If that is meant, add '${name}' to proxy_host_modules in the proxy's configuration.`;
    const functions = Object.fromEntries(Object.entries(whole.functions).filter(([, one]) => leavesHostAlone(one)));
    if (Object.keys(functions).length > 0) {
      const isWithheld = (one: string): boolean =>
        Object.hasOwn(whole.functions, one) && !Object.hasOwn(functions, one);
      return { ...whole, functions, withheld: (one) => (isWithheld(one) ? obstacle : undefined) };
    }
    const standIn = isDict(proxy) && proxy.get('proxytype') === 'dummy' ? (await standIns())[name] : undefined;
    return standIn ?? { doc: obstacle, unavailable: () => obstacle, functions: {} };
  };
  const loaders: Loaders<Member> = Object.fromEntries(builtIn.moduleNames().map((name) => [name, () => load(name)]));
  return createRegistry(loaders);
}
