import { spawnSync } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import type { FileLock } from '@brine/cache';
import { makeFoldersAbove, which } from '@brine/runtime';
import { BrineError } from '@brine/value';

/** As `tryLock`, without a native addon. `flock` locks the file as this process has it open, so the lock outlasts it. */
export function tryFlock(path: string): FileLock | undefined {
  const program = which('flock');
  if (!program) throw new BrineError('A state run needs the program flock, of util-linux or BusyBox');
  makeFoldersAbove(path);
  const file = openSync(path, 'a', 0o600);
  const { status, stderr } = spawnSync(program, ['-n', '3'], { stdio: ['ignore', 'ignore', 'pipe', file] });
  if (status === 0) return { release: () => closeSync(file) };
  closeSync(file);
  if (status === 1 && stderr.length === 0) return undefined;
  throw new BrineError(`Cannot take the lock ${path}: ${String(stderr).trim()}`);
}
