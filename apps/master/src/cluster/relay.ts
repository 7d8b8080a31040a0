import type { Handlers, Params } from '@brine/protocol';
import type { ClusterApi } from '@brine/protocol/cluster';
import type { Logger } from '@brine/runtime';
import { equals } from '@brine/value';
import type { BusEvent, EventBus, EventView } from './events.ts';
import type { Membership } from './membership.ts';
import type { ClusterRpc } from './rpc.ts';

type Progress = Omit<Params<ClusterApi, 'progress'>, 'jid'>;

/** Those on this master who watch jobs. */
interface ProgressWatchers {
  watched(): string[];
  forward(jid: string, send: (progress: Progress) => void): () => void;
  relayed(jid: string, progress: Progress): void;
  on(event: 'interest', listener: () => void): unknown;
}

interface RelayParts {
  membership: Pick<Membership, 'others' | 'on'>;
  rpc: Pick<ClusterRpc, 'to' | 'keepsUp'>;
  events: Pick<EventBus, 'on' | 'fleetWidePatterns' | 'subscribeHere' | 'relayed'>;
  log: Logger;
  watchers: ProgressWatchers;
}

function bothViews({ tag, data, masked }: BusEvent): EventView & { unmasked?: EventView } {
  const shown = masked();
  return shown.tag === tag && equals(shown.data, data) ? shown : { ...shown, unmasked: { tag, data } };
}

/** Passes events and the progress of jobs, neither of which is stored, to the masters that have a listener for them. */
export function startRelay({
  membership,
  rpc,
  events,
  watchers,
  log,
}: RelayParts): (master: string) => Pick<Handlers<ClusterApi>, 'interests' | 'event' | 'progress'> {
  const subscriptions = new Map<string, (() => void)[]>();
  const unsubscribe = (master: string): void => {
    for (const end of subscriptions.get(master) ?? []) end();
    subscriptions.delete(master);
  };
  const hasRoom = (master: string): boolean => {
    if (rpc.keepsUp(master)) return true;
    log.warning('Events are not passed to another master, because the store does not take them fast enough');
    return false;
  };

  let due = false;
  const announce = (): void => {
    if (due || membership.others().length === 0) return;
    due = true;
    setImmediate(() => {
      due = false;
      const interests = { patterns: events.fleetWidePatterns(), jids: watchers.watched() };
      for (const master of membership.others()) rpc.to(master).tell('interests', interests);
    });
  };
  events.on('interest', announce);
  watchers.on('interest', announce);
  membership.on('joined', announce).on('recovered', announce).on('gone', unsubscribe);

  return (master) => ({
    interests({ patterns, jids }) {
      unsubscribe(master);
      const ends = jids.map((jid) =>
        watchers.forward(jid, (progress) => {
          if (hasRoom(master)) rpc.to(master).tell('progress', { jid, ...progress });
        }),
      );
      const pass = (event: BusEvent): void => {
        if (hasRoom(master)) rpc.to(master).tell('event', bothViews(event));
      };
      if (patterns.length > 0) ends.push(events.subscribeHere(patterns, pass));
      subscriptions.set(master, ends);
    },
    event: ({ unmasked, ...masked }) => events.relayed(masked, unmasked),
    progress: ({ jid, ...progress }) => watchers.relayed(jid, progress),
  });
}
