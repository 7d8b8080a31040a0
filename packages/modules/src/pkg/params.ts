import { param } from '@brine/sdk';
import { truthy } from '@brine/value';
import { readEnvironment } from '../shared/commands/params.ts';
import { optionalText, unlessEmpty } from '../shared/optional.ts';

export const version = optionalText('A version, a glob such as `1.2*`, or conditions such as `>=1.2,<2`.');
/** An empty list asks for no packages. Anything else that is empty leaves it to `name`. */
export const pkgs = param
  .custom('list', 'Several packages in place of `name`, each a name or `name: version`.', (value) =>
    Array.isArray(value) || truthy(value) ? [value].flat() : undefined,
  )
  .optional();
export const sources = unlessEmpty(param.list('Package files in place of `name`, each as `name: URL or path`.'));
export const fromrepo = optionalText('With apt, the release to prefer; with dnf, the only repository.').alias('repo');
export const skip_verify = param.flag('Accept packages that are not signed by a trusted key.').default(false);
export const ignore_epoch = param
  .flag('Compare versions without their epochs. Default: only where an exact version is given without one.')
  .optional();
export const normalize = param.ignored("The machine's own architecture is always dropped from a name.");
export const notOnlyDownloading = param.unsupported('use `pkg.downloaded`');
export const env = unlessEmpty(param.custom('mapping or list', 'Variables for the package manager.', readEnvironment));
export const refreshOnce = param
  .flag('Whether to refresh the package index first. Default: once a run, when it is first needed.')
  .optional();

export const repoParams = {
  enablerepo: unlessEmpty(param.commaList('dnf: repositories to enable for this call.')),
  disablerepo: unlessEmpty(param.commaList('dnf: repositories to disable for this call.')),
  disableexcludes: optionalText('dnf: whose excludes to lift: `all`, `main` or a repository.'),
  exclude: unlessEmpty(param.commaList('dnf: packages to leave out.')),
  setopt: unlessEmpty(param.commaList('dnf: settings for this call, each as `key=value`.')),
  cache_valid_time: unlessEmpty(param.int('apt: do not refresh an index younger than this many seconds.')),
};

const changeParams = {
  ...repoParams,
  env,
  force_yes: param.flag('apt: go on despite downgrades, holds, essential or unsigned packages.').default(false),
  force_conf_new: param.flag("apt: replace edited configuration files with the package's.").default(false),
};

export const installParams = {
  ...changeParams,
  install_recommends: param.flag("apt: whether to install recommended packages. Default: apt's setting.").optional(),
  only_upgrade: param.flag('apt: leave out the packages that are not installed.').default(false),
  update_holds: param.flag('dnf: change a held package, and hold it again. apt always does.').default(false),
  saltenv: optionalText('The environment of `salt://` sources.'),
  verify_ssl: param.flag('Whether to check the certificate of an https source.').default(true),
  resolve_capabilities: param.ignored('A name that a package provides is always understood.'),
  report_reboot_exit_codes: param.ignored('Windows only.'),
};

export const upgradeParams = {
  ...changeParams,
  fromrepo,
  skip_verify,
  allow_downgrades: param.flag('apt: let pinned packages go back to older versions.').default(false),
  downloadonly: param.flag('Fetch the packages without installing them.').default(false).alias('download_only'),
  minimal: param.flag('dnf: upgrade only as far as the advisories ask.').default(false),
  security: param.flag('dnf: only the upgrades that have a security advisory.').default(false),
};
