import { randomInt } from 'node:crypto';
import { machine, release, type } from 'node:os';
import { setTimeout } from 'node:timers/promises';
import { BRINE_VERSION, hashBytes, SALT_VERSION } from '@brine/runtime';
import type { Args, Context, ExecutionFunction, ExecutionModule, Params } from '@brine/sdk';
import { ArgumentError, defineFunction, ExecutionError, param } from '@brine/sdk';
import { BrineError, Dict, float, int, type Plain, repr, str, truthy, tuple, typeName, type Value } from '@brine/value';

function quick<P extends Params>(
  doc: string,
  params: P,
  run: (args: Args<P>, context: Context) => Plain | Promise<Plain>,
): ExecutionFunction<P> {
  return { doc, params, run, inline: true };
}

const harmless: typeof quick = (...declared) => ({ ...quick(...declared), harmless: true });

const anything = { args: param.rest('Any arguments.'), kwargs: param.keywords('Any keywords.') };
const classOf = (value: Value): string => `<class '${typeName(value)}'>`;

function sleep(seconds: number, { signal }: Context): Promise<boolean> {
  return setTimeout(Math.min(Math.max(seconds, 0) * 1000, 2 ** 31 - 1), true, { signal });
}

function timed(work: () => Value): Value {
  const start = performance.now();
  return tuple([work(), float((performance.now() - start) / 1000)]);
}

function fibonacci(index: number): Value {
  if (index < 0) throw new ArgumentError('The number must not be negative');
  let current = 0n;
  let next = 1n;
  for (let step = 0; step < index; step++) [current, next] = [next, current + next];
  return int(current);
}

function collatz(start: number): Value {
  if (start < 1) throw new ArgumentError('The number must be at least 1');
  const steps: Value[] = [];
  for (let at = BigInt(start); at !== 1n; at = at % 2n === 0n ? at / 2n : at * 3n + 1n) steps.push(int(at));
  return steps;
}

function versions({ grains }: Context): Record<string, Record<string, string>> {
  const distribution = ['os', 'osrelease', 'oscodename'].map((grain) => str(grains.get(grain) ?? '')).join(' ');
  return {
    'Salt Version': { Salt: SALT_VERSION, Brine: BRINE_VERSION },
    'Dependency Versions': { Node: process.versions.node, OpenSSL: process.versions.openssl },
    'System Versions': { dist: distribution.trim(), machine: machine(), release: release(), system: type() },
  };
}

async function modulesThatAre(available: boolean, context: Context): Promise<string[]> {
  const names: string[] = [];
  for (const name of context.functions.moduleNames()) {
    const obstacle = (await context.functions.module(name))?.unavailable?.(context);
    if ((obstacle === undefined) === available) names.push(name);
  }
  return names;
}

const randomHash = harmless(
  'The hash of a random number.',
  {
    size: param.int('The largest number to draw.').default(9_999_999_999),
    hash_type: param.text('The algorithm. Default: the `hash_type` option.').optional(),
  },
  ({ size, hash_type }, { options }) => hashBytes(String(randomInt(size + 1)), hash_type ?? options.hash_type),
);

const echoArguments = harmless('Give back the arguments and keywords.', anything, (given) => given);

const versionsReport = quick('The versions of Brine, Node and the system, as text.', {}, (_, context) =>
  Object.entries(versions(context))
    .map(([title, rows]) => [`${title}:`, ...Object.entries(rows).map(([n, v]) => `${n.padStart(14)}: ${v}`)])
    .map((lines) => lines.join('\n'))
    .join('\n\n'),
);

export const testFunctions: ExecutionModule = {
  doc: 'Check that a minion answers, and see how arguments and results travel.',
  onDevice: true,
  functions: {
    ping: harmless(
      'True, if the minion is there to answer. A proxy minion asks its device.',
      {},
      (_, { agent }) => agent.askDevice?.('ping') ?? true,
    ),
    true: harmless('Always True.', {}, () => true),
    false: harmless('Always False.', {}, () => false),
    echo: harmless('Give back the argument.', { text: param.value('Anything.') }, ({ text }) => text),
    outputter: quick('Give back the argument, to try an outputter.', { data: param.value('Anything.') }, (a) => a.data),
    arg: echoArguments,
    arg_clean: echoArguments,
    kwarg: quick('Give back the keywords.', { kwargs: anything.kwargs }, ({ kwargs }) => kwargs),
    arg_type: quick('The Python type of each argument and keyword.', anything, ({ args, kwargs }) => ({
      args: args.map(classOf),
      kwargs: new Dict(Array.from(kwargs, ([name, value]) => [name, classOf(value)])),
    })),
    arg_repr: quick('The arguments and keywords as Python would print them.', anything, ({ args, kwargs }) => ({
      args: repr(tuple(args)),
      kwargs: repr(kwargs),
    })),
    sleep: quick('Wait, then give True.', { length: param.number('Seconds.') }, (a, context) =>
      sleep(a.length, context),
    ),
    rand_sleep: quick(
      'Wait a random number of seconds, then give True.',
      { max: param.int('The longest wait.').default(60) },
      ({ max }, context) => sleep(randomInt(max + 1), context),
    ),
    retcode: quick(
      'Give True, and end the job with a return code.',
      { code: param.int('The return code.').default(42) },
      ({ code }, { job }) => {
        job.retcode = code;
        return true;
      },
    ),
    version: harmless('The Salt release whose behaviour this minion follows.', {}, () => SALT_VERSION),
    versions_information: quick('The versions of Brine, Node and the system.', {}, (_, context) => versions(context)),
    versions_report: versionsReport,
    versions: versionsReport,
    get_opts: quick('The configuration.', {}, (_, { opts }) => opts),
    opts_pkg: quick('The configuration, with the grains.', {}, (_, { opts, grains }) =>
      opts.copy().set('grains', grains),
    ),
    random_hash: randomHash,
    rand_str: randomHash,
    exception: harmless(
      'Fail with a message.',
      { message: param.text('The message.').default('Test Exception') },
      (a) => {
        throw new ExecutionError(a.message);
      },
    ),
    raise_exception: harmless(
      'Fail as if with a Python exception.',
      { name: param.text('The name of the exception.'), ...anything },
      ({ name, args }) => {
        throw new ExecutionError(`${name}: ${args.map(str).join(', ')}`);
      },
    ),
    assertion: harmless(
      'Fail unless the argument is true.',
      { assertion: param.value('Anything.') },
      ({ assertion }) => {
        if (!truthy(assertion)) throw new ExecutionError('AssertionError');
        return null;
      },
    ),
    stack: quick('The call stack.', {}, () => new Error('test.stack').stack ?? ''),
    deprecation_warning: quick('Log a warning, and give True.', {}, (_, { log }) => {
      log.warning('This warning stands in for that of a deprecated function.');
      return true;
    }),
    fib: defineFunction({
      doc: 'A Fibonacci number, and the seconds that it took.',
      params: { num: param.int('Its index.') },
      run: ({ num }) => timed(() => fibonacci(num)),
    }),
    collatz: defineFunction({
      doc: 'The Collatz sequence from a number, and the seconds that it took.',
      params: { start: param.int('The first number.') },
      run: ({ start }) => timed(() => collatz(start)),
    }),
    conf_test: defineFunction({
      doc: 'The option `test.foo`.',
      params: {},
      run: (_, context) => context.call('config.option', ['test.foo']),
    }),
    attr_call: defineFunction({
      doc: 'The grains, got by calling another function.',
      params: {},
      run: (_, context) => context.call('grains.items'),
    }),
    cross_test: defineFunction({
      doc: 'Call another function.',
      params: { func: param.text('Its name.'), args: param.list('Its arguments.').default([]) },
      run: ({ func, args }, context) => context.call(func, args),
    }),
    try: defineFunction({
      doc: 'Call another function, and give None if it fails.',
      params: {
        module: param.text('Its name.'),
        return_try_exception: param.flag('Give the error message instead of None.').default(false),
        kwargs: param.keywords('Its keywords.'),
      },
      async run({ module, return_try_exception, kwargs }, context) {
        try {
          return await context.call(module, [], kwargs);
        } catch (error) {
          if (!(error instanceof BrineError)) throw error;
          return return_try_exception ? error.message : null;
        }
      },
    }),
    provider: defineFunction({
      doc: "A module's name if it works on this machine, otherwise empty text.",
      params: { module: param.text('The name of a module.') },
      async run({ module }, context) {
        const found = await context.functions.module(module);
        return found && found.unavailable?.(context) === undefined ? module : '';
      },
    }),
    providers: defineFunction({
      doc: 'The modules that work on this machine, each under its own name.',
      params: {},
      run: async (_, context) => new Dict((await modulesThatAre(true, context)).map((name) => [name, name])),
    }),
    not_loaded: defineFunction({
      doc: 'The modules that cannot work on this machine.',
      params: {},
      run: (_, context) => modulesThatAre(false, context),
    }),
  },
};
