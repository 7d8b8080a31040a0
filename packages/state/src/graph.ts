import { isGlob } from '@brine/value/glob';
import type { Chunk } from './chunks.ts';
import { addTo, remembered } from './collections.ts';
import { slsOf, withPlace } from './declaration.ts';
import { describeReference, ORDERING_REQUISITES, type Reference, type Requisite, referencesIn } from './keywords.ts';
import { Lookup } from './lookup.ts';
import type { Tree } from './tree.ts';

/** All who name the same target share one array, so a thousand states that require a thousand make no million edges. */
export type Group = readonly Step[];

export interface Need {
  /** `prerequired` is what the target of a `prereq` has towards the states that name it. */
  requisite: Requisite | 'prerequired';
  group: Group;
}

export interface Step {
  chunk: Chunk;
  /** The step is the dry run that tells those with a `prereq` on the chunk whether it is about to change. */
  predicts: boolean;
  /** In the order in which they are pulled forward. */
  needs: Need[];
  /** Why it fails without being called: a requisite matches nothing, or closes a cycle. */
  fault?: string | undefined;
  prediction?: Step;
  /** Of a prediction: the step that it is about. */
  subject?: Step;
}

/** Finds the steps that a requisite points at. */
class Targets {
  readonly #lookup = new Lookup<Step>();
  /** A glob goes by a state's own SLS, and not by those that include it. */
  readonly #byOwnSls = new Lookup<Step>();
  readonly #includes: Tree['includes'];
  readonly #mutual: Tree['mutual'];
  readonly #throughIncludes = new Map<string, Group>();
  readonly #withoutMutual = new Map<string, Group>();

  constructor(steps: Step[], { includes, mutual }: GraphOptions) {
    this.#includes = includes;
    this.#mutual = mutual;
    for (const step of steps) {
      const { module, id, name, sls, declaration } = step.chunk;
      for (const kind of [module, 'id']) for (const key of [id, name]) this.#lookup.add(kind, key, step);
      if (sls === undefined) continue;
      this.#byOwnSls.add('sls', sls, step);
      for (const key of [sls, ...declaration.origin.includedFrom]) this.#lookup.add('sls', key, step);
    }
  }

  /** Nothing if the reference is a mistake. An SLS of the run that holds no state is none. */
  find(reference: Reference): Group | undefined {
    const { kind, target } = reference;
    if (kind === 'sls' && isGlob(target)) return this.#byOwnSls.find(reference);
    const group = this.#lookup.find(reference);
    if (group.length > 0) return group;
    if (kind !== 'sls' || !this.#includes.has(target)) return undefined;
    return remembered(this.#throughIncludes, target, () => this.#includedBy(target));
  }

  /** Without the states of files that the named SLS includes and is included by, and of what came in through those. */
  withoutMutual({ kind, target }: Reference, group: Group): Group {
    if (kind !== 'sls' || this.#mutual.size === 0) return group;
    const isMutual = ({ sls, declaration }: Chunk): boolean => {
      const chain = sls === undefined ? [] : [sls, ...declaration.origin.includedFrom];
      return chain.slice(0, Math.max(1, chain.indexOf(target))).some((file) => this.#mutual.get(file)?.has(target));
    };
    return remembered(this.#withoutMutual, target, () => group.filter((step) => !isMutual(step.chunk)));
  }

  /** An SLS without states stands for what it includes, even if another SLS included that first. */
  #includedBy(sls: string): Group {
    const names = new Set([sls]);
    for (const name of names) for (const included of this.#includes.get(name) ?? []) names.add(included);
    return [...names].flatMap((target) => this.#byOwnSls.find({ kind: 'sls', target }));
  }

  describeMissing(requisite: string, reference: Reference, chunk: Chunk): string {
    const problem = `${describeReference(requisite, reference)} in state [${chunk.name}] in SLS [${slsOf(chunk)}]`;
    const hint = this.#lookup.hint(reference, chunk.id);
    return withPlace(`${problem}.${hint}`, chunk.declaration.where(chunk.module, requisite));
  }
}

export interface Graph {
  /** One for each chunk, by `order` alone. */
  steps: Step[];
  targets: Targets;
}

export interface GraphOptions {
  includes: Tree['includes'];
  mutual: Tree['mutual'];
  /** Requisites that are to have no effect. */
  disabled: ReadonlySet<string>;
  /** The state modules that have no reaction to changes, to which `watch` is `require`. */
  unreactive?: ReadonlySet<string>;
}

export function predictionOf(step: Step): Step {
  step.prediction ??= {
    chunk: step.chunk,
    predicts: true,
    subject: step,
    fault: step.fault,
    needs: step.fault ? [] : step.needs.filter(({ requisite }) => requisite !== 'prerequired'),
  };
  return step.prediction;
}

/** `a` with a prereq on `b` becomes: a prediction of `b`, which `a` needs; and `a`, which `b` needs. */
function addPredictions({ steps, targets }: Graph): void {
  const preparers = new Map<Step, Step[]>();
  const predictions = new Map<Group, Group>();
  for (const step of steps) {
    for (const need of step.needs) {
      if (need.requisite !== 'prereq') continue;
      for (const target of need.group) addTo(preparers, target, step);
      need.group = remembered(predictions, need.group, () => need.group.map(predictionOf));
    }
  }
  for (const [{ chunk, needs }, found] of preparers) {
    const all = new Set(found);
    const listed = referencesIn(chunk.low.get('prerequired')).flatMap((reference) => targets.find(reference) ?? []);
    needs.push({ requisite: 'prerequired', group: [...new Set([...listed.filter((step) => all.has(step)), ...all])] });
  }
}

/** Whether `goal` is in the group, or is needed by it at any depth. */
function leadsTo(start: Group, goal: Step): boolean {
  const groups = new Set([start]);
  for (const group of groups) {
    if (group.includes(goal)) return true;
    for (const { needs } of group) for (const need of needs) groups.add(need.group);
  }
  return false;
}

const AS_REQUIRE: Partial<Record<Requisite, Requisite>> = { watch: 'require', watch_any: 'require_any' };

const byRequisite = (a: { requisite: Requisite }, b: { requisite: Requisite }): number =>
  ORDERING_REQUISITES.indexOf(a.requisite) - ORDERING_REQUISITES.indexOf(b.requisite);

/** In Salt's layout. */
function describeLost(lost: Map<string, Reference[]>): string {
  const lines = [...lost].flatMap(([requisite, references]) => [
    `${' '.repeat(19)}${requisite}:`,
    ...references.map(({ kind, target }) => `${' '.repeat(23)}${kind}: ${target}`),
  ]);
  return ['The following requisites were not found:', ...lines].join('\n');
}

/** Resolves every requisite but `listen`, which sets no order. `report` hears of those that match nothing. */
export function buildGraph(chunks: Chunk[], options: GraphOptions, report?: (problems: string[]) => void): Graph {
  const steps = chunks.map((chunk): Step => ({ chunk, predicts: false, needs: [] }));
  const targets = new Targets(steps, options);
  const narrowed: { step: Step; need: Need; whole: Group }[] = [];
  for (const step of steps) {
    const { chunk } = step;
    const lost = new Map<string, Reference[]>();
    const needs: (Need & { requisite: Requisite })[] = [];
    for (const written of ORDERING_REQUISITES) {
      if (!chunk.low.has(written)) continue;
      const requisite = (options.unreactive?.has(chunk.module) && AS_REQUIRE[written]) || written;
      if (options.disabled.has(requisite)) continue;
      for (const reference of referencesIn(chunk.low.get(written))) {
        const group = targets.find(reference);
        if (!group) {
          addTo(lost, written, reference);
          continue;
        }
        const need = { requisite, group: targets.withoutMutual(reference, group) };
        needs.push(need);
        if (need.group.length < group.length) narrowed.push({ step, need, whole: group });
      }
    }
    step.needs = needs.sort(byRequisite);
    if (lost.size === 0) continue;
    const problems = [...lost].flatMap(([written, references]) =>
      references.map((reference) => targets.describeMissing(written, reference, chunk)),
    );
    report?.(problems);
    step.fault = [describeLost(lost), ...problems].join('\n');
  }
  // Files that include each other are left out only where a state would otherwise wait for itself.
  for (const { step, need, whole } of narrowed) if (!leadsTo(whole, step)) need.group = whole;
  const graph = { steps, targets };
  addPredictions(graph);
  // A state that cannot run pulls nothing forward. The targets of its `prereq` still wait for it, and fail with it.
  for (const step of steps) {
    if (step.fault && !report) step.needs = step.needs.filter(({ requisite }) => requisite === 'prerequired');
  }
  return graph;
}
