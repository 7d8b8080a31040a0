import { type Args, ArgumentError, type Context, type FunctionCall, type MinionJob, param } from '@brine/sdk';
import { str } from '@brine/value';

/** Whom a step of an orchestration, or a reaction, sends its job to. */
export const targetParams = {
  tgt: param.value('The target.'),
  tgt_type: param.text('The kind of target.').default('glob').alias('expr_form'),
  timeout: param
    .number('The seconds to wait for a minion whose link breaks. One that is working is always waited for.')
    .optional(),
  batch: param
    .custom('count or percentage', 'How many minions run at a time.', (value) => {
      const [, size, percent] = /^(\d+(?:\.\d+)?)(%?)$/.exec(str(value).trim()) ?? [];
      if (!Number(size)) throw new ArgumentError('must be a count or a percentage above 0, such as 5 or 10%');
      return { size: Number(size), percent: percent === '%' };
    })
    .optional(),
  batch_wait: param.number('The seconds to pause after each minion of a batch.').default(0),
  subset: param.int('Run on only this many of the minions, picked at random.').optional(),
  failhard: param.flag('Halt a batch at its first failure.').default(false),
  ssh: param.flag("Run on the roster's hosts, through salt-ssh.").default(false),
  roster: param.text('The kind of roster, for `ssh`.').optional().unlessEmpty(),
  ret: param.commaList('The returners that the minions also send their results to.').default([]).unlessEmpty(),
  ret_config: param.text("The prefix of the returners' options.").optional().unlessEmpty(),
  ret_kwargs: param.dict("Overrides for the returners' options.").optional(),
};

export function jobFor(args: Args<typeof targetParams>, call: FunctionCall, { options }: Context): MinionJob {
  if (args.tgt === null) throw new ArgumentError("The argument 'tgt' is empty");
  const maxFailures = args.failhard || options.failhard ? 1 : undefined;
  return {
    target: Array.isArray(args.tgt) ? args.tgt : str(args.tgt),
    targetType: args.tgt_type,
    call,
    graceSeconds: args.timeout,
    batch: args.batch && { ...args.batch, waitSeconds: args.batch_wait, maxFailures },
    subset: args.subset,
    returning: args.ret.length > 0 ? { names: args.ret, config: args.ret_config, kwargs: args.ret_kwargs } : undefined,
  };
}
