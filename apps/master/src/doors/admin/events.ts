import { type Logger, Refusal } from '@brine/runtime';
import type { EventBus } from '../../cluster/events.ts';
import type { Roster } from '../../fleet/roster.ts';
import type { JobSpecs } from '../../jobs/specs.ts';
import type { AdminConnection, HandlersFor } from './connection.ts';
import { visibleEvents } from './visibility.ts';

interface EventHandlerParts {
  events: Pick<EventBus, 'fire' | 'subscribe'>;
  roster: Pick<Roster, 'resolve' | 'secretsOf'>;
  specs: Pick<JobSpecs, 'find'>;
  log: Logger;
}

/** The stream of events, and webhooks. */
export function eventHandlers(
  { principal, feed, keep }: AdminConnection,
  parts: EventHandlerParts,
): HandlersFor<'events'> {
  const { events, roster } = parts;
  return {
    'events.watch'({ pattern }) {
      const listener = visibleEvents(principal, parts, (event) => feed.event(event.masked()));
      keep(events.subscribe(pattern, listener));
    },

    'events.hook'({ path, ...request }) {
      // The tag goes into logs, and `state.event` parts it from the data with a tab.
      if (/\p{Cc}/u.test(path)) throw new Refusal('bad-request', "A hook's path may have no control characters");
      const user = principal.eauth ? principal.name : undefined;
      events.fire(path ? `salt/netapi/hook/${path}` : 'salt/netapi/hook', () => ({ ...request, user }), {
        secrets: () => roster.secretsOf([]),
      });
    },
  };
}
