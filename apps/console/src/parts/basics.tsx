import type { JobCounts, Members, MinionRow } from '@brine/protocol/views';
import { type ReactNode, useEffect, useState } from 'react';
import { minionHref } from '../lib/route.ts';
import { figure, fromNow } from '../lib/words.ts';

const MEMBERS_AT_FIRST = 8;

export type Tone = 'good' | 'warn' | 'bad' | 'info' | 'plain';

export const Badge = ({ tone, children }: { tone: Tone; children: ReactNode }): ReactNode => (
  <span className={`badge ${tone}`}>{children}</span>
);

export function Time({ at }: { at: number | string }): ReactNode {
  const date = new Date(at);
  return (
    <time dateTime={date.toISOString()} title={date.toLocaleString()}>
      {fromNow(date.getTime())}
    </time>
  );
}

interface HeadProps {
  title: string;
  note?: ReactNode;
  /** The page's actions. */
  children?: ReactNode;
}

export function Head({ title, note, children }: HeadProps): ReactNode {
  useEffect(() => {
    document.title = `${title} · Brine`;
  }, [title]);
  return (
    <div className="head">
      <div>
        <h1>{title}</h1>
        {note && <p className="muted">{note}</p>}
      </div>
      <div className="row">{children}</div>
    </div>
  );
}

export const Card = ({
  title,
  aside,
  children,
}: {
  title: string;
  aside?: ReactNode;
  children: ReactNode;
}): ReactNode => (
  <section className="card">
    <div className="card-head">
      <h2>{title}</h2>
      {aside}
    </div>
    {children}
  </section>
);

export const Empty = ({ title, children }: { title: string; children?: ReactNode }): ReactNode => (
  <div className="empty">
    <strong>{title}</strong>
    <p>{children}</p>
  </div>
);

interface TableProps {
  label: string;
  /** On a narrow screen each row's cells wrap. It is for cells that need no heading. */
  wraps?: boolean;
  children: ReactNode;
}

/** It scrolls sideways on a narrow screen, which a keyboard must be able to do too. */
export const Table = ({ label, wraps, children }: TableProps): ReactNode => (
  // biome-ignore lint/a11y/noNoninteractiveTabindex: see above
  <section className="table" aria-label={`Table of ${label}`} tabIndex={0}>
    <table className={wraps ? 'wraps' : undefined}>{children}</table>
  </section>
);

export const Headings = ({ names }: { names: string[] }): ReactNode => (
  <thead>
    <tr>
      {names.map((name) => (
        <th key={name}>{name}</th>
      ))}
    </tr>
  </thead>
);

export const Presence = ({ online, lastSeen }: MinionRow): ReactNode => (
  <span className={`dot ${online ? 'good' : 'plain'}`}>
    {online ? 'Online' : 'Offline'}
    {!online && (
      <span className="muted">
        {lastSeen ? (
          <>
            , seen <Time at={lastSeen} />
          </>
        ) : (
          ', never seen'
        )}
      </span>
    )}
  </span>
);

export const VERDICTS = {
  failed: ['bad', 'Failed'],
  drifted: ['warn', 'Drifted'],
  unchecked: ['plain', 'Not checked'],
  clean: ['good', 'Clean'],
} as const;

export const VerdictBadge = ({ verdict }: MinionRow): ReactNode => (
  <Badge tone={VERDICTS[verdict][0]}>{VERDICTS[verdict][1]}</Badge>
);

export const KINDS = {
  failed: ['bad', 'failed'],
  open: ['info', 'under way'],
  missed: ['plain', 'not reached'],
  ok: ['good', 'succeeded'],
} as const;

export const Counts = ({ counts }: { counts: JobCounts }): ReactNode => (
  <span className="row tight">
    {Object.entries(KINDS).map(([kind, [tone, word]]) => {
      const count = counts[kind as keyof JobCounts];
      return (
        count > 0 && (
          <Badge key={kind} tone={tone}>
            {figure(count)} {word}
          </Badge>
        )
      );
    })}
  </span>
);

export function MemberList({ count, ids }: Members): ReactNode {
  const [isWhole, setWhole] = useState(false);
  const shown = isWhole ? ids : ids.slice(0, MEMBERS_AT_FIRST);
  const more = `and ${figure(count - shown.length)} more`;
  return (
    <div className="members">
      {shown.map((id) => (
        <a key={id} href={minionHref(id)}>
          {id}
        </a>
      ))}
      {shown.length < ids.length ? (
        <button type="button" className="link" onClick={() => setWhole(true)}>
          {more}
        </button>
      ) : (
        count > shown.length && <span className="muted">{more}</span>
      )}
    </div>
  );
}
