import type { Socket } from 'node:net';
import {
  type AdminApi,
  adminApi,
  dispatcher,
  type Handlers,
  peerOverStream,
  Remote,
  watcherApi,
} from '@brine/protocol/admin';
import { type Dispatch, describeFault, isRefusal, type Logger, type Peer, Refusal } from '@brine/runtime';
import { repr } from '@brine/value';
import { checkRequest, describePrincipal, isRestricted, type Principal } from '../auth/permissions.ts';
import { Feed } from './feed.ts';

export type HandlersFor<Prefix extends string> = Pick<
  Handlers<AdminApi>,
  Extract<keyof AdminApi, `${Prefix}.${string}`>
>;

/** One command's connection, as the handlers of its requests see it. */
export interface AdminConnection {
  principal: Principal;
  /** The name that jobs and runs are started under. */
  user(sudoUser?: string): string;
  feed: Feed;
  /** Keeps a subscription for as long as the connection lasts. */
  keep(end: () => void): () => void;
  /** By `jid/id`, the stored results that a runner's answer referred to, and that the command may therefore read. */
  granted: Set<string>;
  /** Aborts when the command has ended, as at Ctrl-C. */
  hungUp: AbortSignal;
}

export interface ConnectionParts {
  handlersFor(connection: AdminConnection): Omit<Handlers<AdminApi>, 'sudo.declare'>;
  log: Logger;
}

/** Answers the requests of one connection, as far as `principal` may make them. */
export function adminRequests(socket: Socket, peer: Peer, principal: Principal, parts: ConnectionParts): Dispatch {
  const feed = new Feed(socket, new Remote(watcherApi, peer));
  const keep: AdminConnection['keep'] = (end) => {
    if (socket.closed) end();
    else socket.once('close', end);
    return end;
  };
  const hungUp = new AbortController();
  keep(() => hungUp.abort(new Refusal('killed', 'The run was stopped, as the command that waited for it has ended')));
  let declared: string | undefined;
  const user = (sudoUser = declared): string =>
    sudoUser && !isRestricted(principal) ? `sudo_${sudoUser}` : principal.name;
  const connection = { principal, user, feed, keep, granted: new Set<string>(), hungUp: hungUp.signal };
  const dispatch = dispatcher(adminApi, {
    ...parts.handlersFor(connection),
    'sudo.declare'(sudo) {
      declared = sudo.user;
    },
  });
  return async (method, params) => {
    try {
      checkRequest(principal, method);
      return await dispatch(method, params);
    } catch (error) {
      if (isRefusal(error, 'denied'))
        parts.log.warning(`Denied ${describePrincipal(principal)}: ${repr(error.message)}`);
      throw error;
    }
  };
}

/** Answers one command. */
export function serveAdmin(socket: Socket, principal: Principal, parts: ConnectionParts): void {
  const peer = peerOverStream(
    socket,
    (method, params) => requests(method, params),
    (error) => parts.log.error(describeFault(error)),
  );
  const requests = adminRequests(socket, peer, principal, parts);
}
