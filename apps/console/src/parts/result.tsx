import type { StateRow, TargetResult } from '@brine/protocol/views';
import { type ReactNode, useState } from 'react';
import { useView } from '../lib/api.ts';
import { counted, duration, figure } from '../lib/words.ts';
import { Badge, type Tone } from './basics.tsx';
import { CutNote, FieldList } from './data.tsx';
import { Loaded, Loading } from './loaded.tsx';

const POLL_MS = 500;
const STATES_AT_FIRST = 100;
const UNDER_WAY = ['queued', 'delivered', 'running'];

export const STATUS_WORDS: Record<string, string> = {
  queued: 'Waiting for its turn',
  delivered: 'Sent, and not yet confirmed',
  running: 'Running',
  offline: 'The minion was not connected',
  lost: 'The minion gave no result',
  expired: 'The job ended before its turn',
};

function endingOf({ result, changes }: StateRow): [Tone, string] {
  if (result === false) return ['bad', 'Failed'];
  if (result === null) return ['warn', 'Would change'];
  return changes.length > 0 ? ['info', 'Changed'] : ['good', 'Right'];
}

/** Failures come first. */
export function StateList({ states }: { states: StateRow[] }): ReactNode {
  const [shown, setShown] = useState(STATES_AT_FIRST);
  const sorted = states.toSorted((a, b) => Number(b.result === false) - Number(a.result === false));
  return (
    <>
      {sorted.slice(0, shown).map((state) => (
        <div className="state" key={`${state.fun} ${state.id} ${state.name}`}>
          <div className="row">
            <Badge tone={endingOf(state)[0]}>{endingOf(state)[1]}</Badge>
            <code>
              {state.fun} {state.id}
            </code>
            {state.name !== state.id && <code className="muted">{state.name}</code>}
          </div>
          {(state.result === false || state.changes.length === 0) && <p className="text">{state.comment}</p>}
          <FieldList fields={state.changes} />
        </div>
      ))}
      {states.length > shown && (
        <button type="button" className="link" onClick={() => setShown(shown * 5)}>
          Show more of the {counted(states.length, 'state')}
        </button>
      )}
    </>
  );
}

function Waterfall({ states, total }: { states: StateRow[]; total: number }): ReactNode {
  const share = (ms: number): string => `${(100 * ms) / (total || 1)}%`;
  return (
    <ol className="waterfall" aria-label="The time of each state">
      {states.map((state) => (
        <li key={`${state.fun} ${state.id} ${state.name}`} title={`${state.sls}: ${state.comment}`}>
          <code>
            {state.id} <span className="muted">{state.fun}</span>
          </code>
          <span className="track">
            <span
              className={endingOf(state)[0]}
              role="img"
              aria-label={endingOf(state)[1]}
              style={{ left: share(state.start), width: share(state.duration) }}
            />
          </span>
          <span className="muted">{duration(state.duration)}</span>
        </li>
      ))}
    </ol>
  );
}

function StateRun({ states }: { states: StateRow[] }): ReactNode {
  const [showsTime, setShowsTime] = useState(false);
  const notable = states.filter((state) => endingOf(state)[0] !== 'good');
  const total = Math.max(...states.map((state) => state.start + state.duration));
  return (
    <>
      <StateList states={notable} />
      <details onToggle={({ currentTarget }) => setShowsTime(currentTarget.open)}>
        <summary>
          Time of {counted(states.length, 'state')}: {duration(total)}
          <span className="muted"> · {figure(states.length - notable.length)} already right</span>
        </summary>
        {showsTime && <Waterfall states={states} total={total} />}
      </details>
    </>
  );
}

interface ResultProps {
  jid: string;
  id: string;
  /** Shows a result that has come, in the place of the usual way. */
  children?: ((result: TargetResult) => ReactNode) | undefined;
}

/** One minion's result of a job, once it has come. */
export function Result({ jid, id, children }: ResultProps): ReactNode {
  const view = useView('result', { jid, id }, ({ state }) => UNDER_WAY.includes(state) && POLL_MS);
  return (
    <Loaded view={view}>
      {(result) => {
        const words = STATUS_WORDS[result.state];
        if (UNDER_WAY.includes(result.state)) return <Loading what={words ?? ''} />;
        if (words) return <p className="text">{`${words}. ${result.detail ?? ''}`}</p>;
        return (
          <>
            {children?.(result) ??
              (result.states ? <StateRun states={result.states} /> : <FieldList fields={result.fields} />)}
            <CutNote cut={result.cut} />
          </>
        );
      }}
    </Loaded>
  );
}
