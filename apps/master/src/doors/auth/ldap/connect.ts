import { readFile } from 'node:fs/promises';
import type { ConnectionOptions } from 'node:tls';
import type { MasterSettings } from '@brine/config';
import { unlessMissing, within } from '@brine/runtime';
import { noAnswerIn, systemAuthorities } from '@brine/runtime/http';
import { BrineError, messageOf } from '@brine/value';
import { Client, ResultCodeError } from 'ldapts';

const TIMEOUT_MS = 10_000;
/** Salt trusts what OpenLDAP's library does. */
const LDAP_CONF = ['/etc/ldap/ldap.conf', '/etc/openldap/ldap.conf'];

async function authorities(named: string): Promise<Buffer[]> {
  if (named) return [await readFile(named)];
  const found = [await systemAuthorities()];
  for (const path of LDAP_CONF) {
    const file = /^\s*TLS_CACERT\s+(.*\S)/im.exec((await unlessMissing(readFile(path, 'utf8'))) ?? '')?.[1];
    if (file) found.push(await unlessMissing(readFile(file)));
  }
  return found.filter((bundle) => bundle !== undefined);
}

async function open(url: string, settings: MasterSettings): Promise<Client> {
  const { protocol, hostname } = new URL(url);
  const tls = async (): Promise<ConnectionOptions> => ({
    // After StartTLS, Node would otherwise check the certificate against 'localhost'.
    host: hostname.replace(/^\[|\]$/g, ''),
    ca: await authorities(settings['auth.ldap.cacert']),
    rejectUnauthorized: !settings['auth.ldap.no_verify'],
  });
  const isSecure = protocol === 'ldaps:';
  const limits = { timeout: TIMEOUT_MS, connectTimeout: TIMEOUT_MS };
  const client = new Client({ url, ...limits, ...(isSecure && { tlsOptions: await tls() }) });
  const begin = async (): Promise<true> => {
    if (settings['auth.ldap.starttls'] && !isSecure) await client.startTLS(await tls());
    // The library connects on first use. Any answer shows that this server is up.
    else
      await client
        .bind('', '')
        .catch((error) => (error instanceof ResultCodeError ? undefined : Promise.reject(error)));
    return true;
  };
  try {
    if (await within(TIMEOUT_MS, begin())) return client;
    throw noAnswerIn(TIMEOUT_MS);
  } catch (error) {
    close(client);
    throw error;
  }
}

export const close = (client: Client): void => void client.unbind().catch(() => {});

/** To the first of the servers that answers. */
export async function connect(settings: MasterSettings): Promise<Client> {
  const host = settings['auth.ldap.server'].replace(/^[\da-f]*:[\da-f:]*$/i, '[$&]');
  const scheme = settings['auth.ldap.tls'] ? 'ldaps' : 'ldap';
  const urls = settings['auth.ldap.uri'].match(/[^\s,]+/g) ?? [`${scheme}://${host}:${settings['auth.ldap.port']}`];
  const failures: string[] = [];
  for (const url of urls) {
    try {
      return await open(url, settings);
    } catch (error) {
      failures.push(`${url}: ${messageOf(error)}`);
    }
  }
  throw new BrineError(failures.join('; '));
}
