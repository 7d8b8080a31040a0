import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, constants, fstatSync, ftruncateSync, openSync, rmSync, writeSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { DAEMON_LOCK_FILE } from '@brine/cache';
import type { Config, ConfigRequest } from '@brine/config';
import { describeFault, errorCode, type LogSink, makeFoldersAbove, within } from '@brine/runtime';
import { BrineError, messageOf } from '@brine/value';
import { COMMON_FLAGS, configRequest, type LogSettings, openLogFor, readFlags } from './common.ts';
import { markStopping, takeOver } from './daemon-lock.ts';
import { type Flag, UsageError } from './flags.ts';
import { shrinkHeapWhenIdle } from './idle-heap.ts';
import { complain, runCommand } from './main.ts';
import { becomeUser, type UserSettings } from './user.ts';

const FLAGS = {
  ...COMMON_FLAGS,
  user: { names: '-u --user USER', doc: 'The account to run as.' },
  daemon: { names: '-d --daemon', doc: 'Run in the background, once start-up has succeeded.' },
  pidfile: { names: '--pid-file FILE', doc: "The file for the daemon's process id." },
} as const;

/** A stop that takes longer goes on after systemd has been told that it is over. */
const QUICK_STOP_MS = 1000;

class DaemonError extends BrineError {}

const isDiskFull = (error: unknown): boolean => errorCode(error) === 'ENOSPC' || errorCode(error) === 'EDQUOT';

export interface Daemon<Settings> {
  name: string;
  /** A flag that sets the option `id`. */
  idFlag?: Flag;
  /** In `data_dir`, for a daemon that shares that folder with another. */
  lockFile?: string;
  /** Its stop waits for its jobs, one of which may itself be waiting for `systemctl restart`. */
  runsJobs?: boolean;
  load(request: ConfigRequest): Promise<Config<Settings>>;
  /** Gives the call that stops the daemon. */
  start(config: Config<Settings>, log: LogSink): Promise<() => Promise<void>>;
}

/** Starts this command again, detached, and waits to hear whether it started. */
async function detach(): Promise<number> {
  const child = spawn(process.execPath, process.argv.slice(1), {
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  });
  const [message] = await Promise.race([once(child, 'message'), once(child, 'exit')]);
  if (message === 'started') return 0;
  complain(typeof message === 'string' ? message : 'The daemon exited as it started');
  return 1;
}

/** Opened before the switch of user, and written only once this is known to be the one daemon. */
function openPidFile(path: string): { write(): void; remove(): void } {
  try {
    makeFoldersAbove(path);
    const open = (): number => openSync(path, constants.O_WRONLY | constants.O_CREAT | constants.O_NOFOLLOW, 0o644);
    let file = open();
    return {
      write() {
        // The daemon that this one waited for has removed it.
        if (fstatSync(file).nlink === 0) {
          closeSync(file);
          file = open();
        }
        ftruncateSync(file);
        writeSync(file, `${process.pid}`);
      },
      remove() {
        ftruncateSync(file);
        closeSync(file);
        try {
          rmSync(path, { force: true });
        } catch (error) {
          // After a switch of user the folder may be closed to us, and an empty file names no process.
          if (errorCode(error) !== 'EACCES' && errorCode(error) !== 'EPERM') throw error;
        }
      },
    };
  } catch (cause) {
    if (isDiskFull(cause)) {
      return {
        write() {
          throw cause;
        },
        remove() {},
      };
    }
    throw new DaemonError(`Cannot write the pidfile: ${messageOf(cause)}. Run as root, or set root_dir.`, { cause });
  }
}

/** Aborts on TERM or INT, or when `told` resolves. After that, either signal ends the process at once. */
function stopSignal(told: Promise<unknown> | undefined): AbortSignal {
  const stop = new AbortController();
  const onSignal = (signal: string): void => {
    process.off('SIGTERM', onSignal).off('SIGINT', onSignal);
    stop.abort(signal);
  };
  process.on('SIGTERM', onSignal).on('SIGINT', onSignal);
  void told?.then(() => onSignal('SIGTERM'));
  return stop.signal;
}

/** A daemon's life: flags, configuration, user, lock and pidfile, and a clean stop on TERM or INT. */
export function runDaemon<Settings extends LogSettings & UserSettings & { pidfile: string }>(
  daemon: Daemon<Settings>,
): Promise<never> {
  const { name } = daemon;
  const tellParent = (message: string): Promise<unknown> =>
    new Promise((done) => (process.connected ? process.send?.(message, done) : done(undefined)));

  async function live(): Promise<number> {
    const flags: typeof FLAGS = { ...(daemon.idFlag && { proxyid: daemon.idFlag }), ...FLAGS };
    const { given, positionals } = readFlags({ name, usage: '[options]', flags });
    if (positionals.length > 0) throw new UsageError(`'${positionals[0]}' is no flag`);
    const id = (given as { proxyid?: string }).proxyid;
    const overrides = { id, user: given.user, pidfile: given.pidfile && resolve(given.pidfile) };
    const config = await daemon.load(configRequest(given, overrides));
    if (given.daemon && !process.connected) return detach();

    const { settings } = config;
    const pidFile = openPidFile(given.pidfile ? resolve(given.pidfile) : settings.pidfile);
    await becomeUser(settings);
    const log = openLogFor(name, settings, true);
    const main =
      daemon.runsJobs && process.env.NOTIFY_SOCKET
        ? await (await import('./systemd.ts')).appointMainProcess(log)
        : undefined;
    const stopping = stopSignal(main?.told);
    const lockPath = join(settings.data_dir, daemon.lockFile ?? DAEMON_LOCK_FILE);
    const onWaiting = (): Promise<unknown> => {
      log('warning', `Waiting for the last ${name} to stop`);
      // One of its jobs may be what has started this one.
      return tellParent('started');
    };
    const lock = await takeOver(lockPath, onWaiting, stopping);
    if (!lock) {
      if (!stopping.aborted) throw new DaemonError(`Another ${name} is running with the data in ${settings.data_dir}`);
      main?.release();
      return 0;
    }
    try {
      pidFile.write();
    } catch (error) {
      if (!isDiskFull(error)) throw error;
      log('warning', `The pidfile cannot be written: ${messageOf(error)}`);
    }
    for (const notice of config.notices) log('warning', notice);
    // A fault in one job's handling must not take the fleet's link down with it.
    process.on('unhandledRejection', (error) => log('error', describeFault(error)));
    process.on('uncaughtExceptionMonitor', (error) => log('critical', describeFault(error)));
    process.on('SIGHUP', () => {});
    const keepAlive = setInterval(() => {}, 2 ** 30);
    try {
      const stop = await daemon.start(config, log);
      await tellParent('started');
      shrinkHeapWhenIdle();
      if (!stopping.aborted) await once(stopping, 'abort');
      log('info', `Stopping on ${stopping.reason}`);
      const stopped = stop();
      const mark = await markStopping(lockPath).catch((error) => log('warning', messageOf(error)));
      await within(QUICK_STOP_MS, stopped);
      main?.release();
      await stopped;
      mark?.release();
      return 0;
    } finally {
      clearInterval(keepAlive);
      pidFile.remove();
      lock.release();
    }
  }

  return runCommand(name, () =>
    live().catch(async (error) => {
      await tellParent(describeFault(error));
      throw error;
    }),
  );
}
