import { CircleAlert, Lock } from 'lucide-react';
import type { ReactNode } from 'react';
import { ApiError, type Reading, retryFailed } from '../lib/api.ts';

const ADVICE: Record<string, [title: string, advice: string]> = {
  denied: ['Your rules do not allow this', "Ask the master's administrator to add it to your rules."],
  away: ['The master does not answer', 'The console keeps trying, and carries on when it is back.'],
  unauthenticated: ['Your session has ended', 'Sign in again.'],
  'not-found': ['Not found', 'Check the address.'],
  'unknown-job': ['Not found', ''],
};

/** `retry` is for a failure to read, which it is safe to try again. */
export function Problem({ error, retry }: { error: Error; retry?: boolean }): ReactNode {
  const code = error instanceof ApiError ? error.code : '';
  const known = code === 'away' && !retry ? undefined : ADVICE[code];
  const [title, advice] = known ?? ['That did not work', ''];
  const Icon = code === 'denied' ? Lock : CircleAlert;
  return (
    <div className={`notice ${code === 'denied' || code === 'away' ? 'warn' : 'bad'}`} role="alert">
      <Icon />
      <div>
        <strong>{title}</strong>
        <p className="text">{error.message}</p>
        {advice && <p>{advice}</p>}
      </div>
      {retry && !known && (
        <button type="button" onClick={retryFailed}>
          Try again
        </button>
      )}
    </div>
  );
}

export const Loading = ({ what = 'Loading' }: { what?: string }): ReactNode => (
  <p className="loading" role="status">
    {what}…
  </p>
);

/** Shows that a view is loading, refused or failed, or else what `children` makes of it. */
export function Loaded<T>({ view, children }: { view: Reading<T>; children(data: T): ReactNode }): ReactNode {
  if (view.data === undefined) return view.error ? <Problem error={view.error} retry /> : <Loading />;
  return (
    <div className="stack" aria-busy={view.isOutdated}>
      {children(view.data)}
    </div>
  );
}
