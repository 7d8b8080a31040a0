import type { Socket } from 'node:net';
import { KeyRing } from '@brine/cache';
import {
  type AdminApi,
  adminApi,
  dispatcher,
  type Handlers,
  peerOverStream,
  Remote,
  type StatusReport,
  watcherApi,
} from '@brine/protocol/admin';
import { type Dispatch, describeFault, isRefusal, type Peer, Refusal } from '@brine/runtime';
import { Dict, dict, repr } from '@brine/value';
import { changeKeys } from '../../automation/wheel/change-keys.ts';
import { targetKey, toReport } from '../../jobs/history.ts';
import type { Services } from '../../services.ts';
import { checkJob, checkRequest, describePrincipal, type Principal } from '../auth/permissions.ts';
import { Feed } from './feed.ts';
import { masterHandlers } from './on-master.ts';
import { statusHandlers } from './status.ts';
import { jobFilter, visibleEvents } from './visibility.ts';

type HandlersFor<Prefix extends string> = Pick<Handlers<AdminApi>, Extract<keyof AdminApi, `${Prefix}.${string}`>>;

/** Keeps a subscription for as long as the connection lasts. */
type Keep = (end: () => void) => () => void;

function jobHandlers(
  principal: Principal,
  services: Services,
  feed: Feed,
  keep: Keep,
  granted: ReadonlySet<string>,
): HandlersFor<'job'> {
  const { roster, jobs, watchers, history, log } = services;
  const own = new Set<string>();
  const checkOwner = async (jid: string): Promise<void> => {
    if (own.has(jid)) return;
    if (!(await jobFilter(principal, services, 'own')(jid)))
      throw new Refusal('denied', `Job ${jid} is not one of ${principal.name}'s`);
    own.add(jid);
  };
  return {
    async 'job.submit'(submission) {
      // Which minions a pillar target matches would tell a delegate what their pillar holds.
      const { matched, unknown } = roster.resolve(submission, { byPillar: !principal.rules });
      // They name files, servers and templates, and so would reach past any rule.
      if (principal.rules && (submission.returning?.kwargs?.size || submission.returning?.extra))
        throw new Refusal('denied', "Only the master's own user may override a returner's options");
      checkJob(principal, submission.calls, matched, roster);
      if (matched.length === 0)
        throw new Refusal('no-match', 'No minions matched the target. No command was sent, no jid was assigned.');
      const user = submission.sudoUser && !principal.rules ? `sudo_${submission.sudoUser}` : principal.name;
      const watch = (jid: string): (() => void) => keep(watchers.watch(jid, feed));
      const job = await jobs.submit(submission, matched, user, submission.watch ? watch : undefined);
      own.add(job.jid);
      if (principal.rules) log.info(`${describePrincipal(principal)} started job ${job.jid}`);
      return { ...job, unknown };
    },

    async 'job.watch'({ jid }) {
      await checkOwner(jid);
      // What happens while the store is being read is newer, so it is sent afterwards.
      let meanwhile: StatusReport[] | undefined = [];
      const reports = (news: StatusReport[]): void => void (meanwhile ? meanwhile.push(...news) : feed.reports(news));
      keep(watchers.watch(jid, { reports, progress: (progress) => feed.progress(progress) }));
      const { targets } = await history.read(jid);
      feed.reports([...Array.from(targets, ([id, status]) => toReport(id, status)), ...meanwhile]);
      meanwhile = undefined;
      return { targets: [...targets.keys()] };
    },

    async 'job.read'({ jid, id, index }) {
      if (!granted.has(targetKey(jid, id))) await checkOwner(jid);
      return history.chunk(jid, id, index);
    },

    async 'job.kill'({ jid }) {
      await checkOwner(jid);
      return services.runs.kill(jid) ? { cancelled: 0, killed: 1 } : jobs.kill(jid);
    },
  };
}

function keyHandlers(services: Services): HandlersFor<'keys' | 'grains'> {
  const { records, roster, approval } = services;
  const ring = new KeyRing(records);
  return {
    'keys.list': () => ring.list(),
    'keys.invite': ({ seconds }) => ring.invite(seconds),
    'keys.change': ({ action, keys }) => changeKeys(action, keys, services),
    async 'grains.review'({ id, approve }) {
      if (approve) await approval.approve(id, approve);
      const claimed = roster.get(id)?.grains;
      if (!claimed) return new Dict();
      const { approved, changed } = await approval.compare(id, claimed);
      return new Dict(changed.map((name) => [name, dict({ old: approved.get(name), new: claimed.get(name) })]));
    },
  };
}

/** Answers the requests of one connection, as far as `principal` may make them. */
export function adminRequests(socket: Socket, peer: Peer, principal: Principal, services: Services): Dispatch {
  const feed = new Feed(socket, new Remote(watcherApi, peer));
  const keep: Keep = (end) => {
    if (socket.closed) end();
    else socket.once('close', end);
    return end;
  };
  const granted = new Set<string>();
  const hungUp = new AbortController();
  keep(() => hungUp.abort(new Refusal('killed', 'The run was stopped, as the command that waited for it has ended')));
  const dispatch = dispatcher(adminApi, {
    ...jobHandlers(principal, services, feed, keep, granted),
    ...masterHandlers(principal, services, (jid, id) => granted.add(targetKey(jid, id)), hungUp.signal),
    ...statusHandlers(services),
    ...keyHandlers(services),
    'target.resolve': (target) => services.roster.resolve(target).matched,
    'events.watch': ({ pattern }) =>
      void keep(
        services.events.subscribe(
          pattern,
          visibleEvents(principal, services, (event) => feed.event(event.masked())),
        ),
      ),
  });
  return async (method, params) => {
    try {
      checkRequest(principal, method);
      return await dispatch(method, params);
    } catch (error) {
      if (isRefusal(error, 'denied'))
        services.log.warning(`Denied ${describePrincipal(principal)}: ${repr(error.message)}`);
      throw error;
    }
  };
}

/** Answers one command. */
export function serveAdmin(socket: Socket, principal: Principal, services: Services): void {
  const peer = peerOverStream(
    socket,
    (method, params) => requests(method, params),
    (error) => services.log.error(describeFault(error)),
  );
  const requests = adminRequests(socket, peer, principal, services);
}
