import { LOG_LEVELS, type LogLevel } from '@brine/runtime';
import { type Args, ArgumentError, param } from '@brine/sdk';
import { isDict, str, type Value } from '@brine/value';

export function readEnvironment(value: Value): Record<string, string> {
  const mappings = value === '' ? [] : [value].flat();
  if (!mappings.every(isDict)) throw new ArgumentError('must be a mapping of variables, or a list of such mappings');
  return Object.fromEntries(
    mappings.flatMap((mapping) => Array.from(mapping, ([name, text]) => [str(name), str(text ?? '')])),
  );
}

function readUmask(value: Value): number {
  if (/^0*[0-7]{1,3}$/.test(str(value))) return Number.parseInt(str(value), 8);
  throw new ArgumentError(`must be an octal mask such as '022', not '${str(value)}'`);
}

function readCodes(value: Value): number[] {
  const codes = Array.isArray(value) ? value.map(str) : str(value).split(',');
  if (codes.every((code) => /^\s*-?\d+\s*$/.test(code))) return codes.map(Number);
  throw new ArgumentError('must be a list of integers');
}

function readLevel(value: Value): LogLevel | 'quiet' {
  const name = str(value).toLowerCase();
  if (name === 'quiet') return name;
  return LOG_LEVELS.find((level) => level.startsWith(name)) ?? 'debug';
}

const readWords = (value: Value): string | string[] => (Array.isArray(value) ? value.map(str) : str(value));

export const commandLine = param.custom(
  'text or list',
  'The command. A list is a program and its arguments.',
  readWords,
);

export const scriptArguments = param
  .custom('text or list', 'Arguments for the script. Text is split as by a shell.', readWords)
  .optional()
  .unlessEmpty();

// Runs of arguments that Salt's signatures have in common.
export const start = {
  cwd: param.text('The folder to run in. Default: the home of the user who runs it.').optional().unlessEmpty(),
  stdin: param.text('Text for standard input. `\\n` in it stands for a line break.').optional(),
  runas: param.text("The user to run as, with that user's login environment.").optional().unlessEmpty(),
  group: param.text('The group to run as.').optional().unlessEmpty(),
  shell: param.text('The shell that reads the command. Default: the `shell` grain.').optional().unlessEmpty(),
};
export const environment = {
  env: param.custom('mapping or list', 'Variables to add to the environment.', readEnvironment).optional(),
  clean_env: param.flag('Start from an empty environment.').optional(),
  template: param.text('Render the command and `cwd` with this engine first.').optional().unlessEmpty(),
};
export const logging = {
  output_encoding: param.text('The encoding of the output. Default: UTF-8.').optional().unlessEmpty(),
  output_loglevel: param.custom('log level', 'The level at which output is logged, or `quiet`.', readLevel).optional(),
  log_callback: param.ignored('It takes a Python function, and Salt passes over anything else.'),
};
export const limits = {
  timeout: param.number('Seconds after which the command, and all that it started, is killed.').optional(),
  reset_system_locale: param.flag('Run in the C locale. Default: yes.').optional(),
};
export const handling = {
  ...environment,
  rstrip: param.flag('Remove white space from the end of the output. Default: yes.').optional(),
  umask: param.custom('octal', 'The umask to run with.', readUmask).optional(),
  ...logging,
  hide_output: param.flag('Keep the output out of the result and the log.').optional(),
  ...limits,
  ignore_retcode: param.flag('A non-zero exit status neither fails the job nor is logged as an error.').optional(),
  saltenv: param.text('The environment that `salt://` means.').optional().unlessEmpty(),
  use_vt: param.flag('Give the command a terminal. Both of its output streams then arrive as stdout.').optional(),
};
export const success = {
  success_retcodes: param.custom('list', 'Exit statuses that count as 0.', readCodes).optional(),
  success_stdout: param.commaList('The command succeeded if stdout holds any of these.').optional().unlessEmpty(),
  success_stderr: param.commaList('The command succeeded if stderr holds any of these.').optional().unlessEmpty(),
};

/** Every setting of a command, in the order of `cmd.run`. */
export const settings = {
  ...start,
  python_shell: param.flag('Whether a shell reads the command. Default: yes, except in a template.').optional(),
  ...handling,
  redirect_stderr: param.flag('Send stderr to stdout. Default: yes for `cmd.run`, otherwise no.').optional(),
  bg: param.flag('Start the command and return at once, without its output.').optional(),
  password: param.ignored('Only for Windows.'),
  encoded_cmd: param.ignored('Only for PowerShell.'),
  raise_err: param.flag('Make a non-zero exit status an error.').optional(),
  prepend_path: param.text('Folders to put at the front of PATH.').optional().unlessEmpty(),
  ...success,
  stdin_raw_newlines: param.flag('Leave `\\n` in `stdin` as it is.').optional(),
};

export type Settings = Partial<Args<typeof settings>>;
