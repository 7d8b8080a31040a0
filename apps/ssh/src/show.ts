import { complain, type Printer } from '@brine/command';
import { type ShownJob, showJob } from '@brine/command/jobs';
import type { TargetUpdate } from '@brine/command/master';
import type { HostResult } from './host-job.ts';
import type { Host } from './roster/host.ts';

const EXIT_NO_MATCH = 2;
/** Salt's, for a run in which any host failed. */
const EXIT_AGGREGATE = 20;

interface Source {
  jid: string;
  run(host: Host, onStep: (step: string) => void): Promise<HostResult>;
  interrupt(): void;
}

/** Runs on the hosts, and tells of them as a master tells of a job's minions. */
function shownJob(hosts: Host[], { jid, run, interrupt }: Source): ShownJob {
  const job: ShownJob = {
    jid,
    targets: hosts.map(({ id }) => id),
    onProgress() {},
    interrupt,
    async *news() {
      const updates: TargetUpdate[] = [];
      let wake = (): void => {};
      let left = hosts.length;
      const follow = async (host: Host): Promise<void> => {
        const { id } = host;
        const { value, retcode, outputter } = await run(host, (step) => {
          job.onProgress({ id, step });
          updates.push({ report: { id, state: 'running' } });
          wake();
        });
        updates.push({ report: { id, state: 'returned', retcode, outputter }, value });
        left--;
        wake();
      };
      for (const host of hosts) void follow(host);
      while (left > 0 || updates.length > 0) {
        if (updates.length > 0) yield updates.splice(0);
        else
          await new Promise<void>((resolve) => {
            wake = resolve;
          });
      }
    },
  };
  return job;
}

/** Prints the results as `salt` does, and gives the exit code. */
export async function showHosts(
  { hosts, unknown }: { hosts: Host[]; unknown: string[] },
  source: Source,
  printer: Printer,
  options: Parameters<typeof showJob>[2],
): Promise<number> {
  if (hosts.length === 0) {
    complain('No matching targets found in roster.');
    return EXIT_NO_MATCH;
  }
  const code = await showJob(shownJob(hosts, source), printer, options);
  return code === 0 && unknown.length === 0 ? 0 : EXIT_AGGREGATE;
}
