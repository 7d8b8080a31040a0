import { userInfo } from 'node:os';
import { runProcess } from './process.ts';

export interface User {
  name: string;
  passwd: string;
  uid: number;
  gid: number;
  gecos: string;
  home: string;
  shell: string;
}

/** Who started this process, as the history names them. */
export const invokingUser = (): string =>
  process.env.SUDO_USER ? `sudo_${process.env.SUDO_USER}` : userInfo().username;

/** The fields of each entry in a file such as /etc/passwd, or in what `getent` prints. NIS's `+` and `-` are left out. */
export const accountRows = (text: string): string[][] =>
  text.split('\n').flatMap((line) => (/^[^#+\-\s]/.test(line) ? [line.split(':')] : []));

export function userOfRow([name = '', passwd = '', uid, gid, gecos = '', home = '', shell = '']: string[]): User {
  return { name, passwd, uid: Number(uid), gid: Number(gid), gecos, home, shell };
}

/** Asks the name service, which Node cannot. Without `keys`, gives every user that it lists. */
export async function lookUpUsers(keys: string[] = []): Promise<User[]> {
  const { stdout } = await runProcess(['getent', 'passwd', '--', ...keys]);
  return accountRows(stdout.toString()).map(userOfRow);
}
