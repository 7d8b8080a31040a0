import type { MasterConfig } from '@brine/config';
import type { Logger } from '@brine/runtime';
import { type FunctionCall, param } from '@brine/sdk';
import { Dict, dict, type Plain, str, type Value } from '@brine/value';
import type { EventBus } from '../../cluster/events.ts';
import type { JobClient } from '../runs/job-client.ts';
import type { MasterWorkers } from '../runs/workers.ts';
import { defineActingRunner, type RunnerContext, type Runners } from './define.ts';
import { sshRunners } from './ssh.ts';

const stateParams = {
  test: param.flag('Only report what would change.').optional(),
  pillar: param.dict("Values to merge over the master's own pillar.").optional(),
};
const sourceParams = {
  pillarenv: param.text('The environment to take the pillar from.').optional(),
  pillar_enc: param.choice(['gpg', 'nacl'], 'How the values of `pillar` are encrypted.').optional(),
};
const mods = param.commaList('SLS names or globs.');
const saltenv = param.text('The environment to take them from.').default('base');
const queue = param.ignored('Orchestrations do not wait for each other.');

interface OrchestrationParts {
  config: MasterConfig;
  events: Pick<EventBus, 'fire'>;
  jobClient: Pick<JobClient, 'run'>;
  workers: Pick<MasterWorkers, 'run'>;
  log: Logger;
}

export function orchestrationRunners({ config, events, jobClient, workers, log }: OrchestrationParts): Runners {
  async function callHere(
    call: FunctionCall,
    { run, reply }: RunnerContext,
    options?: Parameters<MasterWorkers['run']>[2],
  ): Promise<Value> {
    const { value, retcode } = await workers.run({ kind: 'call', call, fenced: run.untrustedInput }, run, options);
    reply.retcode = Number(retcode !== 0);
    return value;
  }

  /** Gives the results of a `state` function under the master's id. */
  async function runStates(fun: string, kwargs: Dict, context: RunnerContext): Promise<Dict> {
    const results = await callHere({ fun, args: [], kwargs }, context);
    if (fun !== 'state.show_sls') context.reply.outputter = 'highstate';
    return new Dict([[str(config.opts.get('id') ?? null), results]]);
  }

  const orchestrate = defineActingRunner({
    doc: 'Runs SLS files on the master, whose `salt` states direct the minions.',
    params: {
      mods,
      saltenv,
      test: stateParams.test,
      exclude: param.value('SLS files or IDs to leave out.').optional(),
      pillar: stateParams.pillar,
      ...sourceParams,
      orchestration_jid: param.ignored('The run has a jid of its own.'),
    },
    async run(args, context): Promise<Plain> {
      const data = await runStates('state.sls', dict(args), context);
      return { data, outputter: 'highstate', retcode: context.reply.retcode };
    },
  });

  const showSls = defineActingRunner({
    doc: 'What the SLS files of an orchestration render to.',
    params: { mods, saltenv, test: stateParams.test, queue, pillar: stateParams.pillar, ...sourceParams },
    run: (args, context) => runStates('state.show_sls', dict(args), context),
  });

  return {
    'state.orchestrate': orchestrate,
    'state.orch': orchestrate,
    'state.sls': orchestrate,
    'state.orchestrate_show_sls': showSls,
    'state.orch_show_sls': showSls,
    'state.orchestrate_single': defineActingRunner({
      doc: 'Runs one state function on the master.',
      params: {
        fun: param.text('The state function, such as `salt.state`.'),
        name: param.text('Its `name`.'),
        test: stateParams.test,
        queue,
        pillar: stateParams.pillar,
        kwargs: param.keywords('Its other arguments.'),
      },
      run: ({ kwargs, ...args }, context) => runStates('state.single', new Dict([...kwargs, ...dict(args)]), context),
    }),
    'state.orchestrate_high': defineActingRunner({
      doc: 'Runs high data on the master.',
      params: { data: param.dict('States by ID.'), test: stateParams.test, queue, pillar: stateParams.pillar },
      run: (args, context) => runStates('state.high', dict(args), context),
    }),

    'salt.cmd': defineActingRunner({
      doc: 'Runs an execution function on the master.',
      params: {
        fun: param.text('The function.'),
        args: param.rest('Its arguments.'),
        with_pillar: param.flag("Give it the pillar of the master's id.").default(false),
        kwargs: param.keywords('Its keyword arguments.'),
      },
      forwards: (call) => call,
      // The caller wrote this call, so a job that it sends with `saltutil.cmd` is theirs.
      run: ({ with_pillar, ...call }, context) =>
        callHere(call, context, { withPillar: with_pillar, limits: context.limits }),
    }),
    'salt.execute': defineActingRunner({
      doc: 'Runs a function on minions, and gives the result of each.',
      params: {
        tgt: param.value('The target.'),
        fun: param.text('The function.'),
        arg: param.list('Its arguments.').default([]),
        timeout: param.number('The seconds to wait for a minion whose link breaks.').optional(),
        tgt_type: param.text('The kind of target.').default('glob'),
        kwarg: param.dict('Its keyword arguments.').default(new Dict()),
      },
      forwards: ({ fun, arg, kwarg }) => ({ fun, args: arg, kwargs: kwarg }),
      async run({ tgt, tgt_type, fun, arg, kwarg, timeout }, context) {
        const job = {
          target: tgt,
          targetType: tgt_type,
          call: { fun, args: arg, kwargs: kwarg },
          graceSeconds: timeout,
        };
        const { answers } = await jobClient.run(job, context.run, context.limits);
        // Templates take each value for a result, so the minions that gave none are named in the log.
        const silent = answers.filter(({ state }) => state !== 'returned').map(({ id }) => id);
        if (silent.length > 0) log.warning(`salt.execute got no result of ${fun} from: ${silent.join(', ')}`);
        return new Dict(answers.filter(({ state }) => state === 'returned').map(({ id, value }) => [id, value]));
      },
    }),

    ...sshRunners(config),

    'event.send': defineActingRunner({
      doc: "Fires an event on the master's bus.",
      params: { tag: param.text('Its tag.'), data: param.dict('Its data.').default(new Dict()) },
      run({ tag, data }, { run }) {
        events.fire(tag, () => data.copy(), { secrets: () => run.secrets }, run.user);
        return true;
      },
    }),
  };
}
