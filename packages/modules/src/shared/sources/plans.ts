import { around, blocked, type Plan } from '@brine/sdk';
import { forgetDownload, SourceMissingError } from './download.ts';
import { type Candidate, firstSource } from './sources.ts';

/** Drops the download as soon as the plan has no more use for it. */
export function withoutDownload(plan: Plan, path: string): Plan {
  if (plan.kind === 'pending') {
    return around(plan, plan.changes, (apply) => apply().finally(() => forgetDownload(path)));
  }
  forgetDownload(path);
  return plan;
}

/** The plan for the first source that exists. A local one may yet be made by an earlier state. */
export async function planFirstSource(sources: Candidate[], plan: (source: Candidate) => Promise<Plan>): Promise<Plan> {
  try {
    return await firstSource(sources, plan);
  } catch (error) {
    const local = ({ url }: Candidate): boolean => /^(\/|file:)/.test(url);
    if (error instanceof SourceMissingError && sources.some(local)) return blocked(error.message);
    throw error;
  }
}
