import type { MasterSettings } from '@brine/config';
import { isDict, str, type Value } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';

export interface Identity {
  eauth: string;
  user: string;
  groups: string[];
}

/** What `external_auth` gives a user: the rules under their name and their groups, or else those under `*`. */
export function rulesOf({ eauth, user, groups }: Identity, { external_auth, permissive_acl }: MasterSettings): Value[] {
  const section = external_auth.get(eauth) ?? null;
  if (!isDict(section)) return [];
  const entries = [...section].map(([key, rules]) => ({ key: str(key), rules: [rules ?? []].flat() }));
  // A key that starts with ^ is a setting of the back end.
  const named = entries.filter(({ key }) => key !== '*' && !/^\^|%$/.test(key) && matchesGlob(user, key));
  const grouped = entries.filter(({ key }) => key.endsWith('%') && groups.includes(key.slice(0, -1)));
  const general = entries.filter(({ key }) => key === '*' && (permissive_acl || named.length === 0));
  return [...named, ...grouped, ...general].flatMap(({ rules }) => rules);
}

/** How long a new token lasts, in seconds. */
export function lifetimeOf({ eauth, user }: Identity, wanted: number | undefined, settings: MasterSettings): number {
  const override = settings.token_expire_user_override;
  const mayChoose = isDict(override) ? [override.get(eauth)].flat().includes(user) : override;
  return mayChoose && wanted ? wanted : settings.token_expire;
}
