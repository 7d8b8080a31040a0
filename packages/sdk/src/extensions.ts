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
}

export type ExtensionKind = keyof ExtensionMembers;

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
  /** What a TypeScript or JavaScript file exports, if there is one of that name. */
  script(kind: ExtensionKind, name: string): Promise<Record<string, unknown> | undefined>;
  renderPython(template: PythonTemplate, context: Context): Promise<Value>;
  /** Looks at the files again, after a sync. */
  rescan(): void;
  /** Ends the job's Python process, if it has one. */
  close(): void;
}
