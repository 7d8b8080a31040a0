import { readFile, writeFile } from 'node:fs/promises';
import { unlessMissing, which } from '@brine/runtime';
import {
  type Args,
  ArgumentError,
  type Context,
  defineFunction,
  type ExecutionFunction,
  type ExecutionModule,
  type Params,
  param,
} from '@brine/sdk';
import { Dict, type Plain } from '@brine/value';
import { takeRecording } from '../shared/commands/output.ts';
import {
  commandLine,
  environment,
  handling,
  limits,
  logging,
  type Settings,
  scriptArguments,
  settings,
  start,
  success,
} from '../shared/commands/params.ts';
import { checkCommandsOfArguments, requirePermitted } from '../shared/commands/policy.ts';
import { type Command, type CommandResult, runCommand } from '../shared/commands/run.ts';
import { runInRoot } from './chroot.ts';
import { runFromFile } from './script.ts';
import { rendered } from './template.ts';

const { cwd, ...besidesCwd } = settings;
const { stdin, ...withoutInput } = start;
const { python_shell, env, template, umask, hide_output, timeout, reset_system_locale, ignore_retcode } = settings;
const { saltenv, use_vt, redirect_stderr, bg, password, encoded_cmd, prepend_path } = settings;
const usual = { ...start, python_shell, ...handling };
const scriptStart = { ...start, python_shell, env, template, umask };
const ending = { password, prepend_path, ...success };

type Report = (result: CommandResult) => Plain;

const whole: Report = (result) => result;
const stdout: Report = (result) => result.stdout;
const retcode: Report = (result) => result.retcode;

function noted(context: Context, result: CommandResult, { ignore_retcode }: Settings): CommandResult {
  context.job.retcode = ignore_retcode ? 0 : (result.retcode ?? 0);
  return result;
}

async function prepared<A extends Settings & { cmd: Command }>(context: Context, given: A): Promise<A> {
  const recording = takeRecording(context);
  if (given.template) checkCommandsOfArguments(context);
  const args = await rendered(context, { ...given, recording });
  await requirePermitted(context, args.cmd);
  return args;
}

/** `leading` are the settings that Salt's signature begins with. It takes the others too. */
function commandFunction(doc: string, leading: Params, report: Report, defaults: Settings = {}): ExecutionFunction {
  return defineFunction({
    doc,
    params: { cmd: commandLine, ...leading, ...settings },
    returnsOutput: true,
    inline: true,
    lenient: true,
    async run(given, context) {
      const args = await prepared(context, given);
      const result = await runCommand(context, args.cmd, {
        ...args,
        bg: defaults.bg ?? args.bg,
        python_shell: args.python_shell ?? defaults.python_shell,
        redirect_stderr: args.redirect_stderr ?? defaults.redirect_stderr,
      });
      return report(noted(context, result, args));
    },
  });
}

const codeParams = {
  lang: param.text('The interpreter, such as `python3`.'),
  code: param.text('The program.'),
  cwd,
  args: param.texts('Arguments for the program.').default([]),
  ...besidesCwd,
};

function codeFunction(doc: string, report: Report): ExecutionFunction {
  return defineFunction({
    doc,
    params: codeParams,
    returnsOutput: true,
    inline: true,
    lenient: true,
    async run(args: Args<typeof codeParams>, context) {
      const recording = takeRecording(context);
      await requirePermitted(context, [args.lang, ...args.args]);
      const program = { content: args.code, command: (path: string) => [args.lang, path, ...args.args] };
      return report(noted(context, await runFromFile(context, program, { ...args, recording }), args));
    },
  });
}

function scriptFunction(doc: string, leading: Params, report: Report, defaultEngine?: string): ExecutionFunction {
  return defineFunction({
    doc,
    params: {
      source: param.text('A salt://, file://, http:// or https:// URL, or an absolute path.'),
      args: scriptArguments,
      ...scriptStart,
      ...leading,
      ...settings,
      template: param.text('Render the script with this engine first.').default(defaultEngine ?? ''),
      context: param.dict("Variables for the script's template.").optional(),
      kwargs: param.keywords("Further variables for the script's template."),
    },
    returnsOutput: true,
    async run(args, context) {
      const recording = takeRecording(context);
      await requirePermitted(context, [args.source, args.args ?? []].flat());
      const { runScript } = await import('./fetch.ts');
      const variables = new Dict([...args.kwargs, ...(args.context ?? [])]);
      return report(noted(context, await runScript(context, { ...args, variables }, { ...args, recording }), args));
    },
  });
}

const binds = param.texts('Folders to mount at the same path inside the root.').optional();
const chrootSettings = { ...start, python_shell, binds, ...handling, bg, ...success };
const program = param.text('The name of a program.');

export const cmdFunctions: ExecutionModule = {
  doc: 'Run commands and scripts.',
  functions: {
    run: commandFunction('Run a command and give its output, both streams together.', settings, stdout, {
      redirect_stderr: true,
    }),
    shell: commandFunction(
      'As `cmd.run`, but through a shell in a template too.',
      { ...start, ...handling, bg, ...ending },
      stdout,
      {
        redirect_stderr: true,
        python_shell: true,
      },
    ),
    run_stdout: commandFunction('Run a command and give its standard output.', { ...usual, ...ending }, stdout),
    run_stderr: commandFunction(
      'Run a command and give its standard error.',
      { ...usual, ...ending },
      (result) => result.stderr,
    ),
    run_all: commandFunction(
      'Run a command and give its pid, exit status and output.',
      { ...usual, redirect_stderr, password, encoded_cmd, prepend_path, ...success },
      whole,
    ),
    retcode: commandFunction(
      'Run a command and give its exit status.',
      {
        ...start,
        python_shell,
        ...environment,
        umask,
        ...logging,
        ...limits,
        ignore_retcode,
        saltenv,
        use_vt,
        password,
        ...success,
      },
      retcode,
    ),
    run_bg: commandFunction(
      'Start a command in the background and give its pid.',
      {
        ...withoutInput,
        python_shell,
        ...environment,
        umask,
        timeout,
        ...logging,
        reset_system_locale,
        ignore_retcode,
        saltenv,
        ...ending,
      },
      ({ pid }) => ({ pid }),
      {
        bg: true,
      },
    ),
    run_chroot: defineFunction({
      doc: 'Run a command inside another root folder, with /dev, /proc and /sys mounted for it alone.',
      params: {
        root: param.text('The root folder.'),
        cmd: commandLine,
        ...chrootSettings,
        ...settings,
      },
      returnsOutput: true,
      inline: true,
      lenient: true,
      async run(given, context) {
        const args = await prepared(context, given);
        return noted(context, await runInRoot(context, args.root, args.cmd, args), args);
      },
    }),
    script: scriptFunction(
      'Fetch a script, run it, and give its pid, exit status and output.',
      { ...logging, hide_output, ...limits, saltenv, use_vt, bg, password, ...success },
      whole,
    ),
    script_retcode: scriptFunction(
      'Fetch a script, render it, run it, and give its exit status.',
      { ...limits, saltenv, ...logging, use_vt, password, ...success },
      retcode,
      'jinja',
    ),
    exec_code: codeFunction('Run code with an interpreter and give its standard output.', stdout),
    exec_code_all: codeFunction('Run code with an interpreter and give its pid, exit status and output.', whole),
    which: defineFunction({
      doc: 'The path of a program, or None.',
      params: { cmd: program },
      inline: true,
      run: ({ cmd }) => which(cmd) ?? null,
    }),
    which_bin: defineFunction({
      doc: 'The path of the first of several programs that exists, or None.',
      params: { cmds: param.texts('Names of programs.') },
      inline: true,
      run: ({ cmds }) => cmds.map((name) => which(name)).find(Boolean) ?? null,
    }),
    has_exec: defineFunction({
      doc: 'Whether a program is on the PATH.',
      params: { cmd: program },
      inline: true,
      run: ({ cmd }) => which(cmd) !== undefined,
    }),
    shells: defineFunction({
      doc: 'The shells that /etc/shells lists.',
      params: {},
      inline: true,
      async run() {
        const lines = (await unlessMissing(readFile('/etc/shells', 'utf8')))?.split('\n') ?? [];
        return lines.map((line) => line.trim()).filter((line) => line && !line.startsWith('#'));
      },
    }),
    tty: defineFunction({
      doc: 'Write text to a terminal.',
      params: { device: param.text('Such as `tty1` or `pts3`.'), echo: param.text('The text.').default('') },
      async run({ device, echo }) {
        if (!/^(tty\w*|pts\d+)$/.test(device)) throw new ArgumentError(`'${device}' is not a terminal's name`);
        const path = `/dev/${device.replace(/^pts/, 'pts/')}`;
        await writeFile(path, echo, { flag: 'r+' });
        return { Success: `Message was successfully echoed to ${path}` };
      },
    }),
  },
};
