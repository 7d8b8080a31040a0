import type { Views } from '@brine/protocol/views';
import { ChevronRight } from 'lucide-react';
import type { ReactNode } from 'react';
import { useView } from '../lib/api.ts';
import { href, jobHref } from '../lib/route.ts';
import { counted, figure } from '../lib/words.ts';
import { Badge, Card, Empty, Head, Time, type Tone } from '../parts/basics.tsx';
import { JobTable } from '../parts/job-table.tsx';
import { Loaded } from '../parts/loaded.tsx';

const HOUR_MS = 3_600_000;
const CHART_MS = 30_000;
const TILES = [
  ['online', 'good', 'Online', 'connected now'],
  ['offline', 'plain', 'Offline', 'not connected'],
  ['failed', 'bad', 'Failed', 'in their last highstate'],
  ['drifted', 'warn', 'Drifted', 'in their last dry run'],
] as const;

const hourOf = (at: number): string =>
  new Date(at).toLocaleTimeString([], { hour: '2-digit', minute: '2-digit', hour12: false });

function Chart({ hours, since }: Views['activity']): ReactNode {
  const most = Math.max(...hours.map(({ jobs }) => jobs));
  const sum = (what: 'jobs' | 'failed'): number => hours.reduce((total, hour) => total + hour[what], 0);
  if (most === 0) return <Empty title="No job has run in the last day">Start one under Run.</Empty>;
  const first = new Date(hours[0]?.at ?? 0).toISOString();
  return (
    <>
      <div className="row">
        <a className="dot info" href={href('jobs', { since: first })}>
          {counted(sum('jobs'), 'job')}
        </a>
        <a className="dot bad" href={href('jobs', { since: first, status: 'failed' })}>
          {figure(sum('failed'))} with a failure
        </a>
        <span className="muted push">Up to {figure(most)} an hour</span>
      </div>
      <div className="chart">
        {hours.map(({ at, jobs, failed }) => {
          const label = `${hourOf(at)}: ${counted(jobs, 'job')}, ${figure(failed)} with a failure`;
          const span = { since: new Date(at).toISOString(), until: new Date(at + HOUR_MS - 1).toISOString() };
          if (jobs === 0) return <span key={at} />;
          return (
            <a key={at} href={href('jobs', span)} title={label} aria-label={label}>
              {jobs > failed && <span className="info" style={{ height: `${(100 * (jobs - failed)) / most}%` }} />}
              {failed > 0 && <span className="bad" style={{ height: `${(100 * failed) / most}%` }} />}
            </a>
          );
        })}
      </div>
      <div className="axis" aria-hidden="true">
        {hours.map(({ at }, index) => index % 6 === 0 && <span key={at}>{hourOf(at)}</span>)}
      </div>
      {since && (
        <p className="muted">
          Only the jobs since <Time at={since} /> are counted, as each has to be checked against your rules.
        </p>
      )}
    </>
  );
}

/** It is asked for once the rest is there, as it takes the master longest. */
const Activity = (): ReactNode => (
  <Loaded view={useView('activity', {}, () => CHART_MS)}>{(data) => <Chart {...data} />}</Loaded>
);

function Needs({ keys, plans, rollouts }: Views['overview']): ReactNode {
  const needs: [to: string, tone: Tone, kind: string, text: string][] = [];
  for (const { jid, fun, why, isHalted } of rollouts)
    needs.push([jobHref(jid), isHalted ? 'bad' : 'warn', isHalted ? 'Halted' : 'Paused', `${fun}: ${why}`]);
  for (const [status, tone, kind, text] of [
    ['pending', 'warn', 'Keys', `${counted(keys?.pending ?? 0, 'key')} to accept or reject`],
    ['denied', 'bad', 'Keys', `${counted(keys?.denied ?? 0, 'key')} claimed an id that is taken`],
    ['unapproved', 'warn', 'Grains', `${counted(keys?.unapproved ?? 0, 'minion')} with grains to approve`],
  ] as const) {
    if (keys?.[status]) needs.push([href('keys', { status }), tone, kind, text]);
  }
  for (const { id, status, target, user } of plans.slice(0, 5))
    needs.push([
      href('plans', {}, id),
      'info',
      'Plan',
      `${target}, by ${user}, to ${status === 'ready' ? 'apply' : 'approve'}`,
    ]);
  if (plans.length > 5) needs.push([href('plans'), 'info', 'Plans', `${plans.length - 5} more`]);
  if (needs.length === 0)
    return (
      <Empty title="Nothing is waiting">Keys, grains and plans to approve, and halted rollouts, appear here.</Empty>
    );
  return (
    <ul className="needs">
      {needs.map(([to, tone, kind, text]) => (
        <li key={to}>
          <a href={to}>
            <Badge tone={tone}>{kind}</Badge>
            <span>{text}</span>
            <ChevronRight />
          </a>
        </li>
      ))}
    </ul>
  );
}

export function Overview(): ReactNode {
  const view = useView('overview');
  const jobs = useView('jobs', { limit: '6' });
  const minions = view.data?.minions;
  const note = minions && (
    <>
      <a href={href('minions')}>{counted(minions.all, 'minion')}</a>:{' '}
      <a href={href('minions', { status: 'clean' })}>{figure(minions.clean)} clean</a> and{' '}
      <a href={href('minions', { status: 'unchecked' })}>{figure(minions.unchecked)} not checked</a>
    </>
  );
  return (
    <>
      <Head title="Overview" note={note} />
      <Loaded view={view}>
        {(overview) => (
          <>
            <div className="tiles">
              {TILES.map(([status, tone, title, text]) => (
                <a key={status} className="card tile" href={href('minions', { status })}>
                  <span className={`dot ${tone}`}>{title}</span>
                  <strong>{figure(overview.minions[status])}</strong>
                  <span className="muted">{text}</span>
                </a>
              ))}
            </div>
            <div className="split">
              <Card title="Jobs in the last day">
                <Activity />
              </Card>
              <Card title="Needs a person">
                <Needs {...overview} />
              </Card>
            </div>
            <div className="card-head">
              <h2>Latest jobs</h2>
              <a href={href('jobs')}>All jobs</a>
            </div>
            <Loaded view={jobs}>
              {({ rows }) =>
                rows.length > 0 ? <JobTable rows={rows} /> : <Empty title="No jobs yet">Start one under Run.</Empty>
              }
            </Loaded>
          </>
        )}
      </Loaded>
    </>
  );
}
