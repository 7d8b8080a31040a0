import type { Call } from '@brine/cache';
import type { AdminApi, Handlers } from '@brine/protocol/admin';
import { Refusal } from '@brine/runtime';
import { repr } from '@brine/value';
import type { Limits, Origin } from '../../automation/runs/origin.ts';
import type { Services } from '../../services.ts';
import {
  allowsEveryRunner,
  checkJob,
  checkOnMaster,
  describePrincipal,
  type MasterClientKind,
  type Principal,
} from '../auth/permissions.ts';
import { jobFilter } from './visibility.ts';

/** What runs on the master itself. `grant` is told of each stored result that an answer refers to.
 * A runner that is waited for stops when `hungUp` aborts, as at Ctrl-C. */
export function masterHandlers(
  principal: Principal,
  services: Services,
  grant: (jid: string, id: string) => void,
  hungUp: AbortSignal,
): Pick<Handlers<AdminApi>, 'runner.run' | 'runner.start' | 'wheel.run' | 'events.hook'> {
  const { events, runs, roster, log } = services;
  function origin(): Origin {
    if (allowsEveryRunner(principal)) return { user: principal.name };
    const limits: Limits = {
      seesJob: jobFilter(principal, services, 'any'),
      checkJob: (calls, targets) => checkJob(principal, calls, targets, roster),
    };
    // Read as YAML, a `pillar` for the one orchestration that they may start could add any state on the master.
    return { user: principal.name, limits, untrustedInput: true };
  }
  function admit(kind: MasterClientKind, call: Call): void {
    checkOnMaster(principal, kind, call);
    if (principal.rules) log.info(`${describePrincipal(principal)} runs the ${kind} function ${repr(call.fun)}`);
  }
  return {
    async 'runner.run'({ call }) {
      admit('runner', call);
      const answer = await runs.call('runner', call, { ...origin(), signal: hungUp });
      for (const { jid, id } of answer.stored) grant(jid, id);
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

    'events.hook'({ path, ...request }) {
      // The tag goes into logs, and `state.event` parts it from the data with a tab.
      if (/\p{Cc}/u.test(path)) throw new Refusal('bad-request', "A hook's path may have no control characters");
      const user = principal.eauth ? principal.name : undefined;
      events.fire(path ? `salt/netapi/hook/${path}` : 'salt/netapi/hook', () => ({ ...request, user }), {
        secrets: () => services.roster.secretsOf([]),
      });
    },
  };
}
