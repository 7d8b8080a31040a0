import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { type ApiConfig, type ApiSettings, ConfigError } from '@brine/config';
import { apiCredentials } from '@brine/config/obstacles';
import { createLogger, type LogSink } from '@brine/runtime';
import { messageOf } from '@brine/value';
import { getRequestListener } from '@hono/node-server';
import { createApp } from './app.ts';

/** The time in which a request must have arrived. Its answer may take any time. */
const TIMEOUTS = { headersTimeout: 20_000, requestTimeout: 60_000 };

async function serverFor(api: ApiSettings, listener: RequestListener): Promise<Server> {
  const credentials = await apiCredentials(api);
  if (!credentials) return createServer(TIMEOUTS, listener);
  return createTlsServer({ ...TIMEOUTS, ...credentials, minVersion: 'TLSv1.2' }, listener);
}

/** Starts salt-api, and gives the call that stops it. */
export async function startApi(config: ApiConfig, sink: LogSink): Promise<() => Promise<void>> {
  const log = createLogger(sink);
  const { api, netapi_enable_clients, external_auth } = config.settings;
  const server = await serverFor(api, getRequestListener(createApp(config, log).fetch));
  await once(server.listen(api.port, api.host), 'listening').catch((cause) => {
    throw new ConfigError(`Cannot listen on the host and port of rest_cherrypy: ${messageOf(cause)}`, { cause });
  });
  if (api.disable_ssl) log.warning('disable_ssl is set, so passwords and tokens cross the network in clear');
  if (external_auth.size === 0) log.warning('external_auth is empty, so nobody can log in');
  if (netapi_enable_clients.length === 0) log.warning('netapi_enable_clients is empty, so nothing can be run');
  log.info(`salt-api is listening on port ${api.port}`);
  return async () => {
    server.close();
    server.closeAllConnections();
  };
}
