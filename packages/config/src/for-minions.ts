import { Dict } from '@brine/value';
import type { MasterConfig } from './master.ts';

/** The master's options that govern its minions' state runs. */
const STATE_OPTIONS = [
  'default_top',
  'env_order',
  'failhard',
  'jinja_env',
  'jinja_lstrip_blocks',
  'jinja_sls_env',
  'jinja_trim_blocks',
  'master_tops_first',
  'nodegroups',
  'not_secret_keys',
  'renderer',
  'secret_keys',
  'state_auto_order',
  'state_events',
  'state_top',
  'state_top_saltenv',
  'top_file_merging_strategy',
];

/** Never a default: one that a later release renames or changes would override what older minions rely on. */
export function optionsForMinions({ opts, settings, explicit }: MasterConfig): Dict {
  const options = new Dict(
    STATE_OPTIONS.filter((name) => explicit.has(name)).map((name) => [name, opts.get(name) ?? null]),
  );
  // Each of these costs a request, which a minion makes only if told to.
  if (settings.fileserver_backend.includes('gitfs') && settings.gitfs_remotes.length > 0) options.set('__gitfs', true);
  if (settings.master_tops.size > 0) options.set('__master_tops', true);
  return options;
}
