import { spawn } from 'node:child_process';
import { statSync } from 'node:fs';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { which } from '@brine/runtime';
import { ExecutionError } from '@brine/sdk';

interface Server {
  socket: string;
  isUsable(): boolean;
  stop(): void;
}

let current: Promise<Server | undefined> = Promise.resolve(undefined);

/** It runs no code of a tree itself: it forks for each job that connects. It ends when its input is closed. */
function start(): Promise<Server> {
  const python = which('python3');
  if (!python) throw new ExecutionError('there is no python3 on the PATH. Install it.');
  const child = spawn(python, ['-B', join(import.meta.dirname, 'python', 'main.py')], { detached: true });
  const streams = [child.stdin, child.stdout, child.stderr] as Socket[];
  return new Promise((resolve, reject) => {
    let output = '';
    let complaint = '';
    child.on('error', (cause) => reject(new ExecutionError(`${python} did not start: ${cause.message}`, { cause })));
    child.on('close', () => reject(new ExecutionError(`${python} did not start: ${complaint.trim()}`)));
    child.stderr.on('data', (chunk) => {
      complaint += chunk;
    });
    child.stdout.on('data', (chunk) => {
      output += chunk;
      const socket = /^listening (.*)\n/m.exec(output)?.[1];
      if (!socket) return;
      for (const handle of [child, ...streams]) handle.unref();
      resolve({
        socket,
        // Old temporary files get cleaned up, and another user could then take their name.
        isUsable: () =>
          child.exitCode === null &&
          child.signalCode === null &&
          statSync(socket, { throwIfNoEntry: false })?.uid === process.geteuid?.(),
        stop: () => void child.stdin.destroy(),
      });
    });
  });
}

export async function serverSocket(): Promise<string> {
  const next = current.then((server) => {
    if (server?.isUsable()) return server;
    server?.stop();
    return start();
  });
  current = next.catch(() => undefined);
  return (await next).socket;
}
