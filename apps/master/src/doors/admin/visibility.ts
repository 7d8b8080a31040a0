import { stepCalls } from '@brine/protocol/admin';
import type { Logger } from '@brine/runtime';
import { Dict, LruCache, messageOf } from '@brine/value';
import type { EventListener } from '../../cluster/events.ts';
import type { Roster } from '../../fleet/roster.ts';
import type { JobSpecs } from '../../jobs/specs.ts';
import {
  allowsEveryRunner,
  allowsOnMaster,
  isRestricted,
  JobAcl,
  type MasterClientKind,
  type Principal,
} from '../auth/permissions.ts';

const REMEMBERED_JOBS = 1000;

interface VisibilityParts {
  roster: Pick<Roster, 'resolve'>;
  specs: Pick<JobSpecs, 'find'>;
}

export const mayCall = (principal: Principal, kind: MasterClientKind, fun: string): boolean =>
  allowsOnMaster(principal, kind, { fun, args: [], kwargs: new Dict() });

export const whoseJobs = (principal: Principal): 'own' | 'any' =>
  mayCall(principal, 'runner', 'jobs.list_job') ? 'any' : 'own';

/**
 * Whether the rules would let the user run this very job. That, and not the name on it, is what makes its results
 * theirs to see: two back ends may know different people by one name.
 */
export function jobFilter(
  principal: Principal,
  parts: VisibilityParts,
  whose: 'own' | 'any',
): (jid: string) => Promise<boolean> {
  const { name } = principal;
  if (!isRestricted(principal) || (whose === 'any' && allowsEveryRunner(principal))) return async () => true;
  const acl = new JobAcl(principal, parts.roster);
  return async (jid) => {
    const job = await parts.specs.find(jid);
    if (!job || (whose === 'own' && job.summary.user !== name)) return false;
    const [, kind, fun] = /^(runner|wheel)\.(.+\..+)$/.exec(job.spec.calls[0]?.fun ?? '') ?? [];
    // A rule for minions' functions, such as `.*`, says nothing about a run of the master's.
    if (fun) return job.summary.user === name && mayCall(principal, kind as MasterClientKind, fun);
    return acl.firstDenied([...job.spec.calls, ...stepCalls(job.spec.rollout)], [...job.targets.keys()]) === undefined;
  };
}

/** Passes on, in order, the events that tell the user nothing that they could not ask for. */
export function visibleEvents(
  principal: Principal,
  parts: VisibilityParts & { log: Logger },
  listener: EventListener,
): EventListener {
  if (mayCall(principal, 'runner', 'state.event')) return listener;
  const seesKeys = mayCall(principal, 'wheel', 'key.list_all');
  const seesPresence = mayCall(principal, 'wheel', 'minions.connected') || mayCall(principal, 'runner', 'manage.up');
  const whose = whoseJobs(principal);
  const jobs = new LruCache<string, Promise<boolean>>(REMEMBERED_JOBS);

  function isVisible(tag: string): boolean | Promise<boolean> {
    const jid = /^salt\/job\/(\d{20})\//.exec(tag)?.[1];
    if (!jid) return /^salt\/(auth|key)$/.test(tag) ? seesKeys : seesPresence && /^salt\/(presence|minion)\//.test(tag);
    return jobs.remember(jid, () => jobFilter(principal, parts, whose)(jid).catch(withhold));
  }
  function withhold(error: unknown): boolean {
    parts.log.error(`A job's events are kept from ${principal.name}, as it cannot be read: ${messageOf(error)}`);
    return false;
  }

  let queue: Promise<unknown> = Promise.resolve();
  return (event) => {
    const visible = isVisible(event.tag);
    if (!visible) return;
    queue = queue.then(async () => {
      if (await visible) listener(event);
    });
  };
}
