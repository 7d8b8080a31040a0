import { randomUUID } from 'node:crypto';
import { realpathSync } from 'node:fs';
import { isAbsolute, join, sep } from 'node:path';
import type { Call, ChangePlan } from '@brine/cache';
import { isRefusal, Refusal, unlessMissingSync } from '@brine/runtime';
import { ArgumentError } from '@brine/sdk';
import { Dict, dict } from '@brine/value';
import { type Limits, NO_LIMITS } from '../runs/origin.ts';

type Selection = Pick<ChangePlan, 'mods' | 'saltenv' | 'pillarenv' | 'files' | 'pillar'>;

function callOf(fun: string, id: string | undefined, { mods, saltenv, pillarenv, files, pillar }: Selection): Call {
  const live = id && !files && !pillar ? true : undefined;
  const kwargs = dict({ mods: mods.length > 0 ? mods : undefined, saltenv, pillarenv, live });
  return { fun, args: id ? [id] : [], kwargs };
}

/** Without an id, it is a dry run of the live tree. */
export const dryRunCall = (id: string | undefined, plan: Selection): Call => callOf('state.plan', id, plan);
export const applyCall = (id: string, plan: Selection): Call => callOf('state.apply_plan', id, plan);

/** Rendering a tree runs its code as root, so one that is not live is for those who may run anything. */
export function checkPlanJob(limits: Limits, plan: ChangePlan, calls: Call[], targets: readonly string[]): void {
  limits.checkJob(calls, targets);
  if (!plan.files && !plan.pillar) return;
  // Only a rule that allows every function allows one that nobody can have named.
  const anything = { fun: `${randomUUID()}.${randomUUID()}`, args: [], kwargs: new Dict() };
  try {
    limits.checkJob([anything], targets);
  } catch (error) {
    if (!isRefusal(error, 'denied')) throw error;
    throw new Refusal(
      'denied',
      'A tree that is not live runs its code as root on the minions, so it needs the permission to run anything there',
    );
  }
}

export function mayRead(limits: Limits, id: string, plan: ChangePlan): boolean {
  try {
    limits.checkJob([dryRunCall(id, plan)], plan.targets);
    return true;
  } catch (error) {
    if (isRefusal(error, 'denied')) return false;
    throw error;
  }
}

/**
 * A pillar is rendered on the master, and a folder is read with the master's rights, which reach its keys.
 * Gives the plan with the folders that were checked, in which no link is left.
 */
export function admitSources(limits: Limits, plan: ChangePlan, allowedRoots: readonly string[]): ChangePlan {
  const relative = [...(plan.files?.folders ?? []), ...(plan.pillar?.folders ?? [])].find((one) => !isAbsolute(one));
  if (relative !== undefined) throw new ArgumentError(`The folder '${relative}' must be an absolute path`);
  if (limits === NO_LIMITS) return plan;
  if (plan.pillar)
    throw new Refusal(
      'denied',
      'A pillar that is not live runs its code on the master, so it needs the permission to run every runner',
    );
  if (!plan.files?.folders) return plan;
  const real = (path: string): string | undefined => unlessMissingSync(() => join(realpathSync(path), sep));
  const roots = allowedRoots.flatMap((root) => real(root) ?? []);
  const folders = plan.files.folders.map((folder) => {
    const found = real(folder);
    if (found && roots.some((root) => found.startsWith(root))) return found;
    throw new Refusal('denied', `${folder} is not a folder within the master's plan_file_roots`);
  });
  return { ...plan, files: { folders } };
}
