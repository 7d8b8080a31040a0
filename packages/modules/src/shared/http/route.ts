import type { RequestOptions } from 'node:https';
import { systemAuthorities } from '@brine/runtime/http';
import { type Context, ExecutionError } from '@brine/sdk';
import { str, truthy, type Value } from '@brine/value';
import { readBytes } from '../fs/text.ts';

/** Paths of PEM files. */
export interface Tls {
  /** Default: the option `verify_ssl`, or true. */
  verify?: boolean | undefined;
  caBundle?: string | undefined;
  certificate?: string | undefined;
  key?: string | undefined;
}

type Route = Omit<RequestOptions, 'headers'> & { headers?: Record<string, string> };

/** Generated files switch an option off with '', 0 or False. */
const textOf = (value: Value | undefined): string | undefined => (truthy(value) ? str(value ?? null) : undefined);

async function readPem(path: string | undefined): Promise<Buffer | undefined> {
  const content = path === undefined ? undefined : await readBytes(path);
  if (path !== undefined && !content) throw new ExecutionError(`the certificate file ${path} does not exist`);
  return content;
}

/** `bundle`, else the option `ca_bundle`, else the machine's. */
export async function trustedAuthorities(context: Context, bundle: string | undefined): Promise<Buffer | undefined> {
  return (await readPem(bundle ?? textOf(context.options.ca_bundle))) ?? systemAuthorities();
}

async function tlsOptions(context: Context, tls: Tls): Promise<Route> {
  const ca = await trustedAuthorities(context, tls.caBundle);
  const rejectUnauthorized = tls.verify ?? context.options.verify_ssl !== false;
  return {
    ca,
    rejectUnauthorized,
    cert: await readPem(tls.certificate),
    key: await readPem(tls.key ?? tls.certificate),
  };
}

export const basicAuthorization = (user: string, password = ''): string =>
  `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;

/** How to reach a URL: directly or through the configured proxy, and whom to trust. */
export async function routeTo(context: Context, url: URL, tls: Tls = {}): Promise<Route> {
  const secure = url.protocol === 'https:' ? await tlsOptions(context, tls) : undefined;
  const { options } = context;
  const [host, port, user] = [options.proxy_host, options.proxy_port, options.proxy_username].map(textOf);
  const exempt = [options.no_proxy ?? []].flat().includes(url.hostname);
  if (!host || !port || exempt) return { ...secure, agent: false };
  const headers: Record<string, string> = user
    ? { 'proxy-authorization': basicAuthorization(user, textOf(options.proxy_password)) }
    : {};
  if (!secure)
    return {
      hostname: host,
      port,
      path: url.origin + url.pathname + url.search,
      headers: { ...headers, host: url.host },
      agent: false,
    };
  const { HttpsProxyAgent } = await import('https-proxy-agent');
  return { ...secure, agent: new HttpsProxyAgent(`http://${host}:${port}`, { headers }) };
}
