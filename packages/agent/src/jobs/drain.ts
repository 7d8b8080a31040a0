import { readdirSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { ownUnit } from '@brine/modules';
import { errorCode, type Logger, pause, signalProcess, unlessMissingSync } from '@brine/runtime';
import { traitsOf } from '@brine/sdk';
import { type JobInProgress, nameJobs } from './runner.ts';

/** How long a stop waits for work that must not be left half done. */
const LONGEST_MS = 60 * 60 * 1000;
/** How long it waits for other jobs, whose programs outlive the daemon. */
const SHORT_MS = 10_000;
/** A `systemctl` that has waited this long for the daemon is not going to be let go by the unit's main process. */
const DEADLOCK_MS = 3000;
const POLL_MS = 50;
const SCAN_EVERY_MS = 500;

function readOf(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch (error) {
    if (['ENOENT', 'ESRCH', 'EACCES'].includes(errorCode(error) ?? '')) return '';
    throw error;
  }
}

function ancestry(pid: number): number[] {
  const parent = Number(/^PPid:\s*(\d+)/m.exec(readOf(pid, 'status'))?.[1] ?? 0);
  return parent > 0 ? [pid, ...ancestry(parent)] : [pid];
}

/** Each `systemctl` that stops or restarts this unit, and the job that runs it. */
function stoppers(unit: string, jobs: JobInProgress[]): { pid: number; job: JobInProgress }[] {
  const pids = (unlessMissingSync(() => readdirSync('/proc')) ?? []).map(Number).filter(Number.isInteger);
  return pids.flatMap((pid) => {
    const [program = '', ...words] = readOf(pid, 'cmdline').split('\0');
    if (basename(program) !== 'systemctl' || !words.some((word) => /^stop$|restart$|^force-reload$|^--now$/.test(word)))
      return [];
    if (!words.some((word) => word === unit || `${word}.service` === unit)) return [];
    const job = jobs.find(({ groups }) => ancestry(pid).some((one) => groups.has(one)));
    return job ? [{ pid, job }] : [];
  });
}

const mustFinish = ({ order, usesStateLock }: JobInProgress): boolean =>
  usesStateLock || order.calls.some(({ fun }) => traitsOf(fun).compilesStates || traitsOf(fun).changesPackages);

/** Waits for the jobs of a daemon that has been told to stop. Those that it leaves are reported at the next start. */
export async function drain(runner: { jobs: JobInProgress[] }, log: Logger): Promise<void> {
  log.warning(`Stopping once these jobs have ended: ${nameJobs(runner.jobs)}. A second TERM stops at once.`);
  const unit = ownUnit();
  const began = performance.now();
  const causes = new Set<JobInProgress>();
  const firstSeen = new Map<number, number>();
  let scannedAt = Number.NEGATIVE_INFINITY;
  let deadline = began + SHORT_MS;
  for (let now = began; runner.jobs.length > 0 && now < deadline; now = performance.now()) {
    if (unit && now - scannedAt >= SCAN_EVERY_MS) {
      scannedAt = now;
      for (const { pid, job } of stoppers(unit, runner.jobs)) {
        causes.add(job);
        firstSeen.set(pid, firstSeen.get(pid) ?? now);
        if (now - (firstSeen.get(pid) as number) < DEADLOCK_MS) continue;
        log.warning(
          `Job ${job.order.jid} waits for systemctl, which waits for this daemon, and is ended. Give ${unit} NotifyAccess=all.`,
        );
        signalProcess(pid, 'SIGTERM');
      }
    }
    if (runner.jobs.some((job) => mustFinish(job) || causes.has(job)))
      deadline = Math.min(now + SHORT_MS, began + LONGEST_MS);
    await pause(POLL_MS);
  }
  if (runner.jobs.length > 0)
    log.warning(`These jobs are cut off, and their programs left running: ${nameJobs(runner.jobs)}`);
}
