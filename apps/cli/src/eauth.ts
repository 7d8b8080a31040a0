import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { type Given, UsageError } from '@brine/command';
import { ask } from '@brine/command/ask';
import { isMastersUser, logIn } from '@brine/command/master';
import type { MasterConfig } from '@brine/config';
import type { Credentials } from '@brine/protocol/admin';
import { isRefusal, unlessMissing, writeDurably } from '@brine/runtime';

export const EAUTH_FLAGS = {
  eauth: { names: '-a --auth --eauth --external-auth NAME', doc: 'Log in through pam, ldap or file of external_auth.' },
  username: { names: '--username NAME', doc: 'The user to log in as. Without it, you are asked.' },
  password: {
    names: '--password TEXT',
    doc: 'The password, which other users can then see. Without it, you are asked.',
  },
  mktoken: { names: '-T --make-token', doc: 'Keep a token in ~/.salt_token, so that later commands need no password.' },
} as const;

const tokenFile = ({ settings }: MasterConfig): string => settings.token_file.replace(/^~(?=\/)/, homedir);

/** The token that `-T` has kept, while the master takes it. */
async function keptToken(config: MasterConfig, eauth?: string): Promise<Credentials | undefined> {
  if (config.settings.external_auth.size === 0) return undefined;
  const token = (await unlessMissing(readFile(tokenFile(config), 'utf8')))?.trim();
  if (!token) return undefined;
  try {
    const { session, close } = await logIn(config, { token });
    close();
    return (eauth ?? session.eauth) === session.eauth ? { token } : undefined;
  } catch (error) {
    if (isRefusal(error, 'unauthenticated')) return undefined;
    throw error;
  }
}

async function keepToken(config: MasterConfig, credentials: Credentials): Promise<Credentials> {
  const { auth, close } = await logIn(config, credentials);
  const { token } = await auth.ask('auth.mint', {}).finally(close);
  await writeDurably(tokenFile(config), token);
  return { token };
}

/** `undefined` for a user whom the master knows by their socket. */
export async function readCredentials(
  given: Given<typeof EAUTH_FLAGS>,
  config: MasterConfig,
): Promise<Credentials | undefined> {
  const { eauth, username, password, mktoken } = given;
  const isNewLogin = username !== undefined || password !== undefined || mktoken;
  if (eauth === undefined) {
    if (isNewLogin) throw new UsageError('--username, --password and --make-token need --eauth');
    return isMastersUser(config) ? undefined : keptToken(config);
  }
  const kept = isNewLogin ? undefined : await keptToken(config, eauth);
  if (kept) return kept;
  const missing = (['username', 'password'] as const).filter((name) => given[name] === undefined);
  const typed = missing.length > 0 ? await ask(missing) : {};
  const credentials = { eauth, username: username ?? typed.username ?? '', password: password ?? typed.password ?? '' };
  return mktoken ? keepToken(config, credentials) : credentials;
}
