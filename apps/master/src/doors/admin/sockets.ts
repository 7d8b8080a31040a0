import { chownSync } from 'node:fs';
import type { Server } from 'node:net';
import { userInfo } from 'node:os';
import { adminSocketPath, LocalSocketError, listenLocally } from '@brine/protocol/admin';
import { lookUpUsers } from '@brine/runtime';
import { type Dict, str } from '@brine/value';
import type { AuthenticatorParts } from '../auth/authenticator.ts';
import { type Principal, rulesFor } from '../auth/permissions.ts';
import { type ConnectionParts, serveAdmin } from './connection.ts';

/** The accounts that `publisher_acl` names, by name or by pattern, each with the rules of every entry that fits. */
async function delegates(acl: Dict): Promise<Map<number, Principal>> {
  if (acl.size === 0) return new Map();
  if (process.geteuid?.() !== 0) throw new LocalSocketError('publisher_acl needs a master that runs as root');
  // A directory service may answer for a name without listing it.
  const users = await Promise.all([lookUpUsers(), lookUpUsers(Array.from(acl.keys(), str))]);
  const found = new Map<number, Principal>();
  for (const { name, uid } of users.flat()) {
    const rules = rulesFor(acl, name);
    if (rules.length > 0 && uid > 0) found.set(uid, { name, rules });
  }
  return found;
}

/** One socket for each user who may administer, which only that user can open. The socket is the user's identity. */
export async function openAdminSockets(parts: ConnectionParts & AuthenticatorParts): Promise<() => void> {
  const { sock_dir, publisher_acl, external_auth } = parts.settings;
  const listen = (path: string, principal: Principal): Promise<Server> =>
    listenLocally(path, (socket) => serveAdmin(socket, principal, parts));
  const servers: Server[] = [];
  for (const [uid, principal] of await delegates(publisher_acl)) {
    const path = adminSocketPath(sock_dir, uid);
    servers.push(await listen(path, principal));
    chownSync(path, uid, -1);
  }
  servers.push(await listen(adminSocketPath(sock_dir), { name: userInfo().username, rules: 'unrestricted' }));
  if (external_auth.size > 0) servers.push(await (await import('./login.ts')).openLoginSocket(parts));
  return () => {
    for (const server of servers) server.close();
  };
}
