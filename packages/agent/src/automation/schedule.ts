import { Scheduler, whensOf } from '@brine/schedule';
import { dict } from '@brine/value';
import type { Minion } from '../minion.ts';
import type { RunLocalJob, SectionRunner } from './section-runner.ts';

export function startSchedule(
  minion: Pick<Minion, 'config' | 'log' | 'grains'>,
  run: RunLocalJob,
  signal: AbortSignal,
): SectionRunner {
  const { log } = minion;
  const scheduler = new Scheduler({
    log,
    async run({ name, entry, call }) {
      const returning = {
        names: [...entry.returner, ...minion.config.settings.schedule_returner],
        config: entry.return_config,
        kwargs: entry.return_kwargs,
        extra: dict({ schedule: name, metadata: entry.metadata ?? undefined }),
      };
      const { retcode } = await run({ calls: [call], user: `schedule:${name}`, returning }, entry.return_job);
      if (retcode !== 0) log.warning(`The schedule '${name}' (${call.fun}) failed with return code ${retcode}`);
    },
  });
  if (signal.aborted) scheduler.stop();
  signal.addEventListener('abort', () => scheduler.stop());
  return {
    update: (entries, pillar) => scheduler.update(entries, whensOf(minion.grains, pillar.data)),
    run: (name) => scheduler.runNow(name),
    status(name) {
      const { next, lastRun, running, skipReason, error } = scheduler.status(name) ?? {};
      return dict({
        _next_fire_time: next,
        _last_run: lastRun,
        _running: running,
        _skip_reason: skipReason,
        _error: error,
      });
    },
  };
}
