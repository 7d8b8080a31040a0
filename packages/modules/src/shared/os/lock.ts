import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { makePrivateFolder, which } from '@brine/runtime';
import { type Context, ExecutionError } from '@brine/sdk';
import { cacheFolder } from './data-folder.ts';

/**
 * Runs `edit` while no other job of this minion holds the lock called `name`, so that two jobs that read, change and
 * write one file do not undo each other. The kernel releases the lock with the descriptor, so a crash leaves none.
 */
export async function withLock<T>(context: Context, name: string, edit: () => Promise<T>): Promise<T> {
  const folder = cacheFolder(context, 'locks');
  const flock = which('flock');
  if (!flock) throw new ExecutionError(`Cannot lock ${name}: the program flock is missing. Install util-linux.`);
  makePrivateFolder(folder);
  const file = openSync(join(folder, name), 'a', 0o600);
  try {
    // Node cannot call flock(2). The child locks the open file that it shares with us, and the lock outlives it.
    const locker = spawn(flock, ['3'], { stdio: ['ignore', 'ignore', 'ignore', file], signal: context.signal });
    const [code] = await once(locker, 'exit');
    if (code !== 0) throw new ExecutionError(`Cannot lock ${join(folder, name)}: flock exited with ${code}`);
    return await edit();
  } finally {
    closeSync(file);
  }
}
