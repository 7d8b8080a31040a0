import { type Context, defineFunction, type ExecutionFunction, type ExecutionModule, param } from '@brine/sdk';
import { splitWords } from '@brine/sdk/words';
import { Dict, dict } from '@brine/value';
import { type Control, controlParams, groupOf, readStatus, supervisorctl, targetOf } from './control.ts';

const name = param.text('The program, or a group as `name:`.');

async function say(context: Context, how: Control, ...words: (string | undefined)[]): Promise<string> {
  const said = await supervisorctl(context, how, ...words.filter((word) => word !== undefined));
  if (/\bERROR\b/.test(said)) context.job.retcode = 1;
  return said;
}

const onProcesses = (doc: string, verb: string): ExecutionFunction =>
  defineFunction({
    doc,
    params: { name: name.default('all'), ...controlParams },
    run: (args, context) => say(context, args, verb, targetOf(args.name)),
  });

const onGroup = (doc: string, verb: string): ExecutionFunction =>
  defineFunction({
    doc,
    params: { name, ...controlParams },
    run: (args, context) => say(context, args, verb, groupOf(args.name)),
  });

export const supervisordFunctions: ExecutionModule = {
  doc: 'Controls the programs that supervisor runs.',
  functions: {
    start: onProcesses('Starts a program.', 'start'),
    restart: onProcesses('Restarts a program.', 'restart'),
    stop: onProcesses('Stops a program.', 'stop'),
    add: onGroup('Takes up a program that the configuration has gained.', 'add'),
    remove: onGroup('Drops a stopped program.', 'remove'),
    reread: defineFunction({
      doc: 'Reads the configuration again.',
      params: controlParams,
      run: (args, context) => say(context, args, 'reread'),
    }),
    update: defineFunction({
      doc: 'Reads the configuration again, and applies its changes.',
      params: { ...controlParams, name: name.optional() },
      run: (args, context) => say(context, args, 'update', args.name && groupOf(args.name)),
    }),
    status: defineFunction({
      doc: 'Returns the `state` and `reason` of each process.',
      params: { name: name.optional(), ...controlParams },
      run: async (args, context) =>
        new Dict(
          Array.from(await readStatus(context, args, ...(args.name ? [args.name] : [])), ([process, status]) => [
            process,
            dict(status),
          ]),
        ),
    }),
    status_raw: defineFunction({
      doc: 'Returns the text of `supervisorctl status`.',
      params: { name: name.optional(), ...controlParams },
      run: (args, context) => say(context, args, 'status', args.name),
    }),
    status_bool: defineFunction({
      doc: 'Tells whether a program is in a state.',
      params: { name, expected_state: param.text('The state.').default('RUNNING'), ...controlParams },
      async run(args, context) {
        const found = [...(await readStatus(context, args, args.name)).values()];
        return found.length > 0 && found.every(({ state }) => state === args.expected_state.toUpperCase());
      },
    }),
    custom: defineFunction({
      doc: 'Runs any command of supervisorctl.',
      params: { command: param.text('The command, with its arguments.'), ...controlParams },
      run: (args, context) => say(context, args, ...splitWords(args.command)),
    }),
  },
};
