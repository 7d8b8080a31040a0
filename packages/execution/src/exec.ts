import { delimiter } from 'node:path';
import { type ProcessOptions, type ProcessResult, runProcess, searchPath } from '@brine/runtime';
import { type Context, type ExecOptions, ExecutionError } from '@brine/sdk';
import { repr } from '@brine/value';
import type { Accounts } from './catalog.ts';

export type ProcessWatcher = Pick<ProcessOptions, 'onGroup' | 'onOutput'>;

/** Modules parse what programs print. LC_CTYPE stays, so that text is still UTF-8. */
const UNTRANSLATED = { LANGUAGE: 'C', LC_MESSAGES: 'C', LC_NUMERIC: 'C', LC_TIME: 'C', LC_COLLATE: 'C' };

const MAX_LOGGED_BYTES = 4096;

/** The command prefix and the variables that make a program run as an account. */
async function become(
  context: Context,
  { users, groups }: Accounts,
  userName?: string,
  groupName?: string,
): Promise<[string[], NodeJS.ProcessEnv]> {
  if (userName === undefined && groupName === undefined) return [[], {}];
  const ownUid = process.geteuid?.() ?? 0;
  const user = await users.require(context, userName ?? ownUid);
  const gid = groupName === undefined ? user.gid : (await groups.require(context, groupName)).gid;
  const env = { HOME: user.home, USER: user.name, LOGNAME: user.name, SHELL: user.shell };
  if (user.uid === ownUid && gid === process.getegid?.()) return [[], env];
  if (ownUid !== 0) throw new ExecutionError(`Only root can run a command as '${userName ?? groupName}'`);
  // Node's own uid option would drop the account's supplementary groups.
  return [['setpriv', `--reuid=${user.uid}`, `--regid=${gid}`, '--init-groups', '--'], env];
}

const POSIX_SHELL = /(^|\/)(ba|da|a|k|z)?sh$/;

/** Every user can read a shell's arguments, and only its own user its environment. */
function outOfProcessList({ secrets }: Context, argv: readonly string[]): [readonly string[], NodeJS.ProcessEnv] {
  const [shell = '', flag, command = ''] = argv.slice(-3);
  if (flag !== '-c' || !POSIX_SHELL.test(shell) || secrets.find(command).length === 0) return [argv, {}];
  return [argv.with(-1, 'eval "unset BRINE_COMMAND; $BRINE_COMMAND"'), { BRINE_COMMAND: command }];
}

/** As in Salt, the arguments are left to the level `debug`, since they may hold a password that nobody has declared. */
function logStart({ log, runas }: Context, argv: readonly string[], { user = runas, cwd }: ExecOptions): void {
  const as = user === undefined ? '' : ` as user '${user}'`;
  log.info(`Executing command '${argv[0]}'${as} in directory '${cwd ?? process.cwd()}'`);
  log.debug(`arguments: ${repr([...argv])}`);
}

/** Standard output stays out: it may be what a program has just decrypted. */
function logEnd({ log }: Context, argv: readonly string[], { code, stderr }: ProcessResult): void {
  // Whole lines only, since half a secret would not be masked.
  const said = stderr
    .subarray(0, MAX_LOGGED_BYTES)
    .toString()
    .replace(/\n?[^\n]*$/, '');
  log.debug(`Command '${argv[0]}' ended with return code ${code}${said && `, stderr: ${said}`}`);
}

export async function exec(
  context: Context,
  argv: readonly string[],
  options: ExecOptions,
  watcher: ProcessWatcher,
  accounts: Accounts,
): Promise<ProcessResult> {
  const [asUser, userEnv] = await become(context, accounts, options.user ?? context.runas, options.group);
  const umask = options.umask ?? context.umask;
  // The script is fixed: the command reaches it as arguments.
  const withUmask = umask === undefined ? [] : ['/bin/sh', '-c', 'umask "$0" && exec "$@"', umask.toString(8)];
  const inherited = options.cleanEnv ? {} : { ...process.env, PATH: searchPath().join(delimiter), ...UNTRANSLATED };
  const [shownArgv, hiddenEnv] = outOfProcessList(context, argv);
  if (!options.quiet) logStart(context, argv, options);
  const result = await runProcess([...asUser, ...withUmask, ...shownArgv], {
    ...options,
    env: { ...inherited, ...userEnv, ...options.env, ...hiddenEnv },
    signal: context.signal,
    onGroup: watcher.onGroup,
    onOutput: options.followed ? watcher.onOutput : undefined,
  });
  if (!options.quiet && !options.background) logEnd(context, argv, result);
  return result;
}
