import type { JobOrder } from '@brine/protocol';
import type { Connection } from './connections.ts';
import type { LinkOptions, MasterLink } from './link.ts';
import type { Prefetched } from './prefetch.ts';

/** What a job needs of whoever serves it: a master, or `salt-ssh`. */
export interface JobLink extends Pick<MasterLink, 'ask' | 'masterOptions' | 'reportGrains' | 'probe'> {
  readonly options: Pick<LinkOptions, 'settings' | 'log'>;
  readonly prefetched: { get(job: Pick<JobOrder, 'jid'>): Prefetched | undefined };
  readonly connection: Pick<Connection, 'master'> | undefined;
  readonly reachable: Pick<Connection, 'master'> | undefined;
}
