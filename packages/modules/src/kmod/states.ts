import {
  defineState,
  ExecutionError,
  type Outcome,
  type Plan,
  param,
  pending,
  type StateModule,
  settled,
} from '@brine/sdk';
import { BrineError, Dict } from '@brine/value';
import { predicting } from '../shared/commands/prerequisites.ts';
import { available, builtIn, checkModule, kernelName, load, loaded, persistent, remove } from './modules.ts';
import { comment, mod, persist } from './params.ts';

const mods = param.texts('Several modules, instead of `name`.').optional().unlessEmpty();

const subject = (names: string[]): string => `module${names.length > 1 ? 's' : ''} ${names.join(', ')}`;
const sentence = (names: string[], rest: string): string[] =>
  names.length === 0 ? [] : [`Kernel ${subject(names)} ${names.length > 1 ? 'are' : 'is'} ${rest}`];

/** One module that fails does not keep the others from their turn. */
function planEach(
  due: string[],
  verb: 'loaded' | 'removed',
  preface: string[],
  act: (name: string) => Promise<string[]>,
): Plan {
  const apply = async (): Promise<Outcome> => {
    const [changes, done, failures]: [Dict, string[], string[]] = [new Dict(), [], []];
    for (const name of due) {
      try {
        for (const changed of await act(name)) changes.set(changed, verb);
        done.push(name);
      } catch (error) {
        if (!(error instanceof BrineError)) throw error;
        failures.push(error.message);
      }
    }
    const report = done.length > 0 ? [`${verb === 'loaded' ? 'Loaded' : 'Removed'} kernel ${subject(done)}`] : [];
    return { result: failures.length === 0, comment: [...preface, ...report, ...failures].join('\n'), changes };
  };
  const expected = new Dict(due.map((name) => [kernelName(name), verb]));
  return pending([...preface, ...sentence(due, `set to be ${verb}`)].join('\n'), expected, apply);
}

export const kmodStates: StateModule = {
  doc: 'Keeps kernel modules loaded, or not.',
  functions: predicting((name) => `Kernel module ${name} is set to be changed`, {
    present: defineState({
      doc: 'Makes sure that modules are loaded, or built into the kernel.',
      params: { name: mod, persist, mods },
      async plan(args, context) {
        const wanted = (args.mods ?? [args.name]).map(checkModule);
        const listed = (await persistent(context)).map(kernelName);
        const kept = (await loaded(context)).filter((name) => !args.persist || listed.includes(name));
        const present = new Set([...kept, ...(await builtIn())]);
        const due = wanted.filter((name) => !present.has(kernelName(name)));
        const already = sentence(
          wanted.filter((name) => !due.includes(name)),
          'already present',
        );
        if (due.length === 0) return settled(already.join(''));
        const known = await available();
        return planEach(due, 'loaded', already, (name) => {
          if (!known.includes(kernelName(name))) throw new ExecutionError(`Kernel module ${name} is unavailable`);
          return load(context, name, args.persist);
        });
      },
    }),
    absent: defineState({
      doc: 'Makes sure that modules are not loaded.',
      params: { name: mod, persist, comment, mods },
      async plan(args, context) {
        const unwanted = (args.mods ?? [args.name]).map(checkModule);
        const present = [...(await loaded(context)), ...(args.persist ? await persistent(context) : [])].map(
          kernelName,
        );
        const due = unwanted.filter((name) => present.includes(kernelName(name)));
        if (due.length === 0) return settled(sentence(unwanted, 'already removed').join(''));
        return planEach(due, 'removed', [], (name) => remove(context, name, args));
      },
    }),
  }),
};
