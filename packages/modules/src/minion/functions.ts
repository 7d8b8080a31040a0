import { defineFunction, ExecutionError, type ExecutionModule, param, runChecked } from '@brine/sdk';
import { Dict, isDict, str } from '@brine/value';
import { parseJson } from '@brine/value/json';
import { runOnMaster } from '../orchestration/on-master.ts';
import { requireProgram } from '../shared/commands/prerequisites.ts';
import { restart, stopThenRun } from './restart.ts';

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
      run: async (args, context) =>
        restart(context, await context.call('config.get', ['minion_restart_command']), args.systemd),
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
