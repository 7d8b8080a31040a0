import { hostname } from 'node:os';
import { type Config, type ConfigRequest, draftConfig, type Settings, sharedOptions, underRoot } from './load.ts';
import { API_OPTIONS } from './options/api.ts';
import { AUTOMATION_OPTIONS } from './options/automation.ts';
import { EXPORT_OPTIONS } from './options/export.ts';
import { MASTER_GUARD_OPTIONS } from './options/guards.ts';
import { LDAP_OPTIONS } from './options/ldap.ts';
import { ACCESS_OPTIONS, JOB_OPTIONS, LISTENER_OPTIONS } from './options/master.ts';
import { SALT_MINION_OPTIONS } from './options/salt-minions.ts';
import { SSH_OPTIONS } from './options/ssh.ts';
import { STORE_OPTIONS } from './options/store.ts';

export const MASTER_OPTIONS = {
  ...LISTENER_OPTIONS,
  ...SALT_MINION_OPTIONS,
  ...ACCESS_OPTIONS,
  ...MASTER_GUARD_OPTIONS,
  ...API_OPTIONS,
  ...LDAP_OPTIONS,
  ...JOB_OPTIONS,
  ...EXPORT_OPTIONS,
  ...AUTOMATION_OPTIONS,
  ...STORE_OPTIONS,
  ...SSH_OPTIONS,
  ...sharedOptions('master'),
};

/** Redis holds everything in memory, and etcd stops at 2 GiB, old revisions included. */
const SHARED_HISTORY_BYTES = 512 * 2 ** 20;

/** Results reach whoever waits for them through the store, so even without a job cache they stay for a moment. */
const UNCACHED_JOB_SECONDS = 60;

export type MasterSettings = Settings<typeof MASTER_OPTIONS>;
export type MasterConfig = Config<MasterSettings>;

/** Throws ConfigError. */
export async function loadMasterConfig(request: ConfigRequest): Promise<MasterConfig> {
  const { values, explicit, finish } = draftConfig('master', MASTER_OPTIONS, request);
  values.autosign_file &&= underRoot(values.root_dir, values.autosign_file);
  values.autoreject_file &&= underRoot(values.root_dir, values.autoreject_file);
  values.autosign_grains_dir &&= underRoot(values.root_dir, values.autosign_grains_dir);
  if (!explicit.has('keep_jobs_seconds')) values.keep_jobs_seconds = values.keep_jobs * 3600;
  if (!values.job_cache)
    values.keep_jobs_seconds = Math.min(values.keep_jobs_seconds || Infinity, UNCACHED_JOB_SECONDS);
  if (values.cache !== 'sqlite' && !explicit.has('job_cache_max_bytes'))
    values.job_cache_max_bytes = SHARED_HISTORY_BYTES;
  const config = finish();
  if (!explicit.has('id')) config.opts.set('id', `${hostname()}_master`);
  config.opts.set('file_client', 'local').set('timeout', values.timeout);
  return config;
}
