// Starts the program that encrypts old contents which a run has set aside. The daemon uses this too.
import { spawn } from 'node:child_process';
import { existsSync, readFileSync, readlinkSync, utimesSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { unlessMissingSync } from '@brine/runtime';
import { type Context, optionsOf } from '@brine/sdk';
import { messageOf } from '@brine/value';
import { listAnnexes } from './annex.ts';
import { asideFolder, type Configured, filesIn } from './folder.ts';

/** A run fills a batch for a second at most, so one that is this old has lost its run or its sealer. */
const ABANDONED_AFTER_MS = 60_000;
/** The kernel gives its first namespace this number. */
const FIRST_PID_NAMESPACE = 'pid:[4026531836]';

/** When a unit that ran `salt-call` ends, systemd sends SIGTERM to all that is left of it, and waits. */
const TWO_TRIES = 'trap "" TERM; nice "$@" || "$@"';

const program = (): string => fileURLToPath(new URL('./seal-undo.js', import.meta.url));

function rootOf(pid: string): string | undefined {
  const mounts = unlessMissingSync(() => readFileSync(`/proc/${pid}/mountinfo`, 'latin1'));
  return mounts?.match(/^\d+ \d+ (\S+ \S+) \/ /m)?.[1];
}

/** A container may end with this process, and a chroot be unmounted right after it. */
function isOnHost(): boolean {
  if (unlessMissingSync(() => readlinkSync('/proc/self/ns/pid')) !== FIRST_PID_NAMESPACE) return false;
  const root = rootOf('self');
  return root !== undefined && root === rootOf('1');
}

export function canSealLater(context: Configured): boolean {
  return existsSync(program()) && (context.opts.get('__cli') === 'salt-minion' || isOnHost());
}

/** False if it could not be started. */
export function startSealer({ opts }: Configured, batches: readonly string[]): boolean {
  const { __data_dir, cachedir, pki_dir, root_dir, undo_keep_seconds, undo_max_bytes } = optionsOf(opts);
  const options = JSON.stringify({ __data_dir, cachedir, pki_dir, root_dir, undo_keep_seconds, undo_max_bytes });
  const command = [process.execPath, program(), options, ...batches];
  const child = spawn('/bin/sh', ['-c', TWO_TRIES, 'sh', ...command], { cwd: '/', detached: true, stdio: 'ignore' });
  // The missing pid says it sooner.
  child.on('error', () => {}).unref();
  return child.pid !== undefined;
}

/** For what a kill or a power cut has left unencrypted. */
export function resumeSealing(context: Configured & Pick<Context, 'log'>): void {
  const now = new Date();
  try {
    const abandoned = [...filesIn(asideFolder(context)), ...listAnnexes(context)].filter(
      ({ mtimeMs }) => Math.abs(now.getTime() - mtimeMs) > ABANDONED_AFTER_MS,
    );
    if (abandoned.length === 0 || !existsSync(program())) return;
    for (const { path } of abandoned) {
      context.log.warning(`The old contents in ${path} are not encrypted yet. That is tried again.`);
      unlessMissingSync(() => utimesSync(path, now, now));
    }
    startSealer(context, [...new Set(abandoned.map(({ name }) => name))]);
  } catch (error) {
    context.log.warning(`Old contents that were set aside cannot be encrypted: ${messageOf(error)}`);
  }
}
