import { readFileSync } from 'node:fs';
import { type Context, defineFunction, ExecutionError, type ExecutionModule, param, runChecked } from '@brine/sdk';
import { splitWords } from '@brine/sdk/words';
import { Dict, isDict, type PlainRecord, str, truthy } from '@brine/value';
import { parseJson } from '@brine/value/json';
import { runOnMaster } from '../orchestration/on-master.ts';
import { requireProgram } from '../shared/commands/prerequisites.ts';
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

const stopThenRun = (context: Context, command: string[]): Promise<void> =>
  afterJob(context, ['/bin/sh', '-c', STOP_THEN_RUN, String(process.pid), ...command]);

async function restart(context: Context, useSystemd: boolean): Promise<PlainRecord> {
  const configured = await context.call('config.get', ['minion_restart_command']);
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

export const minionFunctions: ExecutionModule = {
  doc: "Restart or stop the minion's daemon, and list a master's minions.",
  functions: {
    restart: defineFunction({
      doc:
        'Restarts the minion once this job has ended: with `minion_restart_command`, through systemd, or with the ' +
        'command line of a daemon that was started with `-d`. Any other daemon only stops, for its supervisor to start.',
      params: {
        systemd: param.flag('Use systemd, if it runs the minion.').default(true),
        win_service: param.ignored('Windows only.'),
        schedule_retry: param.ignored('systemd starts a minion that has failed again.'),
        retry_delay: param.ignored('Belongs to `schedule_retry`.'),
      },
      run: (args, context) => restart(context, args.systemd),
    }),
    list: defineFunction({
      doc: "The ids in each of `salt-key`'s lists. On the master, or on a minion that shares its machine.",
      params: {},
      async run(_, context) {
        if (!context.agent.onMaster)
          return parseJson(await runChecked(context, [requireProgram('salt-key'), '--list-all', '--out=json']));
        const record = await runOnMaster(context, 'wheel', { name: 'key.list_all', arg: [], kwargs: new Dict() });
        const lists = record.get('return') ?? null;
        if (!isDict(lists)) throw new ExecutionError(`The keys could not be listed: ${str(lists)}`);
        return new Dict([...lists].filter(([section]) => section !== 'local'));
      },
    }),
    kill: defineFunction({
      doc: 'Stops the minion once this job has ended.',
      params: { timeout: param.ignored('The result is sent before the minion stops.') },
      run: (_, context) => stopThenRun(context, []).then(() => ({ killed: process.pid, retcode: 0 })),
    }),
  },
};
