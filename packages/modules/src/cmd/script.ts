import { randomBytes } from 'node:crypto';
import { open, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { noteTemporary } from '@brine/runtime';
import type { Context } from '@brine/sdk';
import {
  type Command,
  type CommandResult,
  type RunSettings,
  requireFolder,
  runCommand,
} from '../shared/commands/run.ts';
import { users } from '../shared/os/accounts.ts';

interface Program {
  content: string | Uint8Array;
  extension?: string;
  command(path: string): Command;
}

const REMOVE_AFTERWARDS = '"$@"; rm -f -- "$0"';

/** Runs code from a file that only its user can read. The file is in `cwd` if that is given, as /tmp may be noexec. */
export async function runFromFile(context: Context, program: Program, settings: RunSettings): Promise<CommandResult> {
  const runas = settings.runas || context.runas;
  const owner = runas === undefined ? undefined : await users.require(context, runas);
  const folder = settings.cwd ? requireFolder(settings.cwd) : tmpdir();
  const path = join(folder, `brine-${randomBytes(8).toString('hex')}${program.extension ?? ''}`);
  let stillRunning = false;
  const forget = noteTemporary(path);
  try {
    const file = await open(path, 'wx', 0o500);
    try {
      await file.writeFile(program.content);
      if (owner) await file.chown(owner.uid, -1);
    } finally {
      await file.close();
    }
    const launcher = settings.bg ? ['/bin/sh', '-c', REMOVE_AFTERWARDS, path] : undefined;
    const result = await runCommand(context, program.command(path), { ...settings, launcher });
    stillRunning = settings.bg ?? false;
    return result;
  } finally {
    if (!stillRunning) await rm(path, { force: true });
    forget();
  }
}
