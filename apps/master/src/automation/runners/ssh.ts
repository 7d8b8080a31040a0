import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { MasterConfig } from '@brine/config';
import { ArgumentError, hidesResult, param, traitsOf } from '@brine/sdk';
import { Dict, dict, repr, str } from '@brine/value';
import { defineActingRunner, type Runners } from './define.ts';

/** A roster is a template that runs on the master, so a caller may only choose among those of `rosters`. */
function findRoster(name: string, folders: string[]): string {
  const found = folders.map((folder) => join(folder, name)).find(existsSync);
  if (found && name === basename(name) && !name.startsWith('.')) return found;
  throw new ArgumentError(`No folder of the master's option rosters has a file ${repr(name)}`);
}

export function sshRunners({ opts, settings }: MasterConfig): Runners {
  return {
    'ssh.cmd': defineActingRunner({
      doc: "Runs a function on the roster's hosts, as salt-ssh does. Gives `return` and `retcode` for each.",
      params: {
        tgt: param.value('The target.'),
        fun: param.text('The function.'),
        arg: param.list('Its arguments.').default([]),
        timeout: param.ignored('A host that is working is waited for.'),
        tgt_type: param.text('The kind of target.').default('glob'),
        kwarg: param.dict('Its keyword arguments.').default(new Dict()),
        roster: param.text('The kind of roster.').optional(),
        roster_file: param.text('The name of a file in one of the folders of `rosters`.').optional(),
        raw_shell: param.flag("`fun` is a line for the host's shell.").default(false),
        batch: param.text('How many hosts run at a time, or a share such as 10%.').optional(),
        batch_wait: param.number('The seconds to pause after each host of a batch.').default(0),
        failhard: param.flag('Halt a batch at its first failure.').default(false),
        subset: param.int('Run on only this many of the hosts, picked at random.').optional(),
      },
      forwards: ({ fun, arg, kwarg }) => ({ fun, args: arg, kwargs: kwarg }),
      async run({ tgt, tgt_type, fun, arg, kwarg, batch, ...args }, { run, reply }) {
        const size = Number(batch?.replace(/%$/, '') ?? 1);
        if (!(size > 0)) throw new ArgumentError("'batch' must be a count or a percentage above 0, such as 5 or 10%");
        const pace = { size, waitSeconds: args.batch_wait, maxFailures: args.failhard ? 1 : undefined };
        const job = {
          target: tgt,
          targetType: tgt_type,
          call: { fun, args: arg, kwargs: kwarg },
          raw: args.raw_shell,
          roster: args.roster,
          rosterFile: args.roster_file && findRoster(args.roster_file, settings.rosters),
          batch: batch ? { ...pace, percent: batch.endsWith('%') } : undefined,
          subset: args.subset,
        };
        const { runOverSsh } = await import('@brine/command/ssh');
        const { jid, answers, secrets } = await runOverSsh(str(opts.get('config_dir') ?? ''), job, run.signal);
        run.secrets.add(secrets);
        if (hidesResult(traitsOf(fun))) run.secrets.add(answers.map(({ value }) => value));
        reply.retcode = Number(answers.some(({ retcode }) => retcode !== 0));
        return new Dict(
          answers.map(({ id, state, value, retcode, outputter }) => [
            id,
            dict({
              id,
              jid,
              fun,
              return: value,
              retcode,
              out: outputter,
              state: state === 'returned' ? undefined : state,
            }),
          ]),
        );
      },
    }),
  };
}
