import { readFile } from 'node:fs/promises';
import { quoteWord } from '@brine/runtime';
import { type Context, ExecutionError, PrerequisiteError } from '@brine/sdk';
import { requireProgram } from '../shared/commands/prerequisites.ts';
import type { CommandResult } from '../shared/commands/run.ts';
import { outputOf, runTool } from '../shared/commands/tool.ts';
import { isFile } from '../shared/fs/paths.ts';
import { withLentFiles } from '../shared/os/lent-files.ts';
import { fetchSource } from '../shared/sources/sources.ts';

export interface GitSettings {
  cwd?: string | undefined;
  user?: string | undefined;
  git_opts?: string[] | undefined;
  /** The remote that the credentials are for. */
  url?: string | undefined;
  identity?: string[] | undefined;
  https_user?: string | undefined;
  https_pass?: string | undefined;
  saltenv?: string | undefined;
  /** Git looks for no repository in or above this folder. */
  ceiling?: string | undefined;
}

const WITH_PASSWORD = /^(https?:\/\/)([^/:@]*):([^/]*)@/;
const CREDENTIAL_HELPER = `!f() { printf 'username=%s\\npassword=%s\\n' "$BRINE_GIT_USER" "$BRINE_GIT_PASS"; }; f`;

export const withoutPassword = (url: string): string => url.replace(WITH_PASSWORD, '$1');
export const linesOf = (text: string): string[] => text.split('\n').filter(Boolean);

/** Credentials reach git through its environment, and git offers them to the remote's own host only. */
async function credentials(context: Context, settings: GitSettings): Promise<[string[], Record<string, string>]> {
  const { url = '', https_user, https_pass } = settings;
  if (https_user !== undefined && !url.startsWith('https://')) {
    throw new ExecutionError('https_user and https_pass need an https:// address');
  }
  const { unescape: decode } = await import('node:querystring');
  const [, , embeddedUser, embeddedPassword = ''] = WITH_PASSWORD.exec(url) ?? [];
  const user = https_user ?? (embeddedUser === undefined ? undefined : decode(embeddedUser));
  if (user === undefined) return [[], {}];
  const password = https_pass ?? decode(embeddedPassword);
  if (/[\n\0]/.test(user + password)) throw new ExecutionError('A user name or password for git must be one line');
  context.secrets.add([password, embeddedPassword]);
  const origin = withoutPassword(url).replace(/^(\w+:\/\/)(?:[^/]*@)?([^/]*).*/s, '$1$2');
  const options = ['-c', 'credential.helper=', '-c', `credential.${origin}.helper=${CREDENTIAL_HELPER}`];
  return [options, { BRINE_GIT_USER: user, BRINE_GIT_PASS: password }];
}

/** The git program, in one folder and as one account. */
export class Git {
  readonly context: Context;
  readonly settings: GitSettings;

  constructor(context: Context, settings: GitSettings) {
    this.context = context;
    this.settings = settings;
  }

  /** The remote's address as it may be given to git, and stored. */
  get url(): string {
    return withoutPassword(this.settings.url ?? '');
  }

  in(cwd: string | undefined): Git {
    return new Git(this.context, { ...this.settings, cwd });
  }

  attempt(args: string[], env: Record<string, string> = {}): Promise<CommandResult> {
    const { cwd, user, git_opts = [], ceiling } = this.settings;
    return runTool(this.context, [requireProgram('git'), ...git_opts, ...args], {
      cwd,
      user,
      // Without optional locks, `status` leaves the index alone.
      env: { GIT_TERMINAL_PROMPT: '0', GIT_OPTIONAL_LOCKS: '0', GIT_CEILING_DIRECTORIES: ceiling, ...env },
    });
  }

  async run(...args: string[]): Promise<string> {
    return outputOf(this.context, `git ${args[0]}`, await this.attempt(args));
  }

  /** For commands whose status 1 means "no" or "none". */
  async ask(...args: string[]): Promise<string | undefined> {
    const result = await this.attempt(args);
    return result.retcode === 1 && !result.stderr ? undefined : outputOf(this.context, `git ${args[0]}`, result);
  }

  /** Runs a command that talks to the remote. Each key is tried in turn, as a host may know one for another repository. */
  async online(...args: string[]): Promise<string> {
    const [options, env] = await credentials(this.context, this.settings);
    const [first, ...others] = this.settings.identity ?? [];
    let result = await this.#withKey(first, [...options, ...args], env);
    for (const key of others) if (result.retcode !== 0) result = await this.#withKey(key, [...options, ...args], env);
    return outputOf(this.context, `git ${args[0]}`, result);
  }

  async #withKey(key: string | undefined, args: string[], env: Record<string, string>): Promise<CommandResult> {
    if (key === undefined) return this.attempt(args, env);
    const { user, saltenv } = this.settings;
    const lent = new Map<string, Uint8Array>();
    if (key.startsWith('salt://')) lent.set(key, await readFile(await fetchSource(this.context, key, { saltenv })));
    else if (!isFile(key)) throw new PrerequisiteError(`The identity ${key} does not exist`);
    return withLentFiles(this.context, user, lent, (pathOf) => {
      const ssh = `ssh -o BatchMode=yes -o IdentitiesOnly=yes -i ${quoteWord(pathOf(key))}`;
      return this.attempt(args, { ...env, GIT_SSH_COMMAND: ssh });
    });
  }

  commitOf(rev: string): Promise<string | undefined> {
    return this.ask('rev-parse', '--quiet', '--verify', `${rev}^{commit}`);
  }

  async currentBranch(): Promise<string | undefined> {
    return (await this.ask('symbolic-ref', '--quiet', 'HEAD'))?.replace('refs/heads/', '');
  }

  async isAncestor(older: string, newer: string): Promise<boolean> {
    return (await this.ask('merge-base', '--is-ancestor', older, newer)) !== undefined;
  }

  /** Local refs by their full names. */
  async refs(): Promise<Map<string, string>> {
    return parseRefs(await this.run('for-each-ref', '--format=%(objectname)%09%(refname)'));
  }
}

export function parseRefs(listing: string): Map<string, string> {
  return new Map(Array.from(listing.matchAll(/^([0-9a-f]+)\t(.+)$/gm), ([, id = '', name = '']) => [name, id]));
}

/** The refs below a prefix, without it and without peeled tags. */
export function refsUnder(refs: Map<string, string>, prefix: string): Map<string, string> {
  const below = [...refs].filter(([name]) => name.startsWith(prefix) && !name.endsWith('^{}'));
  return new Map(below.map(([name, id]) => [name.slice(prefix.length), id]));
}
