import { readFile } from 'node:fs/promises';
import { errorCode } from '@brine/runtime';
import { defineFunction, ExecutionError } from '@brine/sdk';
import { systemdIsRunning } from '../shared/os/boot.ts';
import { listPids } from '../shared/proc/processes.ts';

/** Code that is mapped from a file where packages put theirs, and that has been replaced since. */
const REPLACED_CODE = /^\S+ r.x.(?: \S+){3} +\/(?:usr|lib\w*|s?bin|opt)\/.* \(deleted\)$/m;

/** Empty for a process that has ended, or that even root may not look into. */
function readOf(pid: number, name: string): Promise<string> {
  return readFile(`/proc/${pid}/${name}`, 'utf8').catch((error: unknown) => {
    if (['ENOENT', 'ESRCH', 'EACCES'].includes(errorCode(error) ?? '')) return '';
    throw error;
  });
}

export const servicesNeedRestart = defineFunction({
  doc: 'The systemd services that run a program or library that has been replaced since they started.',
  params: {},
  lenient: true,
  async run() {
    if (!systemdIsRunning() || process.geteuid?.() !== 0)
      throw new ExecutionError('It takes systemd, and root, to list outdated services.');
    const services = new Set<string>();
    for (const pid of listPids()) {
      const service = /\/system\.slice\/(?:[^/]+\.slice\/)*([^/\n]+)\.service(\/|$)/m.exec(
        await readOf(pid, 'cgroup'),
      )?.[1];
      if (service && !services.has(service) && REPLACED_CODE.test(await readOf(pid, 'maps'))) services.add(service);
    }
    return [...services].sort();
  },
});
