// What runs on a host. `connection/script.ts` starts it.
import { Console } from 'node:console';
import { lstatSync, mkdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { serveOverSsh } from '@brine/agent/over-ssh';
import { runCommand } from '@brine/command';
import { BrineError } from '@brine/value';

/** For the file cache, the state lock and all else that a minion keeps. Only this user can enter it. */
function dataFolder(thinDir: string): string {
  const uid = process.geteuid?.();
  // A `sudo_user` other than root cannot write in the login user's folder.
  const mayWrite = uid === 0 || uid === statSync(thinDir).uid;
  const folder = mayWrite ? join(thinDir, `data-${uid}`) : `/var/tmp/.brine-data-${uid}`;
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const stats = lstatSync(folder);
  if (stats.isDirectory() && stats.uid === uid && (stats.mode & 0o077) === 0) return folder;
  throw new BrineError(`${folder} is not a private folder of the user ${uid}. Remove it.`);
}

void runCommand('salt-ssh', async () => {
  const [marker, thinDir = '', umask, wipe] = process.argv.slice(2);
  // What a tree's own module prints is no part of the protocol.
  globalThis.console = new Console(process.stderr);
  // A state must not be broken off because the connection is.
  process.stdout.removeAllListeners('error').on('error', () => {});
  process.on('SIGHUP', () => {});
  const folder = dataFolder(thinDir);
  // Here, as sudo would add its own to that of the shell.
  if (umask !== 'keep') process.umask(Number(umask));
  if (wipe) process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  process.stdout.write(`\n${marker} ready\n`);
  await serveOverSsh(folder);
  return 0;
});
