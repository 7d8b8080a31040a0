import type { JobRow } from '@brine/protocol/views';
import type { ReactNode } from 'react';
import { jobHref } from '../lib/route.ts';
import { Counts, Headings, Table, Time } from './basics.tsx';

export const JobTable = ({ rows }: { rows: JobRow[] }): ReactNode => (
  <Table label="jobs" wraps>
    <Headings names={['Function', 'Target', 'Outcome', 'User', 'Started']} />
    <tbody>
      {rows.map(({ jid, fun, words, target, counts, user, at }) => (
        <tr key={jid}>
          <td className="clip wide">
            <a href={jobHref(jid)}>{fun}</a> <code className="muted">{words}</code>
          </td>
          <td className="clip">
            <code>{target}</code>
          </td>
          <td>
            <Counts counts={counts} />
          </td>
          <td className="clip">{user}</td>
          <td className="muted">
            <Time at={at} />
          </td>
        </tr>
      ))}
    </tbody>
  </Table>
);
