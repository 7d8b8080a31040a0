import type { ReactNode } from 'react';
import { useView } from '../lib/api.ts';
import { href, useRoute } from '../lib/route.ts';
import { Empty, Head } from '../parts/basics.tsx';
import { Choices, Filter, Older } from '../parts/controls.tsx';
import { JobTable } from '../parts/job-table.tsx';
import { Loaded } from '../parts/loaded.tsx';

function Nothing({ hasMore, isFiltered }: { hasMore: boolean; isFiltered: boolean }): ReactNode {
  if (hasMore) return <Empty title="None of the latest jobs fits">Choose Older to look further back.</Empty>;
  if (!isFiltered)
    return (
      <Empty title="No jobs yet">
        Start one under <a href={href('run')}>Run</a>.
      </Empty>
    );
  return (
    <Empty title="No job fits">
      Names must be whole. Change the search, or <a href={href('jobs')}>show all jobs</a>.
    </Empty>
  );
}

export function Jobs(): ReactNode {
  const { params } = useRoute();
  return (
    <>
      <Head title="Jobs" note="Who ran what, and how it ended. The latest come first." />
      <div className="filters even">
        <Filter name="function" label="Function" placeholder="state.*" />
        <Filter name="minion" label="Minion" placeholder="web1" />
        <Filter name="user" label="User" />
        <Filter name="state" label="Changed state" placeholder="An ID or SLS" />
        <Filter name="path" label="Changed path" placeholder="/etc/nginx" />
        <Filter name="since" label="Since" placeholder="2h" />
        <Filter name="until" label="Until" placeholder="30m" />
      </div>
      <Choices label="Outcome" name="status" choices={{ '': 'All', failed: 'With a failure' }} />
      <Loaded view={useView('jobs', params)}>
        {({ rows, next }) => (
          <>
            {rows.length > 0 ? (
              <JobTable rows={rows} />
            ) : (
              <Nothing hasMore={next !== undefined} isFiltered={Object.keys(params).length > 0} />
            )}
            <Older next={next} />
          </>
        )}
      </Loaded>
    </>
  );
}
