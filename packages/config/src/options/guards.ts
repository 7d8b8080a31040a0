import { reject } from '../errors.ts';
import { flag, listOf, mappingOf, type Option, option, optional, text, unlisted } from '../kinds.ts';

const names = (doc: string): Option<string[]> => unlisted(option(listOf(text), [], doc));

/** What keeps code from running, on a minion or in the master's own renders and runs. */
export const GUARD_OPTIONS = {
  disable_modules: names("Execution modules that cannot be called, by their names or by those of Salt's files."),
  whitelist_modules: names('The only execution modules that can be called.'),
  disable_states: names("State modules that cannot be used, by their names or by those of Salt's files."),
  disable_returners: names('Returners that get no result.'),
  disable_pillars: names('Kinds of `ext_pillar` that are not read.'),
  disable_renders: names('Renderers that cannot be used, to decrypt either.'),
  renderer_blacklist: names('Renderers that a pipeline may not name.'),
  renderer_whitelist: names('The only renderers that a pipeline may name.'),
  cmd_blacklist_glob: names('Globs for the commands that a job may not bring to `cmd`.'),
  cmd_whitelist_glob: names('Globs for the only commands that a job may bring to `cmd`.'),
  lock_saltenv: unlisted(option(flag, false, 'Whether a state run is refused any other environment than `saltenv`.')),
  global_state_conditions: optional(
    mappingOf(listOf(text)),
    'By state module, function or `*`, compound targets of which the minion must match one for such a state to run.',
  ),
  disable_grains: names(
    "Files of grains that are left out: the tree's own, or `core`, `disks`, `extra` and `minion_process`.",
  ),
  grains_blacklist: names('Grains that are left out: names, globs or regular expressions.'),
};

const blacklist = mappingOf(listOf(text));

export const MASTER_GUARD_OPTIONS = {
  disable_runners: names('Runner modules that cannot be called.'),
  publisher_acl_blacklist: optional(
    {
      expects: 'a mapping with `users` and `modules`, each a list',
      read(value) {
        const lists = blacklist.read(value);
        // A slip in either name would leave open what was meant to be closed.
        for (const name of lists.keys()) if (name !== 'users' && name !== 'modules') reject(name, 'users or modules');
        return lists;
      },
    },
    'The users who may start no job, and the functions that nobody may: names, globs or regular expressions.',
  ),
  sudo_acl: unlisted(option(flag, false, 'Whether `publisher_acl` also limits the jobs of those who use sudo.')),
};
