import { describeOmitted, type FittedGrains, fitGrains } from '@brine/protocol';
import type { Dict } from '@brine/value';

/** What the master keeps of the grains that a minion reports, and what its log should say of the rest. */
export function takeGrains(id: string, report: FittedGrains): { grains: Dict; complaint: string | undefined } {
  // Pillar top files match on this grain as they do on the id.
  const { grains, omitted = report.omitted } = fitGrains(report.grains.set('id', id));
  return { grains, complaint: omitted && describeOmitted(id, omitted) };
}
