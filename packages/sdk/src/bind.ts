import { namesSecret, type Secrets } from '@brine/runtime';
import { Dict, didYouMean, isNumber, messageOf, type Plain, str, toValue, truthy, type Value } from '@brine/value';
import { ArgumentError } from './errors.ts';
import type { Args, Param, Params } from './params.ts';

export interface Bound<P extends Params> {
  args: Args<P>;
  /** One sentence for each keyword that the function does not declare, with the nearest name. */
  unknown: string[];
}

/**
 * Templates give '', False or an empty collection for a setting that the pillar lacks, and Salt only asks whether an
 * optional argument is true. False may mean "off", so it never stands for a default that is on.
 */
function isLeftOut({ role, fallback }: Param<unknown>['shape'], value: Value): boolean {
  if (role !== 'named' || !fallback || truthy(value) || isNumber(value)) return false;
  return value !== false || !fallback.value;
}

function read(owner: string, name: string, { shape }: Param<unknown>, value: Value | undefined): unknown {
  if (value === undefined || (value === null && !shape.takesNone)) {
    if (shape.fallback) return shape.fallback.value;
    throw new ArgumentError(`${owner} needs the argument '${name}'`);
  }
  try {
    return shape.read(value);
  } catch (cause) {
    if (!(cause instanceof ArgumentError)) throw cause;
    if (isLeftOut(shape, value)) return shape.fallback?.value;
    throw new ArgumentError(`The argument '${name}' of ${owner} ${messageOf(cause)}`, { cause });
  }
}

interface Layout {
  entries: [name: string, declared: Param<unknown>, spellings: string[]][];
  /** Every argument as `undefined`. Filling in a copy is much faster than adding dozens of fields one by one. */
  blank: Record<string, unknown>;
  secret: string[];
  safeguards: string[];
}

const layouts = new WeakMap<Params, Layout>();

function layoutOf(params: Params): Layout {
  const layout: Layout = layouts.get(params) ?? {
    entries: Object.entries(params).map(([name, one]) => [name, one, [name, ...(one.shape.aliases ?? [])]]),
    blank: Object.fromEntries(Object.keys(params).map((name) => [name, undefined])),
    secret: Object.keys(params).filter((name) => params[name]?.shape.secret || namesSecret(name)),
    safeguards: Object.keys(params).filter((name) => params[name]?.shape.isSlip),
  };
  layouts.set(params, layout);
  return layout;
}

/** Adds to `secrets` the bound arguments that are declared secret, or named as credentials. */
export function noteArguments(params: Params, args: Record<string, unknown>, secrets: Secrets): void {
  for (const name of layoutOf(params).secret) {
    const value = args[name];
    if (params[name]?.shape.secret) secrets.add(toValue((value ?? null) as Plain));
    else if (typeof value === 'string') secrets.addNamed(new Dict([[name, value]]));
  }
}

/** Matches arguments to parameters as Python does. `owner` is the function's name, for messages. */
export function bindArguments<P extends Params>(
  owner: string,
  params: P,
  positional: readonly Value[],
  keywords: Dict,
): Bound<P> {
  const unclaimed = new Dict(keywords);
  const { entries, blank } = layoutOf(params);
  const args = { ...blank };
  let taken = 0;
  let collector: string | undefined;
  for (const [name, declared, spellings] of entries) {
    const { role } = declared.shape;
    if (role === 'keywords') {
      collector = name;
    } else if (role === 'rest') {
      args[name] = positional.slice(taken);
      taken = positional.length;
    } else {
      const spelling = spellings.find((candidate) => keywords.has(candidate));
      const byPosition = taken < positional.length;
      if (byPosition && spelling) throw new ArgumentError(`${owner} was given the argument '${name}' twice`);
      args[name] = read(owner, name, declared, byPosition ? positional[taken++] : keywords.get(spelling ?? name));
      if (spelling) for (const used of spellings) unclaimed.delete(used);
    }
  }
  if (taken < positional.length) {
    throw new ArgumentError(`${owner} takes at most ${taken} positional arguments, but was given ${positional.length}`);
  }
  for (const meant of layoutOf(params).safeguards) {
    const slip = Array.from(unclaimed.keys(), str).find((name) =>
      params[meant]?.shape.isSlip?.(name, collector ? unclaimed.get(name) : undefined),
    );
    if (slip) throw new ArgumentError(`${owner} has no argument '${slip}'. Did you mean '${meant}'?`);
  }
  if (collector) return { args: { ...args, [collector]: unclaimed } as Args<P>, unknown: [] };
  const unknown = Array.from(unclaimed.keys(), str).map(
    (name) => `${owner} has no argument '${name}'.${didYouMean(name, Object.keys(params))}`,
  );
  return { args: args as Args<P>, unknown };
}
