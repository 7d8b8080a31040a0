import { ArgumentError, type Context, ExecutionError } from '@brine/sdk';
import { managerOf } from '../provider.ts';
import { noteRepositoriesChanged, refreshIndex } from '../refresh.ts';
import type { RepoChange, RepoProvider, RepoSettings } from './provider.ts';

export const usesApt = (context: Context): boolean => managerOf(context).kind === 'apt';

export async function providerOf(context: Context): Promise<RepoProvider> {
  const { kind } = managerOf(context);
  if (kind === 'apt') return (await import('./apt.ts')).aptSources;
  if (kind === 'dnf') return (await import('./yum.ts')).yumRepos;
  if (kind === 'zypper') return (await import('./zypper.ts')).zypperRepos;
  throw new ExecutionError(`Brine does not manage the repositories of ${kind}: write its file with a file state`);
}

export async function planWrite(
  context: Context,
  name: string,
  settings: RepoSettings,
): Promise<RepoChange | undefined> {
  if (settings.enabled !== undefined && settings.disabled !== undefined) {
    throw new ArgumentError('Only one of enabled/disabled is allowed');
  }
  return (await providerOf(context)).planWrite(context, name, settings);
}

/** Makes a change and, with apt, refreshes the index. A refresh that fails leaves the change, so it is returned. */
export async function commit(
  context: Context,
  change: RepoChange,
  refresh: boolean,
): Promise<ExecutionError | undefined> {
  await change.write();
  noteRepositoriesChanged(context);
  try {
    if (refresh && usesApt(context)) await refreshIndex(context);
    return undefined;
  } catch (cause) {
    if (!(cause instanceof ExecutionError)) throw cause;
    return new ExecutionError(`The repositories were changed, but then ${cause.message}`, { cause });
  }
}
