import { useEffect, useRef, useState, useSyncExternalStore } from 'react';
import { ApiError, addressOf, refresh, refusalOf } from './api.ts';

const TYPING_MS = 200;
const RECONNECT_MS = 1500;

/** `value`, once it has stopped changing. */
export function useSettled<T>(value: T): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), TYPING_MS);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

function watchVisibility(changed: () => void): () => void {
  document.addEventListener('visibilitychange', changed);
  return () => document.removeEventListener('visibilitychange', changed);
}

export const useIsInSight = (): boolean => useSyncExternalStore(watchVisibility, () => !document.hidden);

interface Attempt {
  isBusy: boolean;
  error: Error | undefined;
  /** Tells whether it succeeded. */
  attempt(work: () => Promise<unknown>): Promise<boolean>;
  reset(): void;
}

/** For something that the user does. The views are read again after it. */
export function useAttempt(): Attempt {
  const [isBusy, setBusy] = useState(false);
  const [error, setError] = useState<Error>();
  async function attempt(work: () => Promise<unknown>): Promise<boolean> {
    setBusy(true);
    setError(undefined);
    try {
      await work();
      return true;
    } catch (error) {
      setError(error as Error);
      return false;
    } finally {
      setBusy(false);
      void refresh();
    }
  }
  return { isBusy, error, attempt, reset: () => setError(undefined) };
}

export interface StreamEvent<Data> {
  tag: string;
  data: Data;
}

/** Listens to server-sent events, and connects again whenever the stream ends. */
export function useStream<Data>(
  path: string,
  onEvent: (event: StreamEvent<Data>) => void,
): 'connecting' | 'live' | ApiError {
  const [state, setState] = useState<'connecting' | 'live' | ApiError>('connecting');
  const listener = useRef(onEvent);
  listener.current = onEvent;
  useEffect(() => {
    const ended = new AbortController();
    let source: EventSource | undefined;
    let timer: number | undefined;
    // An EventSource does not say why it was refused.
    async function whyNot(): Promise<ApiError> {
      const response = await fetch(addressOf(path), { signal: ended.signal }).catch(() => undefined);
      if (response && !response.ok) return refusalOf(response);
      await response?.body?.cancel();
      return new ApiError('away', 'The stream has ended.');
    }
    function connect(): void {
      source = new EventSource(addressOf(path));
      source.onopen = () => setState('live');
      source.onmessage = ({ data }) => listener.current(JSON.parse(data));
      source.onerror = async () => {
        source?.close();
        const error = await whyNot();
        if (ended.signal.aborted) return;
        setState(error);
        if (error.code === 'away') timer = setTimeout(connect, RECONNECT_MS);
      };
    }
    connect();
    return () => {
      ended.abort();
      clearTimeout(timer);
      source?.close();
    };
  }, [path]);
  return state;
}
