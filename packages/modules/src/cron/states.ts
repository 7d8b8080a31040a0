import { blocked, type Context, defineState, type Plan, param, pending, type StateModule, settled } from '@brine/sdk';
import { Dict, str, type Value } from '@brine/value';
import { findUser } from '../user/operations.ts';
import { editCrontab, missingProgram, readCrontab } from './crontab.ts';
import { removeJob, removeVariable, setJob, setVariable, type TabEdit } from './edits.ts';
import { cronFile } from './file-state.ts';
import { comment, commented, scheduleOf, special, timeParams, user as userParam, value, variable } from './params.ts';
import { type Job, parseTab } from './tab.ts';

const name = param.text('The command.');
const user = userParam.default('root');
const identifier = param
  .value('What the job is known by, so that its command can change. Default: the command.')
  .default(false);

function identityOf(args: { name: string; identifier: Value }): Pick<Job, 'cmd' | 'identifier'> {
  const cmd = args.name.trim();
  return { cmd, identifier: args.identifier === false ? cmd : str(args.identifier ?? '') || null };
}

async function planEdit(
  context: Context,
  kind: 'Cron' | 'Cron env',
  args: { name: string; user: string },
  edit: TabEdit,
): Promise<Plan> {
  const subject = `${kind} ${args.name.trim()}`;
  const noProgram = missingProgram();
  if (noProgram) return blocked(noProgram, `${subject} is set to be changed`);
  const exists = await findUser(context, { name: args.user });
  const effect = edit(parseTab(exists ? await readCrontab(context, args.user) : ''));
  if (effect === 'present' || effect === 'absent') return settled(`${subject} already ${effect}`);
  const verb = effect === 'new' ? 'added' : effect;
  const expected = `${subject} is set to be ${verb}`;
  if (!exists) return blocked(`User '${args.user}' does not exist`, expected);
  return pending(expected, {}, async () => {
    await editCrontab(context, args.user, edit);
    const where = { new: ` to ${args.user}'s crontab`, removed: ` from ${args.user}'s crontab`, updated: '' }[effect];
    return { comment: `${subject} ${verb}${where}`, changes: new Dict([[args.user, args.name.trim()]]) };
  });
}

export const cronStates: StateModule = {
  doc: "Keeps jobs and variables in users' crontabs, below a line that marks them as managed.",
  functions: {
    present: defineState({
      doc: 'Makes sure that a job is in a crontab.',
      params: {
        name,
        user,
        ...timeParams((field) => field.default('*')),
        comment,
        commented,
        identifier,
        special: special.optional().unlessEmpty(),
      },
      plan(args, context) {
        const schedule = args.special ? [args.special] : scheduleOf(args);
        const job = { ...identityOf(args), schedule, comment: args.comment ?? null, commented: args.commented };
        return planEdit(context, 'Cron', args, setJob(job));
      },
    }),
    absent: defineState({
      doc: 'Makes sure that a job is not in a crontab. One that runs at a time such as `@reboot` needs `special`.',
      params: {
        name,
        user,
        identifier,
        special: special.optional().unlessEmpty(),
        // So that `present` can be turned into `absent` with its arguments left standing.
        ...timeParams(() => param.ignored('The job is found by its identifier or command alone.')),
        comment: param.ignored('The job is found by its identifier or command alone.'),
        commented: param.ignored('A disabled job is removed too.'),
      },
      plan: (args, context) =>
        planEdit(context, 'Cron', args, removeJob(identityOf(args), args.special ? [args.special] : scheduleOf(args))),
    }),
    file: cronFile,
    env_present: defineState({
      doc: 'Makes sure that a crontab sets a variable.',
      params: { name: variable, value, user },
      plan: (args, context) => planEdit(context, 'Cron env', args, setVariable(args)),
    }),
    env_absent: defineState({
      doc: 'Makes sure that a crontab does not set a variable.',
      params: { name: variable, user },
      plan: (args, context) => planEdit(context, 'Cron env', args, removeVariable(args.name.trim())),
    }),
  },
};
