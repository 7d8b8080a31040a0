import { decryptData } from '@brine/render';
import { type Context, ExecutionError, type Options, optionsOf } from '@brine/sdk';
import { CompileError, compile, runGraph, TopFileError, type Tree } from '@brine/state';
import { BrineError, Dict, deepCopy, isDict, truthy, type Value } from '@brine/value';
import { syncForRun } from '../saltutil/sync.ts';
import { takeRecording } from '../shared/commands/output.ts';
import { withUndo } from '../undo/recording.ts';
import { waitsForLock } from './lock-request.ts';
import { refuseIfLocked } from './locks.ts';
import type { RunArgs } from './params.ts';
import { gateOf } from './pauses.ts';
import { recorderFor } from './recorder.ts';

export const RETCODE = { compileError: 1, stateFailed: 2, pillarFailed: 5 };

/** One call of a `state` function, with the options and the pillar that are its own. */
export interface Session {
  context: Context;
  /** Compiles and runs a tree, sets the job's return code, and gives the results. */
  run(tree: Tree, onlyId?: string): Promise<Dict>;
  /** Syncs the extensions of these environments alone. Gives a new session if that changed the grains. */
  sync(environments: string[]): Promise<Session | undefined>;
}

function optionsFor({ opts, options }: Context, args: RunArgs): Dict {
  const own = opts.copy();
  if (args.saltenv !== undefined && options.lock_saltenv && args.saltenv !== options.saltenv) {
    throw new ExecutionError('lock_saltenv is enabled, saltenv cannot be changed');
  }
  const pillarenv = args.pillarenv ?? (options.pillarenv_from_saltenv ? args.saltenv : undefined);
  const { saltenv, failhard, state_events } = args;
  for (const [name, value] of Object.entries({ saltenv, pillarenv, failhard, state_events })) {
    if (value !== undefined) own.set(name, value);
  }
  return own;
}

async function pillarSource(context: Context, options: Options, args: RunArgs): Promise<() => Promise<Dict>> {
  let override = args.pillar;
  if (override && args.pillar_enc) {
    override = (await decryptData(context, deepCopy(override), args.pillar_enc)) as Dict;
  }
  const request = { saltenv: options.saltenv || undefined, pillarenv: options.pillarenv || undefined, override };
  return async () => deepCopy((await context.agent.freshPillar(request)).data);
}

export function withoutQuietStates(results: Dict): Dict {
  const isQuiet = (state: Value): boolean =>
    isDict(state) && state.get('result') === true && !truthy(state.get('changes'));
  return new Dict([...results].filter(([, state]) => !isQuiet(state)));
}

/**
 * Sets up a session and gives what `work` returns. As in Salt, what stops a run before its first state is not
 * thrown: it is a list of messages, and the job's return code says of which kind.
 */
export async function inSession(
  caller: Context,
  args: RunArgs & { mods?: string[] | undefined },
  { locks }: { locks: boolean },
  work: (session: Session) => Promise<Value>,
): Promise<Value> {
  const refuse = (retcode: number, messages: string[]): Value => {
    caller.job.retcode = retcode;
    return messages.map((message) => caller.secrets.mask(message));
  };
  const recording = takeRecording(caller);
  const opts = optionsFor(caller, args);
  const options = optionsOf(opts);
  const isTestByOption = options.test;
  let stage = 'lock' as 'lock' | 'pillar' | 'work';
  try {
    if (locks && !args.concurrent) await caller.agent.lockStateRun(waitsForLock(args, opts));
    const saltenv = options.saltenv || 'base';
    const open = async (grains: Dict): Promise<Session> => {
      stage = 'pillar';
      const freshPillar = await pillarSource(caller, options, args);
      const pillar = await freshPillar();
      stage = 'work';
      opts.set('test', args.test ?? (isTestByOption || [grains, pillar].some((data) => data.get('test') === true)));
      const context = caller.derive({ opts, grains, pillar, saltenv, inTemplate: false });
      return {
        context,
        async run(tree, onlyId) {
          stage = 'lock';
          if (!truthy(opts.get('test') ?? null) && !args.mock) await refuseIfLocked(context);
          stage = 'work';
          const graph = await compile(context, tree);
          const { results, succeeded } = await withUndo(context, args.revert_in, () =>
            runGraph(context, graph, {
              freshPillar,
              observer: recorderFor(context, recording),
              onlyId,
              mayStart: gateOf(context),
              mock: args.mock,
            }),
          );
          // Salt does not count a run of no states as a success.
          caller.job.retcode = succeeded && results.size > 0 ? 0 : RETCODE.stateFailed;
          return args.terse || options.state_data === 'terse' ? withoutQuietStates(results) : results;
        },
        async sync(environments) {
          const changed = await syncForRun(context, { environments, clean: true });
          return changed && open(changed);
        },
      };
    };
    // Without the top file it is not known which other environments the minion's extensions came from.
    const synced = args.mods?.length ? await syncForRun(caller, { environments: [saltenv], clean: false }) : undefined;
    return await work(await open(synced ?? caller.grains));
  } catch (error) {
    if (error instanceof CompileError) return refuse(RETCODE.compileError, error.problems);
    if (!(error instanceof BrineError) || (stage === 'work' && !(error instanceof TopFileError))) throw error;
    if (stage !== 'pillar') return refuse(RETCODE.compileError, [error.message]);
    return refuse(RETCODE.pillarFailed, ['Pillar failed to render with the following messages:', error.message]);
  }
}
