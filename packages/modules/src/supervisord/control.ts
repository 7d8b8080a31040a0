import { join } from 'node:path';
import { type Args, type Context, ExecutionError, PrerequisiteError } from '@brine/sdk';
import { str } from '@brine/value';
import { requireProgram } from '../shared/commands/prerequisites.ts';
import { runTool } from '../shared/commands/tool.ts';
import { isFolder } from '../shared/fs/paths.ts';
import { optionalText } from '../shared/optional.ts';

export const controlParams = {
  user: optionalText('The account that runs supervisorctl.'),
  conf_file: optionalText("supervisor's configuration. Default: the option `supervisord.conf_file`."),
  bin_env: optionalText('supervisorctl itself, or the virtualenv that has it.'),
};
export type Control = Args<typeof controlParams>;

const NO_SERVER =
  /^(\S+:\/\/\S* (no such file|refused connection)|error: <class '(FileNotFound|ConnectionRefused)Error)/m;

/** What supervisorctl says. Its exit code is not 0 for a program that is merely stopped, and before version 4 always is. */
export async function supervisorctl(context: Context, how: Control, ...words: string[]): Promise<string> {
  const { bin_env = 'supervisorctl', user } = how;
  const program = requireProgram(isFolder(bin_env) ? join(bin_env, 'bin/supervisorctl') : bin_env);
  const file = how.conf_file ?? str((await context.call('config.option', ['supervisord.conf_file'])) || '');
  const { stdout, stderr, retcode } = await runTool(context, [program, ...(file ? ['-c', file] : []), '--', ...words], {
    user,
  });
  if (NO_SERVER.test(stdout)) throw new PrerequisiteError(`supervisord is not running: ${stdout}`);
  if ((retcode !== 0 && !stdout) || /^error: /m.test(stdout))
    throw new ExecutionError(`supervisorctl failed: ${stdout || stderr}`);
  return stdout;
}

/** As `supervisorctl`, for a command that has to succeed. */
export async function command(context: Context, how: Control, ...words: string[]): Promise<string> {
  const said = await supervisorctl(context, how, ...words);
  if (/\bERROR\b(?! \(already started\))/.test(said)) throw new ExecutionError(said);
  return said;
}

export async function readStatus(
  context: Context,
  how: Control,
  ...names: string[]
): Promise<Map<string, { state: string; reason: string }>> {
  const lines = (await supervisorctl(context, how, 'status', ...names)).matchAll(/^(\S*[^\s:]) +([A-Z]+) *(.*)/gm);
  return new Map(Array.from(lines, ([, name = '', state = '', reason = '']) => [name, { state, reason }]));
}

/** `web:*` and `web:` both name a group. */
export const targetOf = (name: string): string => name.replace(/:\*$/, ':');
export const groupOf = (name: string): string => name.replace(/:.*/, '');
