import { statSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, resolve } from 'node:path';
import { quoteWord, which } from '@brine/runtime';
import { ArgumentError, type Context, ExecutionError, type OutputStream } from '@brine/sdk';
import { splitWords } from '@brine/sdk/words';
import { str } from '@brine/value';
import { users } from '../os/accounts.ts';
import { commandVariables } from './environment.ts';
import { type Recording, recordOutput } from './output.ts';
import type { Settings } from './params.ts';

export type Command = string | string[];
export type CommandResult = { pid: number; retcode: number | null; stdout: string; stderr: string };

export interface RunSettings extends Settings {
  /** A time-out counts as success. */
  ignore_timeout?: boolean | undefined;
  /** A program that is given the command as its arguments, and runs it. */
  launcher?: string[] | undefined;
  /** For output that is part of the job's result, and so is recorded as it comes. */
  recording?: Recording | undefined;
}

/** Node feeds a program through a socket, which cannot be opened as /dev/stdin. The command is only arguments here. */
const THROUGH_PIPE = ['/bin/sh', '-c', 'command -p cat | "$@"', 'sh'];

const isFolder = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;

export function requireFolder(cwd: string): string {
  if (isAbsolute(cwd) && isFolder(cwd)) return cwd;
  throw new ExecutionError(`Desired working directory "${cwd}" is not available: give the full path of a folder`);
}

async function workingFolder(context: Context, { cwd, runas }: Settings): Promise<string> {
  const home = runas === undefined ? homedir() : (await users.require(context, runas)).home;
  if (cwd) return requireFolder(cwd);
  return isFolder(home) ? home : '/';
}

function findShell(context: Context, wanted: string | undefined): string {
  const name = wanted || str(context.grains.get('shell') ?? process.env.SHELL ?? '/bin/sh');
  const shell = which(name);
  if (shell === undefined) throw new ExecutionError(`The shell ${name} is not available`);
  return shell;
}

function usesShell(context: Context, { python_shell }: Settings): boolean {
  return python_shell ?? (!context.inTemplate || !context.options.cmd_safe);
}

function plainWords(command: Command, cwd: string, path: string | undefined): string[] {
  const words = typeof command === 'string' ? splitWords(command) : command;
  const [program = ''] = words;
  if (which(program.includes('/') ? resolve(cwd, program) : program, path)) return words;
  throw new ExecutionError(`Unable to run command '${program}': there is no such program`);
}

function decoderFor(encoding = 'utf-8'): InstanceType<typeof TextDecoder> {
  try {
    return new TextDecoder(encoding.replaceAll('_', '-').replace(/^latin-/i, 'latin'), { ignoreBOM: true });
  } catch (cause) {
    throw new ArgumentError(`The output_encoding '${encoding}' is not known`, { cause });
  }
}

/** Arguments stay out of the log, as they may hold a password. */
const programOf = (command: Command): string => [command].flat().join(' ').trim().split(/\s/, 1).join('');

function logResult(context: Context, command: Command, result: CommandResult, settings: Settings): void {
  const { output_loglevel: level = 'debug' } = settings;
  if (level === 'quiet') return;
  const failed = result.retcode !== 0 && !settings.ignore_retcode;
  if (failed) context.log.error(`Command '${programOf(command)}' failed with return code: ${result.retcode}`);
  for (const stream of ['stdout', 'stderr'] as const) {
    if (result[stream]) context.log[failed ? 'error' : level](`${stream}: ${result[stream]}`);
  }
}

/** Runs a user's command. A non-zero exit status is no error here, unless `raise_err` says so. */
export async function runCommand(context: Context, command: Command, given: RunSettings): Promise<CommandResult> {
  const settings = { ...given, runas: given.runas || context.runas };
  const decoder = decoderFor(settings.output_encoding);
  const shell = findShell(context, settings.shell);
  const cwd = await workingFolder(context, settings);
  const env = await commandVariables(context, settings, shell);

  const inShell = typeof command === 'string' && usesShell(context, settings);
  let argv = [...(settings.launcher ?? []), ...(inShell ? [shell, '-c', command] : plainWords(command, cwd, env.PATH))];
  if (settings.use_vt && !settings.bg) {
    argv = ['env', `SHELL=${shell}`, 'script', '-qec', argv.map((word) => quoteWord(word)).join(' '), '/dev/null'];
  } else if (settings.stdin !== undefined) argv = [...THROUGH_PIPE, ...argv];

  if (settings.output_loglevel !== 'quiet') {
    const as = settings.runas ? ` as user '${settings.runas}'` : '';
    context.log.info(`Executing command '${programOf(command)}'${as} in directory '${cwd}'`);
  }
  const output = recordOutput(context, settings);
  const ended = await context.exec(argv, {
    takeOutput: output?.take,
    cwd,
    env,
    cleanEnv: settings.clean_env,
    quiet: true,
    user: settings.runas,
    group: settings.group || undefined,
    umask: settings.umask,
    stdin: settings.stdin_raw_newlines ? settings.stdin : settings.stdin?.replaceAll('\\n', '\n'),
    timeoutSeconds: settings.timeout,
    background: settings.bg,
    pipes: settings.redirect_stderr ? 'merged' : 'separate',
    followed: !settings.hide_output && settings.output_loglevel !== 'quiet',
  });
  if (settings.bg) return { pid: ended.pid, retcode: null, stdout: '', stderr: '' };

  const notice = ended.timedOut ? `${[command].flat().join(' ')} : Timed out after ${settings.timeout} seconds` : '';
  const read = (stream: OutputStream, heading: string): string => {
    const trimEnd = settings.rstrip !== false;
    const form = { encoding: decoder.encoding, trimEnd, prefix: heading && `${heading}\n` };
    const bytes = output?.finish(stream, ended[stream], form) ?? ended[stream];
    if (typeof bytes === 'string') return bytes;
    const text = settings.use_vt ? decoder.decode(bytes).replaceAll('\r\n', '\n') : decoder.decode(bytes);
    const shown = trimEnd ? text.trimEnd() : text;
    return shown ? form.prefix + shown : heading;
  };
  const result = { pid: ended.pid, retcode: ended.code, stdout: read('stdout', notice), stderr: read('stderr', '') };
  if (ended.timedOut) {
    result.retcode = settings.ignore_timeout ? 0 : 1;
  } else if (
    settings.success_retcodes?.includes(ended.code) ||
    settings.success_stdout?.some((text) => result.stdout.includes(text)) ||
    settings.success_stderr?.some((text) => result.stderr.includes(text))
  ) {
    result.retcode = 0;
  }
  if (settings.hide_output) Object.assign(result, { stdout: '', stderr: '' });
  logResult(context, command, result, settings);
  if (settings.raise_err && result.retcode !== 0 && !settings.ignore_retcode) {
    throw new ExecutionError(`Command '${programOf(command)}' exited with ${result.retcode}: ${result.stdout}`);
  }
  return result;
}
