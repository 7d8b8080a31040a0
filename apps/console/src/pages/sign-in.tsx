import { type ReactNode, useEffect } from 'react';
import { request, useReading } from '../lib/api.ts';
import { useAttempt } from '../lib/hooks.ts';
import { href } from '../lib/route.ts';
import { Head } from '../parts/basics.tsx';
import { fieldsOf, Input, Labelled } from '../parts/controls.tsx';
import { Loaded, Loading, Problem } from '../parts/loaded.tsx';

const Refused = ({ error }: { error: Error }): ReactNode => <Problem error={new Error(error.message)} />;

const AskForLink = (): ReactNode => (
  <p>
    This console opens with a link that works once. For another, press Enter where <code>brine console</code> is
    running, or run it again.
  </p>
);

function PasswordForm({ eauth }: { eauth: string[] }): ReactNode {
  const { isBusy, error, attempt } = useAttempt();
  if (eauth.length === 0)
    return (
      <p>
        Nobody can sign in, as the master has no <code>external_auth</code>. Add that, or run <code>brine console</code>{' '}
        on the master.
      </p>
    );
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        const fields = fieldsOf(event.currentTarget);
        void attempt(() => request('login', { eauth: eauth[0], ...fields }));
      }}
    >
      <Input name="username" label="User" autoComplete="username" required autoFocus />
      <Input name="password" label="Password" type="password" autoComplete="current-password" required />
      {eauth.length > 1 && (
        <Labelled label="Checked by">
          {(props) => (
            <select name="eauth" {...props}>
              {eauth.map((name) => (
                <option key={name}>{name}</option>
              ))}
            </select>
          )}
        </Labelled>
      )}
      {error && <Refused error={error} />}
      <button type="submit" className="primary" disabled={isBusy}>
        Sign in
      </button>
    </form>
  );
}

export function SignIn(): ReactNode {
  const logins = useReading(['logins'], () => request<{ byLink: boolean; eauth: string[] }>('console/logins'));
  return (
    <>
      <Head title="Sign in" />
      <Loaded view={logins}>{({ byLink, eauth }) => (byLink ? <AskForLink /> : <PasswordForm eauth={eauth} />)}</Loaded>
    </>
  );
}

/** Trades the code of a link from `brine console` for a session, and takes it out of the address. */
export function Enter({ code }: { code: string }): ReactNode {
  const { data, error } = useReading(['enter', code], () =>
    // A link that is opened again in the same browser finds its session.
    request('login', { code }).catch((refusal) => request('views/session').catch(() => Promise.reject(refusal))),
  );
  useEffect(() => {
    if (data) location.replace(href(''));
  }, [data]);
  return (
    <>
      <Head title="Sign in" />
      {error ? <Refused error={error} /> : <Loading />}
      {error && <AskForLink />}
    </>
  );
}
