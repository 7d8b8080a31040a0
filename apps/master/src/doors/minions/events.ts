import { type Records, StoreError, type Write } from '@brine/cache';
import type { MasterApi, Params } from '@brine/protocol';
import { Refusal } from '@brine/runtime';
import type { Reactor } from '../../automation/reactor/reactor.ts';
import { CLAIM_SECONDS, claim } from '../../cluster/claims.ts';
import { busEvent, type EventBus, mayFire } from '../../cluster/events.ts';
import { minionEvent } from '../../fleet/minion-events.ts';
import type { Roster } from '../../fleet/roster.ts';

interface MinionEventParts {
  records: Records;
  events: Pick<EventBus, 'publish'>;
  roster: Pick<Roster, 'secretsOf'>;
  reactor: Pick<Reactor, 'wants' | 'fireOnceStored'>;
}

/** A beacon sees a change only once, so its event must outlast the store's absence. */
function askAgain(cause: unknown): never {
  throw cause instanceof StoreError ? new Refusal('busy', cause.message, { cause }) : cause;
}

export async function fireFromMinion(
  id: string,
  { tag, data, jid, nonce, secrets }: Params<MasterApi, 'event.fire'>,
  { events, roster, records, reactor }: MinionEventParts,
): Promise<void> {
  if (!mayFire(id, tag)) throw new Refusal('reserved-tag', `The tag ${JSON.stringify(tag)} is reserved for the master`);
  const event = busEvent(tag, minionEvent(id, tag, data, jid), { secrets: () => roster.secretsOf([id], secrets) });
  if (!reactor.wants(tag)) return events.publish(event);
  // A request is sent again if the link breaks. A listener can bear that, but a reaction must not happen twice.
  const commit = (writes: Write[]): Promise<boolean> =>
    nonce ? claim(records, `event/${id}/${nonce}`, CLAIM_SECONDS, writes) : records.store.commit(writes);
  await reactor.fireOnceStored(event, commit).catch(askAgain);
}
