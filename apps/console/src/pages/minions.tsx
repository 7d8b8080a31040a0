import type { Views } from '@brine/protocol/views';
import { ArrowDown, ArrowUp, X } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { type Params, readView, useView } from '../lib/api.ts';
import { useAttempt } from '../lib/hooks.ts';
import { changed, go, href, jobHref, minionHref, useRoute } from '../lib/route.ts';
import { targetOf } from '../lib/targets.ts';
import { counted, figure } from '../lib/words.ts';
import { Empty, Head, Presence, Table, Time, VerdictBadge } from '../parts/basics.tsx';
import { Choices, Filter, Labelled, Pager } from '../parts/controls.tsx';
import { Loaded, Problem } from '../parts/loaded.tsx';

const STATUSES = {
  '': 'All',
  online: 'Online',
  offline: 'Offline',
  failed: 'Failed',
  drifted: 'Drifted',
  clean: 'Clean',
  unchecked: 'Not checked',
};

/** A lone comma stands for no columns, as an empty parameter gives the usual ones. */
const withColumns = (columns: string[], more: Params = {}): string =>
  changed({ columns: columns.join() || ',', ...more });

function Sortable({ by, label, children }: { by: string; label: string; children?: ReactNode }): ReactNode {
  const { sort = 'id', order } = useRoute().params;
  const isAscending = sort === by && order !== 'desc';
  return (
    <th aria-sort={sort === by ? (isAscending ? 'ascending' : 'descending') : undefined}>
      <a href={changed({ sort: by, order: isAscending ? 'desc' : undefined })}>
        {label}
        {sort === by && (isAscending ? <ArrowUp /> : <ArrowDown />)}
      </a>
      {children}
    </th>
  );
}

interface Selection {
  selected: ReadonlySet<string>;
  select(ids: string[], isOn: boolean): void;
}

function MinionTable({ rows, columns, selected, select }: Views['minions'] & Selection): ReactNode {
  const ids = rows.map(({ id }) => id);
  const box = (label: string, some: string[]): ReactNode => (
    <input
      type="checkbox"
      aria-label={label}
      checked={some.every((id) => selected.has(id))}
      onChange={({ target }) => select(some, target.checked)}
    />
  );
  return (
    <Table label="minions">
      <thead>
        <tr>
          <td className="box">{box('Select this page', ids)}</td>
          <Sortable by="id" label="Minion" />
          <Sortable by="presence" label="Presence" />
          <Sortable by="verdict" label="Highstate" />
          <Sortable by="checked" label="Checked" />
          {columns.map((name) => (
            <Sortable key={name} by={`grain:${name}`} label={name}>
              <a href={withColumns(columns.filter((other) => other !== name))} aria-label={`Remove the column ${name}`}>
                <X />
              </a>
            </Sortable>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={row.id}>
            <td className="box">{box(`Select ${row.id}`, [row.id])}</td>
            <td className="clip wide">
              <a href={minionHref(row.id)}>{row.id}</a>
            </td>
            <td>
              <Presence {...row} />
            </td>
            <td>
              <VerdictBadge {...row} />
            </td>
            <td>
              {row.highstate && (
                <a className="muted" href={jobHref(row.highstate.jid)}>
                  <Time at={row.highstate.at} />
                </a>
              )}
            </td>
            {columns.map((name, index) => (
              <td key={name} className="clip" title={row.grains?.[index]}>
                {row.grains ? row.grains[index] : <span className="muted">not allowed</span>}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </Table>
  );
}

function SelectionBar({ selected, select, total }: Selection & { total: number }): ReactNode {
  const { params } = useRoute();
  const { isBusy, error, attempt } = useAttempt();
  const target = targetOf([...selected]);
  const selectAll = async (): Promise<void> =>
    select((await readView('minions', { ...params, ids: 'all' })).ids ?? [], true);
  return (
    <section className="selection" aria-label="Selection">
      <strong>{figure(selected.size)} selected</strong>
      {selected.size < total && (
        <button type="button" className="link" disabled={isBusy} onClick={() => attempt(selectAll)}>
          Select all {figure(total)}
        </button>
      )}
      <button type="button" className="link" onClick={() => select([...selected], false)}>
        Clear
      </button>
      <a className="button push" href={href('run', { ...target, fun: 'state.lock' })}>
        Lock…
      </a>
      <a className="button" href={href('run', { ...target, fun: 'state.apply' })}>
        Highstate…
      </a>
      <a className="button primary" href={href('run', target)}>
        Run…
      </a>
      {error && <Problem error={error} />}
    </section>
  );
}

export function Minions(): ReactNode {
  const { params } = useRoute();
  const view = useView('minions', params);
  const [selected, setSelected] = useState<ReadonlySet<string>>(new Set());
  function select(ids: string[], isOn: boolean): void {
    const next = new Set(selected);
    for (const id of ids) next[isOn ? 'add' : 'delete'](id);
    setSelected(next);
  }
  const { columns = [], grainNames = [], total } = view.data ?? {};
  return (
    <>
      <Head title="Minions" note={total === undefined ? '\u00a0' : counted(total, 'minion')} />
      <div className="filters">
        <Filter name="q" label="Search" placeholder="An id, or text in a column" />
        <Filter name="tgt" label="Target" placeholder="web* and G@os:Debian" className="mono" />
        <Labelled label="Add a column">
          {(props) => (
            <select {...props} value="" onChange={({ target }) => go(withColumns([...columns, target.value]))}>
              <option value="">Choose a grain</option>
              {grainNames.map((name) => !columns.includes(name) && <option key={name}>{name}</option>)}
            </select>
          )}
        </Labelled>
      </div>
      <Choices label="Status" name="status" choices={STATUSES} />
      <Loaded view={view}>
        {(page) => {
          if (page.total > 0)
            return (
              <>
                <MinionTable {...page} selected={selected} select={select} />
                <Pager page={page} />
              </>
            );
          return params.q || params.tgt || params.status ? (
            <Empty title="No minion fits">
              Change the search, or <a href={href('minions')}>show all minions</a>.
            </Empty>
          ) : (
            <Empty title="No minions yet">
              Accept or invite one under <a href={href('keys')}>Keys</a>. You see only those that your rules cover.
            </Empty>
          );
        }}
      </Loaded>
      {selected.size > 0 && <SelectionBar selected={selected} select={select} total={total ?? 0} />}
    </>
  );
}
