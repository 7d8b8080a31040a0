import { type Args, type Context, defineFunction, type ExecutionFunction, type Params, param } from '@brine/sdk';
import type { Plain } from '@brine/value';
import { expandHome } from '../../shared/fs/paths.ts';

interface PathFunction<P extends Params> {
  doc: string;
  /** What Salt calls the first argument. Default: `path`. */
  first?: string;
  /** The arguments after it. */
  params?: P;
  lenient?: boolean;
  run(path: string, args: Args<P>, context: Context): Plain | Promise<Plain>;
}

/** A function whose first argument is a path, in which `~` is expanded. */
export function onPath<P extends Params>({ first = 'path', params, run, ...rest }: PathFunction<P>): ExecutionFunction {
  return defineFunction<Params>({
    ...rest,
    params: { [first]: param.text('The path.'), ...params },
    run: async (args, context) => run(await expandHome(context, String(args[first])), args as Args<P>, context),
  });
}

export const followParams = { follow_symlinks: param.flag('Look at what a link leads to.').default(true) };
