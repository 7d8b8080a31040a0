import { getSystemErrorMap } from 'node:util';
import { ExecutionError } from '@brine/sdk';

/** Puts an error of the operating system into an operator's words. Any other error is handed back as it is. */
export function explain(error: unknown, failure: string): unknown {
  if (!(error instanceof Error && 'errno' in error && typeof error.errno === 'number')) return error;
  const [code, reason] = getSystemErrorMap().get(error.errno) ?? [];
  return new ExecutionError(`${failure}: ${reason ? `${reason} (${code})` : error.message}`, { cause: error });
}

/** Runs `operation`, and starts the message of a system error with `failure`, such as "Cannot read /etc/motd". */
export async function attempt<T>(failure: string, operation: () => T | Promise<T>): Promise<T> {
  try {
    return await operation();
  } catch (error) {
    throw explain(error, failure);
  }
}
