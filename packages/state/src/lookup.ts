import { didYouMean } from '@brine/value';
import { isGlob, matchesGlob } from '@brine/value/glob';
import { addTo, remembered } from './collections.ts';
import type { Reference } from './keywords.ts';

/** Each suggestion compares a name with all the others, so only the first few misses get one. */
const MAX_SUGGESTIONS = 20;

function firstNotBefore(sorted: readonly string[], text: string): number {
  let low = 0;
  let high = sorted.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] as string) < text) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Finds what a requisite points at without a pass over all states. Fill it before the first search. */
export class Lookup<Item> {
  readonly #byKind = new Map<string, Map<string, Item[]>>();
  readonly #sortedKeys = new Map<string, string[]>();
  readonly #globbed = new Map<string, Item[]>();
  readonly #position = new Map<Item, number>();
  #suggestions = 0;

  add(kind: string, key: string, item: Item): void {
    const byKey = remembered(this.#byKind, kind, () => new Map<string, Item[]>());
    if (byKey.get(key)?.at(-1) !== item) addTo(byKey, key, item);
    remembered(this.#position, item, () => this.#position.size);
  }

  /** In the order of adding. The same reference gives the same array each time, if it matches anything. */
  find({ kind, target }: Reference): readonly Item[] {
    const byKey = this.#byKind.get(kind);
    if (!byKey || !isGlob(target)) return byKey?.get(target) ?? [];
    return remembered(this.#globbed, `${kind}\0${target}`, () => {
      const keys = remembered(this.#sortedKeys, kind, () => [...byKey.keys()].sort());
      const prefix = target.slice(0, target.search(/[*?[]/));
      const found = new Set(byKey.get(target));
      for (let at = firstNotBefore(keys, prefix); keys[at]?.startsWith(prefix); at++) {
        const key = keys[at] as string;
        if (matchesGlob(key, target)) for (const item of byKey.get(key) ?? []) found.add(item);
      }
      return [...found].sort((a, b) => (this.#position.get(a) ?? 0) - (this.#position.get(b) ?? 0));
    });
  }

  /** A sentence on what a reference that matches nothing may have meant, with its leading space, or nothing. */
  hint({ kind, target }: Reference, referrer?: string): string {
    if (this.#suggestions++ >= MAX_SUGGESTIONS) return '';
    const [other] = [...this.#byKind].find(([name, byKey]) => name !== 'id' && byKey.has(target)) ?? [];
    if (other !== undefined) return ` Did you mean '${other}: ${target}'?`;
    const candidates = [...(this.#byKind.get(kind)?.keys() ?? [])].filter((key) => key !== referrer);
    const suggestion = didYouMean(target, candidates);
    return suggestion || (kind === 'sls' ? ' That SLS must be included.' : '');
  }
}
