import { type Args, type Context, defineState, type Plan, param, pending, type StateModule, settled } from '@brine/sdk';
import { predicting } from '../shared/commands/prerequisites.ts';
import { type Control, command, controlParams, groupOf, readStatus, targetOf } from './control.ts';

const name = param.text('The program, or a group as `name:`.');
const runningParams = {
  name,
  restart: param.flag('Restart it on every run. Under a watch, False keeps it from being restarted.').optional(),
  update: param.flag('Apply changes of the configuration, as `supervisorctl update` does.').default(false),
  ...controlParams,
};

const isUp = (state: string): boolean => state === 'RUNNING' || state === 'STARTING';

/** The state of each process that `target` names. */
async function statesOf(context: Context, how: Control, target: string): Promise<string[]> {
  const isMeant = (process: string): boolean => process === target || groupOf(process) === target.replace(/:$/, '');
  return Array.from(await readStatus(context, how)).flatMap(([process, { state }]) =>
    isMeant(process) ? [state] : [],
  );
}

/** A bare name also stands for the group of that name, which a program with `numprocs` is. */
const processesOf = (target: string): string => (target.includes(':') ? target : `${target}:`);

async function planRunning(args: Args<typeof runningParams>, context: Context): Promise<Plan> {
  const target = targetOf(args.name);
  const found = await statesOf(context, args, target);
  const changed = args.update
    ? (await command(context, args, 'reread')).match(/^\S+(?=: (changed|available|disappeared))/gm)
    : null;
  const isRenewed = found.length === 0 || Boolean(changed?.some((group) => group === groupOf(target)));
  if (!changed && !isRenewed && !args.restart && found.every(isUp))
    return settled(`Service ${target} is already running`);

  const said = [
    ...(changed ? ['Updating supervisor'] : []),
    ...(found.length === 0 ? [`Adding service: ${target}`] : []),
    ...(args.restart && !isRenewed ? [`Restarting service: ${target}`] : []),
    ...(!args.restart && !found.every(isUp) ? [`Starting service: ${target}`] : []),
  ].join('\n');
  return pending(`Service ${target} is set to change:\n${said}`, { [target]: said }, async () => {
    if (changed) await command(context, args, 'update');
    else if (found.length === 0) await command(context, args, 'update', groupOf(target));
    await command(
      context,
      args,
      args.restart && !isRenewed && found.some(isUp) ? 'restart' : 'start',
      processesOf(target),
    );
    return { comment: said, changes: { [target]: said } };
  });
}

export const supervisordStates: StateModule = {
  doc: "Keeps supervisor's programs running or stopped.",
  functions: predicting((program) => `Service ${program} would be changed`, {
    running: defineState({
      doc: 'Makes sure that a program runs, and adds it if supervisor does not have it yet. A watch restarts it.',
      params: runningParams,
      plan: planRunning,
      onWatch: (args, context) => planRunning({ ...args, restart: args.restart ?? true }, context),
    }),
    dead: defineState({
      doc: 'Makes sure that a program does not run.',
      params: { name, ...controlParams },
      async plan(args, context) {
        const target = targetOf(args.name);
        const found = await statesOf(context, args, target);
        if (found.length === 0) return settled(`Service ${target} doesn't exist`);
        if (!found.some((state) => isUp(state) || state === 'BACKOFF'))
          return settled(`Service ${target} is not running`);
        const comment = `Stopping service: ${target}`;
        return pending(`Service ${target} is set to be stopped`, { [target]: comment }, async () => {
          await command(context, args, 'stop', processesOf(target));
          return { comment, changes: { [target]: comment } };
        });
      },
    }),
  }),
};
