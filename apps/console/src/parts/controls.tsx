import type { Page } from '@brine/protocol/views';
import { type ComponentProps, type ReactNode, useEffect, useId, useRef, useState } from 'react';
import { useAttempt, useSettled } from '../lib/hooks.ts';
import { amend, changed, useRoute } from '../lib/route.ts';
import { figure } from '../lib/words.ts';
import { Problem } from './loaded.tsx';

interface LabelledProps {
  label: string;
  hint?: ReactNode;
  children(props: { id: string; 'aria-describedby': string | undefined }): ReactNode;
}

export function Labelled({ label, hint, children }: LabelledProps): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {children({ id, 'aria-describedby': hint ? `${id}-hint` : undefined })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export const Input = ({
  label,
  hint,
  ...input
}: Omit<LabelledProps, 'children'> & ComponentProps<'input'>): ReactNode => (
  <Labelled label={label} hint={hint}>
    {(props) => <input autoComplete="off" autoCapitalize="off" spellCheck={false} {...props} {...input} />}
  </Labelled>
);

export const Check = ({ label, ...input }: { label: string } & ComponentProps<'input'>): ReactNode => (
  <label className="check">
    <input type="checkbox" {...input} />
    {label}
  </label>
);

/** A field whose text is a parameter of the page's address. */
export function Filter({ name, ...input }: { name: string } & ComponentProps<typeof Input>): ReactNode {
  const inAddress = useRoute().params[name] ?? '';
  const [typed, setTyped] = useState<string>();
  const settled = useSettled(typed);
  useEffect(() => {
    if (settled !== undefined) amend({ [name]: settled });
  }, [name, settled]);
  // Once the address has caught up it leads again, as when the user goes back.
  if (typed !== undefined && typed === inAddress) setTyped(undefined);
  return (
    <Input type="search" {...input} value={typed ?? inAddress} onChange={({ target }) => setTyped(target.value)} />
  );
}

interface ChoicesProps {
  label: string;
  name: string;
  /** By the parameter's value. The first is the usual one. */
  choices: Record<string, string>;
  look?: 'segments' | 'tabs';
}

export function Choices({ label, name, choices, look = 'segments' }: ChoicesProps): ReactNode {
  const current = useRoute().params[name] ?? '';
  return (
    <nav className={look} aria-label={label}>
      {Object.entries(choices).map(([value, text]) => (
        <a
          key={value}
          href={changed({ [name]: value, ...(look === 'tabs' && { q: undefined }) })}
          aria-current={value === current || undefined}
        >
          {text}
        </a>
      ))}
    </nav>
  );
}

const Step = ({ to, children }: { to: string | false; children: string }): ReactNode =>
  to ? (
    <a className="button" href={to} onClick={() => scrollTo(0, 0)}>
      {children}
    </a>
  ) : (
    <button type="button" disabled>
      {children}
    </button>
  );

export function Pager({ page: { offset, limit, total, rows } }: { page: Page<unknown> }): ReactNode {
  if (total <= limit && offset === 0) return null;
  return (
    <nav className="pager" aria-label="Pages">
      <span className="muted">
        {figure(offset + 1)}–{figure(offset + rows.length)} of {figure(total)}
      </span>
      <Step to={offset > 0 && changed({ offset: String(Math.max(0, offset - limit)) })}>Previous</Step>
      <Step to={offset + limit < total && changed({ offset: String(offset + limit) })}>Next</Step>
    </nav>
  );
}

/** For a list that is read from the latest backwards. */
export function Older({ next }: { next: string | undefined }): ReactNode {
  const { before } = useRoute().params;
  if (!before && !next) return null;
  return (
    <nav className="pager" aria-label="Pages">
      <Step to={before !== undefined && changed({})}>Latest</Step>
      <Step to={next !== undefined && changed({ before: next })}>Older</Step>
    </nav>
  );
}

interface DialogProps {
  title: string;
  /** The text of the button that goes ahead. */
  verb: string;
  look?: 'primary' | 'danger' | undefined;
  run(fields: Record<string, string>): Promise<unknown>;
  onClose(): void;
  children: ReactNode;
}

export const fieldsOf = (form: HTMLFormElement): Record<string, string> =>
  Object.fromEntries([...new FormData(form)].filter((pair): pair is [string, string] => pair[1] !== ''));

/** Asks first, and stays open with the reason if it fails. */
export function Dialog({ title, verb, look = 'primary', run, onClose, children }: DialogProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const { isBusy, error, attempt } = useAttempt();
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose}>
      <form
        className="stack"
        onSubmit={async (event) => {
          event.preventDefault();
          const fields = fieldsOf(event.currentTarget);
          if (await attempt(() => run(fields))) dialog.current?.close();
        }}
      >
        <h2 id={id}>{title}</h2>
        {children}
        {error && <Problem error={error} />}
        <div className="row end">
          <button type="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button type="submit" className={look} disabled={isBusy}>
            {isBusy ? 'Working…' : verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}

interface ActionProps extends Omit<DialogProps, 'onClose' | 'verb'> {
  label: string;
  verb?: string;
  /** Its button is the one that stands out on the page. */
  isMain?: boolean;
}

/** A button that opens a dialog. */
export function Action({ label, verb = label, isMain, ...dialog }: ActionProps): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" className={isMain ? 'primary' : undefined} onClick={() => setOpen(true)}>
        {label}
      </button>
      {isOpen && <Dialog {...dialog} verb={verb} onClose={() => setOpen(false)} />}
    </>
  );
}
