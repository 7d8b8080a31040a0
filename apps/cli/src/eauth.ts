import { type Given, UsageError } from '@brine/command';
import { ask } from '@brine/command/ask';
import type { Credentials } from '@brine/protocol/admin';

export const EAUTH_FLAGS = {
  eauth: { names: '-a --auth --eauth --external-auth NAME', doc: 'Log in through pam or file of external_auth.' },
  username: { names: '--username NAME', doc: 'The user to log in as. Without it, you are asked.' },
  password: {
    names: '--password TEXT',
    doc: 'The password, which other users can then see. Without it, you are asked.',
  },
} as const;

export async function readCredentials(given: Given<typeof EAUTH_FLAGS>): Promise<Credentials | undefined> {
  const { eauth, username, password } = given;
  if (eauth === undefined) {
    if (username !== undefined || password !== undefined)
      throw new UsageError('--username and --password need --eauth');
    return undefined;
  }
  const missing = (['username', 'password'] as const).filter((name) => given[name] === undefined);
  const typed = missing.length > 0 ? await ask(missing) : {};
  return { eauth, username: username ?? typed.username ?? '', password: password ?? typed.password ?? '' };
}
