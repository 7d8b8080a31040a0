import type { JobOrder } from '@brine/protocol';

/** What an order says of this one delivery, beside the job. */
export type DeliveryOptions = Pick<JobOrder, 'held' | 'resumed'>;

/** One minion's connection to this master. */
export interface MinionLink {
  /** Where the connection comes from. */
  address?: string | undefined;
  deliver(order: JobOrder): Promise<void>;
  taken(jids: string[]): Promise<string[]>;
  kill(jid: string): Promise<void>;
  /** Whether the minion is still at the other end. */
  answers(): Promise<boolean>;
  close(reason: string): void;
}

/** How jobs reach minions, whichever master they are connected to. A call fails with a ClosedError if the link breaks, and then its effect is unknown. */
export interface MinionLinks {
  /** Whether a job would be sent to it. A stock Salt minion always counts. */
  isOnline(id: string): boolean;
  /** For reports. A stock Salt minion counts from when it is heard until it fails to answer. */
  isPresent(id: string): boolean;
  /** `undefined` for a minion that has never been online. */
  lastSeen(id: string): number | undefined;
  /** Just after a master has started or died, gives these minions a moment to connect again. */
  settled(ids: readonly string[]): Promise<void>;
  /** Those that are known to be there, if need be by asking them. */
  whoIsUp(ids: readonly string[]): Promise<string[]>;
  /** Resolves when the minion has taken the job. */
  deliver(id: string, jid: string, how?: DeliveryOptions): Promise<void>;
  taken(id: string, jid: string): Promise<boolean>;
  kill(id: string, jid: string): Promise<void>;
  /** A minion that reconnects is reported as online again, even if it was never reported as offline. */
  onChange(listener: (id: string, online: boolean) => void): void;
}
