import type { Applied, Call } from '@brine/protocol';
import { describeFault } from '@brine/runtime';
import { type Context, noteCall, UnknownFunctionError } from '@brine/sdk';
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
}

export function failure(error: unknown): JobResult {
  if (error instanceof UnknownFunctionError) return { value: error.message, retcode: UNKNOWN_FUNCTION, threw: true };
  return { value: `ERROR: ${messageOf(error)}`, retcode: 1, threw: true };
}

function reportsFailure(value: Value): boolean {
  return isDict(value) && ['result', 'success'].some((key) => value.has(key) && !truthy(value.get(key)));
}

async function executeOne(parent: Context, call: Call): Promise<JobResult> {
  const { fun, args, kwargs } = call;
  const context = parent.derive({ job: { jid: parent.job.jid, retcode: 0 } });
  noteCall(call, context.secrets);
  try {
    const { outputter } = await context.functions.resolve(fun, context);
    const value = await context.call(fun, args, kwargs);
    return { value, outputter, retcode: context.job.retcode || Number(reportsFailure(value)) };
  } catch (error) {
    context.signal.throwIfAborted();
    if (!(error instanceof BrineError)) context.log.error(`${fun} failed: ${describeFault(error)}`);
    const result = failure(error);
    return { ...result, value: context.secrets.maskValue(result.value) };
  }
}

async function executeAll(context: Context, calls: readonly Call[]): Promise<JobResult> {
  const [only] = calls;
  if (only && calls.length === 1) return executeOne(context, only);
  const values = new Dict();
  let retcode = 0;
  for (const [index, call] of calls.entries()) {
    const result = await executeOne(context, call);
    // Salt keeps only the last result of a function that is named twice.
    values.set(values.has(call.fun) ? `${call.fun} #${index + 1}` : call.fun, result.value);
    retcode ||= result.retcode;
  }
  return { value: values, retcode };
}

/** Runs a job's functions in order. Several give one mapping, by the function's name. */
export async function execute(context: Context, calls: readonly Call[]): Promise<JobResult> {
  const result = await executeAll(context, calls).finally(() => context.extensions.close());
  const secretArguments = context.secrets.within(calls.map(({ args, kwargs }) => [args, kwargs]));
  return { ...result, secrets: context.secrets.list(), secretArguments };
}
