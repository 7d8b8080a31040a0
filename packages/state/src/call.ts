import { errorCode } from '@brine/runtime';
import {
  ArgumentError,
  bindArguments,
  type Context,
  noteArguments,
  type Outcome,
  type Plan,
  type StateFunction,
  UnknownFunctionError,
} from '@brine/sdk';
import { BrineError, Dict, dict, isDict, messageOf, str, truthy, typeName, type Value } from '@brine/value';
import { applying } from './applying.ts';
import { declares, ownArguments, readUmask } from './arguments.ts';
import type { Chunk } from './chunks.ts';
import { applyCheckCommands, checkConditions } from './conditions.ts';
import { slsOf, withPlace } from './declaration.ts';
import type { FolderSyncs } from './folder-syncs.ts';
import type { Need } from './graph.ts';
import { checkPolicy } from './policy.ts';
import { type Ending, ending } from './result.ts';
import { withRetries } from './retry.ts';
import { markRunning } from './running.ts';
import { fillSlots } from './slots.ts';

export interface Call {
  chunk: Chunk;
  needs: Need[];
  /** Plan, and never apply. */
  dry: boolean;
  /** An earlier state would have changed something, but this is a dry run. */
  afterPending: boolean;
  /** Find the function, and call nothing. */
  mock: boolean;
  /** The watched states that changed, if the state is to react. */
  triggers: string[] | undefined;
  /** Only react, as for `listen`. */
  reactOnly: boolean;
  folderSyncs: FolderSyncs | undefined;
}

function endingOf(
  { comment, changes = new Dict(), warnings = [], jid }: Plan | Outcome,
  result: boolean | null,
): Ending {
  return { result, comment, changes: isDict(changes) ? changes : dict(changes), warnings, jid };
}

function failure(context: Context, error: unknown): Ending {
  if (context.signal.aborted) return ending(false, 'The job was stopped, so this state and the later ones did not end');
  if (error instanceof BrineError || errorCode(error)) return ending(false, messageOf(error));
  if (error instanceof Error) context.log.debug(error.stack ?? error.message);
  return ending(false, `An exception occurred in this state: ${messageOf(error)}`);
}

/** The one place where a plan is applied. */
export async function runPlan(
  context: Context,
  dry: boolean,
  makePlan: () => Plan | Promise<Plan>,
  triggers?: readonly string[],
): Promise<Ending> {
  try {
    const plan = await makePlan();
    if (plan.remember && !dry) await plan.remember();
    if (plan.kind !== 'pending') return endingOf(plan, plan.kind === 'settled');
    const { cosmetic, name } = plan;
    if (dry) return { ...endingOf(plan, null), cosmetic, name };
    context.signal.throwIfAborted();
    const apply = (): Promise<Outcome> => plan.apply().finally(() => context.facts.clear());
    const outcome = await (applying.get(context).around?.(context, plan.reverses, triggers, apply) ?? apply());
    const warnings = [...(plan.warnings ?? []), ...(outcome.warnings ?? [])];
    return {
      ...endingOf(outcome, outcome.result ?? true),
      warnings,
      cosmetic,
      name,
      reactionStillDue: outcome.reactionStillDue,
    };
  } catch (error) {
    // A state that says why it failed is a result like any other, which `check_cmd` and a reaction may overrule.
    if (error instanceof BrineError && !(error instanceof ArgumentError)) return failure(context, error);
    throw error;
  }
}

/** One state function, without requisites or conditions, for a state that is built from others. */
export async function callDirectly(context: Context, name: string, given: Value[], keywords: Dict): Promise<Ending> {
  const state = await context.states.resolve(name, context);
  context.secrets.addNamed(keywords);
  const { args } = bindArguments(name, state.params, given, keywords);
  noteArguments(state.params, args, context.secrets);
  return runPlan(context, context.options.test || args.test === true, () => state.plan(args, context));
}

async function invoke(context: Context, state: StateFunction, given: Dict, call: Call): Promise<Ending> {
  const { chunk, triggers } = call;
  const keywords = await fillSlots(context, given);
  context.secrets.addNamed(keywords);
  const { args } = bindArguments(`${chunk.module}.${chunk.fun}`, state.params, [], keywords);
  noteArguments(state.params, args, context.secrets);
  const name = str(keywords.get('name') ?? chunk.name);
  // A state that declares `test` can be a dry run by itself.
  const dry = call.dry || args.test === true;

  const first = call.reactOnly ? undefined : await runPlan(context, dry, () => state.plan(args, context));
  const { onWatch } = state;
  // A state whose reaction is to do the same again has done it already.
  const reacts = triggers && onWatch && onWatch !== state.plan;
  if (first && (!reacts || (first.changes.size > 0 && !first.reactionStillDue)))
    return { ...first, name: first.name ?? name };
  if (!onWatch) throw new ArgumentError(`${chunk.module}.${chunk.fun} has no reaction to changes, so it cannot listen`);
  const reaction = await runPlan(context, dry, () => onWatch(args, context, triggers ?? []), triggers);
  const overruled = first?.result === false ? [`Before it reacted to the change, it failed: ${first.comment}`] : [];
  return {
    ...reaction,
    name: reaction.name ?? name,
    reactedAfterCall: first !== undefined,
    comment: first?.reactionStillDue ? `${first.comment}\n${reaction.comment}` : reaction.comment,
    changes: new Dict([...(first?.changes ?? []), ...reaction.changes]),
    warnings: [...(first?.warnings ?? []), ...overruled, ...reaction.warnings],
  };
}

async function resolve(context: Context, { module, fun, declaration }: Chunk): Promise<StateFunction> {
  try {
    return await context.states.resolve(`${module}.${fun}`, context);
  } catch (cause) {
    if (!(cause instanceof UnknownFunctionError)) throw cause;
    const problem = `State '${module}.${fun}' was not found in SLS '${slsOf(declaration.origin)}'`;
    const message = `${problem}\nReason: ${withPlace(cause.message, declaration.where(module))}`;
    throw new UnknownFunctionError(message, { cause });
  }
}

function contextFor(run: Context, { chunk: { low }, needs, dry, folderSyncs }: Call): Context {
  const ownSaltenv = run.options.lock_saltenv ? undefined : low.get('saltenv');
  const context = run.derive({
    job: { jid: run.job.jid, retcode: 0 },
    opts: dry && !run.options.test ? run.opts.copy().set('test', true) : run.opts,
    saltenv: str(ownSaltenv ?? low.get('__env__') ?? run.saltenv),
    runas: truthy(low.get('runas')) ? str(low.get('runas') ?? null) : run.runas,
    umask: readUmask(low.get('umask')) ?? run.umask,
    ...(truthy(low.get('no_log')) && { silent: true }),
  });
  markRunning(context, {
    low,
    folderSyncs,
    get required() {
      const required = needs.filter(({ requisite }) => /^(require|watch)/.test(requisite));
      return [...new Set(required.flatMap(({ group }) => group.map((step) => step.chunk.low)))];
    },
  });
  return context;
}

async function callChecked(run: Context, call: Call): Promise<Ending> {
  const { chunk, dry } = call;
  const { low } = chunk;
  run.signal.throwIfAborted();
  const name = low.get('name') ?? null;
  if (typeof name !== 'string') {
    throw new ArgumentError(`The name ${chunk.name} is of type ${typeName(name)}, not text. Put it in quotes`);
  }
  const forbidden = await checkPolicy(run, chunk);
  if (forbidden) return forbidden;
  const context = contextFor(run, call);
  const state = await resolve(context, chunk);
  const { keywords, warnings } = ownArguments(`${chunk.module}.${chunk.fun}`, state, low);

  const attempt = async (): Promise<Ending> => {
    const ended =
      (await checkConditions(context, low, call.afterPending)) ?? (await invoke(context, state, keywords, call));
    return declares(state.params, 'check_cmd') ? ended : applyCheckCommands(context, low, ended);
  };
  const ended = call.mock
    ? ending(true, 'Not called, mocked')
    : await withRetries(context, low.get('retry'), dry, () => attempt().catch((error) => failure(context, error)));
  return { ...ended, warnings: [...chunk.warnings, ...warnings, ...ended.warnings] };
}

/** The step that declares the beacon of a state with `beacon: True`, if it has one. */
export async function beaconStep(context: Context, chunk: Chunk): Promise<(() => Promise<Ending>) | undefined> {
  if (!truthy(chunk.low.get('beacon'))) return undefined;
  const state = await resolve(context, chunk).catch(() => undefined);
  // The state itself has reported a function that is missing, and one may have its own use for the argument.
  if (!state || (!state.beacon && declares(state.params, 'beacon'))) return undefined;
  const { beacon } = state;
  const declare = async (): Promise<Ending> => {
    if (!beacon) throw new ArgumentError(`${chunk.module}.${chunk.fun} has no beacon. Declare one with beacon.present`);
    const given = chunk.low.get('beacon_data') ?? new Dict();
    if (!isDict(given)) throw new ArgumentError("The argument 'beacon_data' must be a mapping");
    const settings = beacon(chunk.name, given);
    const name = `beacon_${settings.beacon_module}_${chunk.name}`;
    const keywords = dict({ name, interval: given.get('interval') ?? 60, ...settings });
    return { ...(await callDirectly(context, 'beacon.present', [], keywords)), name };
  };
  return () => declare().catch((error) => failure(context, error));
}

/** Runs one state whose requisites are met. Whatever goes wrong fails this state, and no other. */
export function callState(run: Context, call: Call): Promise<Ending> {
  return callChecked(run, call).catch((error) => failure(run, error));
}
