import { resolve } from 'node:path';
import { type Context, ExecutionError, param } from '@brine/sdk';
import { requireProgram } from '../shared/commands/prerequisites.ts';
import type { CommandResult } from '../shared/commands/run.ts';
import { outputOf, runTool } from '../shared/commands/tool.ts';
import { statOf } from '../shared/fs/paths.ts';
import { readLines } from '../shared/fs/text.ts';
import { optionalText } from '../shared/optional.ts';

export const user = param.text('The user.');
export const pwfile = param.text('The password file.');
export const password = param.text('The password.').secret();
export const opts = param.text("Letters of htpasswd's options, such as `B` for bcrypt.").default('');
export const runas = optionalText('The account that runs htpasswd.');

export interface Entry {
  pwfile: string;
  user: string;
  runas: string | undefined;
}

/** The password goes through the input, where no list of processes shows it. */
function htpasswd(context: Context, letters: string, entry: Entry, stdin?: string): Promise<CommandResult> {
  if (/[\r\n]/.test(entry.user + (stdin ?? '')))
    throw new ExecutionError('A name or password for htpasswd must be one line');
  const argv = [requireProgram('htpasswd'), `-${letters}`, resolve(entry.pwfile), entry.user];
  return runTool(context, argv, { user: entry.runas, stdin: stdin === undefined ? undefined : `${stdin}\n` });
}

export const hasUser = async (entry: Entry): Promise<boolean> =>
  (await readLines(entry.pwfile)).some((line) => line.startsWith(`${entry.user}:`));

/** `c` would empty a file that exists. */
export const addUser = (context: Context, entry: Entry, secret: string, letters: string): Promise<CommandResult> =>
  htpasswd(context, `i${letters.replace(/[-bc]/g, '')}${statOf(entry.pwfile) ? '' : 'c'}`, entry, secret);

export const removeUser = (context: Context, entry: Entry): Promise<CommandResult> => htpasswd(context, 'D', entry);

const WRONG_PASSWORD = 3;

export async function verify(context: Context, entry: Entry, secret: string): Promise<boolean> {
  if (!(await hasUser(entry))) return false;
  const result = await htpasswd(context, 'iv', entry, secret);
  if (result.retcode === WRONG_PASSWORD) return false;
  outputOf(context, 'htpasswd', result);
  return true;
}
