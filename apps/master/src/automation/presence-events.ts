import type { EventBus } from '../cluster/events.ts';
import type { Membership } from '../cluster/membership.ts';
import type { MinionLinks } from '../fleet/links.ts';
import type { Roster } from '../fleet/roster.ts';

interface PresenceEventParts {
  roster: Pick<Roster, 'ids'>;
  links: Pick<MinionLinks, 'isPresent' | 'settled' | 'onChange'>;
  membership: Pick<Membership, 'leads'>;
  events: Pick<EventBus, 'fire'>;
}

const EVERY_MS = 60_000;
/** So that a fleet that connects together makes a few events, and not one for each minion. */
const GATHER_MS = 1000;

/** Fires `salt/presence/change` and `salt/presence/present`, on one of the masters. */
export function firePresenceEvents({ roster, links, membership, events }: PresenceEventParts): void {
  const online = (): Set<string> => new Set(roster.ids().filter((id) => links.isPresent(id)));
  let before = online();
  let due = false;
  const report = async (): Promise<void> => {
    // The minions of a master that has stopped are not lost until they have had time to come back.
    await links.settled([...before]);
    due = false;
    const present = online();
    const change = {
      new: [...present].filter((id) => !before.has(id)),
      lost: [...before].filter((id) => !present.has(id)),
    };
    before = present;
    if (!membership.leads) return;
    if (change.new.length + change.lost.length > 0) events.fire('salt/presence/change', () => change);
    events.fire('salt/presence/present', () => ({ present: [...present] }));
  };
  links.onChange(() => {
    if (!due) setTimeout(report, GATHER_MS).unref();
    due = true;
  });
  setInterval(report, EVERY_MS).unref();
}
