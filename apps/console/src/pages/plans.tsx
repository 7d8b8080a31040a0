import type { PlanRow, Views } from '@brine/protocol/views';
import type { ReactNode } from 'react';
import { runner, useView } from '../lib/api.ts';
import { go, href, jobHref, useRoute } from '../lib/route.ts';
import { counted, figure } from '../lib/words.ts';
import { Badge, Empty, Head, Headings, Table, Time, type Tone } from '../parts/basics.tsx';
import { Action, Filter, Pager } from '../parts/controls.tsx';
import { Differences } from '../parts/data.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { NewPlan } from '../parts/new-plan.tsx';
import { RolloutFields } from '../parts/rollout-fields.tsx';

const STATUSES: Record<PlanRow['status'], [Tone, string]> = {
  planning: ['info', 'Planning'],
  empty: ['plain', 'Nothing to apply'],
  applied: ['good', 'Applied'],
  expired: ['plain', 'Expired'],
  unapproved: ['warn', 'Needs approval'],
  ready: ['info', 'Ready'],
};

const Status = ({ status }: PlanRow): ReactNode => <Badge tone={STATUSES[status][0]}>{STATUSES[status][1]}</Badge>;

function subjectOf({ sls, files, pillar }: PlanRow): string {
  const from = (what: string, source: PlanRow['files']): string =>
    source ? `, ${what} from ${source.ref ?? source.folders?.join(', ')}` : '';
  return `${sls.join(', ') || 'highstate'}${from('files', files)}${from('pillar', pillar)}`;
}

export const Plans = (): ReactNode => (
  <>
    <Head title="Plans" note="A plan saves what a change would do. Applying it does exactly that.">
      <NewPlan />
    </Head>
    <Loaded view={useView('plans', useRoute().params)}>
      {(page) =>
        page.total === 0 ? (
          <Empty title="No plans">Choose Make a plan, or run brine plan.</Empty>
        ) : (
          <>
            <Table label="plans" wraps>
              <Headings names={['Plan', 'Status', 'Target', 'Of', 'User', 'Made']} />
              <tbody>
                {page.rows.map((plan) => (
                  <tr key={plan.id}>
                    <td>
                      <a href={href('plans', {}, plan.id)}>{plan.id}</a>
                    </td>
                    <td>
                      <Status {...plan} />
                    </td>
                    <td className="clip">
                      <code>{plan.target}</code>
                    </td>
                    <td className="clip wide">{subjectOf(plan)}</td>
                    <td className="clip">{plan.user}</td>
                    <td className="muted">
                      <Time at={plan.created} />
                    </td>
                  </tr>
                ))}
              </tbody>
            </Table>
            <Pager page={page} />
          </>
        )
      }
    </Loaded>
  </>
);

function Actions({ id, status, summary, applied }: Views['plan']): ReactNode {
  const changing = counted(summary?.changing ?? 0, 'minion');
  const apply = async (rollout: object): Promise<void> =>
    go(jobHref((await runner<{ jid: string }>('plan.apply', { ...rollout, id })).jid));
  const discard = (): Promise<void> => runner('plan.discard', { id }).then(() => go(href('plans')));
  return (
    <>
      <Action label="Discard" title="Discard this plan?" look="danger" run={discard}>
        <p>It is deleted. No minion is touched.</p>
      </Action>
      {status === 'unapproved' && (
        <Action label="Approve" title="Approve this plan?" isMain run={() => runner('plan.approve', { id })}>
          <p>It can then be applied to {changing}. Its author cannot approve it.</p>
        </Action>
      )}
      {status === 'ready' && (
        <Action label="Apply" title={`Apply this plan to ${changing}?`} isMain run={apply}>
          <p>A minion that no longer matches the plan changes nothing. Without a batch or waves, all go at once.</p>
          <RolloutFields />
        </Action>
      )}
      {applied && (
        <a className="button primary" href={jobHref(applied.jid)}>
          Follow its job
        </a>
      )}
    </>
  );
}

function Summary(plan: Views['plan']): ReactNode {
  const { summary, approved, applied } = plan;
  const count = (name: string): number => summary?.[name] ?? 0;
  return (
    <div className="card">
      <div className="row">
        <Status {...plan} />
        {summary && (
          <span>
            <strong>
              {counted(count('changes'), 'change')} on {counted(count('changing'), 'minion')}
            </strong>
            ; {figure(count('unchanged'))} unchanged, {figure(count('failed'))} failing, {figure(count('unplanned'))}{' '}
            not planned
          </span>
        )}
      </div>
      <p className="muted">
        Made by {plan.user} <Time at={plan.created} />.
        {approved && (
          <>
            {' '}
            Approved by {approved.user} <Time at={approved.at} />.
          </>
        )}
        {applied ? (
          <>
            {' '}
            Applied by {applied.user} <Time at={applied.at} />.
          </>
        ) : (
          <>
            {' '}
            {plan.status === 'expired' ? 'It expired' : 'It expires'} <Time at={plan.expires} />.
          </>
        )}
      </p>
    </div>
  );
}

export function PlanPage({ id }: { id: string }): ReactNode {
  const { params } = useRoute();
  const view = useView('plan', { ...params, id });
  const note = view.data && (
    <>
      {subjectOf(view.data)} on <code>{view.data.target}</code>
    </>
  );
  return (
    <>
      <Head title={id} note={note}>
        {view.data && <Actions {...view.data} />}
      </Head>
      <Loaded view={view}>
        {(plan) => (
          <>
            <Summary {...plan} />
            {(params.q || plan.differences.total > 5) && (
              <Filter name="q" label="Search" placeholder="A state, a path or a minion" />
            )}
            {plan.differences.total === 0 &&
              plan.summary &&
              (params.q ? (
                <Empty title="Nothing fits">Change the search.</Empty>
              ) : (
                <Empty title="Nothing would change">These minions are already right.</Empty>
              ))}
            <Differences page={plan.differences} />
          </>
        )}
      </Loaded>
    </>
  );
}
