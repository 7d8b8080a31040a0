import type { Difference, Field, Fields, Page } from '@brine/protocol/views';
import { type ReactNode, useState } from 'react';
import { counted } from '../lib/words.ts';
import { Badge, MemberList, type Tone } from './basics.tsx';
import { Pager } from './controls.tsx';

const LINES_AT_FIRST = 200;

const SECTIONS: Record<string, [Tone, string]> = {
  failures: ['bad', 'Fails'],
  differences: ['warn', 'Differs'],
  changes: ['warn', 'Changes'],
  dropped: ['plain', 'Only in the live tree'],
  unchecked: ['plain', 'Not checked'],
  unplanned: ['plain', 'Not planned'],
};
const CAUSES: Record<string, string> = {
  change: 'Caused by this change',
  drift: 'Drift that was there before',
  both: 'The live tree would change it differently',
  unknown: 'The live tree did not run',
};

function classOfLine(line: string, index: number): string | undefined {
  if (line.startsWith('@@') || (index < 2 && /^(---|\+\+\+)( |$)/.test(line))) return 'hunk';
  return line.startsWith('+') ? 'added' : line.startsWith('-') ? 'removed' : undefined;
}

function Diff({ text }: { text: string }): ReactNode {
  const [isWhole, setWhole] = useState(false);
  const lines = text
    .replace(/^--- ?\n\+\+\+ ?\n/, '')
    .trimEnd()
    .split('\n');
  return (
    <pre className="diff">
      {lines.slice(0, isWhole ? undefined : LINES_AT_FIRST).map((line, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: a line is known by its place
        <span key={index} className={classOfLine(line, index)}>{`${line}\n`}</span>
      ))}
      {!isWhole && lines.length > LINES_AT_FIRST && (
        <button type="button" className="link" onClick={() => setWhole(true)}>
          Show all {counted(lines.length, 'line')}
        </button>
      )}
    </pre>
  );
}

const isDiff = ({ name, text }: Field): boolean => /(^|:)diff$/.test(name) && /^@@ /m.test(text);

export function FieldList({ fields }: { fields: Field[] }): ReactNode {
  const [only] = fields;
  if (!only) return null;
  if (fields.length === 1 && only.name === 'diff' && isDiff(only)) return <Diff text={only.text} />;
  if (fields.length === 1 && only.name === '') return <pre className="output">{only.text || '(no output)'}</pre>;
  return (
    <dl className="fields">
      {fields.map((field, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: two paths may read alike
        <div key={index}>
          <dt>{field.name}</dt>
          <dd>{isDiff(field) ? <Diff text={field.text} /> : field.text}</dd>
        </div>
      ))}
    </dl>
  );
}

export const CutNote = ({ cut }: Pick<Fields, 'cut'>): ReactNode =>
  cut && (
    <p className="muted">This is more than a page can show, so some is left out. The command line gives all of it.</p>
  );

function DifferenceCard(group: Difference): ReactNode {
  const { section, state, name, comment, cause, unpredictable, changes, count } = group;
  const [tone, word] = SECTIONS[section] ?? ['plain', section];
  return (
    <article className="card">
      <div className="card-head">
        <h2 className="row">
          <Badge tone={tone}>{word}</Badge>
          <code>{state}</code>
          {name && <code className="muted">{name}</code>}
        </h2>
        <span className="muted">
          {cause && `${CAUSES[cause]} · `}
          {counted(count, 'minion')}
        </span>
      </div>
      <MemberList {...group} />
      {(changes.length === 0 || tone === 'bad') && <p className="text">{comment}</p>}
      <FieldList fields={changes} />
      {unpredictable && <p className="muted">{unpredictable}</p>}
    </article>
  );
}

export const Differences = ({ page }: { page: Page<Difference> }): ReactNode => (
  <>
    {page.rows.map((group) => (
      <DifferenceCard key={`${group.section} ${group.state} ${group.name} ${group.ids[0]}`} {...group} />
    ))}
    <Pager page={page} />
  </>
);
