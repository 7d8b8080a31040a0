import type { Dict, Value } from '@brine/value';
import type { Context } from './context.ts';
import type { ExecutionFunction, Module, StateFunction } from './define.ts';

/** What a file in each of a tree's `_KIND` folders holds. */
export interface ExtensionMembers {
  modules: ExecutionFunction;
  states: StateFunction;
  grains: ExecutionFunction;
  runners: ExecutionFunction;
  pillar: ExecutionFunction;
  beacons: ExecutionFunction;
  returners: ExecutionFunction;
  engines: ExecutionFunction;
}

export type ExtensionKind = keyof ExtensionMembers;

/** The folders of Salt's library that Brine loads from. */
export interface LibraryMembers
  extends Pick<ExtensionMembers, 'modules' | 'states' | 'pillar' | 'beacons' | 'returners'> {
  sdb: ExecutionFunction;
  renderers: ExecutionFunction;
}

export type LibraryKind = keyof LibraryMembers;

/** A Python file whose `run()` gives the result. */
export interface PythonTemplate {
  text: string;
  path: string;
  saltenv: string;
  /** Its global variables, besides those that all Python files have. */
  variables: Dict;
}

/** The synced code of a tree, as one job sees it. */
export interface Extensions {
  /** Whether the job has run any of it, other than functions that are declared pure. */
  readonly used: boolean;
  /** The modules that the files may turn out to be. It runs no code. */
  names(kind: ExtensionKind): string[];
  /** `undefined` if no file has that name. One that does not load gives a module that is unavailable, and says why. */
  module<Kind extends ExtensionKind>(
    kind: Kind,
    name: string,
    context: Context,
  ): Promise<Module<ExtensionMembers[Kind]> | undefined>;
  /** The same from Salt's library and its extensions, if `salt_python` is set. It is for what Brine and the tree lack. */
  library<Kind extends LibraryKind>(
    kind: Kind,
    name: string,
    context: Context,
  ): Promise<Module<LibraryMembers[Kind]> | undefined>;
  /** For a module or `module.function` that was not found: a space and a sentence if Salt has it, or else nothing. */
  advice(kind: LibraryKind, name: string): Promise<string>;
  /** What a TypeScript or JavaScript file exports, if there is one of that name. */
  script(kind: ExtensionKind, name: string): Promise<Record<string, unknown> | undefined>;
  renderPython(template: PythonTemplate, context: Context): Promise<Value>;
  /** Looks at the files again, after a sync. */
  rescan(): void;
  /** Ends the job's Python process, if it has one. */
  close(): void;
}
