import { existsSync } from 'node:fs';
import type { Server } from 'node:net';
import {
  connectLocally,
  controlApi,
  controlSocketPath,
  dispatcher,
  listenLocally,
  type Params,
  peerOverStream,
  Remote,
  type Result,
} from '@brine/protocol/admin';
import { describeFault, Refusal } from '@brine/runtime';
import { messageOf } from '@brine/value';
import type { JobRunner } from './jobs/runner.ts';
import type { JobAccess, Minion } from './minion.ts';

type ControlApi = typeof controlApi;

/** Lets `salt-call` see and stop the daemon's jobs. A daemon that cannot offer that still runs. */
export async function serveControl(
  minion: Pick<Minion, 'config' | 'log' | 'refresh'>,
  runner: Pick<JobRunner, 'list' | 'signal'>,
  { upstream, automation }: JobAccess,
): Promise<Server | undefined> {
  const onFault = (error: unknown): void => minion.log.error(describeFault(error));
  const dispatch = dispatcher(controlApi, {
    'jobs.running': () => runner.list(),
    'jobs.signal': ({ jid, signal }) => runner.signal(jid, signal),
    // The name is older than the code's, and a daemon may be older than its `salt-call`.
    standing: (request) =>
      automation.ask(request).catch((error) => {
        throw new Refusal('failed', messageOf(error));
      }),
    'state.run': async ({ pid, running }) => {
      await automation.onStateRun(pid, running);
    },
    refresh: (what) => void minion.refresh(upstream, what).catch(onFault),
  });
  try {
    return await listenLocally(controlSocketPath(minion.config.settings.sock_dir), (socket) =>
      peerOverStream(socket, dispatch, onFault),
    );
  } catch (error) {
    minion.log.warning(`salt-call will not see this daemon's jobs. ${messageOf(error)}`);
    return undefined;
  }
}

/** `undefined` if no daemon is running. */
export async function askDaemon<Method extends keyof ControlApi>(
  minion: Pick<Minion, 'config' | 'log'>,
  method: Method,
  params: Params<ControlApi, Method>,
): Promise<Result<ControlApi, Method> | undefined> {
  const path = controlSocketPath(minion.config.settings.sock_dir);
  const socket = existsSync(path) ? await connectLocally(path) : undefined;
  if (!socket) return undefined;
  const peer = peerOverStream(
    socket,
    () => {},
    (error) => minion.log.error(describeFault(error)),
  );
  return new Remote(controlApi, peer).ask(method, params).finally(() => socket.destroy());
}
