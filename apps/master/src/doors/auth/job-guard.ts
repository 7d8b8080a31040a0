import type { MasterSettings } from '@brine/config';
import { Refusal } from '@brine/runtime';
import { str } from '@brine/value';
import { matchesExpression } from '@brine/value/regex';
import type { Roster } from '../../fleet/roster.ts';
import type { JobGuard } from '../../jobs/jobs.ts';
import { checkJob, rulesFor } from './permissions.ts';

type Settings = Pick<MasterSettings, 'publisher_acl' | 'publisher_acl_blacklist' | 'sudo_acl'>;

/** `publisher_acl_blacklist` and `sudo_acl`. They bind the master's own user too, and the jobs that runners start. */
export function jobGuard(settings: Settings, roster: Pick<Roster, 'resolve'>): JobGuard {
  const { publisher_acl, publisher_acl_blacklist, sudo_acl } = settings;
  const isListed = (list: 'users' | 'modules', name: string): boolean =>
    [publisher_acl_blacklist?.get(list) ?? []].flat().some((entry) => matchesExpression(name, str(entry)));
  return (user, calls, targets) => {
    if (isListed('users', user)) throw new Refusal('denied', `publisher_acl_blacklist does not let ${user} start jobs`);
    const barred = calls.find(({ fun }) => isListed('modules', fun));
    if (barred) throw new Refusal('denied', `publisher_acl_blacklist lets nobody run ${barred.fun}`);
    if (sudo_acl && publisher_acl.size > 0 && user.startsWith('sudo_'))
      checkJob({ name: user, rules: rulesFor(publisher_acl, user.slice('sudo_'.length)) }, calls, targets, roster);
  };
}
