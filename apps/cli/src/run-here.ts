import { openLogFor } from '@brine/command';
import type { MasterConfig } from '@brine/config';
import { createContext, detachedAgent } from '@brine/execution';
import { openFileRoots } from '@brine/files';
import { catalog } from '@brine/modules';
import type { Call } from '@brine/protocol';
import { nextJid } from '@brine/runtime';
import { Dict, type Value } from '@brine/value';

/** For the runners that are an execution function with the master's options, and need no running master. */
export function runHere({ opts, settings }: MasterConfig, { fun, args, kwargs }: Call): Promise<Value> {
  const context = createContext(catalog, {
    jid: nextJid(),
    opts,
    grains: new Dict(),
    files: openFileRoots(settings, settings.fileserver_links_outside_roots),
    agent: detachedAgent('in a runner'),
    log: openLogFor('salt-run', settings, false),
    signal: new AbortController().signal,
  });
  return context.call(fun, args, kwargs);
}
