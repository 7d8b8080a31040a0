import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** The unit of the times in /proc. */
const TICKS_PER_SECOND = 100;
/** Longer than a worker stays after its last task, and than V8 takes to give memory back. */
export const IDLE_AFTER_MS = 20_000;

export const note = (text: string): void => void process.stderr.write(`${text}\n`);
export const becomeIdle = (): Promise<void> => sleep(IDLE_AFTER_MS);

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

export async function milliseconds(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** The first round warms up, and does not count. */
export async function medianOf(runs: number, measure: (round: number) => Promise<number>): Promise<number> {
  const values: number[] = [];
  for (let round = 0; round <= runs; round++) values.push(await measure(round));
  return median(values.slice(1));
}

export async function until(
  what: string,
  holds: () => Promise<boolean> | boolean,
  limitMs = 600_000,
  everyMs = 250,
): Promise<void> {
  for (const deadline = performance.now() + limitMs; !(await holds()); await sleep(everyMs)) {
    if (performance.now() > deadline) throw new Error(`Gave up waiting for ${what}`);
  }
}

/** Empty for a process that has just ended. */
function readProc(pid: number | string, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'utf8');
  } catch (error) {
    if (error.code === 'ENOENT' || error.code === 'ESRCH') return '';
    throw error;
  }
}

/** From the state on, since the name before it may hold spaces. */
const statFields = (pid: number | string): string[] =>
  readProc(pid, 'stat')
    .replace(/^.*\) /s, '')
    .split(' ');

/** A process and all its descendants. */
export function family(pid: number): number[] {
  const parents = readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .map((name) => [Number(name), Number(statFields(name)[1])]);
  const members = [pid];
  for (const member of members) members.push(...parents.filter(([, parent]) => parent === member).map(([id]) => id));
  return members;
}

/** The proportional set size of a daemon's processes, in MiB. */
export function memoryOf(pid: number): number {
  const sizes = family(pid).map((member) => Number(/^Pss:\s+(\d+)/m.exec(readProc(member, 'smaps_rollup'))?.[1] ?? 0));
  if (sizes[0] === 0) throw new Error(`The process ${pid} has ended`);
  return sizes.reduce((sum, size) => sum + size) / 1024;
}

/** The most that a process has had resident, in MiB. 0 once it has ended. */
export const peakMemoryOf = (pid: number): number =>
  Number(/VmHWM:\s+(\d+)/.exec(readProc(pid, 'status'))?.[1] ?? 0) / 1024;

/** Percent of one core. */
export async function processorShare(pid: number, overMs: number): Promise<number> {
  const seconds = (): number => (Number(statFields(pid)[11]) + Number(statFields(pid)[12])) / TICKS_PER_SECOND;
  const before = seconds();
  await sleep(overMs);
  return ((seconds() - before) / (overMs / 1000)) * 100;
}
