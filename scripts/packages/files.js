import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const REPOSITORY = fileURLToPath(new URL('../..', import.meta.url));
export const PACKAGING = join(REPOSITORY, 'packaging');
export const { version, description, bin } = JSON.parse(readFileSync(join(REPOSITORY, 'package.json'), 'utf8'));

/** Gives what the program prints. */
export const run = (program, args, cwd) =>
  execFileSync(program, args, { cwd, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] }).trim();

export function write(path, content, mode = 0o644) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content, { mode });
}

export function link(target, path) {
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(target, path);
}

/** Runs a script's work, and reports a failure without a stack. */
export function main(work) {
  try {
    work();
  } catch (error) {
    const isProgramMissing = error.code === 'ENOENT' && error.syscall.startsWith('spawn');
    console.error(isProgramMissing ? `The program ${error.path} is needed, and was not found.` : error.message);
    process.exitCode = 1;
  }
}
