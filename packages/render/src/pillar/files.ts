import type { Context } from '@brine/sdk';
import { Dict, isDict, str, truthy, typeName, type Value } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';
import { RenderError } from '../errors.ts';
import { observer } from '../observer.ts';
import { renderData } from '../pipeline.ts';
import { expandSls, findSls, suggestSls } from '../sls.ts';
import { mergePillar } from './merger.ts';
import type { Assignment } from './top.ts';

const MAX_INCLUDE_DEPTH = 100;

interface Include {
  pattern: string;
  /** A path, with colons, under which the included data goes. */
  key: string | undefined;
  defaults: Dict | undefined;
}

function readInclude(entry: Value, where: () => string): Include {
  if (!isDict(entry)) return { pattern: str(entry), key: undefined, defaults: undefined };
  const [name, settings = null] = [...entry][0] ?? [];
  const defaults = (isDict(settings) ? settings.get('defaults') : settings) ?? undefined;
  if (name === undefined || entry.size > 1 || !(defaults === undefined || isDict(defaults))) {
    throw new RenderError(
      `${where()}: an include is a name, or a name with 'key' and a mapping of 'defaults' under it`,
    );
  }
  const key = isDict(settings) ? settings.get('key') : undefined;
  return { pattern: str(name), key: key && truthy(key) ? str(key) : undefined, defaults };
}

/** Each leading dot after the first goes up one folder. */
function absoluteName(pattern: string, includerPath: string): string {
  const rest = pattern.replace(/^\.+/, '');
  const dots = pattern.length - rest.length;
  return [...(dots === 0 ? [] : includerPath.split('/').slice(0, -dots)), rest.replaceAll('/', '.')].join('.');
}

function nestUnder(context: Context, key: string | undefined, data: Dict): Dict {
  const keys = key?.split(':') ?? [];
  const nested = keys.reduceRight((inner, step) => new Dict([[step, inner]]), data);
  observer.get(context).pillarMerged?.(nested, undefined, data, keys);
  return nested;
}

/** Renders the pillar files of one environment, with their includes. */
export class PillarFiles {
  readonly #context: Context;
  readonly #assignment: Assignment;
  /** The files that were rendered without defaults, which would come out the same again. */
  readonly #done = new Map<string, Dict>();

  constructor(context: Context, assignment: Assignment) {
    this.#context = context;
    this.#assignment = assignment;
  }

  async mergeInto(pillar: Dict): Promise<Dict> {
    let merged = pillar;
    for (const pattern of this.#assignment.names) {
      for (const name of await expandSls(this.#context.files, this.#assignment.saltenv, pattern)) {
        merged = mergePillar(this.#context, merged, await this.#render(name, undefined, []));
      }
    }
    return merged;
  }

  async #render(name: string, defaults: Dict | undefined, chain: readonly string[]): Promise<Dict> {
    const known = defaults ? undefined : this.#done.get(name);
    if (known) return known;
    const { saltenv, optional } = this.#assignment;
    const file = await findSls(this.#context.files, saltenv, name);
    if (!file) {
      if ([...optional].some((pattern) => pattern === name || matchesGlob(name, pattern))) return new Dict();
      const asker = chain.length > 0 ? `is included by '${chain.at(-1)}'` : 'is named in the top file';
      throw new RenderError(`The pillar SLS '${name}' ${asker}, but is not in the environment '${saltenv}'.`, {
        // The nearest name may be that of another minion's file.
        details: (await suggestSls(this.#context.files, saltenv, name)).trim(),
      });
    }
    const { data, locate } = await renderData(this.#context, { ...file, saltenv, sls: name, variables: defaults });
    if (truthy(data) && !isDict(data)) {
      throw new RenderError(`${file.path}: a pillar file must give a mapping, not a value of type ${typeName(data)}`);
    }
    const own = isDict(data) ? data : new Dict();
    observer.get(this.#context).pillarRead?.(own, { path: file.path, saltenv, files: this.#context.files, locate });
    const where = (): string => locate(['include']) ?? file.path;
    const result = own.has('include') ? await this.#withIncludes(own, file.path, where, [...chain, name]) : own;
    if (!defaults) this.#done.set(name, result);
    return result;
  }

  async #withIncludes(own: Dict, path: string, where: () => string, chain: readonly string[]): Promise<Dict> {
    const context = this.#context;
    const entries = own.get('include');
    own.delete('include');
    if (!Array.isArray(entries)) throw new RenderError(`${where()}: 'include' must be a list`);
    if (chain.length > MAX_INCLUDE_DEPTH) {
      throw new RenderError(`${where()}: pillar includes are nested more than ${MAX_INCLUDE_DEPTH} deep`);
    }
    const included: Dict[] = [];
    for (const entry of entries) {
      const { pattern, key, defaults } = readInclude(entry, where);
      for (const name of await this.#namesOf(pattern, path)) {
        // A file that is on its way in already brings its own data.
        const data = chain.includes(name) ? new Dict() : await this.#render(name, defaults, chain);
        if (data.size > 0) included.push(nestUnder(context, key, data));
      }
    }
    const layers = context.options.pillar_includes_override_sls ? [own, ...included] : [...included, own];
    return layers.reduce((merged, layer) => mergePillar(context, merged, layer), Dict.ordered());
  }

  /** A relative name with no file beside its includer is looked for at the root, where Salt also finds it. */
  async #namesOf(pattern: string, includerPath: string): Promise<string[]> {
    const { files } = this.#context;
    const { saltenv } = this.#assignment;
    const names = await expandSls(files, saltenv, absoluteName(pattern, includerPath));
    if (!pattern.startsWith('.') || (await findSls(files, saltenv, names[0] ?? ''))) return names;
    const atRoot = await expandSls(files, saltenv, absoluteName(pattern, ''));
    return (await findSls(files, saltenv, atRoot[0] ?? '')) ? atRoot : names;
  }
}
