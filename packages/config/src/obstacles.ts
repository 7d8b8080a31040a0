// What stops a part of the master as it starts, though each option is sound by itself. `brine check` asks the same.
import { readFileSync } from 'node:fs';
import { messageOf, truthy } from '@brine/value';
import type { ApiSettings } from './api.ts';
import { ConfigError } from './errors.ts';
import type { MasterConfig } from './master.ts';

export interface Obstacle {
  option: string;
  message: string;
}

/** Why a master with this configuration cannot serve Salt's minions. */
export function stockMinionObstacles({ opts, settings }: MasterConfig): Obstacle[] {
  const obstacles: Obstacle[] = [];
  if (truthy(opts.get('require_minion_sign_messages') ?? null) && settings.minimum_auth_version < 3) {
    obstacles.push({
      option: 'require_minion_sign_messages',
      message:
        'Brine does not check the signatures that require_minion_sign_messages asks for. Set minimum_auth_version: 3, ' +
        'under which every request proves its sender, or remove the option.',
    });
  }
  return obstacles;
}

/** The certificate and key of salt-api, or `undefined` for plain HTTP. Throws ConfigError. */
export async function apiCredentials(api: ApiSettings): Promise<{ cert: string; key: Buffer } | undefined> {
  const { disable_ssl, ssl_crt, ssl_key, ssl_chain } = api;
  if (disable_ssl) return undefined;
  if (!ssl_crt || !ssl_key) {
    throw new ConfigError(
      'rest_cherrypy needs ssl_crt and ssl_key. To send passwords in clear, set disable_ssl: True.',
    );
  }
  const { createSecureContext } = await import('node:tls');
  try {
    const cert = [ssl_crt, ssl_chain].flatMap((path) => (path ? readFileSync(path, 'utf8') : [])).join('\n');
    const credentials = { cert, key: readFileSync(ssl_key) };
    createSecureContext(credentials);
    return credentials;
  } catch (cause) {
    throw new ConfigError(`Cannot use ssl_crt and ssl_key of rest_cherrypy: ${messageOf(cause)}`, { cause });
  }
}
