import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type RequestListener, type Server } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { type ApiConfig, type ApiSettings, ConfigError } from '@brine/config';
import { createLogger, type LogSink } from '@brine/runtime';
import { messageOf } from '@brine/value';
import { getRequestListener } from '@hono/node-server';
import { createApp } from './app.ts';

/** The time in which a request must have arrived. Its answer may take any time. */
const TIMEOUTS = { headersTimeout: 20_000, requestTimeout: 60_000 };

function serverFor({ disable_ssl, ssl_crt, ssl_key, ssl_chain }: ApiSettings, listener: RequestListener): Server {
  if (disable_ssl) return createServer(TIMEOUTS, listener);
  if (!ssl_crt || !ssl_key) {
    throw new ConfigError(
      'rest_cherrypy needs ssl_crt and ssl_key. To send passwords in clear, set disable_ssl: True.',
    );
  }
  try {
    const cert = [ssl_crt, ssl_chain].flatMap((path) => (path ? readFileSync(path, 'utf8') : [])).join('\n');
    return createTlsServer({ ...TIMEOUTS, cert, key: readFileSync(ssl_key), minVersion: 'TLSv1.2' }, listener);
  } catch (cause) {
    throw new ConfigError(`Cannot use ssl_crt and ssl_key of rest_cherrypy: ${messageOf(cause)}`, { cause });
  }
}

/** Starts salt-api, and gives the call that stops it. */
export async function startApi(config: ApiConfig, sink: LogSink): Promise<() => Promise<void>> {
  const log = createLogger(sink);
  const { api, netapi_enable_clients, external_auth } = config.settings;
  const server = serverFor(api, getRequestListener(createApp(config, log).fetch));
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
