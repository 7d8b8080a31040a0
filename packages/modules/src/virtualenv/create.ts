import { basename, resolve } from 'node:path';
import { which } from '@brine/runtime';
import { type Args, type Context, ExecutionError, param } from '@brine/sdk';
import { splitWords } from '@brine/sdk/words';
import { str } from '@brine/value';
import { forgetInstalled } from '../pip/pip.ts';
import { requireProgram } from '../shared/commands/prerequisites.ts';
import type { CommandResult } from '../shared/commands/run.ts';
import { longOptions, outputOf, runTool } from '../shared/commands/tool.ts';

export const createParams = {
  venv_bin: param
    .text('The program that makes it. Default: virtualenv if installed, else `python3 -m venv`.')
    .optional(),
  system_site_packages: param.flag("Let it see the system's packages.").default(false),
  distribute: param.ignored('Distribute has become setuptools.'),
  clear: param.flag('Empty it first.').default(false),
  python: param.text('The interpreter.').optional().unlessEmpty(),
  extra_search_dir: param
    .commaList('Where virtualenv looks for the wheels of pip and setuptools.')
    .default([])
    .unlessEmpty(),
  never_download: param.flag('Keep virtualenv from downloading them.').default(false),
  prompt: param.text('The prefix of the shell prompt.').optional().unlessEmpty(),
  user: param.text('The account that makes and owns it.').optional().unlessEmpty(),
};

type CreateArgs = Args<typeof createParams> & { symlinks?: boolean; upgrade?: boolean };

export const interpreterOf = (path: string): string => resolve(path, 'bin/python');

export async function askInterpreter(
  context: Context,
  path: string,
  user: string | undefined,
  ...args: string[]
): Promise<string> {
  const result = await runTool(context, [interpreterOf(path), ...args], { user });
  // Python 2 prints its version on stderr.
  return outputOf(context, interpreterOf(path), result) || result.stderr;
}

async function creator(context: Context, args: CreateArgs): Promise<string[]> {
  const chosen = args.venv_bin ?? str(await context.call('config.option', ['venv_bin'], { default: '' }));
  const words = which(chosen) ? [chosen] : splitWords(chosen || (which('virtualenv') ? 'virtualenv' : 'venv'));
  const [program = ''] = words;
  if (!/^(py)?venv/.test(basename(program)) && words.at(-1) !== 'venv') {
    const { python, extra_search_dir, never_download } = args;
    requireProgram(program);
    return [
      ...words,
      ...longOptions({ python, 'extra-search-dir': extra_search_dir, 'never-download': never_download }),
    ];
  }
  if (args.extra_search_dir.length > 0) throw new ExecutionError('extra_search_dir needs the virtualenv program');
  const command = words.length > 1 ? words : [requireProgram(args.python ?? 'python3'), '-m', 'venv'];
  return [...command, ...longOptions({ symlinks: args.symlinks, upgrade: args.upgrade })];
}

export async function createEnvironment(context: Context, path: string, args: CreateArgs): Promise<CommandResult> {
  const options = longOptions({
    'system-site-packages': args.system_site_packages,
    clear: args.clear,
    prompt: args.prompt,
  });
  if (!path.startsWith('/')) throw new ExecutionError(`The virtualenv '${path}' is not an absolute path`);
  forgetInstalled(context);
  return runTool(context, [...(await creator(context, args)), ...options, path], { user: args.user });
}
