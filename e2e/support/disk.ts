import { execFileSync } from 'node:child_process';
import { closeSync, mkdirSync, openSync, rmSync, statfsSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

/** A small file system at `path`, until the test ends. It needs root. */
export function smallDisk(path: string, mebibytes: number, options = '') {
  mkdirSync(path, { recursive: true });
  execFileSync('mount', ['-t', 'tmpfs', '-o', `size=${mebibytes}m,mode=755${options}`, 'none', path]);
  onTestFinished(() => void execFileSync('umount', ['--lazy', path]));
  const filler = join(path, 'filler');
  return {
    filler,
    free: () => statfsSync(path).bavail * statfsSync(path).bsize,
    /** Takes every byte that is free. */
    fill() {
      const file = openSync(filler, 'a');
      try {
        for (const block = Buffer.alloc(2 ** 20); ; ) writeSync(file, block);
      } catch (error) {
        if (error.code !== 'ENOSPC') throw error;
      } finally {
        closeSync(file);
      }
    },
    clear: () => rmSync(filler),
  };
}
