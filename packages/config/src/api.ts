import { type Dict, dict, str } from '@brine/value';
import { BadValue, ConfigError } from './errors.ts';
import type { SettingsOf } from './kinds.ts';
import { type Config, type ConfigRequest, underRoot } from './load.ts';
import { loadMasterConfig, type MasterSettings } from './master.ts';
import { REST_OPTIONS } from './options/api.ts';

export type ApiSettings = SettingsOf<typeof REST_OPTIONS>;
export type ApiConfig = Config<MasterSettings & { api: ApiSettings }>;

function readRestOptions(section: Dict): ApiSettings {
  const entries = Object.entries(REST_OPTIONS).map(([name, option]) => {
    const value = section.get(name) ?? null;
    try {
      return [name, value === null ? option.default : option.read(value)];
    } catch (cause) {
      throw cause instanceof BadValue ? new ConfigError(`rest_cherrypy: ${name} ${cause.message}`, { cause }) : cause;
    }
  });
  return Object.fromEntries(entries) as ApiSettings;
}

/** The master's configuration, with salt-api's own log and pidfile. Throws ConfigError. */
export async function loadApiConfig(request: ConfigRequest): Promise<ApiConfig> {
  const config = await loadMasterConfig(request);
  const { rest_cherrypy, root_dir, api_logfile, api_pidfile, log_file, log_level_logfile } = config.settings;
  if (!rest_cherrypy) throw new ConfigError("The master's configuration has no rest_cherrypy section to serve");
  const unused = Array.from(rest_cherrypy.keys(), str).filter((name) => !Object.hasOwn(REST_OPTIONS, name));
  const settings = {
    ...config.settings,
    api: readRestOptions(rest_cherrypy),
    // The log is the record of who asked for what, so by default it has every request.
    log_level_logfile: log_level_logfile ?? (config.explicit.has('log_level') ? null : ('info' as const)),
    pidfile: underRoot(root_dir, api_pidfile),
    log_file: request.overrides?.has('log_file') ? log_file : underRoot(root_dir, api_logfile),
  };
  const notices = unused.length > 0 ? [`These settings of rest_cherrypy have no effect: ${unused.join(', ')}`] : [];
  return { ...config, settings, notices };
}

/** For `brine console`, which needs no set-up and takes none from `rest_cherrypy`. It writes to salt-api's log. */
export async function loadOperatorApiConfig(request: ConfigRequest, root_prefix: string): Promise<ApiConfig> {
  const config = await loadMasterConfig(request);
  const settings = {
    ...config.settings,
    api: readRestOptions(dict({ root_prefix })),
    netapi_enable_clients: ['local_async', 'runner', 'wheel'],
    log_level_logfile: 'info' as const,
    log_file: underRoot(config.settings.root_dir, config.settings.api_logfile),
  };
  return { ...config, settings };
}
