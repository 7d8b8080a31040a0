import type { MasterApi, Params } from '@brine/protocol';
import { Dict, dict } from '@brine/value';
import type { EventBus } from '../cluster/events.ts';

/** Salt's payload for an event from a minion. `jid` is the job that fired it. */
export function minionEvent(id: string, tag: string, data: Dict, jid?: string): Dict {
  if (tag.startsWith('salt/beacon/')) return new Dict(data).set('id', id);
  return dict({ id, tag, data, cmd: '_minion_event', pretag: null, jid });
}

/** Fires the events by which a minion says that it has started. */
export function announceStart(
  events: Pick<EventBus, 'fire'>,
  id: string,
  { grains, legacy }: Params<MasterApi, 'ready'>,
): void {
  const [weekday, month, day, year, time] = new Date().toString().split(' ');
  const data = `Minion ${id} started at ${weekday} ${month} ${day?.replace(/^0/, ' ')} ${time} ${year}`;
  for (const tag of [...(legacy ? ['minion_start'] : []), `salt/minion/${id}/start`])
    events.fire(tag, () => ({ id, tag, data, cmd: '_minion_event', pretag: null, grains }));
}
