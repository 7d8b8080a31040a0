import type { JobOrder } from '@brine/protocol';
import type { CompiledPillar } from '@brine/sdk';
import type { Dict } from '@brine/value';

/** Runs a job that begins on this minion. With `report`, a master gets the result, if the minion has one. */
export type RunLocalJob = (
  order: Pick<JobOrder, 'calls' | 'user' | 'returning'>,
  report: boolean,
) => Promise<{ retcode: number }>;

/** Carries out the entries of one section. */
export interface SectionRunner {
  update(entries: Dict, pillar: CompiledPillar): Promise<void>;
  status?(name: string): Dict;
  run?(name: string): void;
  /** A state run in that process begins or ends. */
  onStateRun?(pid: number, running: boolean): Promise<void>;
}
