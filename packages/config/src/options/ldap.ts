import { flag, integer, type Kind, listOf, type Option, option, path, port, text, unlisted } from '../kinds.ts';

const setting = <T extends string | number | boolean | string[]>(kind: Kind<T>, fallback: T, doc: string): Option<T> =>
  unlisted(option(kind, fallback, doc));

export const LDAP_OPTIONS = {
  'auth.ldap.uri': setting(text, '', 'The servers, as URLs that are tried in turn. It wins over the next three.'),
  'auth.ldap.server': setting(text, 'localhost', "The directory's host."),
  'auth.ldap.port': setting(port, 389, 'Its port.'),
  'auth.ldap.tls': setting(flag, false, 'Whether to connect with TLS (ldaps).'),
  'auth.ldap.starttls': setting(flag, false, 'Whether to begin TLS with StartTLS.'),
  'auth.ldap.no_verify': setting(flag, false, "Whether any server's certificate is taken."),
  'auth.ldap.cacert': setting(path, '', "The authorities to trust. Default: ldap.conf's, and the system's."),
  'auth.ldap.binddn': setting(text, '', 'With `bindpw`, the account that searches. Without, a template for the user.'),
  'auth.ldap.bindpw': setting(text, '', "That account's password."),
  'auth.ldap.basedn': setting(text, '', 'Where searches begin.'),
  'auth.ldap.scope': setting(integer(0, 2), 2, 'How deep a user is looked for: 0, 1 level, or 2 for all.'),
  'auth.ldap.filter': setting(text, '', 'A template for the filter that finds the user.'),
  'auth.ldap.groupou': setting(text, 'Groups', 'The unit below `basedn` that holds the groups.'),
  'auth.ldap.groupclass': setting(text, 'posixGroup', 'The class of a group.'),
  'auth.ldap.accountattributename': setting(text, 'memberUid', "The attribute that holds a user's name."),
  'auth.ldap.groupattribute': setting(text, 'memberOf', "The attribute that holds a user's groups."),
  'auth.ldap.activedirectory': setting(flag, false, "Whether groups list their members' DNs in `member`."),
  'auth.ldap.persontype': setting(text, 'person', 'The class of a user in Active Directory.'),
  'auth.ldap.freeipa': setting(flag, false, 'Whether groups are found with the next two.'),
  'auth.ldap.group_basedn': setting(text, '', "Where FreeIPA's groups are."),
  'auth.ldap.group_filter': setting(text, '', "A template for the filter that finds a user's groups there."),
  'auth.ldap.minion_stripdomains': setting(listOf(text), [], "Endings that a computer's name has, and its id not."),
};
