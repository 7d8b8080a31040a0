export interface SaltUrl {
  path: string;
  /** From `?saltenv=`. */
  environment: string | undefined;
}

/**
 * Gives `undefined` for anything but a `salt://` URL. Nothing in it is percent-decoded. A `?` starts a query, of which
 * only `saltenv` counts, unless a `|` at the start makes all but a closing `?saltenv=` a plain path.
 */
export function parseSaltUrl(url: string): SaltUrl | undefined {
  const [, bar, rest] = /^salt:\/\/\/*(\|*)\/*(.*)$/s.exec(url) ?? [];
  if (rest === undefined) return undefined;
  const [, path = '', query = ''] = (bar ? /^(.*?)(?:\?(saltenv=[^?]*))?$/s : /^([^?]*)\??(.*)$/s).exec(rest) ?? [];
  return { path, environment: /(?:^|[&?])saltenv=([^&?]+)/.exec(query)?.[1] };
}

/** The URL that `parseSaltUrl` reads as this path, whatever characters it has. */
export const saltUrl = (path: string, environment: string): string =>
  `salt://${/^\||\?/.test(path) ? '|' : ''}${path.startsWith('|') ? './' : ''}${path}?saltenv=${environment}`;
