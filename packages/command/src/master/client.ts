import { accessSync, constants, existsSync, statSync } from 'node:fs';
import type { MasterConfig } from '@brine/config';
import {
  type AdminApi,
  adminApi,
  adminSocketPath,
  type Credentials,
  connectLocally,
  dispatcher,
  type Handlers,
  LocalSocketError,
  type LoginApi,
  type LoginSession,
  loginApi,
  loginSocketPath,
  peerOverStream,
  Remote,
  type WatcherApi,
  watcherApi,
} from '@brine/protocol/admin';
import { probe } from '@brine/protocol/local';
import { ClosedError, describeFault, errorCode, Refusal } from '@brine/runtime';
import { complain } from '../main.ts';
import { SilentMasterError, watchForSilence } from './silence.ts';

export interface MasterClient {
  master: Remote<AdminApi>;
  /** Only the login socket answers these. */
  auth: Remote<LoginApi>;
  /** With the error, if this side gave the master up. */
  closed: Promise<SilentMasterError | undefined>;
  close(): void;
}

const DEAF: Handlers<WatcherApi> = { 'job.reports'() {}, 'job.progress'() {}, event() {}, skipped() {} };

function socketPath({ settings }: MasterConfig): string {
  const own = adminSocketPath(settings.sock_dir, process.geteuid?.());
  const path = existsSync(own) ? own : adminSocketPath(settings.sock_dir);
  try {
    accessSync(path, constants.W_OK);
  } catch (cause) {
    if (errorCode(cause) !== 'EACCES') return path;
    throw new LocalSocketError(
      `Permission denied on ${path}. Run this as the master's user, or name yours in publisher_acl.`,
      { cause },
    );
  }
  return path;
}

/** Whether this user is the master's own, or root, and so needs no login. */
export function isMastersUser({ settings }: MasterConfig): boolean {
  const uid = process.geteuid?.();
  return uid === 0 || uid === statSync(settings.sock_dir, { throwIfNoEntry: false })?.uid;
}

interface LoggedIn extends MasterClient {
  session: LoginSession;
}

type Listeners = Partial<Handlers<WatcherApi>>;

async function open(config: MasterConfig, path: string, handlers: Listeners): Promise<MasterClient | undefined> {
  const socket = await connectLocally(path);
  if (!socket) return undefined;
  const peer = peerOverStream(socket, dispatcher(watcherApi, { ...DEAF, ...handlers }), (error) =>
    complain(describeFault(error)),
  );
  const closed = new Promise<void>((resolve) => socket.once('close', () => resolve()));
  let silence: SilentMasterError | undefined;
  let outcome = 'Nothing was asked of it.';
  watchForSilence(socket, peer, config, (seconds) => {
    silence = new SilentMasterError(seconds, outcome);
    peer.close(silence);
    socket.destroy();
  });
  // A request that lay in the socket of a frozen master would be carried out long after this command has given up.
  try {
    await probe(peer);
  } catch (error) {
    if (error instanceof ClosedError) return undefined;
    throw error;
  }
  outcome = 'The request may still take effect.';
  return {
    master: new Remote(adminApi, peer),
    auth: new Remote(loginApi, peer),
    closed: closed.then(() => silence),
    close: () => void socket.destroy(),
  };
}

async function tryLogIn(
  config: MasterConfig,
  credentials: Credentials,
  handlers: Listeners,
): Promise<LoggedIn | undefined> {
  const client = await open(config, loginSocketPath(config.settings.sock_dir), handlers);
  try {
    return client && { ...client, session: await client.auth.ask('auth.enter', { credentials }) };
  } catch (error) {
    client?.close();
    throw error;
  }
}

/** A connection that may do what `external_auth` lets this user do. */
export async function logIn(
  config: MasterConfig,
  credentials: Credentials,
  handlers: Listeners = {},
): Promise<LoggedIn> {
  const client = await tryLogIn(config, credentials, handlers);
  if (client) return client;
  const path = loginSocketPath(config.settings.sock_dir);
  throw new LocalSocketError(`The master is not running, or has no external_auth: nothing listens on ${path}`);
}

/** The history, `sudo_acl` and a plan's approval go by the person, also for the jobs that a runner starts. */
async function declareSudoUser({ master }: MasterClient): Promise<void> {
  const user = process.env.SUDO_USER;
  if (!user) return;
  await master.ask('sudo.declare', { user }).catch((error) => {
    // A master of 0.1.0 refuses it, and the next request finds out about one that has just gone.
    if (!(error instanceof Refusal || error instanceof ClosedError)) throw error;
  });
}

/** `undefined` if the master is not running. */
export async function tryMaster(
  config: MasterConfig,
  handlers: Listeners = {},
  credentials?: Credentials,
): Promise<MasterClient | undefined> {
  if (credentials) return tryLogIn(config, credentials, handlers);
  const client = await open(config, socketPath(config), handlers);
  if (client) await declareSudoUser(client);
  return client;
}

export async function connectToMaster(
  config: MasterConfig,
  handlers?: Listeners,
  credentials?: Credentials,
): Promise<MasterClient> {
  if (credentials) return logIn(config, credentials, handlers);
  const client = await tryMaster(config, handlers);
  if (client) return client;
  throw new LocalSocketError(
    `The master is not running: nothing listens on ${socketPath(config)}. Start salt-master, or check -c.`,
  );
}
