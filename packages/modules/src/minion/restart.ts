import { readFileSync } from 'node:fs';
import { type Context, ExecutionError, runChecked } from '@brine/sdk';
import { splitWords } from '@brine/sdk/words';
import { type PlainRecord, str, truthy, type Value } from '@brine/value';
import { systemdIsRunning } from '../shared/os/boot.ts';
import { ownUnit } from '../shared/os/own-unit.ts';

/** Takes the daemon's pid as $0. A daemon that starts while another is stopping waits for it. */
const STOP_THEN_RUN = 'kill -TERM "$0" && exec "$@"';

const restartOf = (unit: string): string[] => ['systemctl', '--no-block', 'restart', '--', unit];

/** A daemon that was started by hand from within some other service must not restart that one. */
function daemonsUnit(): string | undefined {
  const unit = ownUnit();
  return process.env.SYSTEMD_EXEC_PID === String(process.pid) || /salt|brine/.test(unit ?? '') ? unit : undefined;
}

function afterJob({ agent }: Context, argv: string[]): Promise<void> {
  if (agent.afterJob) return agent.afterJob(argv);
  throw new ExecutionError('This acts on the daemon that runs it. Send it from the master, or use the service module.');
}

export const stopThenRun = (context: Context, command: string[]): Promise<void> =>
  afterJob(context, ['/bin/sh', '-c', STOP_THEN_RUN, String(process.pid), ...command]);

/** `configured` is the value of `minion_restart_command`. */
export async function restart(context: Context, configured: Value, useSystemd = true): Promise<PlainRecord> {
  const report = (comment: string[], fields: PlainRecord = {}): PlainRecord => ({
    killed: process.pid,
    restart: {},
    service_restart: {},
    retcode: 0,
    comment,
    ...fields,
  });
  const listed = (words: string[]): string[] => words.map((word) => `    ${word}`);
  if (truthy(configured)) {
    const command = Array.isArray(configured) ? configured.map(str) : splitWords(str(configured));
    await stopThenRun(context, command);
    return report(['Using configuration minion_restart_command:', ...listed(command)]);
  }
  const isDaemon = context.agent.afterJob !== undefined;
  const unit = useSystemd && systemdIsRunning() && (isDaemon ? daemonsUnit() : 'salt-minion.service');
  if (unit) {
    await (isDaemon ? afterJob(context, restartOf(unit)) : runChecked(context, restartOf(unit)));
    const comment = [`Using systemctl to restart ${unit.replace(/\.service$/, '')}`];
    return report(comment, { killed: null, service_restart: { result: true } });
  }
  const words = readFileSync('/proc/self/cmdline', 'utf8').split('\0').slice(0, -1);
  const command =
    words.includes('-d') || words.includes('--daemon') ? [process.execPath, ...words.slice(1)] : undefined;
  await stopThenRun(context, command ?? []);
  return report(
    command
      ? ['Restart using process argv:', ...listed(command)]
      : ['The minion runs in the foreground, so it stops, and its supervisor has to start it again'],
  );
}
