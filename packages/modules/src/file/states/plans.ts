import { type Changes, ExecutionError, type Outcome, type Plan, pending } from '@brine/sdk';
import { forgetDownload, SourceMissingError } from '../../shared/sources/download.ts';
import { type Candidate, firstSource } from '../../shared/sources/sources.ts';

/** A real run fails for want of something. A dry run cannot tell, since an earlier state may provide it. */
export function lacking(problem: string, changes: Changes = {}): Plan {
  return pending(`${problem}. This state will fail unless an earlier one provides it.`, changes, () =>
    Promise.reject(new ExecutionError(problem)),
  );
}

/** A change that is reported alike before and after it is made. */
export function change(predicted: string, done: string, changes: Changes, act: () => unknown): Plan {
  return pending(predicted, changes, async (): Promise<Outcome> => {
    await act();
    return { comment: done, changes };
  });
}

/** Brings about a plan that another plan has made. */
export async function carryOut(plan: Plan): Promise<Outcome> {
  return plan.kind === 'pending' ? plan.apply() : { result: plan.kind === 'settled', comment: plan.comment };
}

/** Drops the download as soon as the plan has no more use for it. */
export function withoutDownload(plan: Plan, path: string): Plan {
  if (plan.kind === 'pending') return { ...plan, apply: () => plan.apply().finally(() => forgetDownload(path)) };
  forgetDownload(path);
  return plan;
}

/** The plan for the first source that exists. A local one may yet be made by an earlier state. */
export async function planFirstSource(sources: Candidate[], plan: (source: Candidate) => Promise<Plan>): Promise<Plan> {
  try {
    return await firstSource(sources, plan);
  } catch (error) {
    const local = ({ url }: Candidate): boolean => /^(\/|file:)/.test(url);
    if (error instanceof SourceMissingError && sources.some(local)) return lacking(error.message);
    throw error;
  }
}
