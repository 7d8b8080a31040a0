import { createContext, detachedAgent } from '@brine/execution';
import { JobExtensions, pythonSocket } from '@brine/extensions';
import { SALT_NAMES } from '@brine/extensions/salt-names';
import { Roots } from '@brine/files';
import { catalog } from '@brine/modules';
import { nextJid } from '@brine/runtime';
import type { LibraryKind } from '@brine/sdk';
import { BrineError, Dict, dict } from '@brine/value';
import type { Findings } from './findings.ts';

/** The functions of each module in Salt's library. */
export type LibraryNames = Record<LibraryKind, Map<string, string[]>>;

const KINDS = Object.keys(SALT_NAMES) as LibraryKind[];

const byKind = (names: (kind: LibraryKind, at: number) => Map<string, string[]> | undefined): LibraryNames =>
  Object.fromEntries(KINDS.map((kind, at) => [kind, names(kind, at) ?? new Map()])) as LibraryNames;

export const NO_LIBRARY = byKind(() => undefined);

const releasedNames = (): LibraryNames =>
  byKind(
    (kind) =>
      new Map(Object.entries(SALT_NAMES[kind]).map(([name, { functions = '' }]) => [name, functions.split(' ')])),
  );

/** Reads the text of the library, and loads no module of it: one that declines here may well load on a minion. */
export async function libraryNames(salt_python: string, findings: Findings): Promise<LibraryNames> {
  const opts = dict({ salt_python });
  const extensions = new JobExtensions(opts, { pythonSocket });
  const context = createContext(catalog, {
    jid: nextJid(),
    opts,
    grains: new Dict(),
    files: new Roots(new Map()),
    agent: detachedAgent('by a check'),
    log: () => {},
    signal: new AbortController().signal,
  });
  try {
    const contents: Map<string, string[]>[] = [];
    for (const kind of KINDS) contents.push(await extensions.libraryContents(kind, context));
    return byKind((_, at) => contents[at]);
  } catch (error) {
    if (!(error instanceof BrineError)) throw error;
    const message = `${error.message}. Names were checked against Salt's releases, without any saltext package.`;
    findings.add('warning', { file: null, line: null, message });
    return releasedNames();
  } finally {
    extensions.close();
  }
}
