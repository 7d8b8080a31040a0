import type { Context } from '@brine/sdk';
import { BrineError, type Dict, deepCopy, didYouMean, isDict, str } from '@brine/value';
import { RenderError } from '../../errors.ts';
import { observer } from '../../observer.ts';
import { noteOutside, noteReach } from '../../outside.ts';
import { mergePillar } from '../merger.ts';
import { customSource, librarySource } from './custom.ts';
import type { ExternalSource } from './source.ts';

/** One that is `harmless` only reads files. */
const SOURCES = new Map<string, { load(): Promise<ExternalSource>; harmless?: boolean }>([
  ['cmd_json', { load: async () => (await import('./command.ts')).cmdJson }],
  ['cmd_yaml', { load: async () => (await import('./command.ts')).cmdYaml }],
  ['file_tree', { load: async () => (await import('./file-tree.ts')).fileTree, harmless: true }],
  ['nodegroups', { load: async () => (await import('./nodegroups.ts')).nodegroups, harmless: true }],
  ['stack', { load: async () => (await import('./stack.ts')).stack, harmless: true }],
  ['vault', { load: async () => (await import('./vault.ts')).vault }],
]);

export const EXT_PILLAR_NAMES = [...SOURCES.keys(), 'git'].sort();

function named(name: string, cause: unknown): unknown {
  if (!(cause instanceof BrineError)) return cause;
  const summary = cause instanceof RenderError ? cause.summary : cause.message;
  return new RenderError(`ext_pillar ${name}: ${summary}`, { cause, details: cause.message.slice(summary.length + 1) });
}

/** Merges each source of `ext_pillar`, in order, into `start`. `fromGit` renders the nth `git` entry. */
export async function mergeExternal(
  context: Context,
  start: Dict,
  fromGit: (nth: number) => Promise<Dict>,
): Promise<Dict> {
  const entries = context.options.ext_pillar;
  if (!Array.isArray(entries) || !entries.every(isDict)) {
    throw new RenderError("The option ext_pillar must be a list of entries such as '- cmd_yaml: COMMAND'");
  }
  const { exclude_ext_pillar, disable_pillars } = context.options;
  const excluded = [...exclude_ext_pillar, ...disable_pillars.map((file) => (file === 'git_pillar' ? 'git' : file))];
  let pillar = start;
  let gitEntries = 0;
  for (const [key, settings] of entries.flatMap((entry) => [...entry])) {
    const name = str(key);
    if (excluded.includes(name)) continue;
    const source =
      name === 'git'
        ? () => fromGit(gitEntries++)
        : ((await customSource(context, name)) ??
          (await SOURCES.get(name)?.load()) ??
          (await librarySource(context, name)));
    if (!source) {
      const advice = (await context.extensions.advice('pillar', name)) || didYouMean(name, EXT_PILLAR_NAMES);
      throw new RenderError(
        `There is no ext_pillar '${name}'. Brine has ${EXT_PILLAR_NAMES.join(', ')}.${advice}` +
          ' One in _pillar is found once saltutil.sync_pillar has run.',
      );
    }
    // A commit never changes, so a pillar from git can be cached under its revision.
    const note = SOURCES.get(name)?.harmless ? noteOutside : noteReach;
    if (name !== 'git') note(context, `ext_pillar ${name}`);
    try {
      const data = await source(context.derive({ pillar: deepCopy(pillar) }), settings);
      // The files of a repository have each been noted.
      if (name !== 'git') observer.get(context).pillarRead?.(data, { path: `ext_pillar ${name}` });
      pillar = mergePillar(context, pillar, data);
    } catch (cause) {
      throw named(name, cause);
    }
  }
  return pillar;
}
