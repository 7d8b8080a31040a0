import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { quoteWord } from '@brine/runtime';
import type { Context } from '@brine/sdk';
import {
  type Command,
  type CommandResult,
  type RunSettings,
  requireFolder,
  runCommand,
} from '../shared/commands/run.ts';

/** Takes the root as $0, then the folders to bind, `--`, and the command. */
const BIND_AND_RUN = 'until [ "$1" = -- ]; do mount --rbind "$1" "$0$1" || exit; shift; done; shift; exec "$@"';

/** The mounts are made in a namespace of their own, so they end with the command, however it ends. */
export function runInRoot(
  context: Context,
  root: string,
  command: Command,
  { binds = [], runas = context.runas, group, ...settings }: RunSettings & { binds?: string[] | undefined },
): Promise<CommandResult> {
  const kernelFolders = ['/dev', '/proc', '/sys'].filter((folder) => existsSync(join(root, folder)));
  const shell = existsSync(join(root, 'bin/bash')) ? '/bin/bash' : '/bin/sh';
  const argv = [
    ...['unshare', '--mount', '/bin/sh', '-c', BIND_AND_RUN, requireFolder(root)],
    ...[...kernelFolders, ...binds.map(requireFolder), '--'],
    ...['chroot', ...(runas ? [`--userspec=${runas}:${group ?? ''}`] : []), root],
    ...[shell, '-c', typeof command === 'string' ? command : command.map((word) => quoteWord(word)).join(' ')],
  ];
  return runCommand(context.derive({ runas: undefined }), argv, settings);
}
