import { readdirSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { errorCode } from '@brine/runtime';
import type { Context } from '@brine/sdk';
import { users } from '../os/accounts.ts';

/** USER_HZ: the unit of processor time in /proc. */
export const TICKS_PER_SECOND = 100;
/** The kernel cuts a process's name at this length. */
const NAME_LENGTH = 15;
const STATUSES: Record<string, string> = {
  R: 'running',
  S: 'sleeping',
  D: 'disk-sleep',
  T: 'stopped',
  t: 'tracing-stop',
  Z: 'zombie',
  X: 'dead',
  I: 'idle',
  P: 'parked',
};

export interface Process {
  pid: number;
  ppid: number;
  name: string;
  argv: string[];
  /** As `ps` shows it. */
  line: string;
  status: string;
  /** A field of /proc/PID/stat, by its number in proc(5). */
  stat(field: number): number;
  /** The numbers on a line of /proc/PID/status. */
  numbers(key: string): number[];
}

function parseProcess(pid: number, stat: string, status: string, cmdline: string): Process {
  const end = stat.lastIndexOf(')');
  const short = stat.slice(stat.indexOf('(') + 1, end);
  const fields = stat.slice(end + 2).split(' ');
  const argv = cmdline ? cmdline.replace(/\0$/, '').split('\0') : [];
  const program = basename(argv[0] ?? '');
  return {
    pid,
    ppid: Number(fields[1]),
    name: short.length >= NAME_LENGTH && program.startsWith(short) ? program : short,
    argv,
    line: argv.join(' ').trim() || `[${short}]`,
    status: STATUSES[fields[0] ?? ''] ?? '?',
    stat: (field) => Number(fields[field - 3]),
    numbers: (key) => (new RegExp(`^${key}:(.*)`, 'm').exec(status)?.[1]?.match(/\d+/g) ?? []).map(Number),
  };
}

/** `undefined` if it has ended. */
export function readProcess(pid: number): Process | undefined {
  const read = (file: string): string => readFileSync(`/proc/${pid}/${file}`, 'utf8');
  try {
    return parseProcess(pid, read('stat'), read('status'), read('cmdline'));
  } catch (error) {
    if (errorCode(error) === 'ENOENT' || errorCode(error) === 'ESRCH') return undefined;
    throw error;
  }
}

export const listPids = (): number[] =>
  readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .map(Number)
    .sort((a, b) => a - b);

export const listProcesses = (): Process[] => listPids().flatMap((pid) => readProcess(pid) ?? []);

/** The command line of `salt` or `salt-call`, and of a `sudo` above it, holds the very pattern that is searched for. */
export const asksForProcesses = (line: string): boolean => /\bsalt(-call)? .*\b(ps|status)\.\w+ /.test(line);

export const othersThanThisJob = (): Process[] => listProcesses().filter(({ line }) => !asksForProcesses(line));

export async function ownerOf(context: Context, { numbers }: Process): Promise<string> {
  const [uid = 0] = numbers('Uid');
  return (await users.find(context, uid))?.name ?? `${uid}`;
}
