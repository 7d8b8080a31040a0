import type { Verdict } from '@brine/protocol/views';
import type { ReactNode } from 'react';
import { startJob, useView } from '../lib/api.ts';
import { go, href, jobHref, useRoute } from '../lib/route.ts';
import { figure } from '../lib/words.ts';
import { Empty, Head, Time, VERDICTS } from '../parts/basics.tsx';
import { Action, Filter, Input } from '../parts/controls.tsx';
import { Differences } from '../parts/data.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { NewPlan } from '../parts/new-plan.tsx';

const REFRESH_MS = 30_000;

async function check({ tgt }: Record<string, string>): Promise<void> {
  go(jobHref(await startJob({ tgt, tgt_type: 'compound', fun: 'state.apply', kwarg: { test: true, queue: true } })));
}

export function Drift(): ReactNode {
  const { params } = useRoute();
  const { tgt = '*' } = params;
  return (
    <>
      <Head
        title="Drift"
        note="How minions differ from their highstate, by the last run of each. Equal differences are shown once."
      >
        <Action label="Check now" title="Check for drift?" run={check}>
          <Input
            name="tgt"
            label="Target"
            className="mono"
            defaultValue={tgt}
            required
            hint="These minions do a dry run of their highstate, which changes nothing."
          />
        </Action>
        <NewPlan tgt={tgt} />
      </Head>
      <div className="filters even">
        <Filter name="q" label="Search" placeholder="A state, a path or a minion" />
        <Filter name="tgt" label="Target" placeholder="web* and G@os:Debian" className="mono" />
      </div>
      <Loaded view={useView('drift', params, () => REFRESH_MS)}>
        {(page) => (
          <>
            <div className="row">
              {Object.entries(VERDICTS).map(([status, [tone, word]]) => (
                <a key={status} className={`dot ${tone}`} href={href('minions', { status, tgt: params.tgt })}>
                  {figure(page.summary[status as Verdict])} {word.toLowerCase()}
                </a>
              ))}
              {page.oldest && (
                <span className="muted push">
                  Oldest result: <Time at={page.oldest} />
                </span>
              )}
            </div>
            {page.total === 0 &&
              (params.q || page.summary.clean === 0 ? (
                <Empty title="Nothing fits">Change the search or the target.</Empty>
              ) : (
                <Empty title="No drift">Every minion was as its highstate says. Choose Check now to look again.</Empty>
              ))}
            <Differences page={page} />
          </>
        )}
      </Loaded>
    </>
  );
}
