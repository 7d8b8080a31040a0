import type { Job, Progress, ResultGroup, Rollout } from '@brine/protocol/views';
import { type ReactNode, useState } from 'react';
import { request, useView } from '../lib/api.ts';
import { useIsInSight, useStream } from '../lib/hooks.ts';
import { href, minionHref, useRoute } from '../lib/route.ts';
import { counted, figure } from '../lib/words.ts';
import { Badge, Card, Counts, Empty, Head, KINDS, MemberList, Time } from '../parts/basics.tsx';
import { Action, Filter, Pager } from '../parts/controls.tsx';
import { FieldList } from '../parts/data.tsx';
import { Loaded, Loading } from '../parts/loaded.tsx';
import { Result, STATUS_WORDS } from '../parts/result.tsx';

const OPEN_AT_FIRST = 4;
const STAGES = { running: 'Running', soaking: 'Soaking', undoing: 'Undoing', ended: 'Ended' };

/** A result may come long after its job has closed. */
const pace = ({ ungrouped, isOpen }: Job): number => (ungrouped > 0 ? 50 : isOpen ? 1000 : 15_000);

function Live({ jid }: { jid: string }): ReactNode {
  const [minions, setMinions] = useState<Progress['minions']>([]);
  const stream = useStream<Progress>(
    `jobs/${jid}/progress`,
    ({ tag, data }) => tag === 'progress' && setMinions(data.minions),
  );
  if (typeof stream !== 'string')
    return (
      <p className="notice warn" role="status">
        Live output is interrupted. The job goes on, and no result is lost.
      </p>
    );
  return (
    minions.length > 0 && (
      <Card title="Live">
        {minions.map(({ id, step, output }) => (
          <div key={id} className="state">
            <div className="row">
              <a href={minionHref(id)}>{id}</a>
              <code className="muted">{step}</code>
            </div>
            {output && <pre className="output">{output.split('\n').slice(-15).join('\n')}</pre>}
          </div>
        ))}
      </Card>
    )
  );
}

function RolloutCard({ job: { jid, mine, isOpen }, rollout }: { job: Job; rollout: Rollout }): ReactNode {
  const { stage, wave, waves, paused, halted, failures, undone } = rollout;
  const steer = (action: string) => () => request(`rollouts/${jid}/${action}`, {});
  const actions = mine && isOpen && !halted && (
    <div className="row">
      {paused ? (
        <Action key="resume" label="Resume" title="Resume the rollout?" isMain run={steer('resume')}>
          <p>The next minions get the job.</p>
        </Action>
      ) : (
        <Action key="pause" label="Pause" title="Pause the rollout?" run={steer('pause')}>
          <p>Further minions are held back. Those whose turn it is finish it.</p>
        </Action>
      )}
      <Action label="Abort" title="Abort the rollout?" look="danger" run={steer('abort')}>
        <p>No further minion gets the job. Those that have had it are not undone.</p>
      </Action>
    </div>
  );
  return (
    <Card title="Rollout" aside={actions}>
      <div className="row">
        {halted ? (
          <Badge tone="bad">Halted</Badge>
        ) : paused && stage !== 'ended' ? (
          <Badge tone="warn">Paused</Badge>
        ) : (
          <Badge tone={stage === 'ended' ? 'good' : 'info'}>{STAGES[stage]}</Badge>
        )}
        <span>
          Wave {wave} of {waves}
          {undone > 0 && `, ${counted(undone, 'minion')} undone`}
        </span>
      </div>
      {halted && <p className="text">{halted}</p>}
      <FieldList fields={failures.map(({ id, why }) => ({ name: id, text: why }))} />
    </Card>
  );
}

function Group({ jid, group, isFirst }: { jid: string; group: ResultGroup; isFirst: boolean }): ReactNode {
  const [isAsked, setAsked] = useState(false);
  const { kind, state, detail, retcode, count, ids } = group;
  const [id = ''] = ids;
  const words = STATUS_WORDS[state];
  return (
    <article className="card">
      <div className="card-head">
        <h2 className="row">
          <Badge tone={KINDS[kind][0]}>{words ?? (kind === 'ok' ? 'Succeeded' : 'Failed')}</Badge>
          {counted(count, 'minion')}
        </h2>
        {Boolean(retcode) && <span className="muted">Return code {retcode}</span>}
      </div>
      <MemberList {...group} />
      {detail && <p className="text">{detail}</p>}
      {!words &&
        (isFirst || isAsked ? (
          <Result jid={jid} id={id} />
        ) : (
          <button type="button" className="link" onClick={() => setAsked(true)}>
            Show the result
          </button>
        ))}
    </article>
  );
}

function Actions({ jid, isOpen, mine, repeatable, undoable, isDryRun }: Job): ReactNode {
  return (
    <>
      {isOpen && mine && (
        <Action label="Kill" title="Kill this job?" look="danger" run={() => request(`jobs/${jid}/kill`, {})}>
          <p>It ends on the minions that are running it, and the others are spared. What it has changed stays so.</p>
        </Action>
      )}
      {undoable && !isOpen && (
        <a className="button" href={href('run', { undo: jid })}>
          Undo…
        </a>
      )}
      {repeatable && (
        <a className="button" href={href('run', { again: jid })}>
          Run again…
        </a>
      )}
      {isDryRun && (
        <a className="button primary" href={href('run', { again: jid, without: 'test' })}>
          Run for real…
        </a>
      )}
    </>
  );
}

function Body({ job }: { job: Job }): ReactNode {
  const { jid, counts, groups, rollout, words, isOpen, ungrouped } = job;
  const total = counts.ok + counts.failed + counts.open + counts.missed;
  // A browser opens six connections to a server, so the streams of six tabs would stall every page.
  const isInSight = useIsInSight();
  return (
    <>
      <div className="card">
        <div className="card-head">
          <span role="status">
            <Counts counts={counts} />
          </span>
          <span className="muted">
            {isOpen ? `${figure(total - counts.open)} of ${figure(total)} done` : 'Finished'}
          </span>
        </div>
        <div className="meter" aria-hidden="true">
          {(['ok', 'failed', 'missed', 'open'] as const).map(
            (kind) =>
              counts[kind] > 0 && <span key={kind} className={KINDS[kind][0]} style={{ flexGrow: counts[kind] }} />,
          )}
        </div>
        {words && <code className="text">{`${job.fun} ${words}`}</code>}
      </div>
      {rollout && <RolloutCard job={job} rollout={rollout} />}
      {isOpen && isInSight && <Live jid={jid} />}
      {total > 8 && <Filter name="q" label="Find a minion" />}
      {ungrouped > 0 && <Loading what={`Grouping ${counted(ungrouped, 'more result')}`} />}
      {groups.total + ungrouped === 0 && <Empty title="No target fits">Change the search.</Empty>}
      {groups.rows.map((group, index) => (
        <Group key={group.key} jid={jid} group={group} isFirst={index < OPEN_AT_FIRST} />
      ))}
      <Pager page={groups} />
    </>
  );
}

export function JobPage({ id: jid }: { id: string }): ReactNode {
  const view = useView('job', { ...useRoute().params, jid }, pace);
  const job = view.data;
  const note = job && (
    <>
      On <code>{job.target}</code>, by {job.user}, <Time at={job.at} /> · {jid}
    </>
  );
  return (
    <>
      <Head title={job?.fun ?? 'Job'} note={note}>
        {job && <Actions {...job} />}
      </Head>
      <Loaded view={view}>{(data) => <Body job={data} />}</Loaded>
    </>
  );
}
