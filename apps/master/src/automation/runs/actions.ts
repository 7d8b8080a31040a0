import { nextJid, pause, Refusal } from '@brine/runtime';
import type { MasterActionHandlers, OnMaster } from '@brine/sdk';
import { Dict, equals, isDict, type Value } from '@brine/value';
import type { EventBus } from '../../cluster/events.ts';
import type { Roster } from '../../fleet/roster.ts';
import type { JobClient } from './job-client.ts';
import type { Limits, Run } from './origin.ts';
import { NO_LIMITS } from './origin.ts';
import type { Runs } from './runs.ts';

interface ActionParts {
  events: Pick<EventBus, 'subscribe'>;
  roster: Pick<Roster, 'secretsOf'>;
  jobClient: Pick<JobClient, 'run'>;
  startRun: Runs['start'];
}

/** What templates and states may ask of the master. */
export class MasterActions {
  readonly #parts: ActionParts;

  constructor(parts: ActionParts) {
    this.#parts = parts;
  }

  /** `recorded` says whether the runners that they call are kept in the history. */
  forRun(run: Run, limits: Limits, recorded?: boolean): OnMaster {
    const { events, jobClient, startRun } = this.#parts;
    const handlers: MasterActionHandlers = {
      job: (job) => jobClient.run(job, run, limits),

      async run({ client, call, saltenv }) {
        const { user, untrustedInput } = run;
        const origin = { user, limits, untrustedInput, parent: run, whole: true, saltenv, recorded };
        const { ended } = await startRun(client, call, origin);
        return (await ended).record;
      },

      async awaitEvents({ pattern, key, ids, seconds }) {
        const seen: Value[] = [];
        const done = new AbortController();
        let missing = ids;
        const end = events.subscribe(pattern, ({ data }) => {
          const inner = data.get('data') ?? null;
          const named = [data.get(key) ?? (isDict(inner) ? inner : new Dict()).get(key) ?? []].flat();
          const isNamed = (id: Value): boolean => named.some((one) => equals(one, id));
          seen.push(...missing.filter(isNamed));
          missing = missing.filter((id) => !isNamed(id));
          if (missing.length === 0) done.abort();
        });
        if (ids.length > 0) await pause(seconds * 1000, AbortSignal.any([done.signal, run.signal]));
        end();
        return seen;
      },
    };
    return ((name: keyof MasterActionHandlers, params: never) => {
      if (run.signal.aborted) throw new Refusal('killed', 'The run was stopped');
      return handlers[name](params);
    }) as OnMaster;
  }

  /** A fleet's pillars would fill the history, so the runners that they call stay out of it. */
  forPillar(id: string, signal: AbortSignal): OnMaster {
    // An orchestration waits for its pillar, so the two must not wait for the same workers.
    const run = {
      jid: nextJid(),
      user: `${id}:pillar`,
      signal,
      secrets: this.#parts.roster.secretsOf([]),
      untrustedInput: true,
      depth: 1,
    };
    return this.forRun(run, NO_LIMITS, false);
  }
}
