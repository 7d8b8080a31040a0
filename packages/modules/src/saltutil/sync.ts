import { folderOf, type SyncRequest, syncKinds } from '@brine/extensions/sync';
import { type Args, type Context, defineFunction, defineMemo, type ExecutionFunction, param } from '@brine/sdk';
import { BrineError, type Dict } from '@brine/value';
import { declareOwnFunctions } from './declare.ts';

/** The kinds that a minion loads. `pillar` is of use only to one that renders its own. */
const LOADED = ['modules', 'states', 'grains', 'utils', 'beacons', 'returners', 'engines', 'proxymodules', 'pillar'];
const ALWAYS_REPORTED = `clouds beacons modules states sdb grains renderers returners output utils log_handlers
  executors proxymodules engines thorium serializers matchers`.split(/\s+/);
const MASTERLESS_ONLY = ['tops', 'pillar', 'wrapper'];
export const MINION_KINDS = [...ALWAYS_REPORTED, ...MASTERLESS_ONLY];
export const UNLOADED_KINDS = MINION_KINDS.filter((kind) => !LOADED.includes(kind));

const kindsFor = ({ options }: Context): string[] => (options.file_client === 'local' ? MINION_KINDS : ALWAYS_REPORTED);

export const syncParams = {
  saltenv: param
    .commaList('The environments to look in. Default: those that the top file gives this minion.')
    .optional(),
  refresh: param.flag('Also refresh the grains and the pillar.').default(true),
  extmod_whitelist: param.value('Sync only these modules: a list, or a mapping of lists by kind.').optional(),
  extmod_blacklist: param.value('Do not sync these.').optional(),
  clean_pillar_cache: param.ignored('Pillar is not cached on disk.'),
};

const synced = defineMemo((): { grains?: Dict } => ({}));

/** For a job's next state run: its context still has the grains from before an earlier run's sync. */
export const withSyncedGrains = (context: Context): Context =>
  context.derive({ grains: synced.get(context).grains ?? context.grains });

/** For a state run. Gives the new grains, if the code that makes them has changed. */
export async function syncForRun(context: Context, request: SyncRequest): Promise<Dict | undefined> {
  // On a master, code of the tree runs only once the operator has synced it.
  if (!context.options.autoload_dynamic_modules || context.options.__role === 'master') return undefined;
  const kinds = kindsFor(context).filter((kind) => LOADED.includes(kind));
  const { changed } = await syncKinds(context, kinds, LOADED, request);
  if (changed.includes('modules')) await declareOwnFunctions(context);
  const grains = changed.includes('grains') ? await context.agent.refreshGrains(false) : undefined;
  if (grains) synced.get(context).grains = grains;
  // A refresh starts the beacons that were waiting for their file.
  if (changed.includes('beacons')) await context.agent.refreshPillar();
  return grains;
}

/** The pillar, or the top file itself, may need the very code that is about to be synced. */
export async function topEnvironments(context: Context): Promise<string[]> {
  const { readTops } = await import('../shared/tops/tops.ts');
  try {
    const environments = [...(await readTops(context)).selection.keys()];
    return environments.length > 0 ? environments : [context.saltenv];
  } catch (error) {
    if (!(error instanceof BrineError)) throw error;
    context.log.warning(`Syncing from '${context.saltenv}' alone, since the top file failed: ${error.message}`);
    return [context.saltenv];
  }
}

async function sync(context: Context, kinds: string[], args: Args<typeof syncParams>): Promise<Dict> {
  const { copied } = await syncKinds(context, kinds, LOADED, {
    environments: args.saltenv ?? (await topEnvironments(context)),
    clean: true,
    whitelist: args.extmod_whitelist,
    blacklist: args.extmod_blacklist,
  });
  if (kinds.includes('modules')) await declareOwnFunctions(context);
  if (args.refresh && kinds.includes('grains')) await context.agent.refreshGrains();
  else if (args.refresh && (kinds.includes('pillar') || kinds.includes('beacons'))) await context.agent.refreshPillar();
  return copied;
}

function syncer(kind: string): [string, ExecutionFunction] {
  const definition = defineFunction({
    doc: LOADED.includes(kind)
      ? `Copies the tree's \`_${folderOf(kind)}\` to the minion, and names the files that changed.`
      : `Checks that the tree has no \`_${kind}\`, which Brine would not load.`,
    params: syncParams,
    run: async (args, context) => (await sync(context, [kind], args)).get(kind) ?? [],
  });
  return [`sync_${kind}`, definition];
}

export const syncFunctions: Record<string, ExecutionFunction> = {
  sync_all: defineFunction({
    doc: "Copies all of the tree's extensions to the minion, and names the files that changed, by kind.",
    params: syncParams,
    run: (args, context) => sync(context, kindsFor(context), args),
  }),
  ...Object.fromEntries(MINION_KINDS.map(syncer)),
};
