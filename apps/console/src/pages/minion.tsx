import type { Place, TargetResult, TopEntry, Views } from '@brine/protocol/views';
import { type ReactNode, useState } from 'react';
import { once, queries, startJob, useReading, useView } from '../lib/api.ts';
import { href, jobHref, useRoute } from '../lib/route.ts';
import { targetOf } from '../lib/targets.ts';
import { Badge, Card, Empty, Head, Headings, Presence, Table, Time, VerdictBadge } from '../parts/basics.tsx';
import { Action, Check, Choices, Filter, Input, Older } from '../parts/controls.tsx';
import { CutNote, FieldList } from '../parts/data.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { Result, StateList } from '../parts/result.tsx';

type Minion = Views['minion'];

const only = (id: string): object => ({ tgt: [id], tgt_type: 'list' });
const placeOf = ({ file, line }: Place): string => `${file ?? ''}${line ? `:${line}` : ''}`;

function Highstate({ id, highstate }: Minion): ReactNode {
  if (!highstate)
    return <Empty title="The history has no highstate of it">Choose Highstate above, and do a dry run.</Empty>;
  const link = (
    <a href={jobHref(highstate.jid)}>
      Its job, <Time at={highstate.at} />
    </a>
  );
  return (
    <Card title="Last highstate" aside={link}>
      <Result jid={highstate.jid} id={id} />
    </Card>
  );
}

function Timeline({ id }: Minion): ReactNode {
  const { before } = useRoute().params;
  return (
    <Loaded view={useView('timeline', { id, before, limit: '10' }, once)}>
      {({ rows, next }) => (
        <>
          {rows.length === 0 && (
            <Empty title={next ? 'No changes in the latest runs' : 'No changes in the history'}>
              {next ? 'Choose Older to look further back.' : 'State runs that change something or fail appear here.'}
            </Empty>
          )}
          {rows.map(({ jid, at, user, fun, states }) => (
            <Card
              key={jid}
              title={`${new Date(at).toLocaleString()} · ${user}`}
              aside={<a href={jobHref(jid)}>{fun}</a>}
            >
              <StateList states={states} />
            </Card>
          ))}
          <Older next={next} />
        </>
      )}
    </Loaded>
  );
}

function Stored({ id, what }: { id: string; what: 'grains' | 'pillar' }): ReactNode {
  const wanted = useRoute().params.q?.toLowerCase() ?? '';
  return (
    <Loaded view={useView(what, { id }, once)}>
      {({ fields, cut }) => {
        if (fields.length === 0)
          return (
            <Empty title={`The master has no ${what} of it`}>It keeps what a minion has once that has connected.</Empty>
          );
        const found = fields
          .filter(({ name, text }) => `${name} ${text}`.toLowerCase().includes(wanted))
          .sort((a, b) => a.name.localeCompare(b.name));
        return (
          <div className="card">
            <Filter name="q" label="Search" hint="This is what the master last saw. Secrets are masked." />
            {found.length > 0 ? <FieldList fields={found} /> : <Empty title="Nothing fits">Change the search.</Empty>}
            <CutNote cut={cut} />
          </div>
        );
      }}
    </Loaded>
  );
}

function TopTable({ of, entries }: { of: string; entries: TopEntry[] }): ReactNode {
  return (
    <>
      <h2>Top entries for {of}</h2>
      {entries.length === 0 ? (
        <Empty title="There are none">No top file was found, or it has no targets.</Empty>
      ) : (
        <Table label={`top entries for ${of}`}>
          <Headings names={['Match', 'Target', 'Gives', 'Environment', 'Written in']} />
          <tbody>
            {entries.map((entry) => (
              <tr key={`${entry.saltenv} ${entry.target} ${placeOf(entry)}`}>
                <td>{entry.matched ? <Badge tone="good">Matches</Badge> : <Badge tone="plain">No match</Badge>}</td>
                <td>
                  <code>{entry.target}</code>
                </td>
                <td className="text">{entry.sls.join(', ')}</td>
                <td>{entry.saltenv}</td>
                <td className="muted">{placeOf(entry)}</td>
              </tr>
            ))}
          </tbody>
        </Table>
      )}
    </>
  );
}

const Why = ({ id }: Minion): ReactNode => (
  <Loaded view={useView('why', { id }, once)}>
    {({ states, pillar, keys, findings }) => (
      <>
        {findings.map(({ message }) => (
          <p key={message} className="notice warn text">
            {message}
          </p>
        ))}
        <TopTable of="states" entries={states} />
        <TopTable of="pillar" entries={pillar} />
        {keys.length > 0 && (
          <Card title="Where each pillar key is set">
            <FieldList fields={keys.map(({ key, setBy }) => ({ name: key, text: setBy.map(placeOf).join('\n') }))} />
          </Card>
        )}
      </>
    )}
  </Loaded>
);

interface AskedProps {
  minion: Minion;
  fun: string;
  kwarg?: object;
  children(result: TargetResult): ReactNode;
}

/** For what only the minion keeps. The question is a job. */
function Asked({ minion: { id, online }, fun, kwarg, children }: AskedProps): ReactNode {
  const job = useReading(['asked', id, fun, online], async () => online && startJob({ ...only(id), fun, kwarg }));
  if (!online) return <Empty title="The minion is offline">It keeps this itself, so look again when it is back.</Empty>;
  return (
    <Loaded view={job}>
      {(jid) =>
        jid && (
          <Result jid={jid} id={id}>
            {(result) => (result.retcode === 0 ? children(result) : undefined)}
          </Result>
        )
      }
    </Loaded>
  );
}

const isBare = ({ fields }: TargetResult): boolean =>
  fields.length === 1 && /^(None|\{\})$/.test(fields[0]?.text ?? '');

const Schedule = (minion: Minion): ReactNode => (
  <Card title="Schedule">
    <Asked minion={minion} fun="schedule.list" kwarg={{ return_yaml: false }}>
      {(result) =>
        isBare(result) ? (
          <Empty title="Nothing is scheduled">Add an entry with schedule.add, or in its pillar.</Empty>
        ) : undefined
      }
    </Asked>
  </Card>
);

function Lock(minion: Minion): ReactNode {
  const [change, setChange] = useState<string>();
  const { id } = minion;
  async function send(fun: string, kwarg: object): Promise<void> {
    setChange(await startJob({ ...only(id), fun, kwarg }));
    queries.removeQueries({ queryKey: ['asked'] });
  }
  const force = <Check name="force" label="Even if another user holds the lock" />;
  const actions = minion.online && (
    <div className="row">
      <Action
        label="Lock"
        title={`Lock ${id}?`}
        run={({ reason, force, hours }) =>
          send('state.lock', { reason, force, seconds: hours && Math.ceil(Number(hours) * 3600) })
        }
      >
        <Input name="reason" label="Reason" hint="Whoever tries a state run is told this." required />
        <Input
          name="hours"
          label="Hours"
          type="number"
          min="0.01"
          step="any"
          hint="Leave it empty to lock until it is unlocked."
        />
        {force}
      </Action>
      <Action label="Unlock" title={`Unlock ${id}?`} run={(fields) => send('state.unlock', fields)}>
        <p>State runs can then change it again.</p>
        {force}
      </Action>
    </div>
  );
  // A lock has several fields, and anything else is a refusal or means that there is none.
  const show = ({ retcode, fields }: TargetResult): ReactNode =>
    retcode === 0 && fields.length === 1 ? (
      <Empty title="Not locked">A lock keeps state runs off this minion.</Empty>
    ) : undefined;
  return (
    <Card title="Lock" aside={actions}>
      {change ? (
        <Result jid={change} id={id}>
          {show}
        </Result>
      ) : (
        <Asked minion={minion} fun="state.locked">
          {show}
        </Asked>
      )}
    </Card>
  );
}

const TABS: Record<string, [label: string, Tab: (minion: Minion) => ReactNode]> = {
  '': ['Highstate', Highstate],
  changes: ['Changes', Timeline],
  grains: ['Grains', ({ id }) => <Stored id={id} what="grains" />],
  pillar: ['Pillar', ({ id }) => <Stored id={id} what="pillar" />],
  top: ['Top files', Why],
  schedule: ['Schedule', Schedule],
  lock: ['Lock', Lock],
};

export function MinionPage({ id }: { id: string }): ReactNode {
  const view = useView('minion', { id });
  const { tab = '' } = useRoute().params;
  const Tab = Object.entries(TABS).find(([name]) => name === tab)?.[1][1] ?? Highstate;
  const target = targetOf([id]);
  const note = view.data && (
    <span className="row">
      <Presence {...view.data} />
      <VerdictBadge {...view.data} />
      {view.data.address}
    </span>
  );
  return (
    <>
      <Head title={id} note={note}>
        <a className="button" href={href('jobs', { minion: id })}>
          Its jobs
        </a>
        <a className="button" href={href('run', { ...target, fun: 'state.apply' })}>
          Highstate…
        </a>
        <a className="button primary" href={href('run', target)}>
          Run…
        </a>
      </Head>
      <Loaded view={view}>
        {(minion) => (
          <>
            <Choices
              label="About this minion"
              look="tabs"
              name="tab"
              choices={Object.fromEntries(Object.entries(TABS).map(([name, [label]]) => [name, label]))}
            />
            <Tab {...minion} />
          </>
        )}
      </Loaded>
    </>
  );
}
