import { memo, type ReactNode, useEffect, useRef, useState } from 'react';
import { toQuery } from '../lib/api.ts';
import { type StreamEvent, useStream } from '../lib/hooks.ts';
import { jobHref, useRoute } from '../lib/route.ts';
import { Badge, Empty, Head } from '../parts/basics.tsx';
import { Filter } from '../parts/controls.tsx';
import { Problem } from '../parts/loaded.tsx';

const KEPT = 200;
/** A fleet fires events faster than a page can be drawn. */
const DRAW_MS = 250;

interface Heard extends StreamEvent<Record<string, unknown>> {
  number: number;
  at: number;
}

const Row = memo(function Row({ tag, data, at }: Heard): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const jid = /^salt\/job\/(\d{20})\//.exec(tag)?.[1];
  const gist = ['fun', 'act', 'id', 'user', 'count']
    .map((name) => data[name])
    .filter((value) => /string|number/.test(typeof value));
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <span className="muted">{new Date(at).toLocaleTimeString([], { hour12: false })}</span> <code>{tag}</code>{' '}
        <span className="muted">{gist.join(' · ')}</span>
      </summary>
      {isOpen && <pre className="output">{JSON.stringify(data, null, 2)}</pre>}
      {isOpen && jid && <a href={jobHref(jid)}>Open the job</a>}
    </details>
  );
});

function Feed({ pattern, isPaused }: { pattern: string; isPaused: boolean }): ReactNode {
  const heard = useRef<Heard[]>([]);
  const [shown, setShown] = useState<Heard[]>([]);
  const stream = useStream<Heard['data']>(`events?${toQuery({ tag: pattern })}`, (event) => {
    const number = (heard.current[0]?.number ?? 0) + 1;
    heard.current = [{ ...event, number, at: Date.now() }, ...heard.current.slice(0, KEPT - 1)];
  });
  useEffect(() => {
    const timer = isPaused ? undefined : setInterval(() => setShown(heard.current), DRAW_MS);
    return () => clearInterval(timer);
  }, [isPaused]);
  if (typeof stream !== 'string' && stream.code !== 'away') return <Problem error={stream} />;
  return (
    <div className="card events">
      <div className="row" role="status">
        {stream === 'live' ? (
          <Badge tone={isPaused ? 'warn' : 'good'}>{isPaused ? 'Paused' : 'Live'}</Badge>
        ) : (
          <Badge tone="warn">Connecting</Badge>
        )}
        <span className="muted">
          {typeof stream === 'string'
            ? `The latest ${KEPT} are kept.`
            : 'The stream has ended, and events are missed until it is back.'}
        </span>
      </div>
      {shown.length === 0 && (
        <Empty title="No events yet">They appear as they are fired, as far as your rules let you see them.</Empty>
      )}
      {shown.map((event) => (
        <Row key={event.number} {...event} />
      ))}
    </div>
  );
}

export function Events(): ReactNode {
  const { tag = '' } = useRoute().params;
  const [isPaused, setPaused] = useState(false);
  const pattern = /[*?[]/.test(tag) ? tag : `*${tag}*`;
  return (
    <>
      <Head title="Events" note="The master's event bus, from now on. Secrets are masked.">
        <button type="button" onClick={() => setPaused(!isPaused)}>
          {isPaused ? 'Resume' : 'Pause'}
        </button>
      </Head>
      <Filter
        name="tag"
        label="Tag"
        className="mono"
        placeholder="Part of a tag, or a glob such as salt/job/*/ret/web*"
      />
      <Feed key={pattern} pattern={pattern} isPaused={isPaused} />
    </>
  );
}
