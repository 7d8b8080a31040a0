import type { KeyRow, Views } from '@brine/protocol/views';
import { type ReactNode, useRef, useState } from 'react';
import { once, useView, wheel } from '../lib/api.ts';
import { minionHref, useRoute } from '../lib/route.ts';
import { figure } from '../lib/words.ts';
import { Badge, Card, Empty, Head, Headings, Table } from '../parts/basics.tsx';
import { Action, Choices, Filter, Input, Pager } from '../parts/controls.tsx';
import { Loaded } from '../parts/loaded.tsx';

const STATES = {
  pending: ['warn', 'Pending', 'minions_pre'],
  accepted: ['good', 'Accepted', 'minions'],
  rejected: ['plain', 'Rejected', 'minions_rejected'],
  denied: ['bad', 'Denied', 'minions_denied'],
} as const;

function KeyAction({
  row,
  action,
  children,
}: {
  row: KeyRow;
  action: 'Accept' | 'Reject' | 'Delete';
  children: string;
}): ReactNode {
  const { id, state, fingerprint } = row;
  const include = action === 'Delete' || state === 'pending' ? {} : { [`include_${state}`]: true };
  // With the fingerprint, it acts on the very key that is shown.
  const kwarg = { match: { [STATES[state][2]]: [id] }, finger: fingerprint || undefined, ...include };
  return (
    <Action
      label={action}
      title={`${action} the key of ${id}?`}
      look={action === 'Accept' ? 'primary' : 'danger'}
      run={() => wheel(`key.${action.toLowerCase()}_dict`, kwarg)}
    >
      <p>{children}</p>
      {fingerprint && <pre className="output">{fingerprint}</pre>}
    </Action>
  );
}

function GrainChanges({ id, onShown }: { id: string; onShown(digest: string): void }): ReactNode {
  return (
    <Loaded view={useView('changed-grains', { id }, once)}>
      {({ digest, rows }) => (
        <div ref={() => onShown(digest)}>
          <Table label="changed grains">
            <Headings names={['Grain', 'Approved', 'Claimed now']} />
            <tbody>
              {rows.map((row) => (
                <tr key={row.name}>
                  <td className="text">{row.name}</td>
                  <td className="text">{row.old ?? <span className="muted">none</span>}</td>
                  <td className="text">{row.new ?? <span className="muted">none</span>}</td>
                </tr>
              ))}
            </tbody>
          </Table>
        </div>
      )}
    </Loaded>
  );
}

function ApproveGrains({ id }: { id: string }): ReactNode {
  const digest = useRef('');
  return (
    <Action
      label="Review grains"
      verb="Approve"
      title={`Approve the grains of ${id}?`}
      run={() => wheel('key.approve_grains', { id, digest: digest.current })}
    >
      <p>These changes would give it further secrets, so its pillar is withheld until they are approved.</p>
      <GrainChanges
        id={id}
        onShown={(shown) => {
          digest.current = shown;
        }}
      />
    </Action>
  );
}

function Row({ row }: { row: KeyRow }): ReactNode {
  const { id, state, fingerprint, unapproved } = row;
  return (
    <tr>
      <td className="clip wide">{state === 'accepted' ? <a href={minionHref(id)}>{id}</a> : id}</td>
      <td>
        {unapproved ? (
          <Badge tone="warn">Grains changed</Badge>
        ) : (
          <Badge tone={STATES[state][0]}>{STATES[state][1]}</Badge>
        )}
      </td>
      <td className="clip wide" title={fingerprint}>
        <code className="muted">{fingerprint || 'not allowed'}</code>
      </td>
      <td>
        <div className="row tight end">
          {unapproved && <ApproveGrains id={id} />}
          {state !== 'accepted' && (
            <KeyAction row={row} action="Accept">
              {state === 'denied'
                ? 'Another machine has this id. Accepting this key puts this machine in its place, with its secrets.'
                : "The machine then gets this id's pillar. Compare this with 'salt-call --local key.finger' there."}
            </KeyAction>
          )}
          {state === 'pending' && (
            <KeyAction row={row} action="Reject">
              The machine is turned away for as long as this key is kept.
            </KeyAction>
          )}
          <KeyAction row={row} action="Delete">
            {state === 'accepted'
              ? 'The minion is cut off at once, and its grains and pillar are forgotten.'
              : 'The machine may then ask again.'}
          </KeyAction>
        </div>
      </td>
    </tr>
  );
}

function choicesOf(counts: Views['keys']['counts'] | undefined): Record<string, string> {
  const labels = {
    pending: 'Pending',
    unapproved: 'Grains changed',
    denied: 'Denied',
    rejected: 'Rejected',
    accepted: 'Accepted',
  };
  const entries = Object.entries(labels).map(([status, label]) => [
    status,
    counts ? `${label} ${figure(counts[status as keyof typeof labels])}` : label,
  ]);
  return { '': 'All', ...Object.fromEntries(entries) };
}

export function Keys(): ReactNode {
  const { params } = useRoute();
  const view = useView('keys', params);
  const [line, setLine] = useState<string>();
  const invite = async ({ hours, address }: Record<string, string>): Promise<void> =>
    setLine(await wheel('key.invite', { seconds: Math.ceil(Number(hours) * 3600), address }));
  const note = view.data?.master && (
    <>
      The master's fingerprint is <code>{view.data.master}</code>
    </>
  );
  return (
    <>
      <Head title="Keys" note={note}>
        <Action label="Invite a minion" verb="Invite" title="Invite a minion" isMain run={invite}>
          <p>This gives a line that joins one new machine, whose key is then accepted without a question.</p>
          <Input
            name="hours"
            label="Hours that it is valid"
            type="number"
            min="0.01"
            step="any"
            defaultValue="1"
            required
          />
          <Input name="address" label="The master's address" hint="Leave it empty for its interface or host name." />
        </Action>
      </Head>
      {line && (
        <Card title="Run this on the new minion, and then start salt-minion">
          <pre className="output whole">{line}</pre>
          <p className="muted">It works once, and is not shown again.</p>
        </Card>
      )}
      <Filter name="q" label="Search" placeholder="An id" />
      <Choices label="State" name="status" choices={choicesOf(view.data?.counts)} />
      <Loaded view={view}>
        {(page) =>
          page.total === 0 ? (
            <Empty title="No such keys">A minion's key appears here as pending when it first connects.</Empty>
          ) : (
            <>
              <Table label="keys" wraps>
                <Headings names={['Minion', 'State', 'Fingerprint', 'Actions']} />
                <tbody>
                  {page.rows.map((row) => (
                    <Row key={`${row.state} ${row.id} ${row.fingerprint}`} row={row} />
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
}
