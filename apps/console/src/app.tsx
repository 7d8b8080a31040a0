import {
  Activity,
  ClipboardList,
  GitCompareArrows,
  History,
  KeyRound,
  LayoutDashboard,
  LogOut,
  type LucideIcon,
  Play,
  Server,
  SunMoon,
} from 'lucide-react';
import { Component, type ReactNode, useEffect, useRef } from 'react';
import { queries, readView, refresh, request, useReading } from './lib/api.ts';
import { useAttempt } from './lib/hooks.ts';
import { href, useRoute } from './lib/route.ts';
import logo from './logo.svg';
import { Drift } from './pages/drift.tsx';
import { Events } from './pages/events.tsx';
import { JobPage } from './pages/job.tsx';
import { Jobs } from './pages/jobs.tsx';
import { Keys } from './pages/keys.tsx';
import { MinionPage } from './pages/minion.tsx';
import { Minions } from './pages/minions.tsx';
import { Overview } from './pages/overview.tsx';
import { PlanPage, Plans } from './pages/plans.tsx';
import { Run } from './pages/run.tsx';
import { Enter, SignIn } from './pages/sign-in.tsx';
import { Empty, Head } from './parts/basics.tsx';
import { Loading, Problem } from './parts/loaded.tsx';

const SESSION_MS = 3000;
/** A master that hangs, or a network that drops packets, gives no error. */
const SILENCE_MS = 8000;

interface Section {
  page: string;
  label: string;
  Icon: LucideIcon;
  List(): ReactNode;
  One?(props: { id: string }): ReactNode;
}

const SECTIONS: Section[] = [
  { page: '', label: 'Overview', Icon: LayoutDashboard, List: Overview },
  { page: 'minions', label: 'Minions', Icon: Server, List: Minions, One: MinionPage },
  { page: 'run', label: 'Run', Icon: Play, List: Run },
  { page: 'jobs', label: 'Jobs', Icon: History, List: Jobs, One: JobPage },
  { page: 'drift', label: 'Drift', Icon: GitCompareArrows, List: Drift },
  { page: 'plans', label: 'Plans', Icon: ClipboardList, List: Plans, One: PlanPage },
  { page: 'keys', label: 'Keys', Icon: KeyRound, List: Keys },
  { page: 'events', label: 'Events', Icon: Activity, List: Events },
];

const root = document.documentElement;
root.dataset.theme = localStorage.getItem('theme') ?? '';

/** Between the system's theme and the other one. */
function switchTheme(): void {
  const other = matchMedia('(prefers-color-scheme: dark)').matches ? 'light' : 'dark';
  root.dataset.theme = root.dataset.theme === other ? '' : other;
  localStorage.setItem('theme', root.dataset.theme);
}

/** A fault in one page leaves the others within reach. */
class Fence extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};
  static getDerivedStateFromError = (error: Error): object => ({ error });
  override render(): ReactNode {
    return this.state.error ? <Problem error={this.state.error} /> : this.props.children;
  }
}

const NoPage = (): ReactNode => (
  <>
    <Head title="Not found" />
    <Empty title="There is no page at this address">
      Go to the <a href={href('')}>overview</a>.
    </Empty>
  </>
);

const Brand = (): ReactNode => (
  <span className="brand">
    <img src={logo} alt="" />
    Brine
  </span>
);

const Door = ({ children }: { children: ReactNode }): ReactNode => (
  <main className="door card">
    <Brand />
    {children}
  </main>
);

function Shell({ user, away }: { user: string; away: Error | undefined }): ReactNode {
  const { page, id } = useRoute();
  const main = useRef<HTMLElement>(null);
  const { error, attempt } = useAttempt();
  const { List = NoPage, One = NoPage } = SECTIONS.find((section) => section.page === page) ?? {};
  // biome-ignore lint/correctness/useExhaustiveDependencies: a new page begins at its top, for the keyboard too
  useEffect(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [page, id]);
  useEffect(() => {
    function findField(event: KeyboardEvent): void {
      if (event.key !== '/' || (event.target as Element).closest('input, textarea, select, dialog')) return;
      event.preventDefault();
      main.current?.querySelector('input')?.focus();
    }
    addEventListener('keydown', findField);
    return () => removeEventListener('keydown', findField);
  }, []);
  const isAway = away !== undefined;
  // What was read before the master went away is read again when it is back.
  useEffect(() => (isAway ? () => void refresh() : undefined), [isAway]);
  return (
    <div className="shell">
      <header>
        <Brand />
        <nav aria-label="Sections">
          {SECTIONS.map(({ Icon, label, ...section }) => (
            <a key={label} href={href(section.page)} aria-current={section.page === page ? 'page' : undefined}>
              <Icon />
              {label}
            </a>
          ))}
        </nav>
        <div className="account">
          <span title={user}>{user}</span>
          <button type="button" aria-label="Switch between light and dark" title="Light or dark" onClick={switchTheme}>
            <SunMoon />
          </button>
          <button
            type="button"
            aria-label="Sign out"
            title="Sign out"
            onClick={() => attempt(() => request('logout', {}))}
          >
            <LogOut />
          </button>
        </div>
      </header>
      <main ref={main} tabIndex={-1} className="stack">
        {away && (
          <div className="notice warn banner" role="alert">
            <div>
              <strong>
                The master is out of reach. What you see may be out of date, and the console keeps trying.
              </strong>
              <p className="text">{away.message}</p>
            </div>
          </div>
        )}
        {error && <Problem error={error} />}
        <Fence key={`${page}/${id}`}>{id ? <One id={id} /> : <List />}</Fence>
      </main>
    </div>
  );
}

function Session(): ReactNode {
  const { data, error } = useReading(
    ['view', 'session'],
    () => readView('session', {}, AbortSignal.timeout(SILENCE_MS)),
    () => SESSION_MS,
  );
  const isOut = error?.code === 'unauthenticated';
  useEffect(() => {
    // The next user of this browser must not see the last one's data.
    if (isOut)
      queries.removeQueries({ predicate: ({ queryKey }) => queryKey[1] !== 'session' && queryKey[0] !== 'logins' });
  }, [isOut]);
  if (data) return <Shell user={data.user} away={error} />;
  return <Door>{isOut ? <SignIn /> : error ? <Problem error={error} retry /> : <Loading />}</Door>;
}

export function App(): ReactNode {
  const { page, params } = useRoute();
  return page === 'enter' ? (
    <Door>
      <Enter code={params.code ?? ''} />
    </Door>
  ) : (
    <Session />
  );
}
