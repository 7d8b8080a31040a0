import type { Applied, Call } from '@brine/protocol';
import { describeFault, type Secrets } from '@brine/runtime';
import { type Context, type Job, type LongText, noteCall, UnknownFunctionError } from '@brine/sdk';
import { BrineError, Dict, isDict, messageOf, truthy, type Value } from '@brine/value';

/** Salt's return code for a function that does not exist. */
export const UNKNOWN_FUNCTION = 254;

export interface JobResult {
  value: Value;
  retcode: number;
  outputter?: string | undefined;
  applied?: Applied | undefined;
  /** The function did not return, and `value` says why. */
  threw?: boolean;
  /** All that the job came to know of. */
  secrets?: string[];
  /** Those of them that are in its arguments. */
  secretArguments?: string[];
  /** Parts of `value` that are in the job's journal. */
  longTexts?: LongText[] | undefined;
}

export function failure(error: unknown): JobResult {
  if (error instanceof UnknownFunctionError) return { value: error.message, retcode: UNKNOWN_FUNCTION, threw: true };
  return { value: `ERROR: ${messageOf(error)}`, retcode: 1, threw: true };
}

function reportsFailure(value: Value): boolean {
  return isDict(value) && ['result', 'success'].some((key) => value.has(key) && !truthy(value.get(key)));
}

async function executeOne(parent: Context, call: Call, longTexts?: LongText[]): Promise<JobResult> {
  const { fun, args, kwargs } = call;
  parent.signal.throwIfAborted();
  const job: Job = { jid: parent.job.jid, retcode: 0 };
  const context = parent.derive({ job });
  noteCall(call, context.secrets);
  try {
    const { outputter, returnsOutput } = await context.functions.resolve(fun, context);
    if (returnsOutput) job.output = { longTexts };
    const value = await context.call(fun, args, kwargs);
    return { value, outputter, longTexts, retcode: context.job.retcode || Number(reportsFailure(value)) };
  } catch (error) {
    context.signal.throwIfAborted();
    if (!(error instanceof BrineError)) context.log.error(`${fun} failed: ${describeFault(error)}`);
    const result = failure(error);
    return { ...result, value: context.secrets.maskValue(result.value) };
  }
}

/** Salt keeps only the last result of a function that is named twice. */
export function setResultOf(values: Dict, { fun }: Call, index: number, value: Value): void {
  values.set(values.has(fun) ? `${fun} #${index + 1}` : fun, value);
}

async function executeAll(context: Context, calls: readonly Call[], streams: boolean): Promise<JobResult> {
  const [only] = calls;
  if (only && calls.length === 1) return executeOne(context, only, streams ? [] : undefined);
  const values = new Dict();
  let retcode = 0;
  for (const [index, call] of calls.entries()) {
    const result = await executeOne(context, call);
    context.signal.throwIfAborted();
    context.agent.record?.({ kind: 'returned', value: result.value });
    setResultOf(values, call, index, result.value);
    retcode ||= result.retcode;
  }
  return { value: values, retcode };
}

export function secretsOf(calls: readonly Call[], known: Secrets): Pick<JobResult, 'secrets' | 'secretArguments'> {
  return { secrets: known.list(), secretArguments: known.within(calls.map(({ args, kwargs }) => [args, kwargs])) };
}

/**
 * Runs a job's functions in order. Several give one mapping, by the function's name.
 * With `streams`, long output stays in the records.
 */
export async function execute(context: Context, calls: readonly Call[], { streams = false } = {}): Promise<JobResult> {
  const result = await executeAll(context, calls, streams).finally(() => context.extensions.close());
  return { ...result, ...secretsOf(calls, context.secrets) };
}
