import { namesSecret } from '@brine/runtime';
import builtIn from './manifest.json' with { type: 'json' };
import moduleNames from './module-names.json' with { type: 'json' };
import type { FunctionCall } from './on-master.ts';
import type { Params } from './params.ts';
import type { Traits } from './traits.ts';

/** The other traits are only asked for where the function itself is loaded. */
const LISTED = [
  'harmless',
  'returnsSecret',
  'returnsPrivate',
  'compilesStates',
  'readsTree',
  'followsPlan',
  'rendersArguments',
  'editsGrains',
  'changesPackages',
  'controlsDaemon',
  'reboots',
] as const satisfies (keyof Traits)[];

/** What is known of a function without loading it. */
export type ManifestEntry = { [Trait in (typeof LISTED)[number]]?: boolean | undefined } & {
  /** The arguments that are secret, by name and by position. */
  secretArguments?: (string | number)[] | undefined;
};

/** By the function's name. One that declares nothing is left out. */
export type Manifest = Record<string, ManifestEntry>;

function secretArgumentsOf(params: Params): (string | number)[] {
  const entries = Object.entries(params).filter(([, { shape }]) => shape.role !== 'keywords');
  const rest = entries.findIndex(([, { shape }]) => shape.role === 'rest');
  return entries.flatMap(([name, { shape }], position) => {
    const byPosition = rest === -1 || position < rest ? [position] : [];
    if (shape.secret) return [name, ...(shape.aliases ?? []), ...byPosition];
    return namesSecret(name) ? byPosition : [];
  });
}

export function manifestEntry(declared: Traits & { params: Params }): ManifestEntry | undefined {
  const entry: ManifestEntry = Object.fromEntries(
    LISTED.filter((trait) => declared[trait]).map((trait) => [trait, true]),
  );
  const secretArguments = secretArgumentsOf(declared.params);
  if (secretArguments.length > 0) entry.secretArguments = secretArguments;
  return Object.keys(entry).length > 0 ? entry : undefined;
}

export const lookUp = (manifest: Manifest, fun: string): ManifestEntry =>
  (Object.hasOwn(manifest, fun) && manifest[fun]) || {};

/** What a built-in function declares. `npm run docs` writes the manifest from the declarations. */
export const traitsOf = (fun: string): ManifestEntry => lookUp(builtIn, fun);

export const isBuiltInModule = (name: string): boolean => moduleNames.includes(name);

/** The jobs for which a master works ahead. With several calls, an earlier one could change what the run reads. */
export const isStateRun = (calls: readonly FunctionCall[]): boolean =>
  calls.length === 1 && traitsOf(calls[0]?.fun ?? '').readsTree === true;
