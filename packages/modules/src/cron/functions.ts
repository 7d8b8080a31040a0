import { type Context, defineFunction, ExecutionError, type ExecutionModule, param } from '@brine/sdk';
import type { PlainRecord } from '@brine/value';
import { readTextFile } from '../shared/fs/text.ts';
import { crontabCommand, editCrontab, missingProgram, readCrontab, writeCrontab } from './crontab.ts';
import { removeJob, removeVariable, setJob, setVariable } from './edits.ts';
import { comment, commented, scheduleOf, special, timeParams, user, value, variable } from './params.ts';
import { isSpecial, type Job, parseTab } from './tab.ts';

const cmd = param.text('The command.');
const identifier = param.text('What the job is known by. Without one, it is known by its command.').optional();
const path = param.text('The file on this machine.');

function describeJob({ schedule, cmd, identifier, comment, commented }: Job): PlainRecord {
  const [minute, hour, daymonth, month, dayweek] = schedule;
  const when = isSpecial({ schedule }) ? { spec: minute } : { minute, hour, daymonth, month, dayweek };
  return { ...when, identifier, cmd, comment, commented };
}

interface JobArguments {
  user: string;
  cmd: string;
  identifier: string | undefined;
  comment: string | undefined;
  commented: boolean;
}

function saveJob(context: Context, args: JobArguments, schedule: string[]): Promise<string> {
  const job = {
    schedule,
    cmd: args.cmd.trim(),
    identifier: args.identifier || null,
    comment: args.comment ?? null,
    commented: args.commented,
  };
  return editCrontab(context, args.user, setJob(job));
}

const dropJob = (
  context: Context,
  args: Pick<JobArguments, 'user' | 'cmd' | 'identifier'>,
  schedule: (string | undefined)[],
): Promise<string> =>
  editCrontab(context, args.user, removeJob({ cmd: args.cmd, identifier: args.identifier ?? null }, schedule));

async function fileText(file: string): Promise<string> {
  const { exists, text } = await readTextFile(file);
  if (!exists) throw new ExecutionError(`${file} does not exist`);
  return text;
}

const list_tab = defineFunction({
  doc: "Returns a user's crontab: the user's own lines, then the managed jobs and variables.",
  params: { user },
  async run(args, context) {
    const { pre, env, jobs } = parseTab(await readCrontab(context, args.user));
    return {
      pre,
      crons: jobs.filter((job) => !isSpecial(job)).map(describeJob),
      special: jobs.filter(isSpecial).map(describeJob),
      env: env.map(({ name, value }) => ({ name, value })),
    };
  },
});

const rm_job = defineFunction({
  doc: 'Removes a job, provided that the fields given are its own. Returns `removed` or `absent`.',
  params: { user, cmd, ...timeParams((field) => field.optional()), identifier },
  run: (args, context) => dropJob(context, args, scheduleOf(args)),
});

export const cronFunctions: ExecutionModule = {
  doc: "Reads and changes users' crontabs.",
  unavailable: missingProgram,
  functions: {
    list_tab,
    ls: { ...list_tab, doc: 'Another name for `cron.list_tab`.' },
    raw_cron: defineFunction({
      doc: "Returns the text of a user's crontab.",
      params: { user },
      run: (args, context) => readCrontab(context, args.user),
    }),
    get_entry: defineFunction({
      doc: 'Returns the managed job that has an identifier, or else a command; False if there is none.',
      params: { user, identifier, cmd: cmd.optional() },
      async run(args, context) {
        const { jobs } = parseTab(await readCrontab(context, args.user));
        const found = jobs.find((job) => (args.identifier ? job.identifier === args.identifier : job.cmd === args.cmd));
        return found ? describeJob(found) : false;
      },
    }),
    set_job: defineFunction({
      doc: 'Adds or changes a job. Returns `new`, `updated` or `present`.',
      params: { user, ...timeParams((field) => field), cmd, commented, comment, identifier },
      run: (args, context) => saveJob(context, args, scheduleOf(args)),
    }),
    set_special: defineFunction({
      doc: 'Adds or changes a job that runs at a time such as `@reboot`.',
      params: { user, special, cmd, commented, comment, identifier },
      run: (args, context) => saveJob(context, args, [args.special]),
    }),
    rm_job,
    rm: { ...rm_job, doc: 'Another name for `cron.rm_job`.' },
    rm_special: defineFunction({
      doc: 'Removes a job that runs at a time such as `@reboot`.',
      params: { user, cmd, special: special.optional(), identifier },
      run: (args, context) => dropJob(context, args, [args.special]),
    }),
    set_env: defineFunction({
      doc: 'Sets a variable in a crontab.',
      params: { user, name: variable, value },
      run: (args, context) => editCrontab(context, args.user, setVariable(args)),
    }),
    rm_env: defineFunction({
      doc: 'Removes a variable from a crontab.',
      params: { user, name: variable },
      run: (args, context) => editCrontab(context, args.user, removeVariable(args.name)),
    }),
    write_cron_file: defineFunction({
      doc: "Replaces a user's whole crontab with a file.",
      params: { user, path },
      async run(args, context) {
        await writeCrontab(context, args.user, await fileText(args.path));
        return true;
      },
    }),
    write_cron_file_verbose: defineFunction({
      doc: "Replaces a user's whole crontab with a file, and returns the exit code and output of crontab.",
      params: { user, path },
      async run(args, context) {
        const command = [...(await crontabCommand(context, args.user)), '--', args.path];
        const { pid, code, stdout, stderr } = await context.exec(command);
        context.facts.clear();
        return { pid, retcode: code, stdout: stdout.toString().trimEnd(), stderr: stderr.toString().trimEnd() };
      },
    }),
  },
};
