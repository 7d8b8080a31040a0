import type { Records } from '@brine/cache';
import type { MasterConfig } from '@brine/config';
import type { Logger } from '@brine/runtime';
import type { Run } from '@brine/schedule';
import { CLAIM_SECONDS, claim } from '../cluster/claims.ts';
import type { StoreClock } from '../cluster/clock.ts';
import type { Membership } from '../cluster/membership.ts';
import { NO_LIMITS } from './runs/origin.ts';
import type { Runs } from './runs/runs.ts';

/** Masters that start within this time of each other share one `run_on_start`. */
const START_SECONDS = 60;
/** A time of day comes in the last zone 26 hours after the first. */
const ZONES_SECONDS = 26 * 3600;

interface ScheduleParts {
  config: MasterConfig;
  records: Records;
  membership: Pick<Membership, 'zone'>;
  clock: Pick<StoreClock, 'wallLead'>;
  runs: Pick<Runs, 'launch'>;
  log: Logger;
}

/** The name of this machine's time zone, if it has one. */
export function ownZone(): string | undefined {
  const { timeZone } = new Intl.DateTimeFormat().resolvedOptions();
  return timeZone === 'Etc/Unknown' ? undefined : timeZone;
}

/** Whether the run is this master's to make. Every master names a run alike, whatever its clock and zone. */
async function claimRun({ name, entry, due, onStart }: Run, { records, clock }: ScheduleParts): Promise<boolean> {
  const { trigger, zone } = entry.timing;
  const { intervalMs } = trigger;
  const claimAs = (which: string | number, seconds: number): Promise<boolean> =>
    claim(records, `schedule/${name}/${which}`, seconds);
  const seconds = CLAIM_SECONDS + Math.ceil(entry.splay[1]);
  // A master that is alone claims these too, since it may start again after its clock was set back.
  if (!onStart && !trigger.frequent) return claimAs(due + zone(due), seconds + ZONES_SECONDS);
  if (!records.store.shared) return true;
  if (onStart) return claimAs('start', START_SECONDS);
  if (!intervalMs) return claimAs(due, seconds);
  return claimAs(Math.round((due - clock.wallLead) / intervalMs) * intervalMs, seconds + Math.ceil(intervalMs / 1000));
}

/** Runs the runners of the master's `schedule`. Every master finds the same due times, and one claims each. */
export async function startSchedule(parts: ScheduleParts): Promise<void> {
  const { config, records, membership, runs, log } = parts;
  const { Scheduler } = await import('@brine/schedule');
  const { zone } = membership;
  if (zone && zone !== ownZone()) {
    log.warning(`The schedule goes by the other masters' time zone, ${zone}. An entry's 'timezone' overrides it.`);
  }
  const scheduler = new Scheduler({
    log,
    zone,
    aligned: true,
    async run(run) {
      const { name, entry, call } = run;
      const user = `schedule/${name}`;
      if (!(await claimRun(run, parts))) return;
      if (entry.returner.length > 0)
        log.warning(`The schedule '${name}' has a returner, which the master does not use`);
      let running = 0;
      for await (const { value } of records.openRuns.rows()) running += Number(value.user === user);
      if (running >= entry.maxrunning)
        return log.info(`The schedule '${name}' is skipped: another master is still running it`);
      const origin = { user, limits: NO_LIMITS, untrustedInput: false, recorded: entry.return_job };
      const { ended } = await runs.launch('runner', call, origin);
      await ended;
    },
  });
  await scheduler.update(config.settings.schedule);
}
