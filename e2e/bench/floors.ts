// The bare work behind the workloads. Each is as durable as Brine, and no more.
import { execFileSync, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import {
  closeSync,
  copyFileSync,
  fsyncSync,
  openSync,
  readFileSync,
  readSync,
  renameSync,
  writeFileSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { memoryOf } from './measure.ts';
import { shell } from './workload.ts';

export const startNode = (): void => void execFileSync(process.execPath, ['/dev/null']);

function sync(path: string): void {
  const descriptor = openSync(path, 'r');
  fsyncSync(descriptor);
  closeSync(descriptor);
}

/** Each file is on the disk before it gets its name. The names share one sync of each folder. */
export function replaceFiles(paths: string[], content: string): void {
  for (const path of paths) {
    writeFileSync(`${path}.new`, content, { flush: true });
    renameSync(`${path}.new`, path);
  }
  for (const folder of new Set(paths.map(dirname))) sync(folder);
}

/** The old bytes are on the disk before the file is written in place. */
export function editFiles(paths: string[], addition: string): void {
  for (const path of paths) {
    writeFileSync(`${path}.old`, readFileSync(path), { flush: true });
    writeFileSync(path, addition, { flag: 'a', flush: true });
  }
}

/** The master syncs a job, the minion its result, and the master that result, one after the other. */
export function storeJob(folder: string): void {
  for (const record of ['job', 'result', 'result']) writeFileSync(`${folder}/log`, record, { flag: 'a', flush: true });
}

export function hashFile(path: string): void {
  const hash = createHash('sha256');
  const piece = Buffer.alloc(2 ** 20);
  const descriptor = openSync(path, 'r');
  for (let size = readSync(descriptor, piece); size > 0; size = readSync(descriptor, piece)) {
    hash.update(piece.subarray(0, size));
  }
  closeSync(descriptor);
}

/** One hash, one copy and its sync. It leaves out the link and its encryption. */
export function copyChecked(from: string, to: string): void {
  hashFile(from);
  copyFileSync(from, to);
  sync(to);
}

/** A small shell starts the user's shell for each command, one after the other. */
export function startShells(count: number, command: string, cwd: string): void {
  shell(`n=0; while [ $n -lt ${count} ]; do n=$((n + 1)); \${SHELL:-/bin/sh} -c '${command}' || :; done`, cwd);
}

/** Starts a bare Python, and has it echo one line at a time. */
export async function askPython(count: number): Promise<void> {
  const python = spawn('python3', ['-uc', 'import sys\nfor line in sys.stdin: sys.stdout.write(line)']);
  for (let asked = 0; asked < count; asked++) {
    python.stdin.write('1\n');
    await once(python.stdout, 'data');
  }
  python.stdin.end();
}

/** In MiB. It shares Node's own pages with the daemons that are running. */
export async function memoryOfEmptyNode(): Promise<number> {
  const node = spawn(process.execPath, ['-e', 'process.stdin.resume(); console.log()']);
  await once(node.stdout, 'data');
  const memory = memoryOf(node.pid);
  node.stdin.end();
  return memory;
}
