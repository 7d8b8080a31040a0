import { readFile } from 'node:fs/promises';
import { unlessMissing } from '@brine/runtime';
import { ArgumentError, type Context, defineFunction, type ExecutionFunction, param } from '@brine/sdk';
import { CompileError, disabledStates, loadText, loadTree, TopFileError, type Tree, treeOf } from '@brine/state';
import { Dict, dict, didYouMean, isDict, str, type Value } from '@brine/value';
import { checkCommandsOfArguments } from '../shared/commands/policy.ts';
import { readTops } from '../shared/tops/tops.ts';
import { exclude, mods, queue, type RunArgs, runParams, test } from './params.ts';
import { inSession, RETCODE, type Session } from './session.ts';

type Selecting = RunArgs & { exclude?: Value[]; whitelist?: string[] | undefined };

const RUNS = { locks: true };
const runner = { outputter: 'highstate', lenient: true, locksStates: true, returnsOutput: true };
const whitelist = param.commaList('Of the SLS files that the top file gives, run only these.').optional();

function excluding(tree: Tree, args: Selecting): Tree {
  return { ...tree, excludes: [...tree.excludes, ...(args.exclude ?? [])] };
}

function noStates({ job, secrets }: Context, comment: string): Dict {
  job.retcode = RETCODE.stateFailed;
  const result = { result: false, comment: secrets.mask(comment), name: 'No States', changes: {}, __run_num__: 0 };
  return dict({ 'no_|-states_|-states_|-None': result });
}

async function runTop({ context, run, sync }: Session, args: Selecting, isSynced = false): Promise<Value> {
  let top: Awaited<ReturnType<typeof readTops>>;
  try {
    top = await readTops(context);
  } catch (error) {
    if (error instanceof TopFileError) return noStates(context, error.message);
    throw error;
  }
  const environments = top.selection.size > 0 ? [...top.selection.keys()] : [context.saltenv];
  // With the grains that the tree has just brought, the top file may give other states.
  const renewed = isSynced ? undefined : await sync(environments);
  if (renewed) return runTop(renewed, args, true);
  if (top.whyEmpty) return noStates(context, top.whyEmpty);
  const allowed = (names: string[]): string[] => names.filter((name) => args.whitelist?.includes(name) ?? true);
  const tree = await loadTree(context, new Map(Array.from(top.selection, ([env, names]) => [env, allowed(names)])));
  if (tree.declarations.size > 0) return run(excluding(tree, args));
  return noStates(context, 'No states found for this minion: the SLS files that the top file gives it hold none');
}

function refuseDisabled(context: Context, names: string[]): void {
  const problems = names.flatMap((name) =>
    disabledStates(context)
      .filter((entry) => entry === name || (entry.endsWith('.*') && name.startsWith(entry.slice(0, -1))))
      .map((entry) => {
        const cause = entry === name ? '' : ` by "${entry}"`;
        return `The state file "${name}" is currently disabled${cause}, to re-enable, run state.enable ${entry}.`;
      }),
  );
  if (problems.length > 0) throw new CompileError(problems);
}

export function loadSls(context: Context, names: string[]): Promise<Tree> {
  return loadTree(context, new Map([[context.saltenv, names]]));
}

function apply(args: Selecting & { mods?: string[] | undefined }, caller: Context): Promise<Value> {
  const names = args.mods?.length ? args.mods : undefined;
  return inSession(caller, args, RUNS, async (session) => {
    refuseDisabled(session.context, names ?? ['highstate']);
    return names ? session.run(excluding(await loadSls(session.context, names), args)) : runTop(session, args);
  });
}

/** For states that come with the job, and not from the tree. */
function runGiven(caller: Context, args: RunArgs, work: (session: Session) => Promise<Value>): Promise<Value> {
  checkCommandsOfArguments(caller);
  return inSession(caller, args, RUNS, work);
}

/** `fields` are those of a low chunk. */
function runOne(caller: Context, args: RunArgs, module: string, fun: string, fields: Dict): Promise<Value> {
  const id = str(fields.get('__id__') ?? fields.get('name') ?? '');
  const high = new Dict().set(id, new Dict().set(module, [fun, ...Array.from(fields, (field) => new Dict([field]))]));
  return runGiven(caller, args, async ({ context, run }) => {
    if (await context.states.has(`${module}.${fun}`, context)) return run(treeOf(high));
    const reason = await context.states.resolve(`${module}.${fun}`, context).catch((error: Error) => error.message);
    throw new CompileError([`Specified state '${module}.${fun}' was not found. ${reason}`]);
  });
}

const applyParams = { mods: mods.optional(), test, exclude, queue, whitelist, ...runParams };
const { saltenv, pillarenv, pillar, pillar_enc, concurrent, mock, revert_in } = runParams;
const { state_events, ...besidesEvents } = runParams;
const { sync_mods, ...besidesSync } = besidesEvents;

export const applyFunctions: Record<string, ExecutionFunction> = {
  apply: defineFunction({
    ...runner,
    doc: 'Run the given SLS files or, if none is given, all that the top file gives this minion.',
    readsTree: true,
    params: applyParams,
    run: apply,
  }),
  test: defineFunction({
    ...runner,
    doc: 'As `state.apply`, but only report what would change.',
    readsTree: true,
    params: applyParams,
    run: (args, context) => apply({ ...args, test: true }, context),
  }),
  highstate: defineFunction({
    ...runner,
    doc: 'Run all that the top file gives this minion.',
    readsTree: true,
    params: { test, queue, state_events, exclude, whitelist, ...besidesEvents },
    run: apply,
  }),
  sls: defineFunction({
    ...runner,
    doc: 'Run the given SLS files.',
    readsTree: true,
    params: { mods, test, exclude, queue, sync_mods, state_events, ...besidesSync },
    run(args, context) {
      if (args.mods.length === 0) throw new ArgumentError('state.sls needs the name of at least one SLS');
      return apply(args, context);
    },
  }),
  top: defineFunction({
    ...runner,
    doc: 'Run all that another top file gives this minion.',
    readsTree: true,
    params: { topfn: param.text("The top file's path on the file server."), test, queue, exclude, ...runParams },
    run: (args, caller) =>
      inSession(caller, args, RUNS, (session) => {
        session.context.opts.set('state_top', args.topfn);
        return runTop(session, args);
      }),
  }),
  sls_id: defineFunction({
    ...runner,
    doc: 'Run one ID of the given SLS files, and what it requires.',
    readsTree: true,
    params: { id_: param.text('The ID.'), mods, test, queue, state_events, ...besidesEvents },
    run: (args, caller) =>
      inSession(caller, args, RUNS, async ({ context, run }) => {
        const tree = await loadSls(context, args.mods);
        if (tree.declarations.has(args.id_)) return run(tree, args.id_);
        const place = `in SLS '${args.mods.join(',')}' within saltenv '${context.saltenv}'`;
        const hint = didYouMean(args.id_, tree.declarations.keys());
        throw new CompileError([`No matches for ID '${args.id_}' found ${place}.${hint}`]);
      }),
  }),
  single: defineFunction({
    ...runner,
    doc: 'Run one state function.',
    params: {
      fun: param.text('The state function, such as `pkg.installed`.'),
      name: param.text('Its `name`.'),
      ...{ test, queue, saltenv, pillarenv, pillar, pillar_enc, concurrent, mock, revert_in },
      kwargs: param.keywords('Its other arguments.'),
    },
    run(args, context) {
      const [module, fun] = args.fun.split('.');
      if (!module || !fun) throw new ArgumentError(`'${args.fun}' is not a state function: write MODULE.FUNCTION`);
      return runOne(context, args, module, fun, args.kwargs.set('name', args.name));
    },
  }),
  low: defineFunction({
    locksStates: true,
    lenient: true,
    doc: 'Run one low chunk, and give its result alone.',
    params: { data: param.dict('`state`, `fun`, `name` and the other arguments.'), queue, test, ...runParams },
    async run(args, context) {
      const lacking = ['state', 'fun', 'name'].filter((field) => !args.data.has(field));
      if (lacking.length > 0) throw new ArgumentError(`The low chunk lacks: ${lacking.join(', ')}`);
      const [module = '', fun = ''] = ['state', 'fun'].map((field) => str(args.data.get(field) ?? null));
      const results = await runOne(context, args, module, fun, args.data);
      return isDict(results) ? ([...results.values()][0] ?? null) : results;
    },
  }),
  high: defineFunction({
    ...runner,
    doc: 'Run high data, such as `state.show_sls` gives.',
    params: { data: param.dict('States by ID.'), test, queue, ...runParams },
    run: (args, caller) => runGiven(caller, args, async ({ run }) => run(treeOf(args.data))),
  }),
  template: defineFunction({
    ...runner,
    doc: 'Run an SLS file that is on this machine.',
    params: { tem: param.text('Its path.'), queue, test, ...runParams },
    run: (args, caller) =>
      inSession(caller, args, RUNS, async ({ context, run }) => {
        const path = args.tem.endsWith('.sls') ? args.tem : `${args.tem}.sls`;
        const content = await unlessMissing(readFile(path));
        if (!content) throw new CompileError([`Specified SLS ${path} on local filesystem cannot be found.`]);
        return run(await loadText(context, { path, text: new TextDecoder().decode(content) }, path));
      }),
  }),
  template_str: defineFunction({
    ...runner,
    doc: 'Run SLS text.',
    rendersArguments: true,
    params: { tem: param.text('The text.'), queue, test, ...runParams },
    run: (args, caller) =>
      runGiven(caller, args, async ({ context, run }) => {
        return run(await loadText(context, { path: '<string>', text: args.tem }));
      }),
  }),
};
