import { Dict, str, type Value } from '@brine/value';
import { BadValue } from '../errors.ts';
import {
  either,
  flag,
  integer,
  type Kind,
  listOf,
  mapping,
  type Option,
  oneOf,
  option,
  text,
  unlisted,
} from '../kinds.ts';

const REFSPECS = ['+refs/heads/*:refs/remotes/origin/*', '+refs/tags/*:refs/tags/*'];
export const BACKENDS = ['roots', 'gitfs'];

const word = (fallback: string, doc: string): Option<string> => unlisted(option(text, fallback, doc));
const words = (fallback: string[], doc: string): Option<string[]> => unlisted(option(listOf(text), fallback, doc));
const yesOrNo = (fallback: boolean, doc: string): Option<boolean> => unlisted(option(flag, fallback, doc));

const LOGIN_OPTIONS = {
  ssl_verify: yesOrNo(true, "Whether the server's certificate is checked."),
  proxy: word('', 'The URL of a proxy server, for HTTP and HTTPS.'),
  user: word('', 'The user for HTTPS.'),
  password: word('', 'Their password or token.'),
  insecure_auth: yesOrNo(false, 'Whether the user and password may be sent over plain HTTP.'),
  privkey: word('', 'The private key for SSH.'),
  pubkey: word('', 'Not needed: ssh works it out from the private key.'),
  passphrase: word('', "That key's passphrase."),
};

/** What gitfs and git_pillar each have, under their own prefix. */
const REMOTE_OPTIONS = {
  base: word('master', 'The branch or tag that is the environment `base`.'),
  root: word('', 'The folder of the repository that is served.'),
  fallback: word('', 'The branch or tag for an environment that a repository lacks.'),
  refspecs: words(REFSPECS, 'What is fetched.'),
  update_interval: unlisted(option(integer(1), 60, 'The seconds between fetches.')),
  ...LOGIN_OPTIONS,
};

type Prefixed<Prefix extends string, Table> = { [Name in keyof Table & string as `${Prefix}_${Name}`]: Table[Name] };

const prefixed = <Prefix extends string, Table extends object>(prefix: Prefix, table: Table): Prefixed<Prefix, Table> =>
  Object.fromEntries(Object.entries(table).map(([name, declared]) => [`${prefix}_${name}`, declared])) as Prefixed<
    Prefix,
    Table
  >;

/** How the repositories of something else are reached. */
export const loginOptions = <Prefix extends string>(prefix: Prefix): Prefixed<Prefix, typeof LOGIN_OPTIONS> =>
  prefixed(prefix, LOGIN_OPTIONS);

const tops: Kind<Dict> = {
  expects: 'a mapping with `ext_nodes` and its command',
  read(value) {
    const kinds = mapping.read(value);
    const other = [...kinds.keys()].find((name) => name !== 'ext_nodes');
    if (other !== undefined) throw new BadValue(`can only have ext_nodes, not ${str(other)}.`);
    const command = kinds.get('ext_nodes');
    if (kinds.size > 0 && (typeof command !== 'string' || command.trim() === ''))
      throw new BadValue('needs a command for ext_nodes.');
    return kinds;
  },
};

export const GIT_OPTIONS = {
  fileserver_backend: option(listOf(text), ['roots'], 'Where files come from, in order: `roots` and `gitfs`.'),
  gitfs_remotes: unlisted(option(listOf(either(text, mapping)), [], 'The repositories, each with its own options.')),
  ...prefixed('gitfs', REMOTE_OPTIONS),
  gitfs_mountpoint: word('', 'Where in `salt://` the repositories appear.'),
  gitfs_saltenv: unlisted(option(listOf(mapping), [], 'The `ref`, `root` and `mountpoint` of single environments.')),
  gitfs_saltenv_whitelist: words([], 'The only environments that are served: names, globs or regular expressions.'),
  gitfs_saltenv_blacklist: words([], 'The environments that are not served.'),
  gitfs_disable_saltenv_mapping: yesOrNo(false, 'Whether only `base` and the mapped environments are served.'),
  gitfs_ref_types: unlisted(
    option(listOf(oneOf(['branch', 'tag', 'sha'])), ['branch', 'tag', 'sha'], 'What may be an environment, in order.'),
  ),
  ...prefixed('git_pillar', REMOTE_OPTIONS),
  git_pillar_branch: word('master', 'The branch of a remote that names none.'),
  git_pillar_env: word('', "The remotes' pillar environment. Otherwise it is the branch's name."),
  git_pillar_includes: yesOrNo(true, 'Whether the remotes of an environment can include files of each other.'),
  git_fetch_timeout: unlisted(option(integer(1), 300, 'The seconds after which a fetch is given up.')),
};

export const TOPS_OPTIONS = {
  master_tops: unlisted(option(tops, new Dict(), 'A command that gives each minion further states.')),
  master_tops_first: yesOrNo(false, "Whether the states from `master_tops` come before the top file's."),
};

export const backendsIn = (value: Value): string[] =>
  [value].flat().map((name) => (name === 'git' ? 'gitfs' : str(name)));

export function settleBackends(
  values: { fileserver_backend: string[]; gitfs_remotes: unknown[] },
  notices: string[],
): void {
  const named = backendsIn(values.fileserver_backend);
  values.fileserver_backend = [...new Set(named)].filter((name) => BACKENDS.includes(name));
  if (values.gitfs_remotes.length > 0 && !named.includes('gitfs'))
    notices.push('gitfs_remotes has no effect, as fileserver_backend does not name gitfs');
}
