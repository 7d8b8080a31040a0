import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { type LogSink, runProcess } from '@brine/runtime';
import { messageOf } from '@brine/value';

/**
 * Says so on descriptor 3 when it gets TERM, and exits with the status that it is sent there, or with 1 if the daemon
 * is gone. It is left an orphan, since systemd only waits for a process that is its own child.
 */
const STAND_IN = `(
  trap '' HUP
  trap 'told=1; echo >&3' TERM
  until told=; read -r status <&3 || [ -z "$told" ]; do :; done
  exit "\${status:-1}"
) >/dev/null &
echo $!`;

export interface MainProcess {
  /** systemd wants the service stopped. */
  told: Promise<unknown>;
  /** Has systemd count the service as stopped. */
  release(): void;
}

/**
 * Makes a shell the unit's main process in the place of this one, where the unit has `NotifyAccess=all`. `systemctl
 * restart` waits for the main process to end, and a daemon waits for its jobs. If a job runs that command, only a main
 * process that can end before the daemon lets both go on.
 */
export async function appointMainProcess(log: LogSink): Promise<MainProcess | undefined> {
  const { NOTIFY_SOCKET } = process.env;
  // What a job starts must not speak for the unit.
  delete process.env.NOTIFY_SOCKET;
  const shell = spawn('/bin/sh', ['-c', STAND_IN, 'brine-main-process'], {
    stdio: ['ignore', 'pipe', 'ignore', 'pipe'],
  });
  const line = (shell.stdio[3] as Socket).on('error', () => {});
  const told = new Promise((resolve) => line.once('data', resolve).once('close', resolve));
  const release = (): void => void line.end('0\n');
  const [pid] = await Promise.all([text(shell.stdout as Socket), once(shell, 'exit')]);
  const argv = ['systemd-notify', '--ready', `--pid=${pid.trim()}`];
  const failure = await runProcess(argv, { env: { ...process.env, NOTIFY_SOCKET } }).then(
    ({ code, stderr }) => code !== 0 && `systemd-notify exited with ${code}: ${stderr.toString().trim()}`,
    messageOf,
  );
  if (!failure) return { told, release };
  release();
  log('warning', `A job that runs 'systemctl restart' on this daemon will fail. ${failure}`);
  return undefined;
}
