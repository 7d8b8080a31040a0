import { matchTop, renderTopFiles } from '@brine/render';
import type { Context } from '@brine/sdk';
import { BrineError, Dict, isDict, truthy, type Value } from '@brine/value';
import { TopFileError } from './errors.ts';

/** The top files of each environment searched, with those that they include. `undefined` where there is none. */
type Tops = Map<string, Dict[] | undefined>;

export interface TopMatches {
  /** SLS names by environment. */
  selection: Map<string, string[]>;
  /** Why the selection is empty, if it is. */
  whyEmpty: string | undefined;
}

const listed = (names: Iterable<string>): string => [...names].map((name) => `'${name}'`).join(', ') || 'none';

function searchOrder(context: Context, known: string[]): string[] {
  const only = context.options.saltenv || context.options.state_top_saltenv || undefined;
  if (only) return [only];
  const wanted = context.options.env_order;
  return [...new Set(wanted.length > 0 ? wanted.filter((name) => known.includes(name)) : ['base', ...known])];
}

/** A later target of the same text replaces an earlier one, unless `join` says otherwise. */
function addSection(top: Dict, saltenv: Value, targets: Value | undefined, join?: (a: Value, b: Value) => Value): void {
  if (!isDict(targets) || targets.size === 0) return;
  const present = top.get(saltenv);
  const section = isDict(present) ? present : Dict.ordered();
  for (const [target, entries] of targets) {
    const earlier = section.get(target);
    section.set(target, join && earlier !== undefined ? join(earlier, entries) : entries);
  }
  top.set(saltenv, section);
}

const joinEntries = (earlier: Value, later: Value): Value => [...new Set([earlier, later].flat())];

function mergeTops(context: Context, tops: Tops): Dict {
  const top = Dict.ordered();
  const strategy = context.options.top_file_merging_strategy;
  if (strategy === 'merge_all') {
    for (const file of [...tops.values()].flatMap((files) => files ?? [])) {
      for (const [saltenv, targets] of file) addSection(top, saltenv, targets, joinEntries);
    }
  } else if (strategy === 'same') {
    const fallback = tops.get(context.options.default_top || 'base') ?? [];
    for (const [saltenv, own] of tops) {
      for (const file of own?.some(truthy) ? own : fallback) addSection(top, saltenv, file.get(saltenv));
    }
  } else {
    // The base top file speaks for every environment. Any other speaks for its own, where base is silent.
    for (const file of tops.get('base') ?? []) for (const [saltenv, targets] of file) addSection(top, saltenv, targets);
    for (const [saltenv, own = []] of tops) {
      if (!top.has(saltenv)) for (const file of own) addSection(top, saltenv, file.get(saltenv));
    }
  }
  return top;
}

function explainEmpty(context: Context, tops: Tops): string {
  const file = context.options.state_top || 'top.sls';
  const holders = [...tops.keys()].filter((saltenv) => tops.get(saltenv));
  const searched = `Environments searched: ${listed(tops.keys())}.`;
  if (holders.length === 0) return `No top file was found: there is no ${file}. ${searched} Check file_roots.`;
  return `No target in the top file gives states to '${context.id}'. ${searched} Read ${file} in: ${listed(holders)}.`;
}

/** Which SLS files the top files give this minion. Throws a TopFileError if one of them cannot be read. */
export async function readTop(context: Context): Promise<TopMatches> {
  const environments = await context.files.environments();
  const searched = searchOrder(context, environments);
  const tops: Tops = new Map();
  let subject = '';
  try {
    for (const saltenv of searched) {
      subject = ` of the environment '${saltenv}'`;
      tops.set(saltenv, await renderTopFiles(context.derive({ saltenv }), saltenv));
    }
    subject = '';
    const only = context.options.saltenv || undefined;
    const selection = await matchTop(context, mergeTops(context, tops), { only, environments });
    const isEmpty = [...selection.values()].every((names) => names.length === 0);
    return { selection, whyEmpty: isEmpty ? explainEmpty(context, tops) : undefined };
  } catch (cause) {
    if (!(cause instanceof BrineError)) throw cause;
    const message = `Unable to read the top file${subject}. Environments searched: ${listed(searched)}.`;
    throw new TopFileError(`${message}\n${cause.message}`, { cause });
  }
}
