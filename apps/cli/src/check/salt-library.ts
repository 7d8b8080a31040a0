import { createContext, detachedAgent } from '@brine/execution';
import { JobExtensions, pythonSocket } from '@brine/extensions';
import { Roots } from '@brine/files';
import { catalog } from '@brine/modules';
import { nextJid } from '@brine/runtime';
import { BrineError, Dict, dict } from '@brine/value';
import type { Findings } from './findings.ts';

/** The functions of each module in Salt's library. */
export type LibraryNames = Record<'modules' | 'states', Map<string, string[]>>;

export const NO_LIBRARY: LibraryNames = { modules: new Map(), states: new Map() };

async function releasedNames(): Promise<LibraryNames> {
  const { SALT_NAMES } = await import('@brine/extensions/salt-names');
  const of = (kind: keyof LibraryNames): Map<string, string[]> =>
    new Map(Object.entries(SALT_NAMES[kind]).map(([name, { functions = '' }]) => [name, functions.split(' ')]));
  return { modules: of('modules'), states: of('states') };
}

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
    return {
      modules: await extensions.libraryContents('modules', context),
      states: await extensions.libraryContents('states', context),
    };
  } catch (error) {
    if (!(error instanceof BrineError)) throw error;
    const message = `${error.message}. Names were checked against Salt's releases, without any saltext package.`;
    findings.add('warning', { file: null, line: null, message });
    return releasedNames();
  } finally {
    extensions.close();
  }
}
