import type { Context } from '@brine/sdk';
import { Dict, isDict, str, truthy, type Value } from '@brine/value';
import { matchTop, renderTopFiles, topSetting } from '../top.ts';

/** What the top files give one minion in one environment. */
export interface Assignment {
  saltenv: string;
  names: string[];
  /** The names under a target with `ignore_missing`. */
  optional: Set<string>;
}

async function environmentsToRead(context: Context): Promise<string[]> {
  const pillarenv = context.options.pillarenv || undefined;
  if (pillarenv) return [pillarenv];
  const saltenv = context.options.saltenv || 'base';
  if (context.options.pillar_source_merging_strategy === 'none') return [saltenv];
  return [...new Set(['base', ...(await context.files.environments())])];
}

const entriesOf = (value: Value): Value[] => (Array.isArray(value) ? value : []);
const orderOf = (entries: Value): number => Number(str(topSetting(entriesOf(entries), 'order') ?? 0)) || 0;

/** Reads every top file. Of two that name the same target in the same environment, the later one counts. */
export async function readPillarTop(context: Context): Promise<Dict> {
  const sections = new Map<string, Dict>();
  const environments = await environmentsToRead(context);
  let found = false;
  for (const saltenv of environments) {
    for (const top of (await renderTopFiles(context, saltenv)) ?? []) {
      found = true;
      for (const [name, targets] of top) {
        if (isDict(targets)) sections.set(str(name), new Dict([...(sections.get(str(name)) ?? []), ...targets]));
      }
    }
  }
  const top = new Dict();
  for (const [name, targets] of sections) {
    top.set(name, new Dict([...targets].sort(([, a], [, b]) => orderOf(a) - orderOf(b))));
  }
  if (!found) context.log.debug(`There is no pillar top file in ${environments.join(', ')}`);
  return top;
}

export async function assignPillar(context: Context): Promise<Assignment[]> {
  const top = await readPillarTop(context);
  const matches = await matchTop(context, top, { only: context.options.pillarenv || undefined });
  if (top.size > 0 && matches.size === 0) context.log.debug(`No target of the pillar top file matches '${context.id}'`);

  return Array.from(matches, ([saltenv, names]) => {
    const lists = Array.from((top.get(saltenv) as Dict | undefined)?.values() ?? [], entriesOf);
    const optional = lists.filter((entries) => truthy(topSetting(entries, 'ignore_missing'))).flat();
    return { saltenv, names: [...new Set(names)], optional: new Set(optional.map(str)) };
  });
}
