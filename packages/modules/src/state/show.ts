import { listSls } from '@brine/render';
import { type Context, defineFunction, type ExecutionFunction, param } from '@brine/sdk';
import { CompileError, compile, loadTree, showChunks, showTree, type Tree } from '@brine/state';
import { Dict, dict, type Value } from '@brine/value';
import { readTops } from '../shared/tops/tops.ts';
import { loadSls } from './apply.ts';
import { mods, queue, sourceParams, test } from './params.ts';
import { inSession, RETCODE } from './session.ts';

/** Showing changes nothing, so it need not wait for a run. */
const READS = { locks: false };

async function topSelection(context: Context): Promise<Map<string, string[]>> {
  const { selection, whyEmpty } = await readTops(context);
  if (whyEmpty) context.log.warning(whyEmpty);
  return selection;
}

const loadHighstate = async (context: Context): Promise<Tree> => loadTree(context, await topSelection(context));
const lowstate = async (context: Context): Promise<Dict[]> =>
  showChunks(await compile(context, await loadHighstate(context)));

function ofTop(doc: string, show: (context: Context) => Promise<Value>): ExecutionFunction {
  return defineFunction({
    doc,
    params: { queue, test, ...sourceParams },
    lenient: true,
    readsTree: true,
    run: (args, caller) => inSession(caller, args, READS, ({ context }) => show(context)),
  });
}

function ofSls(doc: string, show: (context: Context, names: string[]) => Promise<Value>): ExecutionFunction {
  return defineFunction({
    doc,
    params: { mods, test, queue, ...sourceParams },
    lenient: true,
    readsTree: true,
    run: (args, caller) => inSession(caller, args, READS, ({ context }) => show(context, args.mods)),
  });
}

async function usage(context: Context): Promise<Dict> {
  const selection = await topSelection(context);
  const byEnvironment = new Dict();
  for (const saltenv of await context.files.environments()) {
    const all = await listSls(context.files, saltenv);
    const named = new Set(selection.get(saltenv));
    const used = all.filter((name) => named.has(name));
    const unused = all.filter((name) => !named.has(name));
    const counts = { count_all: all.length, count_used: used.length, count_unused: unused.length };
    byEnvironment.set(saltenv, dict({ used, unused, ...counts }));
  }
  return byEnvironment;
}

export const showFunctions: Record<string, ExecutionFunction> = {
  show_top: ofTop('The SLS files that the top file gives this minion, by environment.', async (context) => {
    return Dict.ordered(await topSelection(context));
  }),
  show_highstate: ofTop('The high data of all that the top file gives this minion.', async (context) => {
    return showTree(await loadHighstate(context));
  }),
  show_lowstate: ofTop('The low chunks of a highstate, in the order in which they run.', lowstate),
  show_states: ofTop('The SLS files of a highstate, in the order in which they start to run.', async (context) => {
    return [...new Set((await lowstate(context)).map((low) => low.get('__sls__') ?? null))];
  }),
  show_state_usage: ofTop('Which SLS files the top file names for this minion, and which not.', usage),
  show_sls: ofSls('The high data of SLS files.', async (context, names) => showTree(await loadSls(context, names))),
  show_low_sls: ofSls(
    'The low chunks of SLS files. As in Salt, `extend`, `exclude`, `use` and `_in` requisites are not applied.',
    async (context, names) => showChunks(await compile(context, await loadSls(context, names), { rewrite: false })),
  ),
  sls_exists: defineFunction({
    doc: 'Whether SLS files exist and render.',
    params: { mods, test, queue, ...sourceParams },
    lenient: true,
    run: (args, caller) =>
      inSession(caller, args, READS, async ({ context }) => {
        try {
          return Boolean(await loadSls(context, args.mods));
        } catch (error) {
          if (!(error instanceof CompileError)) throw error;
          context.log.info(error.message);
          caller.job.retcode = RETCODE.compileError;
          return false;
        }
      }),
  }),
  id_exists: defineFunction({
    doc: 'Whether SLS files declare every one of some IDs.',
    params: { ids: param.commaList('The IDs.'), mods, test, queue, ...sourceParams },
    lenient: true,
    run: (args, caller) =>
      inSession(caller, args, READS, async ({ context }) => {
        const { declarations } = await loadSls(context, args.mods);
        return args.ids.every((id) => declarations.has(id));
      }),
  }),
};
