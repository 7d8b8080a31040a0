import type { Records } from '@brine/cache';
import type { MasterConfig } from '@brine/config';
import type { FileSource } from '@brine/files';
import type { Logger } from '@brine/runtime';
import type { Reactor } from './automation/reactor/reactor.ts';
import type { Limits } from './automation/runs/origin.ts';
import type { Runs } from './automation/runs/runs.ts';
import type { MasterWorkers } from './automation/runs/workers.ts';
import type { StoreClock } from './cluster/clock.ts';
import type { EventBus } from './cluster/events.ts';
import type { Membership } from './cluster/membership.ts';
import type { Mine } from './content/mine/mine.ts';
import type { PillarService } from './content/pillar/pillar.ts';
import type { Sources } from './content/sources.ts';
import type { GrainApproval } from './fleet/grain-approval.ts';
import type { MinionLinks } from './fleet/links.ts';
import type { Roster } from './fleet/roster.ts';
import type { History } from './jobs/history.ts';
import type { Jobs } from './jobs/jobs.ts';
import type { Returns } from './jobs/returns.ts';
import type { JobSpecs } from './jobs/specs.ts';
import type { JobWatchers } from './jobs/watchers.ts';

/** The parts of a running master, as requests and runners use them. */
export interface Services {
  config: MasterConfig;
  log: Logger;
  records: Records;
  membership: Membership;
  clock: StoreClock;
  events: EventBus;
  roster: Roster;
  links: MinionLinks;
  approval: GrainApproval;
  mine: Mine;
  pillar: PillarService;
  sources: Sources;
  /** Each read is of the current git revision. A run takes one for all its reads, from `sources.backends.at()`. */
  files: FileSource;
  watchers: JobWatchers;
  specs: JobSpecs;
  history: History;
  jobs: Jobs;
  returns: Returns;
  runs: Runs;
  workers: MasterWorkers;
  reactor: Reactor;
  /** Those of whoever asked for the runner. */
  limits?: Limits | undefined;
  /** Call after an id's key has been changed in the store. */
  keyChanged(id: string): Promise<void>;
}
