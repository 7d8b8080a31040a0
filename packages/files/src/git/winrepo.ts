import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Value } from '@brine/value';
import { FileSourceError } from '../source.ts';
import { accessTo, git } from './program.ts';
import { type GitSettings, RemoteOptions } from './remotes.ts';

/** Checks out one entry of `winrepo_remotes` below `parent`, in the folder that Salt uses for it. */
export async function checkOutWinrepo(
  entry: Value,
  parent: string,
  settings: GitSettings & { git_fetch_timeout: number },
  signal: AbortSignal,
): Promise<{ id: string; folder: string }> {
  const options = new RemoteOptions('winrepo', entry, settings);
  const access = options.access();
  const name = options.folder('name', options.own('name') ?? /([^/:]+?)(?:\.git)?\/*$/.exec(access.url)?.[1] ?? '');
  const folder = join(parent, name, '_');
  const repository = join(folder, '.git');
  const ref = options.branch ?? options.text('branch');
  try {
    await mkdir(folder, { recursive: true });
    const { args, env } = await accessTo(access, settings.cachedir);
    const how = { cwd: folder, env, signal, timeoutSeconds: settings.git_fetch_timeout };
    await git(repository, ['--work-tree=.', 'init', '--quiet'], how);
    await git(repository, [...args, 'fetch', '--quiet', '--no-tags', '--', access.url, ref], how);
    await git(repository, ['--work-tree=.', 'checkout', '--quiet', '--force', '--detach', 'FETCH_HEAD'], how);
  } catch (error) {
    throw error instanceof FileSourceError ? options.fault(error.message) : error;
  }
  return { id: options.id, folder };
}
