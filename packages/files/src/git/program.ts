import { join } from 'node:path';
import { runProcess, writeDurably } from '@brine/runtime';
import { FileSourceError } from '../source.ts';
import type { Access } from './remotes.ts';

/** Git's other variables, which a hook inherits, would point it at another repository or switch off its checks. */
const KEPT = /^(?!GIT_)|^GIT_(SSL_(CA|CERT|KEY)|CONFIG_|PROXY_|EXEC_PATH)/;
const ANSWER_LOGIN = `!f() { printf 'username=%s\\npassword=%s\\n' "$BRINE_GIT_USER" "$BRINE_GIT_PASS"; }; f`;
const MAX_COMPLAINT = 2000;

export const gitArguments = (repository: string): string[] => ['--no-replace-objects', `--git-dir=${repository}`];

export const gitEnvironment = (): NodeJS.ProcessEnv => ({
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => KEPT.test(name))),
  GIT_TERMINAL_PROMPT: '0',
  LC_ALL: 'C',
});

interface GitOptions {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  timeoutSeconds?: number;
  signal?: AbortSignal;
}

export async function git(repository: string, args: string[], options: GitOptions = {}): Promise<string> {
  const env = { ...gitEnvironment(), ...options.env };
  const { code, stdout, stderr, timedOut } = await runProcess(['git', ...gitArguments(repository), ...args], {
    ...options,
    env,
  });
  if (timedOut) throw new FileSourceError(`git did not finish in ${options.timeoutSeconds} s (git_fetch_timeout)`);
  if (code === 0) return stdout.toString();
  // The server has a say in this text.
  const complaint = stderr.toString().replace(/[\s\p{Cc}]+/gu, ' ');
  throw new FileSourceError(complaint.trim().slice(0, MAX_COMPLAINT) || `git exited with ${code}`);
}

/** Credentials travel in the environment, and are offered to the remote's own host only. */
export async function accessTo(origin: Access, folder: string): Promise<{ args: string[]; env: NodeJS.ProcessEnv }> {
  const { url, login, privkey, passphrase, sslVerify, proxy } = origin;
  const config = [`http.sslVerify=${sslVerify}`, 'core.fsync=committed'];
  const ssh = [process.env.GIT_SSH_COMMAND ?? 'ssh', '-o StrictHostKeyChecking=yes'];
  const env: NodeJS.ProcessEnv = proxy ? { http_proxy: proxy, https_proxy: proxy, no_proxy: '', NO_PROXY: '' } : {};
  if (login) {
    config.push('credential.helper=', `credential.${url.split('/', 3).join('/')}.helper=${ANSWER_LOGIN}`);
    Object.assign(env, { BRINE_GIT_USER: login.user, BRINE_GIT_PASS: login.password });
  }
  if (privkey) ssh.push('-o IdentitiesOnly=yes -i "$BRINE_GIT_KEY"');
  // BatchMode would also keep ssh from asking for the passphrase.
  ssh.push(passphrase ? '-o PreferredAuthentications=publickey' : '-o BatchMode=yes');
  if (passphrase) {
    const asker = join(folder, 'askpass');
    await writeDurably(asker, `#!/bin/sh\nprintf '%s\\n' "$BRINE_GIT_PHRASE"\n`, 0o700);
    Object.assign(env, { SSH_ASKPASS: asker, SSH_ASKPASS_REQUIRE: 'force', BRINE_GIT_PHRASE: passphrase });
  }
  return {
    args: config.flatMap((setting) => ['-c', setting]),
    env: { ...env, BRINE_GIT_KEY: privkey, GIT_SSH_COMMAND: ssh.join(' ') },
  };
}
