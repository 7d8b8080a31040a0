import { join } from 'node:path';
import type { Context, StateFunction } from '@brine/sdk';
import { markRunning } from '@brine/state';
import type { Dict } from '@brine/value';
import { readSource, templateOf } from '../../shared/sources/content.ts';
import { listSourceTree, type TreeOptions } from '../../shared/sources/source-tree.ts';
import { templateVariables } from './managed.ts';

type TemplateArgs = Parameters<typeof templateOf>[0] & TreeOptions & { name: string };

/** For `brine check`: each render that `file.managed` or `file.recurse` would make of a salt:// source. */
export async function templateRenders(
  outer: Context,
  { low, state, args }: { low: Dict; state: StateFunction; args: object },
  url: string,
): Promise<(() => Promise<unknown>)[]> {
  const context = outer.derive({ job: { ...outer.job } });
  markRunning(context, { low, required: [] });
  const given = args as TemplateArgs;
  const renderOf = (source: string, name: string) => () =>
    readSource(
      context,
      source,
      {},
      templateOf(given, templateVariables(context, state.params, { ...given, name, source })),
    );
  if (low.get('fun') !== 'recurse') return [renderOf(url, given.name)];
  const { files, urlOf } = await listSourceTree(context, url, given);
  return files.map((path) => renderOf(urlOf(path), join(given.name, path)));
}
