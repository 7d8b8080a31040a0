import { Dict, dict } from '@brine/value';
import {
  anything,
  either,
  flag,
  integer,
  listOf,
  mapping,
  mappingOf,
  type Option,
  oneOf,
  option,
  optional,
  orNone,
  path,
  regex,
  text,
  textLike,
  unlisted,
} from '../kinds.ts';

const roots = mappingOf(listOf(path));
const names = listOf(text);
const hashType = oneOf(['md5', 'sha1', 'sha224', 'sha256', 'sha384', 'sha512']);

export const FILE_OPTIONS = {
  file_roots: option(roots, dict({ base: ['/srv/salt', '/srv/spm/salt'] }), 'The folders of each environment.'),
  file_ignore_glob: option(names, [], 'Paths in the roots that are not served.'),
  file_ignore_regex: option(
    listOf(regex),
    [],
    'Paths in the roots that are not served, as regular expressions found anywhere in the path.',
  ),
  fileserver_followsymlinks: option(flag, true, 'Whether links to folders are followed when listing.'),
  fileserver_ignoresymlinks: option(flag, false, 'Whether links are left out of listings.'),
  hash_type: option(hashType, 'sha256', 'The hash that functions use when none is named.'),
};

const furtherFolders = (what: string): Option<string[]> =>
  unlisted(option(listOf(path), [], `Folders with further ${what}, which are not synced.`));

export const EXTENSION_OPTIONS = {
  extension_modules: optional(path, 'The folder that extensions are synced to. Default: `extmods` in `cachedir`.'),
  autoload_dynamic_modules: unlisted(option(flag, true, 'Whether state runs sync extensions.')),
  clean_dynamic_modules: unlisted(option(flag, true, 'Whether a sync removes what the tree no longer has.')),
  extmod_whitelist: optional(mappingOf(names), 'By kind, the only modules that are synced.'),
  extmod_blacklist: optional(mappingOf(names), 'By kind, modules that are not synced.'),
  salt_python: optional(path, "A Python that can import Salt. What Brine and the tree lack runs from Salt's library."),
  features: optional(mapping, "Salt's feature flags, for the modules that run from its library."),
  module_dirs: furtherFolders('execution modules'),
  states_dirs: furtherFolders('state modules'),
  grains_dirs: furtherFolders('grains'),
  runner_dirs: furtherFolders('runners'),
  returner_dirs: furtherFolders('returners'),
  utils_dirs: furtherFolders('Python files for extensions to import'),
};

export const PILLAR_OPTIONS = {
  pillar_roots: option(roots, dict({ base: ['/srv/pillar', '/srv/spm/pillar'] }), 'The folders of each pillarenv.'),
  pillarenv: option(orNone(text), null, 'The one environment to take pillar from. Otherwise all are merged.'),
  pillarenv_from_saltenv: option(flag, false, "Whether a run's saltenv is its pillarenv too."),
  pillar_opts: option(flag, false, "Whether pillar holds the master's options, under `master`."),
  pillar_source_merging_strategy: option(
    oneOf(['smart', 'recurse', 'aggregate', 'overwrite', 'list', 'none']),
    'smart',
    'How pillar files are merged.',
  ),
  pillar_merge_lists: option(flag, false, 'Whether lists are joined when pillar files are merged.'),
  pillar_includes_override_sls: option(flag, false, 'Whether an included file wins over the one that includes it.'),
  pillar_safe_render_error: unlisted(option(flag, true, 'Whether the details of a failure stay on the master.')),
  pillar_raise_on_missing: unlisted(option(flag, false, 'Whether `pillar.get` fails for a missing key.')),
  ext_pillar: unlisted(option(listOf(mapping), [], 'Further sources of pillar, in order.')),
  ext_pillar_first: unlisted(option(flag, false, 'Whether those are read before `pillar_roots`.')),
  exclude_ext_pillar: unlisted(option(names, [], 'Kinds of `ext_pillar` to skip.')),
  on_demand_ext_pillar: unlisted(option(names, [], 'Kinds of `ext_pillar` that `pillar.ext` may ask for.')),
  decrypt_pillar: option(listOf(either(text, mapping)), [], 'Pillar keys whose values are decrypted.'),
  decrypt_pillar_delimiter: option(
    textLike('text', /./),
    ':',
    'What separates the parts of a key in `decrypt_pillar`.',
  ),
  decrypt_pillar_default: option(text, 'gpg', 'The renderer that decrypts them.'),
  decrypt_pillar_renderers: option(names, ['gpg'], 'The renderers that `decrypt_pillar` may use.'),
  secret_keys: unlisted(option(names, [], 'Globs for further keys that hold secrets, such as `dsn` or `app:license`.')),
  not_secret_keys: unlisted(option(names, [], 'Globs for keys that hold no secret, whatever they are called.')),
  gpg_keydir: optional(path, "GnuPG's home for the gpg renderer. Otherwise `gpgkeys` beside the configuration."),
};

export const TEMPLATE_OPTIONS = {
  renderer: option(text, 'jinja|yaml', 'The pipeline for files without a `#!` line.'),
  jinja_env: unlisted(option(mapping, new Dict(), "Jinja's settings for templates other than SLS files.")),
  jinja_sls_env: unlisted(option(mapping, new Dict(), "Jinja's settings for SLS files.")),
  jinja_trim_blocks: unlisted(
    option(flag, false, 'The older form of `trim_blocks` in `jinja_env` and `jinja_sls_env`.'),
  ),
  jinja_lstrip_blocks: unlisted(
    option(flag, false, 'The older form of `lstrip_blocks` in `jinja_env` and `jinja_sls_env`.'),
  ),
  allow_undefined: unlisted(option(flag, false, 'Whether an undefined name renders as nothing instead of failing.')),
};

export const STATE_OPTIONS = {
  saltenv: option(orNone(text), null, 'The one environment that states come from.'),
  environment: optional(text, 'The older name of `saltenv`.'),
  state_top: option(path, 'top.sls', 'The name of the top file.'),
  state_top_saltenv: option(orNone(text), null, 'The one environment whose top file is read.'),
  top_file_merging_strategy: option(oneOf(['merge', 'same', 'merge_all']), 'merge', 'How top files are combined.'),
  env_order: option(names, [], 'The order in which environments are read.'),
  default_top: option(
    text,
    'base',
    'With the merging strategy `same`, the environment whose top file serves one that has none.',
  ),
  nodegroups: unlisted(option(mappingOf(either(text, listOf(text))), new Dict(), 'Named targets.')),
  state_auto_order: option(flag, true, 'Whether states run in the order in which they are written.'),
  failhard: option(flag, false, 'Whether a failed state ends the run.'),
  test: option(flag, false, 'Whether state runs are dry runs unless `test=False` is given.'),
  state_queue: option(either(integer(0), flag), false, 'Whether a run waits for another, or how many may wait.'),
  state_max_parallel: option(integer(0), 0, 'How many `parallel` states run at once. 0 is no limit.'),
  backup_mode: option(oneOf(['', 'minion', 'master', 'both'], { false: '' }), '', 'Where replaced files are kept.'),
  providers: option(mappingOf(anything), new Dict(), 'The provider of a module such as `pkg`, in place of a guess.'),
};
