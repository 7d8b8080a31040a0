import type { MasterSettings } from '@brine/config';
import { type Directory, fill, firstName, inFilter, valuesOf } from './directory.ts';

const sameName = (dn: string, user: string): boolean => firstName(dn).toLowerCase() === user.toLowerCase();

async function inActiveDirectory(directory: Directory, user: string, settings: MasterSettings): Promise<string[]> {
  const base = settings['auth.ldap.basedn'];
  const named = `(${settings['auth.ldap.accountattributename']}=${inFilter(user)})`;
  const [person, another] = await directory.search(
    base,
    `(&${named}(objectClass=${settings['auth.ldap.persontype']}))`,
    ['1.1'],
  );
  if (!person || another) return [];
  const filter = `(&(member=${inFilter(person.dn)})(objectClass=${settings['auth.ldap.groupclass']}))`;
  return (await directory.search(base, filter, ['cn'])).flatMap((group) => valuesOf(group, 'cn').slice(0, 1));
}

async function inFreeIpa(directory: Directory, user: string, settings: MasterSettings): Promise<string[]> {
  const filter = await fill('auth.ldap.group_filter', settings['auth.ldap.group_filter'], inFilter(user));
  const attributes = [settings['auth.ldap.accountattributename'], settings['auth.ldap.groupattribute']];
  const groups = await directory.search(settings['auth.ldap.group_basedn'], filter, attributes);
  return groups
    .filter((group) => attributes.flatMap((name) => valuesOf(group, name)).some((member) => sameName(member, user)))
    .map(({ dn }) => firstName(dn));
}

/** The search finds groups that list the user or, with other options, the user's entry, which lists groups. */
async function inOpenLdap(directory: Directory, user: string, settings: MasterSettings): Promise<string[]> {
  const { 'auth.ldap.groupou': unit, 'auth.ldap.basedn': base } = settings;
  const { 'auth.ldap.accountattributename': account, 'auth.ldap.groupattribute': memberOf } = settings;
  const filter = `(&(${account}=${inFilter(user)})(objectClass=${settings['auth.ldap.groupclass']}))`;
  const found = await directory.search(unit ? `ou=${unit},${base}` : base, filter, ['cn', memberOf]);
  return found.flatMap((entry) => [
    ...valuesOf(entry, 'cn').slice(0, 1),
    ...(sameName(entry.dn, user) ? valuesOf(entry, memberOf).map(firstName) : []),
  ]);
}

export function groupsOf(directory: Directory, user: string, settings: MasterSettings): Promise<string[]> {
  if (settings['auth.ldap.activedirectory']) return inActiveDirectory(directory, user, settings);
  return (settings['auth.ldap.freeipa'] ? inFreeIpa : inOpenLdap)(directory, user, settings);
}

/** The ids of the computers below a DN. */
export async function computersIn(directory: Directory, base: string, settings: MasterSettings): Promise<string[]> {
  const computers = await directory.search(base, '(objectClass=computer)', ['cn'], { paged: { pageSize: 500 } });
  return computers.flatMap((computer) => {
    const name = valuesOf(computer, 'cn')[0]?.toLowerCase() ?? '';
    const domain = settings['auth.ldap.minion_stripdomains'].find((ending) => name.endsWith(ending)) ?? '';
    const id = name.slice(0, name.length - domain.length);
    // It becomes part of a target.
    return /^[\w.-]+$/.test(id) ? id : [];
  });
}
