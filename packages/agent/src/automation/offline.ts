import { type AutomationEntries, type AutomationRequest, ExecutionError } from '@brine/sdk';
import type { Minion } from '../minion.ts';
import type { Upstream } from '../upstream.ts';
import { EntryStore } from './entry-store.ts';

/** What `salt-call` does where no daemon runs: it changes the file for the next start. */
export async function answerOffline(
  minion: Pick<Minion, 'config' | 'log' | 'secrets' | 'currentPillar'>,
  upstream: Upstream,
  request: AutomationRequest,
): Promise<AutomationEntries> {
  if (request.changes && !request.save) {
    throw new ExecutionError('No salt-minion is running here, so a change that is not saved would have no effect');
  }
  const store = new EntryStore(minion, request.section);
  await store.read();
  await store.edit(request);
  return store.entries((await minion.currentPillar(upstream)).data);
}
