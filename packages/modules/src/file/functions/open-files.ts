import { readdirSync, readlinkSync } from 'node:fs';
import { errorCode } from '@brine/runtime';
import { defineFunction, param } from '@brine/sdk';
import { compareText, Dict } from '@brine/value';
import { namesIn } from '../../shared/fs/paths.ts';

/** A process may end, or close a file, while it is looked at. Another user's is closed to all but root. */
function unlessGone<T>(read: () => T[]): T[] {
  try {
    return read();
  } catch (error) {
    if (['ENOENT', 'ESRCH', 'EACCES', 'EPERM'].includes(errorCode(error) ?? '')) return [];
    throw error;
  }
}

function filesOf(pid: number): string[] {
  const links = ['exe', ...unlessGone(() => readdirSync(`/proc/${pid}/fd`)).map((fd) => `fd/${fd}`)];
  const targets = links.flatMap((link) => unlessGone(() => [readlinkSync(`/proc/${pid}/${link}`)]));
  return [...new Set(targets)].filter((path) => path.startsWith('/') && !path.endsWith(' (deleted)')).sort(compareText);
}

export const open_files = defineFunction({
  doc: 'Gives the files that are open or running as programs, each with its processes.',
  params: { by_pid: param.flag('Give the processes, each with its files.').default(false) },
  run({ by_pid }) {
    const pids = namesIn('/proc')
      .map(Number)
      .filter(Number.isInteger)
      .sort((a, b) => a - b);
    if (by_pid) return new Dict(pids.map((pid) => [pid, filesOf(pid)]));
    const holders = new Map<string, number[]>();
    for (const pid of pids) {
      for (const path of filesOf(pid)) {
        if (!holders.has(path)) holders.set(path, []);
        holders.get(path)?.push(pid);
      }
    }
    return new Dict(holders);
  },
});
