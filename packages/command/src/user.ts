import { existsSync, lchownSync, mkdirSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { isLogAddress, lookUpUsers, makeFoldersAbove } from '@brine/runtime';
import { BrineError } from '@brine/value';

class UserError extends BrineError {}

export interface UserSettings {
  user?: string | undefined;
  pki_dir: string;
  cachedir: string;
  sock_dir: string;
  data_dir: string;
  log_file: string;
}

/**
 * Switches to the account of the `user` option, and first makes the daemon's folders for it. What exists already is
 * left as it is: that account may have put links there, which root must not follow.
 */
export async function becomeUser(settings: UserSettings): Promise<void> {
  const { user } = settings;
  if (user === undefined || user === userInfo().username) return;
  if (process.geteuid?.() !== 0)
    throw new UserError(
      `The option user is '${user}', and only root can switch to it. Run this as ${user} or as root.`,
    );
  const [account] = await lookUpUsers([user]);
  if (!account) throw new UserError(`The option user is '${user}', and there is no such account`);
  const { uid, gid, home } = account;
  const own = (path: string): void => lchownSync(path, uid, gid);
  for (const folder of [settings.pki_dir, settings.data_dir, settings.cachedir, settings.sock_dir]) {
    if (existsSync(folder)) continue;
    makeFoldersAbove(folder);
    mkdirSync(folder, { mode: folder === settings.sock_dir ? 0o755 : 0o700 });
    own(folder);
  }
  if (!isLogAddress(settings.log_file) && !existsSync(settings.log_file)) {
    makeFoldersAbove(settings.log_file);
    writeFileSync(settings.log_file, '', { flag: 'wx', mode: 0o600 });
    own(settings.log_file);
  }
  // Node has this call, and its type declarations do not.
  (process as unknown as { initgroups(user: string, gid: number): void }).initgroups(user, gid);
  process.setgid?.(gid);
  process.setuid?.(uid);
  Object.assign(process.env, { HOME: home, USER: user, LOGNAME: user });
}
