import type { Views } from '@brine/protocol/views';
import { keepPreviousData, QueryClient, useQuery } from '@tanstack/react-query';

const REFRESH_MS = 5000;
const RETRY_MS = 2000;
/** A longer query goes in a body. */
const MAX_ADDRESS = 4000;

export type Params = Record<string, string | undefined>;

export class ApiError extends Error {
  /** The refusal's code, or `away` if the master or salt-api does not answer. */
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

// The master may be on this machine, so whether the browser has a network says nothing.
export const queries = new QueryClient({ defaultOptions: { queries: { networkMode: 'always', retry: false } } });

export const toQuery = (params: Params): string =>
  new URLSearchParams(Object.entries(params).filter((pair): pair is [string, string] => Boolean(pair[1]))).toString();

/** The API's root is the folder above the console's, whatever prefix it has. */
export const addressOf = (path: string): URL => new URL(`../${path}`, location.href);

export async function refusalOf(response: Response): Promise<ApiError> {
  const said: { return?: string } = await response.json().catch(() => ({}));
  const isAway = [502, 503, 504].includes(response.status);
  const code = isAway ? 'away' : (response.headers.get('X-Refusal') ?? 'failed');
  return new ApiError(code, said.return ?? `salt-api answered ${response.status}`);
}

/** A POST if there is a body. The session is a cookie that scripts cannot read. */
export async function request<T>(path: string, body?: object, signal?: AbortSignal): Promise<T> {
  const headers = { Accept: 'application/json', ...(body && { 'Content-Type': 'application/json' }) };
  const sent = { method: body ? 'POST' : 'GET', headers, body: body && JSON.stringify(body), signal };
  const lost = (): never => {
    throw new ApiError('away', signal?.aborted ? 'No answer came in time.' : "The console's server does not answer.");
  };
  const response = await fetch(addressOf(path), sent).catch(lost);
  if (!response.ok) throw await refusalOf(response);
  return response.json().catch(lost);
}

export function readView<Name extends keyof Views>(
  name: Name,
  params: Params,
  signal?: AbortSignal,
): Promise<Views[Name]> {
  const query = toQuery(params);
  if (query.length > MAX_ADDRESS) return request(`views/${name}`, params, signal);
  return request(`views/${name}?${query}`, undefined, signal);
}

/** Neither is there while it loads. While the master is away, both may be: the data is then the last that came. */
export interface Reading<T> {
  data?: T | undefined;
  error?: ApiError | undefined;
  /** It is of the question before this one. */
  isOutdated?: boolean;
}

/** `every` gives the milliseconds until it is read again, or false for never. */
export function useReading<T>(
  key: unknown[],
  read: (signal: AbortSignal) => Promise<T>,
  every: (data: T) => number | false = () => false,
): Reading<T> {
  const { data, isPlaceholderData } = useQuery({
    queryKey: key,
    // A failure is kept as an answer, so that it stays on the page while the next try is under way.
    queryFn: ({ signal }): Promise<Reading<T>> =>
      read(signal).then(
        (data) => ({ data }),
        (error: ApiError) => ({
          error,
          data: error.code === 'away' ? queries.getQueryData<Reading<T>>(key)?.data : undefined,
        }),
      ),
    placeholderData: keepPreviousData,
    refetchOnWindowFocus: ({ state }) => state.data?.data !== undefined && every(state.data.data) !== false,
    refetchInterval({ state: { data: last } }) {
      if (last?.error) return last.error.code === 'away' && RETRY_MS;
      return last?.data !== undefined && every(last.data);
    },
  });
  return { ...data, isOutdated: isPlaceholderData };
}

export const useView = <Name extends keyof Views>(
  name: Name,
  params: Params = {},
  every: (data: Views[Name]) => number | false = () => REFRESH_MS,
): Reading<Views[Name]> => useReading(['view', name, params], (signal) => readView(name, params, signal), every);

export const once = (): false => false;

export const refresh = (): Promise<void> => queries.invalidateQueries({ queryKey: ['view'] });

export const retryFailed = (): Promise<void> =>
  queries.invalidateQueries({ predicate: ({ state }) => (state.data as Reading<unknown>)?.error !== undefined });

async function command<T>(chunk: object): Promise<T> {
  return (await request<{ return: [T] }>('', chunk)).return[0];
}

export const runner = <T>(fun: string, kwarg: object): Promise<T> => command({ client: 'runner', fun, kwarg });

export const wheel = async <T>(fun: string, kwarg: object): Promise<T> =>
  (await command<{ data: { return: T } }>({ client: 'wheel', fun, kwarg })).data.return;

/** Takes the fields of the `local_async` client, and gives the jid. */
export async function startJob(fields: object): Promise<string> {
  const { jid } = await command<{ jid?: string }>({ client: 'local_async', ...fields }).catch((error: ApiError) => {
    if (error.code !== 'away') throw error;
    throw new ApiError('away', `${error.message} See under Jobs whether it took the job before you try again.`);
  });
  if (!jid) throw new ApiError('no-match', 'No minion matches the target, so nothing was run.');
  return jid;
}
