import { EventEmitter } from 'node:events';
import type { Secrets } from '@brine/runtime';
import { Dict, dict, type PlainRecord } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';

/** Tags that only the master fires, and that reactors therefore trust. */
const RESERVED = new RegExp(
  '^(salt/(job|auth|key|presence|run|wheel|minion|syndic|proxy|cloud|batch|event|stats|fileserver|netapi|engines|' +
    'queue|beacon|state_result)(/|$)|minion/refresh/|(minion_start|syndic_start|new_job|\\d{20})$)',
);

/** Some of the reserved tags have a place for a minion's id, and each minion may use its own. */
export function mayFire(id: string, tag: string): boolean {
  const place = /^salt\/(?:beacon|state_result\/[^/]+|job\/[^/]+\/prog)\/([^/]+)\//.exec(tag)?.[1];
  // A reactor's `*` also matches slashes, so the rest of a job's tag must not read as a return.
  const own =
    place === id &&
    (!tag.startsWith('salt/job/') || (/^salt\/job\/\w+\/prog\/[^/]+\/\d+$/.test(tag) && !/^(ret|new)$/.test(id)));
  return !/\p{Cc}/u.test(tag) && (own || !RESERVED.test(tag));
}

export interface EventView {
  tag: string;
  data: Dict;
}

/** `tag` and `data` are the true ones, for reactors and orchestrations. Everybody else gets `masked`. */
export interface BusEvent extends EventView {
  /** The user of the run on this master that fired it. */
  firedBy?: string | undefined;
  masked(): EventView;
  /** Those that are in it, for a reaction to keep out of the log and the history. */
  secrets(): string[];
}

export type EventListener = (event: BusEvent) => void;

/** For an event that may hold secrets. Neither is called unless someone needs it. */
export interface Masking {
  secrets(): Secrets;
  /** Default: the tag and all of the data are masked. Otherwise only these fields, which take the true ones' place. */
  fields?(secrets: Secrets): PlainRecord;
}

export function busEvent(tag: string, given: PlainRecord | Dict, masking?: Masking, firedBy?: string): BusEvent {
  const data = stamped(given);
  let secrets: Secrets | undefined;
  let masked: EventView | undefined;
  const mask = (): EventView => {
    if (!masking) return { tag, data };
    secrets = masking.secrets();
    secrets.addNamed(data);
    if (masking.fields) return { tag, data: new Dict([...data, ...dict(masking.fields(secrets))]) };
    return { tag: secrets.mask(tag), data: secrets.maskValue(data) as Dict };
  };
  const event: BusEvent = {
    tag,
    data,
    firedBy,
    masked: () => (masked ??= mask()),
    secrets() {
      event.masked();
      return secrets?.within([tag, data]) ?? [];
    },
  };
  return event;
}

interface Subscription {
  patterns: readonly string[];
  listener: EventListener;
  fleetWide: boolean;
}

const wants = ({ patterns }: Subscription, tag: string): boolean =>
  patterns.some((pattern) => matchesGlob(tag, pattern));

const stamped = (data: PlainRecord | Dict): Dict =>
  (data instanceof Dict ? data : dict(data)).set('_stamp', new Date().toISOString().replace('Z', '000'));

/** The master's event bus. It emits `interest` when `fleetWidePatterns` has changed. */
export class EventBus extends EventEmitter<{ interest: [] }> {
  readonly #subscriptions = new Set<Subscription>();

  /** Hears the events of every master. Gives the call that ends the subscription. */
  subscribe(pattern: string, listener: EventListener): () => void {
    return this.#add({ patterns: [pattern], listener, fleetWide: true });
  }

  /** Hears what is fired on this master only, so that the same listener on every master hears each event once. */
  subscribeHere(patterns: readonly string[], listener: EventListener): () => void {
    return this.#add({ patterns, listener, fleetWide: false });
  }

  fleetWidePatterns(): string[] {
    return [...new Set([...this.#subscriptions].flatMap(({ patterns, fleetWide }) => (fleetWide ? patterns : [])))];
  }

  isHeard(tag: string): boolean {
    return this.#subscriptions.size > 0 && [...this.#subscriptions].some((subscription) => wants(subscription, tag));
  }

  /** `describe` is called only if someone listens. */
  fire(tag: string, describe: () => PlainRecord | Dict, masking?: Masking, firedBy?: string): void {
    if (this.isHeard(tag)) this.publish(busEvent(tag, describe(), masking, firedBy));
  }

  publish(event: BusEvent): void {
    for (const subscription of this.#subscriptions) if (wants(subscription, event.tag)) subscription.listener(event);
  }

  /** An event that was fired on another master. `unmasked` is there if it differs. */
  relayed(masked: EventView, unmasked = masked): void {
    const event: BusEvent = { ...unmasked, masked: () => masked, secrets: () => [] };
    for (const subscription of this.#subscriptions) {
      if (subscription.fleetWide && wants(subscription, event.tag)) subscription.listener(event);
    }
  }

  #add(subscription: Subscription): () => void {
    this.#subscriptions.add(subscription);
    if (subscription.fleetWide) this.emit('interest');
    return () => {
      if (this.#subscriptions.delete(subscription) && subscription.fleetWide) this.emit('interest');
    };
  }
}
