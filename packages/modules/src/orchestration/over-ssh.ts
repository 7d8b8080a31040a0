import { type Args, type Context, ExecutionError, type FunctionCall, type MinionAnswer } from '@brine/sdk';
import { type Dict, dict, isDict, str } from '@brine/value';
import { jobFor, type targetParams } from './targets.ts';

/** The call of the runner that does a step with `ssh: True`. */
export function sshCallFor(args: Args<typeof targetParams>, call: FunctionCall, context: Context): FunctionCall {
  const { target, targetType, batch, subset, returning } = jobFor(args, call, context);
  if (returning)
    throw new ExecutionError("With 'ssh', name the returners under 'return' in the hosts' minion_opts, not in 'ret'");
  const pace = batch && {
    batch: `${batch.size}${batch.percent ? '%' : ''}`,
    batch_wait: batch.waitSeconds,
    failhard: batch.maxFailures !== undefined,
  };
  const job = { tgt: target, tgt_type: targetType, fun: call.fun, arg: call.args, kwarg: call.kwargs };
  return {
    fun: 'ssh.cmd',
    args: [],
    kwargs: dict({ ...job, roster: args.roster, subset, ...pace }),
    secrets: call.secrets,
  };
}

/** From the record of that runner. */
export function answersIn(record: Dict): MinionAnswer[] {
  const hosts = record.get('return') ?? null;
  if (!isDict(hosts)) throw new ExecutionError(str(hosts));
  return [...hosts.values()].filter(isDict).map((host) => ({
    id: str(host.get('id') ?? ''),
    state: (host.get('state') ?? 'returned') as MinionAnswer['state'],
    value: host.get('return') ?? null,
    retcode: Number(host.get('retcode')),
    outputter: host.get('out')?.toString(),
  }));
}
