import { createHash } from 'node:crypto';

/** Draws from a hash, so that a seed gives the same graph on every version of Node and of every library. */
class Dice {
  readonly #seed: number;
  #thrown = 0;

  constructor(seed: number) {
    this.#seed = seed;
  }

  below(limit: number) {
    return (
      createHash('sha256')
        .update(`${this.#seed} ${this.#thrown++}`)
        .digest()
        .readUInt32BE() % limit
    );
  }

  chance(percent: number) {
    return this.below(100) < percent;
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.below(items.length)];
  }

  shuffled<Item>(items: readonly Item[]): Item[] {
    const rest = [...items];
    return items.map(() => rest.splice(this.below(rest.length), 1)[0]);
  }
}

interface State {
  id: string;
  /** `grains` has no reaction to changes, so its `watch` is a `require`. */
  module: 'test' | 'grains';
  fun: string;
  sls: string;
  fails: boolean;
  args: Record<string, unknown>;
}

/** One state waits for another, however that is written. For a `prereq`, `later` is its target. */
interface Edge {
  later: State;
  earlier: State;
  requisite: string;
}

interface Tree {
  states: State[];
  edges: Edge[];
  /** Each SLS with those that it includes. */
  includes: Map<string, string[]>;
}

export interface Graph {
  files: Record<string, string>;
  /** The function that runs it, and its arguments. */
  call: [fun: string, ...args: string[]];
  test: boolean;
}

const PLAIN = ['require', 'require', 'require', 'watch', 'watch', 'onchanges', 'onfail', 'prereq', 'prereq', 'listen'];
const REQUISITES = [...PLAIN, ...PLAIN, 'require_any', 'watch_any', 'onchanges_any', 'onfail_any', 'onfail_all'];
const ORDERS = ['first', 'last', 0, 1, 1, 2, 50, 10_002, 20_000, -1, -5];

function makeState(dice: Dice, id: string, sls: string, module: State['module'], failureRate: number): State {
  const fails = dice.chance(failureRate);
  const args: State['args'] = {};
  let fun = `${fails ? 'fail' : 'succeed'}_${dice.chance(50) ? 'with' : 'without'}_changes`;
  if (module === 'grains') {
    fun = 'exists';
    args.name = fails ? 'absent' : 'kernel';
  } else if (dice.chance(15)) args.names = dice.shuffled([`x-${id}`, `y-${id}`, `z-${id}`]).slice(dice.below(2));
  else if (dice.chance(25)) args.name = `${dice.pick(['m', 'n'])}-${id}`;
  if (dice.chance(20)) args.order = dice.pick(ORDERS);
  return { id, module, fun, sls, fails, args };
}

/** All can be reached from the first. */
function makeIncludes(dice: Dice, seed: number): Map<string, string[]> {
  const names = Array.from({ length: 1 + dice.below(4) }, (_, at) => `g${seed}.f${at}`);
  const includes = new Map(names.map((name) => [name, []]));
  for (const [at, name] of names.entries()) {
    const includers = dice.shuffled(names.slice(0, at)).slice(0, dice.chance(25) ? 2 : 1);
    for (const includer of includers) includes.get(includer).push(name);
  }
  return new Map([...includes].map(([name, included]) => [name, dice.shuffled(included)]));
}

const reachable = <Item>(start: Item, next: (item: Item) => Iterable<Item>): Set<Item> => {
  const found = new Set([start]);
  for (const item of found) for (const other of next(item)) found.add(other);
  return found;
};

function add({ args }: State, requisite: string, reference: unknown) {
  args[requisite] = [...((args[requisite] as unknown[]) ?? []), reference];
}

/** One of the ways to point at `target`, and all the states that it may match. */
function refer(dice: Dice, target: State, { states, includes }: Tree): [unknown, State[]] {
  const { id, module, sls, args } = target;
  const form = dice.below(12);
  if (form === 0) return [id, states.filter((state) => state.id === id)];
  if (form === 1) return [{ [module]: `${id[0]}?` }, states.filter((s) => s.module === module && s.id[0] === id[0])];
  if (form === 2) {
    const within = reachable(sls, (name) => includes.get(name));
    return [{ sls }, states.filter((state) => within.has(state.sls))];
  }
  const names = module === 'test' ? [args.name ?? args.names ?? []].flat() : [];
  return [{ [module]: form < 7 && names.length > 0 ? dice.pick(names) : id }, [target]];
}

/** A state and all that it waits for. */
const ancestry = (state: State, edges: Edge[]): Set<State> =>
  reachable(state, (one) => edges.flatMap(({ later, earlier }) => (later === one ? [earlier] : [])));

/** Whether a prereq keeps clear of the bugs that Salt has with them, which docs/states.md lists. */
function isSoundInSalt({ later: target, earlier: preparer }: Edge, edges: Edge[]): boolean {
  const prereqs = edges.filter(({ requisite }) => requisite === 'prereq');
  const targets = prereqs.filter(({ earlier }) => earlier === preparer).map(({ later }) => later);
  const own = (state: State) => edges.filter(({ later, requisite }) => later === state && requisite !== 'prereq');
  const changes = target.fun.endsWith('with_changes');
  const mayFail = (state: State) =>
    state.fails || prereqs.some(({ earlier, later }) => earlier === state && later.fails);
  const isPredictable = ({ requisite, earlier }: Edge) => {
    const before = [...ancestry(earlier, edges)];
    if (before.some(({ fails }) => fails)) return false;
    if (prereqs.some((edge) => before.includes(edge.earlier)))
      return requisite === 'require' && targets.includes(earlier);
    return requisite === 'require' || (requisite === 'watch' && (changes || target.module === 'grains'));
  };
  return (
    !prereqs.some(({ earlier }) => earlier === target) &&
    own(target).every(isPredictable) &&
    !(changes && [...ancestry(preparer, edges)].some(mayFail)) &&
    (targets.length === 1 || own(preparer).every(({ requisite }) => requisite.startsWith('require')))
  );
}

/** Writes a requisite by which `later` waits for `earlier`, on either of the two, unless it would close a cycle. */
function link(dice: Dice, later: State, earlier: State, tree: Tree) {
  const requisite = dice.pick(REQUISITES);
  // A prereq is written on the state that runs first.
  const [holder, target] = requisite === 'prereq' ? [earlier, later] : [later, earlier];
  if (requisite === 'listen' && holder.module === 'grains') return;
  const isReversed = PLAIN.includes(requisite) && dice.chance(35);
  // Salt finds the target of these by its ID or its `name` only.
  const isExact = isReversed || requisite === 'prereq' || requisite === 'listen';
  const named = isReversed ? holder : target;
  const key = named.module === 'test' && named.args.name && dice.chance(30) ? named.args.name : named.id;
  const [reference, matches] = isExact ? [{ [named.module]: key }, [earlier]] : refer(dice, target, tree);
  if (requisite !== 'listen') {
    if (matches.some((match) => ancestry(match, tree.edges).has(later))) return;
    const edges = [...tree.edges, ...matches.map((match) => ({ later, earlier: match, requisite }))];
    if (!edges.every((edge) => edge.requisite !== 'prereq' || isSoundInSalt(edge, edges))) return;
    // Salt runs a state that has all three although nothing failed.
    const has = (kind: string) => edges.some((edge) => edge.later === later && edge.requisite.startsWith(kind));
    if (['onfail', 'onchanges', 'watch'].every(has)) return;
    tree.edges = edges;
  }
  add(isReversed ? target : holder, isReversed ? `${requisite}_in` : requisite, reference);
  // In Salt `onfail_all` does not pull its targets forward, and raises an exception if they have not run.
  if (requisite === 'onfail_all') add(holder, 'onfail_any', reference);
}

function slsText(states: State[], include: string[]): string {
  const data: Record<string, object> = include.length > 0 ? { include } : {};
  for (const { id, module, fun, args } of states) {
    data[id] = { ...data[id], [`${module}.${fun}`]: Object.entries(args).map(([key, value]) => ({ [key]: value })) };
  }
  return `#!json\n${JSON.stringify(data, null, 1)}\n`;
}

/** A tree of states without a cycle, in the folder `gSEED`. A change here needs a new recording. */
export function graphOf(seed: number): Graph {
  const dice = new Dice(seed);
  const includes = makeIncludes(dice, seed);
  const files = [...includes.keys()];
  const ids = dice.shuffled([...'abcde'].flatMap((letter) => [1, 2, 3].map((digit) => `${letter}${digit}`)));
  const failureRate = dice.pick([0, 0, 10, 30]);
  const states = ids.slice(0, 4 + dice.below(9)).flatMap((id, at) => {
    const sls = files[at] ?? dice.pick(files);
    const modules = dice.chance(85) ? ['test'] : dice.shuffled(['test', 'grains']).slice(dice.below(2));
    return modules.map((module: State['module']) => makeState(dice, id, sls, module, failureRate));
  });
  const tree: Tree = { states, edges: [], includes };
  for (let left = 4 + dice.below(states.length * 2); left > 0; left--) {
    const [later, earlier] = dice.shuffled(states);
    link(dice, later, earlier, tree);
  }
  for (const state of states) {
    // Salt raises an exception when a state fails hard while it is being pulled forward.
    const isNeeded = tree.edges.some(({ earlier }) => earlier === state);
    if (state.fails && !isNeeded && dice.chance(25)) state.args.failhard = true;
  }
  const texts = files.map((sls) => {
    const own = states.filter((state) => state.sls === sls);
    return [`states/${sls.replace('.', '/')}.sls`, slsText(own, includes.get(sls))];
  });
  const mods = [...new Set([...(dice.chance(25) ? [dice.pick(files)] : []), files[0]])].join(',');
  // Given an ID of several states, Salt's sls_id reports a cycle that is not there.
  const isAlone = (state: State) => !state.args.names && states.filter(({ id }) => id === state.id).length === 1;
  const onlyId = dice.chance(8) && states.find(isAlone)?.id;
  return {
    files: Object.fromEntries(texts),
    call: onlyId ? ['state.sls_id', onlyId, mods] : ['state.apply', mods],
    test: dice.chance(25),
  };
}

const MARKS = { true: '', false: '!', null: '?' };

/**
 * A run's states in the order of running. `+` has changes, `*` reacted to a change, `-` was not triggered, `!` failed
 * and `?` would change.
 */
export function outline(results: object): string {
  if (Array.isArray(results)) return `refused: ${results.join(' ')}`;
  const ran = Object.entries(results).sort(([, a], [, b]) => a.__run_num__ - b.__run_num__);
  const words = ran.map(([tag, { result, changes, comment }]) => {
    const [module, id, name] = tag.split('_|-');
    const label = module === 'grains' ? `${id}/g` : `${id}${/^[xyz]-/.test(name) ? `/${name[0]}` : ''}`;
    const changed = 'Requisites with changes' in changes ? '*' : '+'.repeat(Math.sign(Object.keys(changes).length));
    const idle = /^(State was not run|No changes detected)/.test(comment) ? '-' : '';
    return `${label}${changed}${idle}${MARKS[result]}`;
  });
  return words.join(' ');
}
