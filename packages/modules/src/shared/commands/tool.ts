import { type Context, type ExecOptions, ExecutionError, PrerequisiteError } from '@brine/sdk';
import { isFolder } from '../fs/paths.ts';
import { requireAccount } from './prerequisites.ts';
import type { CommandResult } from './run.ts';

export const redactUrls = (text: string): string => text.replace(/(https?:\/\/)[^/\s]+@/g, '$1<redacted>@');

/** Runs a program as a state's `user`, by default in `/`, since that user may not enter the daemon's folder. */
export async function runTool(context: Context, argv: readonly string[], options: ExecOptions): Promise<CommandResult> {
  const { cwd = '/' } = options;
  await requireAccount(context, options.user);
  if (!isFolder(cwd)) throw new PrerequisiteError(`The folder ${cwd} does not exist`);
  const { pid, code, stdout, stderr } = await context.exec(argv, { ...options, cwd });
  return { pid, retcode: code, stdout: stdout.toString().replace(/\n$/, ''), stderr: stderr.toString().trim() };
}

/** The output of a run that had to succeed. */
export function outputOf(context: Context, what: string, { retcode, stdout, stderr }: CommandResult): string {
  if (retcode === 0) return stdout;
  throw new ExecutionError(context.secrets.mask(redactUrls(`${what} exited with ${retcode}: ${stderr || stdout}`)));
}

/** `--name=value` for each value, which therefore cannot be taken for an option; `--name` alone for true. */
export function longOptions(options: Record<string, string | number | boolean | string[] | undefined>): string[] {
  return Object.entries(options).flatMap(([name, given]) => {
    if (typeof given === 'boolean') return given ? [`--${name}`] : [];
    return [given ?? []].flat().map((value) => `--${name}=${value}`);
  });
}
