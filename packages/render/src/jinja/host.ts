import type { Callable } from '@brine/jinja';
import type { Context } from '@brine/sdk';
import type { Dict } from '@brine/value';

/** One render, as its loader, filters and functions see it. */
export interface Host {
  context: Context;
  /** Where imports are looked for. */
  saltenv: string;
  /** Salt's variables. Each import moves `tpldir` and its kin here. */
  globals: Dict;
  /** The text of each template, by name, for excerpts. */
  sources: Map<string, string>;
  /** The paths that a relative import may mean, under the name that the loader gave it. */
  relative: Map<string, { written: string; paths: string[] }>;
  /** Is shown each template's text before that runs, and may add variables that it needs. */
  prepare?: ((text: string) => Promise<void>) | undefined;
}

export type Callables = Record<string, Callable<Host>>;
