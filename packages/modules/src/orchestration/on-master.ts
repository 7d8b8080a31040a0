import { type Context, defineFunction, ExecutionError, type ExecutionFunction, type OnMaster, param } from '@brine/sdk';
import { Dict, dict, str, truthy, type Value } from '@brine/value';

export function onMaster({ agent }: Context): OnMaster {
  if (agent.onMaster) return agent.onMaster;
  throw new ExecutionError(
    'This works on the master only: in an orchestration, a reactor or pillar. A minion can use the publish module.',
  );
}

export const runnerParams = {
  name: param.text('The function.'),
  arg: param.list('Its positional arguments.').default([]),
  kwarg: param.dict('Its keyword arguments.').default(new Dict()),
};

/** Gives Salt's record of the run. */
export async function runOnMaster(
  context: Context,
  client: 'runner' | 'wheel',
  { name, arg, kwarg, kwargs }: { name: string; arg: Value[]; kwarg?: Dict; kwargs: Dict },
  saltenv = context.saltenv,
): Promise<Dict> {
  const { splitKeywords } = await import('@brine/render');
  const call = { fun: name, ...splitKeywords(context, arg, new Dict([...(kwarg ?? []), ...kwargs])) };
  return onMaster(context)('run', { client, call, saltenv });
}

/** The members of `saltutil` that work on the master. */
export const masterFunctions: Record<string, ExecutionFunction> = {
  runner: defineFunction({
    doc: 'Calls a runner. On the master only: in pillar, an orchestration or a reactor.',
    params: {
      ...runnerParams,
      full_return: param.flag('Give the whole record of the run, and do not fail if it did.').default(false),
      saltenv: param.text('For a runner that takes one.').optional(),
      kwargs: param.keywords('More keyword arguments.'),
    },
    async run(args, context) {
      const record = await runOnMaster(context, 'runner', args, args.saltenv);
      if (args.full_return) return record;
      const value = record.get('return') ?? null;
      // Otherwise the words of the error would end up in a pillar as its data.
      if (!truthy(record.get('success')) && typeof value === 'string')
        throw new ExecutionError(`The runner ${args.name} failed: ${str(value)}`);
      return value;
    },
  }),
  cmd: defineFunction({
    doc: 'Runs a function on minions, and gives the `ret` and `retcode` of each. On the master only.',
    params: {
      tgt: param.value('The target.'),
      fun: runnerParams.name,
      arg: runnerParams.arg,
      timeout: param.number('The seconds to wait for a minion whose link breaks.').optional(),
      tgt_type: param.text('The kind of target.').default('glob'),
      ret: param.commaList('Returners for the minions to use.').default([]),
      kwarg: runnerParams.kwarg,
      ssh: param.unsupported('use salt-ssh'),
    },
    async run(args, context) {
      const { splitKeywords } = await import('@brine/render');
      const { jid, answers } = await onMaster(context)('job', {
        target: args.tgt,
        targetType: args.tgt_type,
        call: { fun: args.fun, ...splitKeywords(context, args.arg, args.kwarg.copy()) },
        graceSeconds: args.timeout,
        returning: args.ret.length > 0 ? { names: args.ret } : undefined,
      });
      return new Dict(
        answers.map(({ id, state, value, retcode }) => [
          id,
          dict(state === 'returned' ? { ret: value, retcode, jid } : { failed: true }),
        ]),
      );
    },
  }),
  wheel: defineFunction({
    doc: 'Calls a wheel function, and gives the record of the run. On the master only.',
    params: {
      name: runnerParams.name,
      arg: param.rest('Its positional arguments.'),
      kwargs: param.keywords('Its keyword arguments.'),
    },
    run: (args, context) => runOnMaster(context, 'wheel', args),
  }),
};
