import type { Logger } from '@brine/runtime';
import { didYouMean, isDict, str, type Value } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';
import { addTo, remembered } from './collections.ts';
import { argumentsOf, asItem, type Declaration, hasArgument, slsOf, withPlace } from './declaration.ts';
import { throwIfAny } from './errors.ts';
import {
  DIRECT_REQUISITES,
  describeReference,
  REVERSIBLE_REQUISITES,
  type Reference,
  referencesIn,
} from './keywords.ts';
import { Lookup } from './lookup.ts';
import type { Tree } from './tree.ts';

/** One state module of one ID. */
interface Member {
  declaration: Declaration;
  module: string;
  items: Value[];
}

const NOT_PASSED_BY_USE: ReadonlySet<Value> = new Set([
  ...REVERSIBLE_REQUISITES.flatMap((requisite) => [requisite, `${requisite}_in`]),
  ...['use', 'use_in', 'prerequired', 'onfail_stop', 'name', 'names'],
]);

const nameOf = (entry: Value): string => str(isDict(entry) ? ([...entry.keys()][0] ?? null) : entry);

function membersOf(declaration: Declaration): Member[] {
  return Array.from(declaration.modules, ([module, items]) => ({ declaration, module, items }));
}

/** Finds members by ID; failing that by name; failing that, as Salt does, by the value of any argument. */
class Members {
  readonly all: Member[];
  readonly #tiers = [new Lookup<Member>(), new Lookup<Member>(), new Lookup<Member>()] as const;

  constructor({ declarations }: Tree) {
    this.all = [...declarations.values()].flatMap(membersOf);
    const [byId, byName, byValue] = this.#tiers;
    for (const member of this.all) {
      const { declaration, module, items } = member;
      byId.add(module, declaration.id, member);
      if (declaration.modules.keys().next().value === module) byId.add('id', declaration.id, member);
      if (declaration.origin.sls !== undefined) byId.add('sls', declaration.origin.sls, member);
      for (const [argument, value] of argumentsOf(items)) {
        if (argument === 'name' || argument === 'names') {
          for (const entry of [value].flat())
            for (const kind of [module, 'id']) byName.add(kind, nameOf(entry), member);
        } else if (typeof value === 'string') byValue.add(module, value, member);
      }
    }
  }

  find(reference: Reference): readonly Member[] {
    for (const tier of this.#tiers) if (tier.find(reference).length > 0) return tier.find(reference);
    return [];
  }

  hint(reference: Reference): string {
    return this.#tiers[0].hint(reference) || this.#tiers[1].hint(reference);
  }
}

/** Changes the list in place but none of its items, which YAML aliases may share between states. */
function setArgument(items: Value[], name: Value, value: Value): void {
  const replaced = name === 'name' && hasArgument(items, 'names') ? 'names' : name;
  const at = items.findLastIndex((item) => isDict(item) && item.has(replaced));
  const holder = items[at];
  if (!isDict(holder)) {
    items.push(asItem(name, value));
    return;
  }
  const present = holder.get(name);
  const joins = DIRECT_REQUISITES.has(name) && Array.isArray(present) && Array.isArray(value);
  const changed = holder.copy();
  changed.delete(replaced);
  items[at] = changed.set(name, joins ? present.concat(value) : value);
}

function extendWith({ modules }: Declaration, extension: Declaration): void {
  for (const [module, added] of extension.modules) {
    const items = remembered(modules, module, () => []);
    for (const item of added) {
      if (isDict(item)) for (const [name, value] of item) setArgument(items, name, value);
      if (typeof item !== 'string') continue;
      const at = items.findIndex((present) => typeof present === 'string');
      items[at === -1 ? items.length : at] = item;
    }
  }
}

function exclusions({ excludes }: Tree): { hasId(id: string): boolean; hasSls(sls: string | undefined): boolean } {
  const references = excludes.flatMap((entry) => referencesIn(isDict(entry) ? entry : asItem('sls', entry)));
  const targets = (kind: string): string[] => references.filter((r) => r.kind === kind).map((r) => r.target);
  const ids = new Set(targets('id'));
  const patterns = targets('sls');
  const verdicts = new Map<string, boolean>();
  return {
    hasId: (id) => ids.has(id),
    hasSls: (sls) => sls !== undefined && remembered(verdicts, sls, () => patterns.some((p) => matchesGlob(sls, p))),
  };
}

function cannotExtend(id: string, { origin }: Declaration): string {
  return `Cannot extend ID '${id}' in '${origin.saltenv ?? 'base'}:${slsOf(origin)}'. It is not part of the high state.`;
}

function applyExtensions(tree: Tree, problems: string[]): void {
  const excluded = exclusions(tree);
  let members: Members | undefined;
  for (const extension of tree.extensions) {
    if (excluded.hasSls(extension.origin.sls)) continue;
    const [module = 'id'] = extension.modules.keys();
    let target = tree.declarations.get(extension.id);
    if (!target) {
      members ??= new Members(tree);
      const named = members.find({ kind: module, target: extension.id });
      if (named.length === 1) target = named[0]?.declaration;
    }
    if (target) extendWith(target, extension);
    else {
      const hint = didYouMean(extension.id, tree.declarations.keys()) || ' Is an include missing?';
      problems.push(withPlace(`${cannotExtend(extension.id, extension)}${hint}`, extension.where()));
    }
  }
}

/** The arguments of a member, and those of each of its `names`, with the name by which a requisite finds their owner. */
function ownedArguments({ declaration, items }: Member): [owner: string, name: Value, value: Value][] {
  return argumentsOf(items).flatMap(([name, value]): [string, Value, Value][] => {
    if (name !== 'names' || !Array.isArray(value)) return [[declaration.id, name, value]];
    return argumentsOf(value).flatMap(([owner, own]) =>
      argumentsOf([own].flat()).map(([key, item]): [string, Value, Value] => [str(owner), key, item]),
    );
  });
}

/** Turns each `_in` requisite into a plain one on its target, and copies arguments for `use`. */
function applyReverseRequisites(tree: Tree, { disabled, log }: RewriteOptions, problems: string[]): void {
  const reversed = new Set<Value>(REVERSIBLE_REQUISITES.map((requisite) => `${requisite}_in`));
  const requisites = new Map<Member, Map<string, Value[]>>();
  const borrowed = new Map<Member, [Value, Value][]>();
  const lend = (from: Member, to: Member): void => {
    for (const [name, value] of argumentsOf(from.items)) {
      if (!NOT_PASSED_BY_USE.has(name) && !hasArgument(to.items, name)) addTo(borrowed, to, [name, value]);
    }
  };

  const gain = (member: Member, requisite: string, module: string, id: string): void => {
    addTo(
      remembered(requisites, member, () => new Map<string, Value[]>()),
      requisite,
      asItem(module, id),
    );
  };

  const members = new Members(tree);
  for (const member of members.all) {
    for (const [owner, key, value] of ownedArguments(member)) {
      if (!(reversed.has(key) || key === 'prereq' || key === 'use' || key === 'use_in')) continue;
      if (disabled.has(str(key))) continue;
      for (const reference of referencesIn(value)) {
        const targets = members.find(reference);
        const isEmptySls = reference.kind === 'sls' && tree.includes.has(reference.target);
        // A `prereq` that points at nothing is reported with the other plain requisites.
        if (targets.length === 0 && !isEmptySls && key !== 'prereq') {
          const { declaration, module } = member;
          const problem = `${describeReference(key, reference)} in state [${owner}] in SLS [${slsOf(declaration.origin)}]`;
          const message = withPlace(`${problem}.${members.hint(reference)}`, declaration.where(module, str(key)));
          // Salt passes over these, so trees that work are full of them.
          if (!reversed.has(key) || reference.kind === 'id' || reference.kind === 'sls') log.warning(message);
          else problems.push(`${cannotExtend(reference.target, declaration)} ${message}`);
        }
        for (const target of targets) {
          if (key === 'use') lend(target, member);
          else if (key === 'use_in') lend(member, target);
          else gain(target, key === 'prereq' ? 'prerequired' : str(key).replace(/_in$/, ''), member.module, owner);
          if (key === 'prereq_in') gain(member, 'prerequired', target.module, target.declaration.id);
        }
      }
    }
  }
  for (const gains of [borrowed, requisites]) {
    for (const [{ items }, gained] of gains) for (const [name, value] of gained) setArgument(items, name, value);
  }
}

export interface RewriteOptions {
  /** Requisites that are to have no effect. */
  disabled: ReadonlySet<string>;
  log: Logger;
}

/** Applies, in place, what states say about each other: `extend`, `exclude`, `use` and the `_in` requisites. */
export function rewriteTree(tree: Tree, options: RewriteOptions, report = throwIfAny): void {
  const problems: string[] = [];
  applyExtensions(tree, problems);
  report(problems.splice(0));

  // An excluded state can still be pointed at by `_in` and `use`, but no longer points at anything.
  const excluded = exclusions(tree);
  const dropped = [...tree.declarations.values()].filter(({ id, origin }) => {
    return excluded.hasId(id) || excluded.hasSls(origin.sls);
  });
  for (const { items } of dropped.flatMap(membersOf)) {
    for (const requisite of REVERSIBLE_REQUISITES) setArgument(items, `${requisite}_in`, null);
  }
  applyReverseRequisites(tree, options, problems);
  report(problems);
  for (const { id } of dropped) tree.declarations.delete(id);
  tree.extensions = [];
  tree.excludes = [];
}
