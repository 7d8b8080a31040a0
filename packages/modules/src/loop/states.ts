import { setTimeout as sleep } from 'node:timers/promises';
import { renderData } from '@brine/render';
import { type Context, defineState, failed, param, pending, type StateModule } from '@brine/sdk';
import { compare, Dict, deepCopy, dict, equals, isDict, str, traverse, truthy, type Value } from '@brine/value';

function contains(found: Value, expected: Value): boolean {
  if (typeof found === 'string') return found.includes(str(expected));
  return isDict(found) ? found.has(expected) : Array.isArray(found) && found.some((item) => equals(item, expected));
}

const OPERATORS = new Map<string, (found: Value, expected: Value) => boolean>([
  ['eq', equals],
  ['ne', (found, expected) => !equals(found, expected)],
  ['lt', (found, expected) => compare(found, expected) < 0],
  ['le', (found, expected) => compare(found, expected) <= 0],
  ['gt', (found, expected) => compare(found, expected) > 0],
  ['ge', (found, expected) => compare(found, expected) >= 0],
  ['is_', (found, expected) => found === expected],
  ['is_not', (found, expected) => found !== expected],
  ['contains', contains],
]);
const EVALUATE = "def run():\n    return {'met': bool(eval(condition))}\n";

const name = param.text('The execution function to call.');
const period = param.number('The seconds between two calls.').default(1);
const timeout = param.number('The seconds after which to give up.').default(60);
const args = param.list('Its positional arguments.').default([]);
const kwargs = param.dict('Its keyword arguments.').default(new Dict());

interface Waiting {
  name: string;
  args: Value[];
  kwargs: Dict;
  period: number;
  timeout: number;
}

/** Calls at least once. A call that reports a failure does not fail the job, as a later one may succeed. */
async function repeat(
  context: Context,
  waiting: Waiting,
  isMet: (result: Value) => boolean | Promise<boolean>,
): Promise<{ met: boolean; attempts: number }> {
  const deadline = performance.now() + 1000 * waiting.timeout;
  const caller = context.derive({ job: { ...context.job } });
  for (let attempts = 1; ; attempts++) {
    context.facts.clear();
    const met = await isMet(await caller.call(waiting.name, deepCopy(waiting.args), deepCopy(waiting.kwargs)));
    if (met || performance.now() + 1000 * waiting.period >= deadline) return { met, attempts };
    await sleep(1000 * waiting.period, undefined, { signal: context.signal });
  }
}

const until = defineState({
  doc: 'Calls a function until a Python expression is true. That needs Python 3: `until_no_eval` does not.',
  params: {
    name,
    m_args: args,
    m_kwargs: kwargs,
    condition: param.text('A Python expression, in which `m_ret` is the result.'),
    period,
    timeout,
  },
  plan: ({ condition, m_args, m_kwargs, ...waiting }, context) =>
    pending(`The execution module ${waiting.name} will be run`, {}, async () => {
      const { met } = await repeat(context, { ...waiting, args: m_args, kwargs: m_kwargs }, async (m_ret) => {
        const variables = dict({ condition, m_ret, m_args, m_kwargs });
        const source = { text: EVALUATE, path: 'the condition', saltenv: context.saltenv, pipeline: 'py', variables };
        return truthy(traverse((await renderData(context, source)).data, 'met'));
      });
      const comment = met ? `Condition ${condition} was met` : `Timed out while waiting for condition ${condition}`;
      return { result: met, comment };
    }),
});

const until_no_eval = defineState({
  doc: 'Calls a function until it gives the expected result.',
  params: {
    name,
    expected: param.value('The result to wait for.'),
    compare_operator: param
      .text(`One of ${[...OPERATORS.keys()].join(', ')}, or a function that is given the result and \`expected\`.`)
      .default('eq'),
    timeout,
    period,
    init_wait: param.number('The seconds to wait before the first call.').default(0),
    args,
    kwargs,
  },
  plan({ expected, compare_operator: operator, init_wait, ...waiting }, context) {
    const test = OPERATORS.get(operator);
    if (!test && !operator.includes('.')) return failed(`Invalid operator "${operator}" supplied.`);
    return pending(`Would have waited for "${waiting.name}" to produce "${str(expected)}".`, {}, async () => {
      await sleep(1000 * init_wait, undefined, { signal: context.signal });
      const { met, attempts } = await repeat(context, waiting, async (found) =>
        test ? test(found, expected) : truthy(await context.call(operator, [found, expected])),
      );
      const comment = met
        ? `Call provided the expected results in ${attempts} attempts`
        : `Call did not produce the expected result after ${attempts} attempts`;
      return { result: met, comment };
    });
  },
});

export const loopStates: StateModule = {
  doc: 'Waits for a function to give a result.',
  onDevice: true,
  functions: { until, until_no_eval },
};
