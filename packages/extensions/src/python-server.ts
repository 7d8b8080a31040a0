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

/** By `salt_python`. */
const servers = new Map<string | undefined, Promise<Server | undefined>>();

const changeTime = (path: string | undefined): number | undefined =>
  path === undefined ? undefined : statSync(path, { throwIfNoEntry: false })?.ctimeMs;

/** It runs no code of a tree itself: it forks for each job that connects. It ends when its input is closed. */
function start(saltPython: string | undefined): Promise<Server> {
  const python = saltPython ?? which('python3');
  if (!python) throw new ExecutionError('there is no python3 on the PATH. Install it.');
  const argv = ['-B', join(import.meta.dirname, 'python', 'main.py'), ...(saltPython ? ['--salt-library'] : [])];
  const child = spawn(python, argv, { detached: true });
  const name = saltPython ? `salt_python (${python})` : python;
  const streams = [child.stdin, child.stdout, child.stderr] as Socket[];
  return new Promise((resolve, reject) => {
    let output = '';
    let complaint = '';
    child.on('error', (cause) => reject(new ExecutionError(`${name} did not start: ${cause.message}`, { cause })));
    child.on('close', () => reject(new ExecutionError(`${name} did not start: ${complaint.trim()}`)));
    child.stderr.on('data', (chunk) => {
      complaint += chunk;
    });
    child.stdout.on('data', (chunk) => {
      output += chunk;
      const socket = /^listening (.*)\n/m.exec(output)?.[1];
      if (!socket) return;
      for (const handle of [child, ...streams]) handle.unref();
      const library = /^library (.*)\n/m.exec(output)?.[1];
      const installed = changeTime(library);
      resolve({
        socket,
        // Old temporary files get cleaned up, and another user could then take their name.
        isUsable: () =>
          child.exitCode === null &&
          child.signalCode === null &&
          // After an upgrade of Salt, what it has imported no longer fits the rest.
          changeTime(library) === installed &&
          statSync(socket, { throwIfNoEntry: false })?.uid === process.geteuid?.(),
        stop: () => void child.stdin.destroy(),
      });
    });
  });
}

export async function serverSocket(saltPython: string | undefined): Promise<string> {
  const next = Promise.resolve(servers.get(saltPython)).then((server) => {
    if (server?.isUsable()) return server;
    server?.stop();
    return start(saltPython);
  });
  servers.set(
    saltPython,
    next.catch(() => undefined),
  );
  return (await next).socket;
}
