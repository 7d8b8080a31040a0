import {
  type Context,
  type ExtensionKind,
  type ExtensionMembers,
  type Module,
  type Registry,
  UnknownFunctionError,
} from '@brine/sdk';
import { didYouMean } from '@brine/value';

/** Modules by name, each loaded on first use so that a command starts quickly. */
export type Loaders<Member> = Record<string, () => Promise<Module<Member>>>;

export function createRegistry<Member>(loaders: Loaders<Member>): Registry<Member> {
  const loaded = new Map<string, Promise<Module<Member>> | undefined>();
  const moduleNames = (): string[] => Object.keys(loaders).sort();

  async function module(name: string): Promise<Module<Member> | undefined> {
    if (!loaded.has(name) && Object.hasOwn(loaders, name)) loaded.set(name, loaders[name]?.());
    return loaded.get(name);
  }

  return registryOf(moduleNames, module);
}

/** An extension's functions are added to those of a built-in module of its name, and replace those that both have. */
export function withExtensions<Kind extends ExtensionKind, Member extends ExtensionMembers[Kind]>(
  builtIn: Registry<Member>,
  kind: Kind,
  job: () => Context,
): Registry<Member> {
  async function module(name: string, context = job()): Promise<Module<Member> | undefined> {
    const own = (await context.extensions.module(kind, name, context)) as Module<Member> | undefined;
    const usual = await builtIn.module(name);
    if (!own || !usual) return own ?? usual;
    if (own.unavailable) return usual;
    return usual.unavailable?.(context) ? own : { doc: usual.doc, functions: { ...usual.functions, ...own.functions } };
  }
  return registryOf(() => [...new Set([...builtIn.moduleNames(), ...job().extensions.names(kind)])].sort(), module);
}

function registryOf<Member>(
  moduleNames: () => string[],
  module: (name: string, context?: Context) => Promise<Module<Member> | undefined>,
): Registry<Member> {
  /** The function, or a way to say why there is none. */
  async function lookUp(name: string, context: Context): Promise<{ member: Member } | { why(): string }> {
    const [, moduleName = name, functionName = ''] = /^([^.]*)\.(.*)$/s.exec(name) ?? [];
    const found = await module(moduleName, context);
    if (!found) return { why: () => ` There is no module '${moduleName}'.${didYouMean(moduleName, moduleNames())}` };
    const obstacle = found.unavailable?.(context) ?? found.withheld?.(functionName);
    if (obstacle) return { why: () => ` ${obstacle}` };
    if (Object.hasOwn(found.functions, functionName)) return { member: found.functions[functionName] as Member };
    const siblings = Object.keys(found.functions).map((sibling) => `${moduleName}.${sibling}`);
    return { why: () => didYouMean(name, siblings) };
  }

  return {
    moduleNames,
    module,
    has: async (name, context) => 'member' in (await lookUp(name, context)),
    async resolve(name, context) {
      const answer = await lookUp(name, context);
      if ('member' in answer) return answer.member;
      throw new UnknownFunctionError(`'${name}' is not available.${answer.why()}`);
    },
  };
}
