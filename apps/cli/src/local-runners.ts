import type { MasterConfig } from '@brine/config';
import { describe } from '@brine/sdk';
import { Dict, isDict, str } from '@brine/value';
import { MIGRATE_STORE } from './migrate-store.ts';
import { WATCH_EVENTS } from './watch-events.ts';

/** What `doc.runner` says of the runners that `salt-run` runs itself, and that the master does not know. */
export async function describeLocalRunners(config: MasterConfig, prefix: string): Promise<Dict> {
  const { runHere } = await import('./run-here.ts');
  const nacl = await runHere(config, { fun: 'sys.doc', args: ['nacl.*'], kwargs: new Dict() });
  const all = new Dict(isDict(nacl) ? nacl : []);
  all.set('state.event', describe(WATCH_EVENTS)).set('cache.migrate', describe(MIGRATE_STORE));
  return new Dict([...all].filter(([name]) => str(name).startsWith(prefix)));
}
