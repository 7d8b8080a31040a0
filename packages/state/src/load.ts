import { expandSls, findSls, renderData, suggestSls } from '@brine/render';
import type { Context } from '@brine/sdk';
import { BrineError, didYouMean, isDict, repr, str, truthy, type Value } from '@brine/value';
import { remembered } from './collections.ts';
import { asItem, type Declaration, describePlace, hasArgument, type Origin, slsOf, withPlace } from './declaration.ts';
import { throwIfAny } from './errors.ts';
import { addData, emptyTree, type Tree } from './tree.ts';

const FIRST_AUTOMATIC_ORDER = 10_000;
const MAX_INCLUDE_DEPTH = 1000;

/** SLS names or globs, by environment. */
export type Selection = ReadonlyMap<string, readonly string[]>;

export interface Source {
  path: string;
  text: string;
}

type Place = Omit<Origin, 'locate'> & { saltenv: string };

/** `.a` is a neighbour of the including file, and each further dot is one folder up. */
function absoluteName(name: string, includer: string, path: string): string | undefined {
  const levels = name.length - name.replace(/^\.+/, '').length;
  if (levels === 0) return name;
  const parts = [
    ...includer.split(/[./]/),
    ...(path.endsWith('/init.sls') && !/[./]init$/.test(includer) ? ['init'] : []),
  ];
  if (levels > parts.length) return undefined;
  return [...parts.slice(0, -levels), name.slice(levels)].filter(Boolean).join('.');
}

class Loader {
  readonly tree = emptyTree();
  readonly problems: string[] = [];
  readonly #context: Context;
  /** Those that an include from `_xenv` searches. */
  readonly #environments: string[];
  readonly #loaded = new Set<string>();
  #nextOrder = FIRST_AUTOMATIC_ORDER;

  constructor(context: Context, environments: string[]) {
    this.#context = context;
    this.#environments = environments;
  }

  /** `missing` words the problem if there is no such SLS. */
  async load(
    saltenv: string,
    pattern: string,
    includedFrom: string[],
    missing: (hint: string) => string,
  ): Promise<void> {
    const { files } = this.#context;
    for (const sls of await expandSls(files, saltenv, pattern)) {
      const [includer] = includedFrom;
      if (includer !== undefined && !includedFrom.includes(sls)) this.tree.includes.get(includer)?.push(sls);
      for (const between of includedFrom.slice(0, Math.max(0, includedFrom.indexOf(sls)))) {
        remembered(this.tree.mutual, between, () => new Set()).add(sls);
      }
      if (this.#loaded.has(`${saltenv}:${sls}`)) continue;
      this.#loaded.add(`${saltenv}:${sls}`);
      const source = await findSls(files, saltenv, sls);
      if (source) await this.add(source, { sls, saltenv, includedFrom });
      else this.problems.push(missing(await this.#hint(saltenv, sls)));
    }
  }

  async #hint(saltenv: string, sls: string): Promise<string> {
    const { files } = this.#context;
    const suggestion = await suggestSls(files, saltenv, sls.replace(/\.sls$/, '.'));
    const known = await files.environments();
    if (suggestion || known.includes(saltenv)) return suggestion;
    return ` There is no such environment.${didYouMean(saltenv, known) || ` There are: ${known.join(', ')}.`}`;
  }

  async add(source: Source, place: Place): Promise<void> {
    const { sls, saltenv, includedFrom } = place;
    if (sls !== undefined) remembered(this.tree.includes, sls, () => []);
    let rendered: Awaited<ReturnType<typeof renderData>>;
    try {
      rendered = await renderData(this.#context.derive({ saltenv }), { ...source, saltenv, sls });
    } catch (error) {
      if (!(error instanceof BrineError)) throw error;
      const chain = includedFrom.map((includer) => `\nincluded by SLS '${includer}'`).join('');
      this.problems.push(`Rendering SLS '${saltenv}:${sls ?? source.path}' failed: ${error.message}${chain}`);
      return;
    }
    const { data, locate } = rendered;
    const origin = { ...place, locate };
    if (!truthy(data)) return;
    if (!isDict(data)) {
      this.problems.push(withPlace(`SLS ${slsOf(place)} does not render to a dictionary`, describePlace(origin, [])));
      return;
    }
    const declarations = addData(this.tree, data, origin, this.problems);
    const includes = data.has('include') ? data.get('include') : [];
    if (!Array.isArray(includes)) {
      const problem = `Include Declaration in SLS ${slsOf(place)} is not formed as a list`;
      this.problems.push(withPlace(problem, describePlace(origin, ['include'])));
    } else if (includedFrom.length >= MAX_INCLUDE_DEPTH) {
      this.problems.push(`Includes are nested more than ${MAX_INCLUDE_DEPTH} deep at SLS '${saltenv}:${sls}'`);
    } else {
      for (const [index, entry] of includes.entries()) {
        await this.#include(entry, source, place, () => describePlace(origin, ['include', index]));
      }
    }
    this.#number(declarations);
  }

  async #include(entry: Value, { path }: Source, place: Place, where: () => string): Promise<void> {
    const [[environment, written] = [place.saltenv, entry]] = isDict(entry) ? entry : [];
    const includer = place.sls ?? path;
    const name = typeof written === 'string' ? absoluteName(written, includer, path) : undefined;
    if (name === undefined) {
      const within = `SLS '${place.saltenv}:${includer}'`;
      const problem =
        typeof written === 'string'
          ? `Attempted relative include of '${written}' within ${within} goes beyond top level package`
          : `Badly formatted include ${repr(written)} found in include in ${within}`;
      this.problems.push(withPlace(problem, where()));
      return;
    }
    const candidates = environment === '_xenv' ? await this.#holders(name, place.saltenv) : [str(environment)];
    const [saltenv = place.saltenv] = candidates;
    if (candidates.length > 1) {
      this.problems.push(`Ambiguous include: '${name}' in ${where()} is in each of ${candidates.join(', ')}`);
      return;
    }
    const missing = (hint: string): string => {
      const problem = `Unknown include: Specified SLS ${saltenv}: ${name} is not available on the salt master`;
      return withPlace(`${problem} in saltenv(s): ${saltenv}.${hint}`, where());
    };
    await this.load(saltenv, name, [includer, ...place.includedFrom], missing);
  }

  async #holders(name: string, preferred: string): Promise<string[]> {
    const holders: string[] = [];
    for (const saltenv of this.#environments) {
      if (await findSls(this.#context.files, saltenv, name)) holders.push(saltenv);
    }
    return holders.includes(preferred) ? [preferred] : holders;
  }

  /** A file's states are numbered after those that it includes, which is why those run first. */
  #number(declarations: Declaration[]): void {
    if (!this.#context.options.state_auto_order) return;
    for (const items of declarations.flatMap(({ modules }) => [...modules.values()])) {
      if (!hasArgument(items, 'order')) items.push(asItem('order', this.#nextOrder++));
    }
  }
}

/** Renders the selected SLS files and all that they include. */
export async function loadTree(context: Context, selection: Selection, report = throwIfAny): Promise<Tree> {
  const loader = new Loader(context, [...selection.keys()]);
  for (const [saltenv, names] of selection) {
    for (const name of names) {
      const missing = `No matching sls found for '${name}' in env '${saltenv}'`;
      await loader.load(saltenv, name, [], (hint) => (hint ? `${missing}.${hint}` : missing));
    }
  }
  report(loader.problems);
  return loader.tree;
}

/** Renders SLS text that is not on the file server. What it includes comes from the context's environment. */
export async function loadText(context: Context, source: Source, sls?: string): Promise<Tree> {
  const loader = new Loader(context, [context.saltenv]);
  await loader.add(source, { sls, saltenv: context.saltenv, includedFrom: [] });
  throwIfAny(loader.problems);
  return loader.tree;
}
