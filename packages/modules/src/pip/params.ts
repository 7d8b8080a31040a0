import { type Args, type Param, param } from '@brine/sdk';
import { isDict, str } from '@brine/value';
import { readEnvironment } from '../shared/commands/params.ts';
import { splitRequirements } from './requirement.ts';

const flag = (doc: string): Param<boolean> => param.flag(doc).default(false);
const text = (doc: string): Param<string | undefined> => param.text(doc).optional().unlessEmpty();
const list = (doc: string): Param<string[]> => param.commaList(doc).default([]).unlessEmpty();
/** To go on without one of these would install what was not asked for, or from elsewhere. */
export const goneFromPip = param.unsupported('pip no longer has this option');
const needless = param.ignored('Pip no longer has this option, and installs the same without it.');

export const pkgs = param
  .custom('list or comma-separated text', 'Requirements, such as `django>=4,<5`.', (value) => {
    if (!Array.isArray(value)) return splitRequirements(str(value));
    // `- django: ==4.2` is a mapping to YAML.
    return value.map((item) =>
      isDict(item)
        ? [...item]
            .flat()
            .map((part) => str(part ?? ''))
            .join('')
        : str(item),
    );
  })
  .optional()
  .unlessEmpty();
export const requirements = list('Requirements files: paths, or `salt://` addresses.');

export const place = {
  bin_env: text('A virtual environment, or a pip or python program. Default: pip3 on the PATH.').alias('pip_bin'),
  user: text('The account that runs pip.'),
  cwd: text('The folder to run pip in.'),
  env_vars: param.custom('mapping', 'Variables to add to the environment.', readEnvironment).optional(),
  use_vt: param.ignored("Pip's output is returned when it ends."),
};

export const transport = {
  log: text("A file for pip's own log."),
  proxy: text('A proxy, as `[user:password@]host:port`.'),
  timeout: param.number('The socket time-out, in seconds.').optional(),
};

export const saltenv = text('The environment that `salt://` means.');
const { bin_env, user, cwd, env_vars, use_vt } = place;

export const installParams = {
  pkgs,
  requirements,
  bin_env,
  use_wheel: param.ignored('Pip prefers wheels.'),
  no_use_wheel: flag('Build everything from source.'),
  ...transport,
  editable: list('Projects to install in editable mode.'),
  find_links: list('Folders or pages to find packages in.'),
  index_url: text('The package index.'),
  extra_index_url: list('More indexes.'),
  no_index: flag('Use no index.'),
  mirrors: goneFromPip,
  build: needless,
  target: text('Install into this folder.'),
  download: goneFromPip,
  download_cache: text('An older name for `cache_dir`.'),
  source: text('Where editable projects are checked out.'),
  upgrade: flag('Upgrade to the newest version allowed.'),
  force_reinstall: flag('Reinstall what is already right.'),
  ignore_installed: flag('Install over what is there.'),
  exists_action: param.choice(['s', 'i', 'w', 'b', 'a'], 'What to do when a path exists.').optional(),
  no_deps: flag('Leave out dependencies.'),
  no_install: goneFromPip,
  no_download: goneFromPip,
  global_options: param.texts('Global options for `setup.py`.').default([]),
  install_options: param.texts('Options for `setup.py install`.').default([]),
  user,
  cwd,
  pre_releases: flag('Allow pre-releases.'),
  cert: text('A bundle of certificate authorities.'),
  allow_all_external: needless,
  allow_external: needless,
  allow_unverified: needless,
  process_dependency_links: goneFromPip,
  saltenv,
  env_vars,
  use_vt,
  trusted_host: list('Hosts to trust without valid HTTPS.'),
  no_cache_dir: flag('Use no cache.'),
  extra_args: param
    .custom('list', 'More arguments for pip: words, or mappings from an option to its value.', (value) =>
      [value].flat().flatMap((item) => (isDict(item) ? [...item].flat() : [item]).map(str)),
    )
    .default([])
    .unlessEmpty(),
  cache_dir: text("Pip's cache."),
  no_binary: list('Packages to build from source, or `:all:`.'),
  disable_version_check: param.ignored('Pip never checks its own version.'),
};

export type PipRequest = Partial<Args<typeof installParams>>;
