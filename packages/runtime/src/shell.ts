import { type ChildProcess, spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { searchPath } from './which.ts';

/**
 * Starts a fixed script of Brine's own, in a session of its own, without keeping this process alive. Its standard
 * input ends when this process does, however that comes about: `read` waits for it. A shell takes about 100 KB.
 */
export function startShell(script: string, args: string[], stdout: 'pipe' | 'ignore' = 'ignore'): ChildProcess {
  const shell = spawn('/bin/sh', ['-c', script, ...args], {
    cwd: '/',
    env: { PATH: searchPath().join(':') },
    detached: true,
    stdio: ['pipe', stdout, 'ignore'],
  });
  // A shell that could not start has no pid, and closes at once.
  shell.on('error', () => {}).unref();
  (shell.stdin as Socket | null)?.on('error', () => {}).unref();
  return shell;
}

/**
 * The text that a POSIX shell reads as exactly this word. `bareEquals` gives Python's `shlex.quote`, which leaves `a=b`
 * as it is although a shell takes that for an assignment at the start of a command.
 */
export function quoteWord(word: string, { bareEquals = false } = {}): string {
  const isPlain = /^[\w@%+=:,./-]+$/.test(word) && (bareEquals || !word.includes('='));
  return isPlain ? word : `'${word.replaceAll("'", `'"'"'`)}'`;
}
