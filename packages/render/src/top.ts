import { parseSaltUrl } from '@brine/files';
import type { Context } from '@brine/sdk';
import { compileTarget, TARGET_TYPES, TargetError } from '@brine/targeting';
import { Dict, didYouMean, isDict, str, typeName, type Value } from '@brine/value';
import { RenderError } from './errors.ts';
import { observer } from './observer.ts';
import { type Rendered, renderData } from './pipeline.ts';
import { findSls, readSource, type SourceFile, suggestSls } from './sls.ts';

const asList = (value: Value | undefined): Value[] => (Array.isArray(value) ? value : value == null ? [] : [value]);

/** Environment, then target, then a list: whatever else a top file holds is refused here. */
function sectionsOf({ data, locate }: Rendered, path: string): Dict {
  const mapping = (value: Value, keys: Value[], wanted: string): Dict => {
    if (value === null || isDict(value)) return value ?? new Dict();
    throw new RenderError(`${locate(keys) ?? path}: expected ${wanted}, not a value of type ${typeName(value)}`);
  };
  const sections = new Dict();
  for (const [saltenv, body] of mapping(data, [], 'a mapping of environments')) {
    if (saltenv === 'include') continue;
    const targets = mapping(body, [saltenv], `a mapping of targets under '${str(saltenv)}'`);
    sections.set(str(saltenv), Dict.ordered(Array.from(targets, ([target, entries]) => [target, asList(entries)])));
  }
  return sections;
}

/** The top file of one environment, then those that it includes. `undefined` if the environment has none. */
export async function renderTopFiles(context: Context, saltenv: string): Promise<Dict[] | undefined> {
  const { files } = context;
  const configured = context.options.state_top || 'top.sls';
  const first = await readSource(files, saltenv, parseSaltUrl(configured)?.path ?? configured.replace(/^\/+/, ''));
  if (!first) return undefined;
  const queue: SourceFile[] = [first];
  const tops: Dict[] = [];
  for (const file of queue) {
    const rendered = await renderData(context, { ...file, saltenv });
    observer.get(context).topFile?.({ path: file.path, saltenv, files, locate: rendered.locate });
    tops.push(sectionsOf(rendered, file.path));
    for (const name of asList(isDict(rendered.data) ? rendered.data.get('include') : null).map(str)) {
      const included = await findSls(files, saltenv, name);
      if (!included) {
        const problem = `the included top file '${name}' is not in the environment '${saltenv}'.`;
        throw new RenderError(`${file.path}: ${problem}${await suggestSls(files, saltenv, name)}`);
      }
      if (!queue.some(({ path }) => path === included.path)) queue.push(included);
    }
  }
  return tops;
}

/** The last value that a target's entries give for a setting such as `match` or `order`. */
export function topSetting(entries: Value[], name: string): Value | undefined {
  return entries
    .filter(isDict)
    .findLast((entry) => entry.has(name))
    ?.get(name);
}

export async function targetMatches(context: Context, expression: Value, matcher: string): Promise<boolean> {
  const type = TARGET_TYPES.find((candidate) => candidate === matcher);
  if (!type) throw new RenderError(`There is no matcher '${matcher}'.${didYouMean(matcher, TARGET_TYPES)}`);
  const target = compileTarget(Array.isArray(expression) ? expression : str(expression), type, {
    nodegroups: context.options.nodegroups,
  });
  const pillar = target.needs.pillar ? await context.pillar() : undefined;
  return target.matches({ id: context.id, grains: context.grains, pillar });
}

export interface MatchTopOptions {
  /** Read this environment's section alone. */
  only?: string | undefined;
  /** The environments that an entry may name, as in `- dev: webserver`. */
  environments?: readonly string[] | undefined;
}

/** The SLS names that a top file gives the context's minion, by environment, in order and with repeats. */
export async function matchTop(
  context: Context,
  top: Dict,
  { only, environments = [] }: MatchTopOptions = {},
): Promise<Map<string, string[]>> {
  const matches = new Map<string, string[]>();
  const namesIn = (saltenv: string): string[] => {
    const names = matches.get(saltenv) ?? [];
    matches.set(saltenv, names);
    return names;
  };

  async function applies(expression: Value, entries: Value[]): Promise<boolean> {
    try {
      return await targetMatches(context, expression, str(topSetting(entries, 'match') ?? 'compound'));
    } catch (cause) {
      if (!(cause instanceof TargetError || cause instanceof RenderError)) throw cause;
      throw new RenderError(`The top file's target '${str(expression)}' is not valid: ${cause.message}`, { cause });
    }
  }

  async function visit(saltenv: string, targets: Value): Promise<void> {
    if (!isDict(targets)) return;
    for (const [expression, listed] of targets) {
      const entries = asList(listed);
      const matched = await applies(expression, entries);
      observer.get(context).target?.(saltenv, expression, entries, matched);
      if (!matched) continue;
      const names = namesIn(saltenv);
      for (const entry of entries) {
        if (isDict(entry)) {
          for (const [key, value] of entry) {
            if (key === 'subfilter') await visit(saltenv, value);
            else if (environments.includes(str(key))) namesIn(str(key)).push(str(value));
          }
        } else if (entry !== null) names.push(str(entry));
      }
    }
  }

  for (const [saltenv, targets] of top) if (!only || str(saltenv) === only) await visit(str(saltenv), targets);
  return matches;
}
