import type { Args } from '@brine/sdk';
import { longOptions } from '../shared/commands/tool.ts';
import type { Git } from './git.ts';
import type { initParams } from './params.ts';

type InitArgs = Args<typeof initParams> & { bare: boolean; opts?: string[] };

export function initRepository(git: Git, path: string, args: InitArgs): Promise<string> {
  // YAML has read a mode such as 0660 as a number, and git takes it for octal only with its zero.
  const shared = args.shared?.toLowerCase().replace(/^[1-7][0-7]{2}$/, '0$&');
  const options = { bare: args.bare, template: args.template, 'separate-git-dir': args.separate_git_dir, shared };
  return git.in(undefined).run('init', ...longOptions(options), ...(args.opts ?? []), '--', path);
}
