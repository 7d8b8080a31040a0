import type { MasterConfig } from '@brine/config';
import type { Logger } from '@brine/runtime';
import type { DriftParts } from '../../automation/drift/report.ts';
import type { PlanParts } from '../../automation/plans/jobs.ts';
import type { PrepareCall } from '../../automation/runs/origin.ts';
import type { GrainApproval } from '../../fleet/grain-approval.ts';
import type { MinionLinks } from '../../fleet/links.ts';
import type { Presence } from '../../fleet/presence.ts';
import type { Roster } from '../../fleet/roster.ts';
import type { JobSpecs } from '../../jobs/specs.ts';
import type { JobWatchers } from '../../jobs/watchers.ts';

export type ViewParts = DriftParts &
  PlanParts & {
    config: MasterConfig;
    masterKey: Uint8Array;
    roster: Pick<Roster, 'ids' | 'traitsOn' | 'secretsToMask'>;
    links: Pick<MinionLinks, 'isPresent' | 'lastSeen'>;
    presence: Pick<Presence, 'whereIs'>;
    approval: Pick<GrainApproval, 'changes'>;
    specs: Pick<JobSpecs, 'find' | 'get'>;
    watchers: Pick<JobWatchers, 'watch'>;
    prepare: Record<'runner' | 'wheel', PrepareCall>;
    log: Logger;
  };
