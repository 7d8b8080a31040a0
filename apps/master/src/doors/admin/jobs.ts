import type { Records, TargetStatus } from '@brine/cache';
import { type StatusReport, stepCalls } from '@brine/protocol/admin';
import { type Logger, Refusal } from '@brine/runtime';
import type { Roster } from '../../fleet/roster.ts';
import type { ActiveRuns } from '../../jobs/active-runs.ts';
import { type History, targetKey, toReport } from '../../jobs/history.ts';
import type { Jobs } from '../../jobs/jobs.ts';
import { firstState } from '../../jobs/rollout-options.ts';
import { type JobSpecs, noSuchJob } from '../../jobs/specs.ts';
import type { JobWatchers } from '../../jobs/watchers.ts';
import { checkJob, describePrincipal, isRestricted } from '../auth/permissions.ts';
import type { AdminConnection, HandlersFor } from './connection.ts';
import { jobFilter } from './visibility.ts';

interface JobHandlerParts {
  records: Pick<Records, 'rollouts'>;
  roster: Pick<Roster, 'resolve'>;
  specs: Pick<JobSpecs, 'find'>;
  jobs: Pick<Jobs, 'submit' | 'kill' | 'steer'>;
  activeRuns: Pick<ActiveRuns, 'kill'>;
  history: Pick<History, 'read' | 'chunk'>;
  watchers: Pick<JobWatchers, 'watch'>;
  log: Logger;
}

const isUnreached = (status: TargetStatus): boolean =>
  status.state === 'queued' || status.state === 'expired' || (status.state === 'offline' && !status.inDoubt);

/** What `salt` asks: to resolve a target, and to start, watch, read and kill jobs. */
export function jobHandlers(
  { principal, user, feed, keep, granted }: AdminConnection,
  parts: JobHandlerParts,
): HandlersFor<'job' | 'target'> {
  const { roster, jobs, activeRuns, history, watchers, log } = parts;
  const restricted = isRestricted(principal);
  const byPillar = restricted ? 'none' : 'any';
  const own = new Set<string>();
  const checkOwner = async (jid: string): Promise<void> => {
    if (own.has(jid)) return;
    if (!(await jobFilter(principal, parts, 'own')(jid)))
      throw new Refusal('denied', `Job ${jid} is not one of ${principal.name}'s`);
    own.add(jid);
  };
  return {
    'target.resolve': (target) => roster.resolve(target, byPillar).matched,

    async 'job.submit'(submission) {
      const { matched, unknown } = roster.resolve(submission, byPillar);
      // They name files, servers and templates, and so would reach past any rule.
      if (restricted && (submission.returning?.kwargs?.size || submission.returning?.extra))
        throw new Refusal('denied', "Only the master's own user may override a returner's options");
      checkJob(principal, [...submission.calls, ...stepCalls(submission.rollout)], matched, roster);
      if (matched.length === 0)
        throw new Refusal('no-match', 'No minions matched the target. No command was sent, no jid was assigned.');
      const watch = (jid: string): (() => void) => keep(watchers.watch(jid, feed));
      const job = await jobs.submit(
        submission,
        matched,
        user(submission.sudoUser),
        submission.watch ? watch : undefined,
      );
      own.add(job.jid);
      if (restricted) log.info(`${describePrincipal(principal)} started job ${job.jid}`);
      return { ...job, unknown };
    },

    async 'job.watch'({ jid }) {
      await checkOwner(jid);
      // What happens while the store is being read is newer, so it is sent afterwards.
      let meanwhile: StatusReport[] | undefined = [];
      const reports = (news: StatusReport[]): void => {
        if (meanwhile) meanwhile.push(...news);
        else feed.reports(news);
      };
      keep(watchers.watch(jid, { reports, progress: (progress) => feed.progress(progress) }));
      const { targets } = await history.read(jid);
      feed.reports([...Array.from(targets, ([id, status]) => toReport(id, status)), ...meanwhile]);
      meanwhile = undefined;
      const unreached = [...targets].filter(([, status]) => isUnreached(status)).map(([id]) => id);
      return { targets: [...targets.keys()], unreached };
    },

    async 'job.read'({ jid, id, index }) {
      if (!granted.has(targetKey(jid, id))) await checkOwner(jid);
      return history.chunk(jid, id, index);
    },

    async 'job.steer'({ jid, action }) {
      await checkOwner(jid);
      await jobs.steer(jid, action);
      log.info(`${describePrincipal(principal)} told the rollout of job ${jid} to ${action}`);
    },

    async 'job.rollout'({ jid }) {
      await checkOwner(jid);
      const state = await parts.records.rollouts.get(jid);
      if (state) return state;
      const job = await parts.specs.find(jid);
      if (!job) throw noSuchJob(jid);
      return job.spec.rollout ? firstState(job.spec.rollout) : null;
    },

    async 'job.kill'({ jid }) {
      await checkOwner(jid);
      log.info(`${describePrincipal(principal)} kills job ${jid}`);
      return activeRuns.kill(jid) ? { cancelled: 0, killed: 1 } : jobs.kill(jid);
    },
  };
}
