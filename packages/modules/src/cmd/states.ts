import type { Args, Context, Outcome, Params, Plan, StateFunction, StateModule } from '@brine/sdk';
import { defineState, param, pending, settled } from '@brine/sdk';
import { runningState } from '@brine/state';
import { Dict, isDict, str, truthy } from '@brine/value';
import { scriptArguments, settings } from '../shared/commands/params.ts';
import { requirePermitted } from '../shared/commands/policy.ts';
import { type CommandResult, runCommand } from '../shared/commands/run.ts';
import { recordingOfState } from '../state/recorder.ts';
import { runInRoot } from './chroot.ts';
import { runScript } from './fetch.ts';
import { statefulOutcome } from './stateful.ts';
import { rendered } from './template.ts';

const { python_shell: _, raise_err: __, ...commandSettings } = settings;

const sharedParams = {
  ...commandSettings,
  stateful: param
    .custom(
      'boolean or list',
      'The command reports its own changes: as a JSON object, or as a last line such as `changed=yes comment=done`. ' +
        'With `[test_name: COMMAND]`, a dry run runs that command instead.',
      (value): { probe?: string } | undefined => {
        const probe = [value].flat().find(isDict)?.get('test_name');
        if (probe) return { probe: str(probe) };
        return truthy(value) ? {} : undefined;
      },
    )
    .optional(),
  ignore_timeout: param.flag('Succeed even if the command is stopped at its `timeout`.').default(false),
};

const runParams = {
  name: param.text('The command, which a shell reads.'),
  root: param.text('Run inside this root folder.').optional().unlessEmpty(),
  ...sharedParams,
};

const scriptParams = {
  name: param.text("The script's URL or, with `source`, any word followed by the script's arguments."),
  source: param.text('A salt://, file://, http:// or https:// URL, or an absolute path.').optional().unlessEmpty(),
  args: scriptArguments,
  defaults: param.dict("Default variables for the script's template.").optional(),
  context: param.dict("Variables for the script's template.").optional(),
  ...sharedParams,
  template: param.text('Render the script with this engine first.').optional().unlessEmpty(),
};

interface Task {
  /** As comments show it. */
  label: string;
  changes: Dict;
  run(name: string): Promise<CommandResult>;
}

async function planTask(
  context: Context,
  args: Args<typeof sharedParams> & { name: string },
  task: Task,
): Promise<Plan> {
  const { stateful } = args;
  const outcomeOf = async (name: string): Promise<Outcome> => {
    const ran = await task.run(name);
    return stateful
      ? statefulOutcome(ran)
      : { result: !ran.retcode, comment: `Command ${task.label} run`, changes: ran };
  };
  const act = (): Promise<Outcome> => outcomeOf(args.name);
  if (stateful?.probe === undefined || !context.options.test) {
    return pending(`Command ${task.label} would have been executed`, stateful ? {} : task.changes, act);
  }
  // The state's author vouches that this command changes nothing.
  const { result, comment, changes } = await outcomeOf(stateful.probe);
  if (!result) return { kind: 'failed', comment, changes };
  return changes ? pending(comment, changes, act) : settled(comment);
}

function planCommand(args: Args<typeof runParams>, context: Context): Promise<Plan> {
  return planTask(context, args, {
    label: `"${args.name}"`,
    changes: new Dict().set('cmd', args.name),
    async run(name) {
      const { cmd, root, ...given } = await rendered(context, {
        ...args,
        cmd: name,
        python_shell: true,
        recording: recordingOfState(context),
      });
      await requirePermitted(context, cmd, true);
      return root ? runInRoot(context, root, cmd, given) : runCommand(context, cmd, given);
    },
  });
}

function planScript(args: Args<typeof scriptParams>, context: Context): Promise<Plan> {
  const written = [...(runningState(context)?.low ?? [])].filter(([key]) => !(str(key) in scriptParams));
  const variables = new Dict([...written, ...(args.defaults ?? []), ...(args.context ?? [])]);
  return planTask(context, args, {
    label: `'${args.name}'`,
    changes: new Dict(),
    async run(name) {
      const [, rest] = /^\S+\s+(.*)$/s.exec(name.trim()) ?? [];
      const script = { source: args.source ?? name, args: args.args?.length ? args.args : rest, variables };
      await requirePermitted(context, [script.source, script.args ?? []].flat(), true);
      return runScript(context, script, { ...args, python_shell: true, recording: recordingOfState(context) });
    },
  });
}

type Planner<P extends Params> = (args: Args<P>, context: Context) => Promise<Plan>;

function waiting<P extends Params>(doc: string, params: P, plan: Planner<P>): StateFunction<P> {
  return defineState({ doc, params, plan: () => settled(''), onWatch: plan });
}

const wait = waiting('As `cmd.run`, but only when a watched state changes.', runParams, planCommand);

export const cmdStates: StateModule = {
  doc: 'Run commands and scripts. `unless`, `onlyif`, `creates` or `onchanges` keep them from running every time.',
  functions: {
    run: defineState({ doc: 'Run a command.', params: runParams, plan: planCommand, onWatch: planCommand }),
    script: defineState({
      doc: 'Fetch a script and run it.',
      params: scriptParams,
      plan: planScript,
      onWatch: planScript,
    }),
    wait,
    watch: wait,
    wait_script: waiting('As `cmd.script`, but only when a watched state changes.', scriptParams, planScript),
  },
};
