import type { ExecutionFunction } from '@brine/sdk';
import { attempt } from './errors.ts';

/** The same functions, with whatever the operating system refuses put into an operator's words. */
export function explained(
  module: string,
  functions: Record<string, ExecutionFunction>,
): Record<string, ExecutionFunction> {
  const entries = Object.entries(functions).map(([name, definition]): [string, ExecutionFunction] => {
    const run: ExecutionFunction['run'] = (args, context) => {
      const [subject] = Object.values(args);
      const failure = `${module}.${name} failed${typeof subject === 'string' ? ` for ${subject}` : ''}`;
      return attempt(failure, () => definition.run(args, context));
    };
    return [name, { ...definition, run }];
  });
  return Object.fromEntries(entries);
}
