import type { Call } from '@brine/cache';
import type { Logger } from '@brine/runtime';
import { repr } from '@brine/value';
import type { Limits, Origin } from '../../automation/runs/origin.ts';
import { NO_LIMITS } from '../../automation/runs/origin.ts';
import type { Runs } from '../../automation/runs/runs.ts';
import type { Roster } from '../../fleet/roster.ts';
import { targetKey } from '../../jobs/history.ts';
import type { JobSpecs } from '../../jobs/specs.ts';
import {
  allowsEveryRunner,
  checkJob,
  checkOnMaster,
  describePrincipal,
  isRestricted,
  type MasterClientKind,
} from '../auth/permissions.ts';
import type { AdminConnection, HandlersFor } from './connection.ts';
import { jobFilter } from './visibility.ts';

interface RunHandlerParts {
  roster: Pick<Roster, 'resolve'>;
  specs: Pick<JobSpecs, 'find'>;
  runs: Pick<Runs, 'call' | 'launch'>;
  log: Logger;
}

/** Runners and wheel functions. A runner that is waited for stops when the command hangs up. */
export function runHandlers(
  { principal, user, granted, hungUp }: AdminConnection,
  parts: RunHandlerParts,
): HandlersFor<'runner' | 'wheel'> {
  const { runs, roster, log } = parts;
  function origin(): Origin {
    if (allowsEveryRunner(principal)) return { user: user(), limits: NO_LIMITS, untrustedInput: false };
    const limits: Limits = {
      byPillar: 'none',
      seesJob: jobFilter(principal, parts, 'any'),
      checkJob: (calls, targets) => checkJob(principal, calls, targets, roster),
    };
    // Read as YAML, a `pillar` for the one orchestration that they may start could add any state on the master.
    return { user: user(), limits, untrustedInput: true };
  }
  function admit(kind: MasterClientKind, call: Call): void {
    checkOnMaster(principal, kind, call);
    if (isRestricted(principal))
      log.info(`${describePrincipal(principal)} runs the ${kind} function ${repr(call.fun)}`);
  }
  return {
    async 'runner.run'({ call }) {
      admit('runner', call);
      const answer = await runs.call('runner', call, { ...origin(), signal: hungUp });
      for (const { jid, id } of answer.stored) granted.add(targetKey(jid, id));
      return answer;
    },

    async 'runner.start'({ call }) {
      admit('runner', call);
      return { jid: (await runs.launch('runner', call, origin())).jid };
    },

    async 'wheel.run'({ call }) {
      admit('wheel', call);
      const { jid, value } = await runs.call('wheel', call, origin());
      return { jid, value };
    },
  };
}
