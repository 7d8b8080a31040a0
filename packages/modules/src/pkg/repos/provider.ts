import { type Args, type Context, param } from '@brine/sdk';
import type { Dict } from '@brine/value';
import { optionalText, unlessEmpty } from '../../shared/optional.ts';
import { readKeyId } from './keyrings.ts';

export const locatingParams = {
  ppa: optionalText('Ubuntu: a Launchpad archive, as `owner/name`, in place of `name`.'),
  copr: optionalText("dnf: a Copr project, as `owner/name`, in place of `name`. It needs dnf's `copr` plugin."),
  ppa_auth: optionalText('Ubuntu: `user:password` for a private `ppa`, which also needs `keyid`.').secret(),
  basedir: unlessEmpty(param.commaList('dnf: the folders of repository files. Default: those that dnf reads.')),
  strict_config: param.ignored('An option that is repeated is always accepted.'),
};

export const keyid = unlessEmpty(
  param.custom('text or list', 'apt: the ids or fingerprints of signing keys.', (value) =>
    [value].flat().map(readKeyId),
  ),
);

export const keyid_ppa = param.flag('Ubuntu: remove the key that Launchpad names for the PPA.').default(false);

export const refresh = param
  .flag('apt: whether to refresh the package index after a change.')
  .default(true)
  .alias('refresh_db');

export const repoParams = {
  ...locatingParams,
  aptkey: param
    .flag('apt: with False, a key is trusted only through `signed-by`, which the line must have.')
    .default(true),
  humanname: optionalText('dnf: the description of the repository.'),
  enabled: param.flag('Whether the repository is used. Default: true.').optional(),
  disabled: param.flag('The opposite of `enabled`.').optional(),
  comments: param.texts('Comments to write with it.').optional(),
  file: optionalText('apt: the file to write to. One whose name ends in `.sources` is written as deb822.'),
  clean_file: param.flag('apt: when the repository is written, first empty `file`.').default(false),
  dist: optionalText("apt: the suite, in place of the line's."),
  comps: unlessEmpty(param.commaList("apt: the components, in place of the line's.")),
  architectures: unlessEmpty(param.commaList("apt: the architectures, in place of the line's.")),
  signedby: optionalText("apt: the keyring, in place of the line's `signed-by`."),
  key_url: optionalText('apt: the URL or path of the signing key.'),
  key_text: optionalText('apt: the signing key itself, armoured.'),
  keyid,
  keyserver: optionalText('apt: the server that has `keyid`.'),
  allow_insecure_key: param.flag('apt: with False, `key_url` may not be plain http.').default(true),
  consolidate: param.ignored(
    'Lines that differ only in their components mean the same to apt, and stay where they are.',
  ),
  refresh,
  saltenv: optionalText('The environment that `salt://` means.'),
  options: param.keywords('dnf: any option of a repository, such as `baseurl`, `gpgcheck` and `gpgkey`.'),
};

export type RepoSettings = Args<typeof repoParams>;
export type Locating = Partial<Pick<RepoSettings, 'ppa' | 'ppa_auth' | 'copr' | 'basedir'>>;

/** What it takes to make a repository as wanted. */
export interface RepoChange {
  changes: Dict;
  write(): Promise<void>;
}

/** What differs between apt's sources and dnf's repository files. Planning changes nothing. */
export interface RepoProvider {
  list(context: Context, where: Locating): Promise<Dict>;
  /** Empty if there is no such repository. */
  get(context: Context, name: string, where: Locating): Promise<Dict>;
  /** `undefined` if it is already as wanted. */
  planWrite(context: Context, name: string, settings: RepoSettings): Promise<RepoChange | undefined>;
  /** `undefined` if it is already gone, or if `name` could not be that of a repository. */
  planRemoval(context: Context, name: string, where: Locating): Promise<RepoChange | undefined>;
}
