import { Dict, LruCache, messageOf } from '@brine/value';
import type { EventListener } from '../../cluster/events.ts';
import type { Services } from '../../services.ts';
import {
  allowsEveryRunner,
  allowsOnMaster,
  JobAcl,
  type MasterClientKind,
  type Principal,
} from '../auth/permissions.ts';

const REMEMBERED_JOBS = 1000;

const mayCall = (principal: Principal, kind: MasterClientKind, fun: string): boolean =>
  allowsOnMaster(principal, kind, { fun, args: [], kwargs: new Dict() });

/**
 * Whether the rules would let the user run this very job. That, and not the name on it, is what makes its results
 * theirs to see: two back ends may know different people by one name.
 */
export function jobFilter(
  principal: Principal,
  services: Services,
  whose: 'own' | 'any',
): (jid: string) => Promise<boolean> {
  const { rules, name } = principal;
  if (!rules || (whose === 'any' && allowsEveryRunner(principal))) return async () => true;
  const acl = new JobAcl(principal, services.roster);
  return async (jid) => {
    const job = await services.specs.find(jid);
    if (!job || (whose === 'own' && job.summary.user !== name)) return false;
    const [, kind, fun] = /^(runner|wheel)\.(.+\..+)$/.exec(job.spec.calls[0]?.fun ?? '') ?? [];
    // A rule for minions' functions, such as `.*`, says nothing about a run of the master's.
    if (fun) return job.summary.user === name && mayCall(principal, kind as MasterClientKind, fun);
    return acl.firstDenied(job.spec.calls, [...job.targets.keys()]) === undefined;
  };
}

/** Passes on, in order, the events that tell the user nothing that they could not ask for. */
export function visibleEvents(principal: Principal, services: Services, listener: EventListener): EventListener {
  if (mayCall(principal, 'runner', 'state.event')) return listener;
  const seesKeys = mayCall(principal, 'wheel', 'key.list_all');
  const seesPresence = mayCall(principal, 'wheel', 'minions.connected') || mayCall(principal, 'runner', 'manage.up');
  const whose = mayCall(principal, 'runner', 'jobs.list_job') ? 'any' : 'own';
  const jobs = new LruCache<string, Promise<boolean>>(REMEMBERED_JOBS);

  function isVisible(tag: string): boolean | Promise<boolean> {
    const jid = /^salt\/job\/(\d{20})\//.exec(tag)?.[1];
    if (!jid) return /^salt\/(auth|key)$/.test(tag) ? seesKeys : seesPresence && /^salt\/(presence|minion)\//.test(tag);
    return jobs.remember(jid, () => jobFilter(principal, services, whose)(jid).catch(withhold));
  }
  function withhold(error: unknown): boolean {
    services.log.error(`A job's events are kept from ${principal.name}, as it cannot be read: ${messageOf(error)}`);
    return false;
  }

  let queue: Promise<unknown> = Promise.resolve();
  return (event) => {
    const visible = isVisible(event.tag);
    if (visible) queue = queue.then(async () => (await visible) && listener(event));
  };
}
