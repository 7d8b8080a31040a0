import { chmodSync } from 'node:fs';
import type { Server, Socket } from 'node:net';
import { type Login, StoreError } from '@brine/cache';
import {
  type Credentials,
  dispatcher,
  type LoginSession,
  listenLocally,
  loginApi,
  loginSocketPath,
  peerOverStream,
} from '@brine/protocol/admin';
import { type Dispatch, describeFault, isRefusal, Refusal } from '@brine/runtime';
import { Authenticator, type AuthenticatorParts } from '../auth/authenticator.ts';
import { rulesOf } from '../auth/rules.ts';
import { adminRequests, type ConnectionParts } from './connection.ts';

/** What a stranger may send, and how long they may stay, before they have logged in. */
const STRANGER = { bytes: 32 * 1024, ms: 60_000 };
const RECHECK_MS = 2000;

type LoginParts = ConnectionParts & AuthenticatorParts;

function serveLogin(socket: Socket, authenticator: Authenticator, parts: LoginParts): void {
  const { settings, log } = parts;
  let entered: { credentials: Credentials; login: Login; requests: Dispatch } | undefined;
  let hasTried = false;
  let deadline = performance.now() + STRANGER.ms;
  const sessionOf = (login: Login): LoginSession => ({ ...login, rules: rulesOf(login, settings) });
  const current = (): NonNullable<typeof entered> => {
    if (entered) return entered;
    throw new Refusal('unauthenticated', 'Log in first');
  };

  const auth = dispatcher(loginApi, {
    async 'auth.enter'({ credentials }) {
      if (hasTried) throw new Refusal('unauthenticated', 'A connection may log in once');
      hasTried = true;
      const login = await authenticator.verify(credentials);
      deadline = performance.now() + login.expire - Math.max(Date.now(), login.start);
      const session = sessionOf(login);
      const principal = { name: login.user, eauth: login.eauth, rules: session.rules };
      entered = { credentials, login, requests: adminRequests(socket, peer, principal, parts) };
      return session;
    },
    async 'auth.mint'({ seconds }) {
      const { credentials, login } = current();
      if ('token' in credentials) throw new Refusal('denied', 'A new token takes a password');
      const { token, ...minted } = await authenticator.mint(login, seconds);
      return { token, ...sessionOf(minted) };
    },
    async 'auth.revoke'() {
      const { credentials } = current();
      if ('token' in credentials) await authenticator.revoke(credentials.token);
    },
  });
  const peer = peerOverStream(
    socket,
    async (method, params) => {
      try {
        return await (method.startsWith('auth.') ? auth : current().requests)(method, params);
      } catch (cause) {
        throw cause instanceof StoreError ? new Refusal('unavailable', cause.message, { cause }) : cause;
      }
    },
    (error) => log.error(describeFault(error)),
  );
  socket.on('readable', () => {
    if (!entered && socket.bytesRead > STRANGER.bytes) socket.destroy();
  });

  // A stream of events must end with its token, on whichever master that was revoked.
  const recheck = setInterval(() => {
    if (performance.now() > deadline) socket.destroy();
    else if (entered && 'token' in entered.credentials) {
      authenticator.verify(entered.credentials).catch((error) => {
        if (isRefusal(error, 'unauthenticated')) socket.destroy();
      });
    }
  }, RECHECK_MS);
  socket.once('close', () => clearInterval(recheck));
}

/** For salt-api and `salt --eauth`. A connection can do nothing until the master has checked its credentials. */
export async function openLoginSocket(parts: LoginParts): Promise<Server> {
  const authenticator = new Authenticator(parts);
  const path = loginSocketPath(parts.settings.sock_dir);
  const server = await listenLocally(path, (socket) => serveLogin(socket, authenticator, parts));
  chmodSync(path, 0o666);
  return server;
}
