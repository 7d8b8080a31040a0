import type { Dict, PlainRecord, Value } from '@brine/value';
import type { Context } from './context.ts';

/** A minion's automation: the two options that have it act unasked. */
export type AutomationSection = 'schedule' | 'beacons';

export interface AutomationRequest {
  section: AutomationSection;
  /** The new value of each entry. None removes one. */
  changes?: Dict | undefined;
  /** What is to outlive a restart: these changes, or every change so far. */
  save?: 'changes' | 'all' | undefined;
  /** What the job knows to be secret, and so must not be saved in clear. */
  secrets?: string[] | undefined;
  /** Forget the changes that are not saved, and read the file again. */
  reload?: boolean | undefined;
  /** An entry of the schedule to start now. */
  run?: string | undefined;
}

export interface AutomationEntries {
  /** The option, with every change. It wins over the pillar. */
  own: Dict;
  pillar: Dict;
  /** The entries that are in `file`. */
  saved: Value[];
  file: string;
  /** What the daemon knows of each entry of the schedule. Missing if no daemon runs. */
  status?: Dict | undefined;
}

/** One configured beacon. It remembers what it saw last. */
export interface Watcher {
  /** The events since the last call, which never overlaps this one. An event's `tag` is added to the beacon's own. */
  poll(context: Context): Promise<(Dict | PlainRecord)[]>;
  /** For one that also listens between polls. */
  close?(): void;
}

/** It runs on the daemon's main thread, so any long work must go elsewhere. */
export interface Beacon {
  /**
   * Checks the settings, and throws an ArgumentError if they are wrong. Nothing is watched before the first `poll`.
   * `settings` is the configured list as one mapping, without the keys that every beacon takes.
   */
  open(settings: Dict, context: Context): Watcher | Promise<Watcher>;
}
