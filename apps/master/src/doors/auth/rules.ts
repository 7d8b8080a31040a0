import type { Login } from '@brine/cache';
import type { MasterSettings } from '@brine/config';
import { Dict, isDict, str, type Value } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';

export type Identity = Omit<Login, 'start' | 'expire'>;

/** The DN in a target such as `ldap(OU=web,DC=example,DC=com)`. */
const unitIn = (target: Value): string | undefined => /^ldap\((.+)\)$/.exec(str(target))?.[1];

/** What `external_auth` gives a user: the rules under their name and their groups, or else those under `*`. */
function writtenRules({ eauth, user, groups }: Identity, { external_auth, permissive_acl }: MasterSettings): Value[] {
  const section = external_auth.get(eauth) ?? null;
  if (!isDict(section)) return [];
  const entries = [...section].map(([key, rules]) => ({ key: str(key), rules: [rules ?? []].flat() }));
  // A key that starts with ^ is a setting of the back end.
  const names = (key: string): boolean => matchesGlob(user, eauth === 'ldap' ? key.toLowerCase() : key);
  const named = entries.filter(({ key }) => key !== '*' && !/^\^|%$/.test(key) && names(key));
  const grouped = entries.filter(({ key }) => key.endsWith('%') && groups.includes(key.slice(0, -1)));
  const general = entries.filter(({ key }) => key === '*' && (permissive_acl || named.length === 0));
  return [...named, ...grouped, ...general].flatMap(({ rules }) => rules);
}

/** The DNs whose computers a user's rules name. */
export const unitsOf = (identity: Identity, settings: MasterSettings): string[] =>
  writtenRules(identity, settings).flatMap((rule) =>
    isDict(rule) ? [...rule.keys()].flatMap((key) => unitIn(key) ?? []) : [],
  );

/** A user's rules, with the list of its minions in the place of each `ldap(...)`. */
export function rulesOf(identity: Identity, settings: MasterSettings): Value[] {
  const resolved = ([target, functions]: [Value, Value]): Dict[] => {
    const ids = identity.computers?.[unitIn(target) ?? ''];
    if (!unitIn(target)) return [new Dict([[target, functions]])];
    return ids?.length ? [new Dict([[`L@${ids.join()}`, functions]])] : [];
  };
  return writtenRules(identity, settings).flatMap((rule): Value[] =>
    isDict(rule) && [...rule.keys()].some(unitIn) ? [...rule].flatMap(resolved) : [rule],
  );
}

/** How long a new token lasts, in seconds. */
export function lifetimeOf({ eauth, user }: Identity, wanted: number | undefined, settings: MasterSettings): number {
  const override = settings.token_expire_user_override;
  const mayChoose = isDict(override) ? [override.get(eauth)].flat().includes(user) : override;
  return mayChoose && wanted ? wanted : settings.token_expire;
}
