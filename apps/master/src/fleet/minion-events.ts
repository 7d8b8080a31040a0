import { StoreError, type Write } from '@brine/cache';
import type { MasterApi, Params } from '@brine/protocol';
import { Refusal } from '@brine/runtime';
import { Dict, dict } from '@brine/value';
import { CLAIM_SECONDS, claim } from '../cluster/claims.ts';
import { busEvent, type EventBus, mayFire } from '../cluster/events.ts';
import type { Services } from '../services.ts';

/** Salt's payload for an event from a minion. `jid` is the job that fired it. */
export function minionEvent(id: string, tag: string, data: Dict, jid?: string): Dict {
  if (tag.startsWith('salt/beacon/')) return new Dict(data).set('id', id);
  return dict({ id, tag, data, cmd: '_minion_event', pretag: null, jid });
}

/** A beacon sees a change only once, so its event must outlast the store's absence. */
function askAgain(cause: unknown): never {
  throw cause instanceof StoreError ? new Refusal('busy', cause.message, { cause }) : cause;
}

export async function fireFromMinion(
  id: string,
  { tag, data, jid, nonce, secrets }: Params<MasterApi, 'event.fire'>,
  { events, roster, records, reactor }: Services,
): Promise<void> {
  if (!mayFire(id, tag)) throw new Refusal('reserved-tag', `The tag ${JSON.stringify(tag)} is reserved for the master`);
  const event = busEvent(tag, minionEvent(id, tag, data, jid), { secrets: () => roster.secretsOf([id], secrets) });
  if (!reactor.wants(tag)) return events.publish(event);
  // A request is sent again if the link breaks. A listener can bear that, but a reaction must not happen twice.
  const commit = (writes: Write[]): Promise<boolean> =>
    nonce ? claim(records, `event/${id}/${nonce}`, CLAIM_SECONDS, writes) : records.store.commit(writes);
  await reactor.fireOnceStored(event, commit).catch(askAgain);
}

export function announceStart(events: EventBus, id: string, { grains, legacy }: Params<MasterApi, 'ready'>): void {
  const [weekday, month, day, year, time] = new Date().toString().split(' ');
  const data = `Minion ${id} started at ${weekday} ${month} ${day?.replace(/^0/, ' ')} ${time} ${year}`;
  for (const tag of [...(legacy ? ['minion_start'] : []), `salt/minion/${id}/start`])
    events.fire(tag, () => ({ id, tag, data, cmd: '_minion_event', pretag: null, grains }));
}
