// An engine is code of the tree that a daemon keeps running, in a worker and a Python process of its own.

import { Backoff, type Logger } from '@brine/runtime';
import { type Context, callMember, ExecutionError } from '@brine/sdk';
import { Dict, messageOf, str, type Value } from '@brine/value';

/** One that has run this long is started again at once. */
const STEADY_MS = 60_000;

export interface Engine {
  /** Its name in `_engines`. */
  module: string;
  kwargs: Dict;
}

/** The worker's side. It returns when the engine does. */
export async function runEngine(context: Context, { module: name, kwargs }: Engine): Promise<Value> {
  const module = await context.extensions.module('engines', name, context);
  if (!module)
    throw new ExecutionError('It is not in engines_dirs, nor among the _engines that saltutil.sync_engines has synced');
  context.secrets.addNamed(kwargs);
  await callMember(module, 'start', [], context, kwargs);
  return null;
}

async function keepRunning(name: string, run: () => Promise<unknown>, log: Logger, signal: AbortSignal): Promise<void> {
  const backoff = new Backoff(1000, 30_000);
  while (!signal.aborted) {
    const began = performance.now();
    log.info(`Starting the engine '${name}'`);
    const ending = await run().then(() => 'Its start() returned', messageOf);
    if (signal.aborted) return;
    log.error(`The engine '${name}' has stopped, and will be started again. ${ending}`);
    if (performance.now() - began > STEADY_MS) backoff.reset();
    await backoff.wait(signal);
  }
}

/** Keeps those of the option `engines` running until `signal` aborts, which `run` must heed too. */
export function superviseEngines(
  declared: Dict[],
  run: (engine: Engine) => Promise<unknown>,
  log: Logger,
  signal: AbortSignal,
): void {
  for (const [name, given] of declared.flatMap((entry) => [...entry])) {
    const kwargs = new Dict(given as Dict);
    const module = str(kwargs.get('engine_module') ?? name);
    kwargs.delete('engine_module');
    void keepRunning(str(name), () => run({ module, kwargs }), log, signal);
  }
}
