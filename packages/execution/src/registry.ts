import {
  type Context,
  type ExtensionKind,
  type ExtensionMembers,
  type Module,
  type Registry,
  UnknownFunctionError,
} from '@brine/sdk';
import { didYouMean } from '@brine/value';
import { whyBuiltInDisabled, whyDisabled } from './disabled.ts';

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

/** Where to look for a function that a registry lacks, and what to say if it is not there either. */
interface Fallback<Member> {
  module(name: string, context?: Context): Promise<Module<Member> | undefined>;
  advice(name: string, context: Context): Promise<string>;
}

const disabled = (reason: string): Module<never> => ({ doc: reason, unavailable: () => reason, functions: {} });

/**
 * An extension's functions are added to those of a built-in module of its name, and replace those that both have.
 * Salt's library is asked only for what neither has. Every call passes here, so this is where a module is disabled.
 */
export function withExtensions<Kind extends ExtensionKind, Member extends ExtensionMembers[Kind]>(
  builtIn: Registry<Member>,
  kind: Kind,
  job: () => Context,
): Registry<Member> {
  const libraryKind = (['modules', 'states'] as const).find((one) => one === kind);
  async function builtInModule(name: string): Promise<Module<Member> | undefined> {
    const found = await builtIn.module(name);
    const reason = found && libraryKind && whyBuiltInDisabled(libraryKind, name, job());
    return reason ? disabled(reason) : found;
  }
  async function module(name: string, context = job()): Promise<Module<Member> | undefined> {
    const reason = libraryKind && whyDisabled(libraryKind, name, job());
    if (reason) return disabled(reason);
    const own = (await context.extensions.module(kind, name, context)) as Module<Member> | undefined;
    const usual = await builtInModule(name);
    if (!own || !usual) return own ?? usual;
    if (own.unavailable) return usual;
    return usual.unavailable?.(context) ? own : { doc: usual.doc, functions: { ...usual.functions, ...own.functions } };
  }
  const moduleNames = (): string[] => [...new Set([...builtIn.moduleNames(), ...job().extensions.names(kind)])].sort();
  if (!libraryKind) return registryOf(moduleNames, module);
  return registryOf(moduleNames, module, {
    module: (name, context = job()) =>
      context.extensions.library(libraryKind, name, context) as Promise<Module<Member> | undefined>,
    advice: (name, context) => context.extensions.advice(libraryKind, name),
  });
}

function registryOf<Member>(
  moduleNames: () => string[],
  module: (name: string, context?: Context) => Promise<Module<Member> | undefined>,
  fallback?: Fallback<Member>,
): Registry<Member> {
  /** The function, or a way to say why there is none. */
  async function lookUp(name: string, context: Context): Promise<{ member: Member } | { why(): Promise<string> }> {
    const [, moduleName = name, functionName = ''] = /^([^.]*)\.(.*)$/s.exec(name) ?? [];
    const own = await module(moduleName, context);
    const obstacle = own?.unavailable?.(context) ?? own?.withheld?.(functionName);
    if (obstacle) return { why: async () => ` ${obstacle}` };
    if (own && Object.hasOwn(own.functions, functionName)) return { member: own.functions[functionName] as Member };
    const other = await fallback?.module(moduleName, context);
    if (other && Object.hasOwn(other.functions, functionName))
      return { member: other.functions[functionName] as Member };

    async function why(): Promise<string> {
      const advice = await fallback?.advice(name, context);
      const declined = other?.unavailable?.(context);
      // A slip in the name of one of our functions has nothing to do with Salt's module.
      if (declined && (advice || !own)) return ` ${declined}`;
      if (advice) return advice;
      const members = Object.keys({ ...own?.functions, ...other?.functions });
      if (own || other)
        return didYouMean(
          name,
          members.map((member) => `${moduleName}.${member}`),
        );
      const ofModule = await fallback?.advice(moduleName, context);
      if (ofModule)
        return ` Salt has a module '${moduleName}', which salt_python can bring, but it has no such function.`;
      return ` There is no module '${moduleName}'.${didYouMean(moduleName, moduleNames())}`;
    }
    return { why };
  }

  return {
    moduleNames,
    module: fallback ? async (name) => (await module(name)) ?? fallback.module(name) : module,
    has: async (name, context) => 'member' in (await lookUp(name, context)),
    async resolve(name, context) {
      const answer = await lookUp(name, context);
      if ('member' in answer) return answer.member;
      throw new UnknownFunctionError(`'${name}' is not available.${await answer.why()}`);
    },
  };
}
