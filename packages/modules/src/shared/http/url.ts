import { ArgumentError, type Context } from '@brine/sdk';

/** A URL as it may be shown: without the credentials before its host. */
export function redactUrl(url: string): string {
  return url.replace(/^([a-z][a-z0-9+.-]*:\/\/)(?:[^/]*|[^/:]*:(?!\d*\/).*)@/is, '$1<redacted>@');
}

export const isHttpUrl = (url: string): boolean => /^https?:\/\//i.test(url);

/** A password in the URL becomes one of the job's secrets, since a state's name or a log line may repeat the URL. */
export function parseHttpUrl(context: Context, address: string): URL {
  if (!isHttpUrl(address) || !URL.canParse(address)) {
    throw new ArgumentError(`'${redactUrl(address)}' is not a valid http:// or https:// URL`);
  }
  const url = new URL(address);
  if (url.username) context.secrets.add(url.password || `${url.username}@`);
  return url;
}
