import { randomUUID } from 'node:crypto';
import { isRefusal } from '@brine/runtime';
import {
  type Args,
  type Context,
  defineFunction,
  ExecutionError,
  type ExecutionModule,
  type FunctionCall,
  param,
} from '@brine/sdk';
import { Dict, isDict, type Value } from '@brine/value';
import { parseArgument } from '@brine/value/arguments';

const fun = param.text('The function.');
const arg = param.value('An argument, or a list of them. `key=value` is a keyword.').default(null);
const params = {
  tgt: param.value('The target. It may not look at pillar.'),
  fun,
  arg,
  tgt_type: param.text('The kind of target.').default('glob'),
  returner: param.unsupported("results are kept in the master's job history"),
  timeout: param.number('The most seconds to wait for the minions.').default(5),
  via_master: param.unsupported('the request goes to the master that the job came from'),
};

async function callOf(name: string, given: Value, context: Context): Promise<FunctionCall> {
  const { splitKeywords } = await import('@brine/render');
  const value = typeof given === 'string' ? parseArgument(given) : given;
  return { fun: name, ...splitKeywords(context, value === null ? [] : [value].flat()) };
}

/** As in Salt, what the master does not allow gives an empty mapping. The log says why. */
async function answerOf(asked: Promise<{ value: Value } | null>, { log }: Context): Promise<Value> {
  try {
    const answer = await asked;
    if (!answer) throw new ExecutionError('There is no master to publish through');
    return answer.value;
  } catch (error) {
    if (!isRefusal(error, 'denied')) throw error;
    log.error(error.message);
    return new Dict();
  }
}

async function publish(args: Args<typeof params>, context: Context): Promise<Dict> {
  const request = {
    nonce: randomUUID(),
    target: args.tgt,
    targetType: args.tgt_type,
    seconds: Math.max(0, args.timeout),
  };
  const call = await callOf(args.fun, args.arg, context);
  const answers = await answerOf(context.agent.askMaster('peer.publish', { ...request, call }), context);
  const returned = new Dict();
  for (const [id, answer] of isDict(answers) ? answers : []) {
    if (isDict(answer)) returned.set(id, answer);
    else context.log.warning(`publish: ${id}: ${answer}`);
  }
  return returned;
}

export const publishFunctions: ExecutionModule = {
  doc: "Jobs for other minions and runners, as far as the master's `peer` and `peer_run` allow.",
  onDevice: true,
  functions: {
    publish: defineFunction({
      doc: 'Runs a function on other minions, and gives the result of each that answered.',
      params,
      run: async (args, context) =>
        new Dict(Array.from(await publish(args, context), ([id, answer]) => [id, (answer as Dict).get('ret') ?? null])),
    }),
    full_data: defineFunction({ doc: 'As `publish`, with each result under `ret`.', params, run: publish }),
    runner: defineFunction({
      doc: 'Calls a runner on the master.',
      params: { fun, arg, timeout: param.ignored('It waits until the runner has ended.') },
      async run(args, context) {
        const call = await callOf(args.fun, args.arg, context);
        return answerOf(context.agent.askMaster('peer.runner', { nonce: randomUUID(), call }), context);
      },
    }),
  },
};
