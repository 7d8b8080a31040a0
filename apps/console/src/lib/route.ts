// An address is `#/page/id?name=value`. The fragment works below any prefix, and reaches no server's log.
import { useSyncExternalStore } from 'react';
import { type Params, toQuery } from './api.ts';

export interface Route {
  page: string;
  id: string;
  params: Params;
}

export function href(page: string, params: Params = {}, id = ''): string {
  const query = toQuery(params);
  return `#/${page}${id && `/${encodeURIComponent(id)}`}${query && `?${query}`}`;
}

export const minionHref = (id: string): string => href('minions', {}, id);
export const jobHref = (jid: string): string => href('jobs', {}, jid);

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function parse(hash: string): Route {
  const [, page = '', id = '', query] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/.exec(hash) ?? [];
  return { page, id: decoded(id), params: Object.fromEntries(new URLSearchParams(query)) };
}

function subscribe(changed: () => void): () => void {
  addEventListener('hashchange', changed);
  return () => removeEventListener('hashchange', changed);
}

export const useRoute = (): Route => parse(useSyncExternalStore(subscribe, () => location.hash));

export function go(address: string): void {
  location.hash = address;
}

/** This page with other parameters. A change of any leads back to the first rows, unless it names others. */
export function changed(params: Params): string {
  const route = parse(location.hash);
  return href(route.page, { ...route.params, offset: undefined, before: undefined, ...params }, route.id);
}

/** For what is typed, which should not fill the browser's history. */
export const amend = (params: Params): void => location.replace(changed(params));
