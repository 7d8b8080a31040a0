import { copyFile, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { unlessMissing, withTemporaryFolder } from '@brine/runtime';
import { type Context, ExecutionError } from '@brine/sdk';
import { Dict, dict, str } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';
import { fetchSource } from '../shared/sources/sources.ts';
import type { ChangeOptions, Inventory, RefreshOptions, RepoOptions, Target, Versions } from './manager.ts';
import { managerOf } from './provider.ts';
import { refreshIfDue } from './refresh.ts';
import { namesOf, type Request, spellRequest } from './requests.ts';
import { type MatchOptions, versionTest } from './versions.ts';

export interface InstallOptions extends ChangeOptions, MatchOptions {
  saltenv?: string | undefined;
  verify_ssl?: boolean | undefined;
}

/** A package manager that fails may have done part of its work, so there are changes either way. */
export interface Transaction {
  changes: Dict;
  failure?: ExecutionError;
}

/** For a function, which fails where a state would report the failure. */
export function changesOf({ changes, failure }: Transaction): Dict {
  if (!failure) return changes;
  const partly = changes.size > 0 ? `\nChanged before it failed: ${str(changes)}` : '';
  throw new ExecutionError(failure.message + partly, { cause: failure });
}

export const versionText = (versions: Versions, name: string): string => versions.get(name)?.join(',') ?? '';

function differences(before: Versions, after: Versions): Dict {
  const changes = new Dict();
  for (const name of [...new Set([...before.keys(), ...after.keys()])].sort()) {
    const change = { old: versionText(before, name), new: versionText(after, name) };
    if (change.old !== change.new) changes.set(name, dict(change));
  }
  return changes;
}

const installedChanges = (before: Inventory, after: Inventory): Dict => differences(before.installed, after.installed);

/** How Salt begins the message of a failure, which scripts match on. */
const FAILURES = {
  others: { install: 'Problem encountered installing package(s)', remove: 'Problem encountered removing package(s)' },
  dnf: { install: 'Error occurred installing package(s)', remove: 'Error occurred removing package(s)' },
};

async function transact(
  context: Context,
  verb: 'install' | 'remove' | 'upgrade',
  act: () => Promise<void>,
  compare = installedChanges,
): Promise<Transaction> {
  const manager = managerOf(context);
  const before = await manager.inventory(context);
  const failure = await act().then(
    () => undefined,
    (error: unknown) => {
      if (!(error instanceof ExecutionError)) throw error;
      const phrase =
        verb === 'upgrade'
          ? 'Problem encountered upgrading packages'
          : FAILURES[manager.kind === 'dnf' ? 'dnf' : 'others'][verb];
      return new ExecutionError(`${phrase}. Additional info follows:\n\n${error.message}`, { cause: error });
    },
  );
  // Packages also bring accounts and services.
  context.facts.clear();
  return { changes: compare(before, await manager.inventory(context)), ...(failure && { failure }) };
}

export async function setHeld(context: Context, names: readonly string[], held: boolean): Promise<void> {
  if (names.length === 0) return;
  await managerOf(context)
    .setHeld(context, names, held)
    .finally(() => context.facts.clear());
}

/** The versions that installing would bring, for those of the packages that are missing or older. */
async function newerVersions(
  context: Context,
  names: readonly string[],
  options: RepoOptions,
): Promise<Map<string, string>> {
  const manager = managerOf(context);
  const { installed } = await manager.inventory(context);
  const candidates = [...(await manager.candidates(context, names, options))];
  return new Map(
    candidates.filter(([name, offered]) =>
      (installed.get(name) ?? []).every((has) => manager.scheme(has, offered) < 0),
    ),
  );
}

export async function freshlyOffered(
  context: Context,
  names: readonly string[],
  options: RefreshOptions & { refresh?: boolean | undefined },
): Promise<Map<string, string>> {
  await refreshIfDue(context, options);
  return newerVersions(context, names, options);
}

export function fetchPackage(context: Context, source: string, options: InstallOptions): Promise<string> {
  return fetchSource(context, source, { skipVerify: true, saltenv: options.saltenv, verifySsl: options.verify_ssl });
}

/** Turns each demand into a version: the manager's own choice if that meets it, or else the newest that does. */
export async function resolveVersions(
  context: Context,
  requests: readonly Request[],
  options: InstallOptions,
): Promise<Target[]> {
  const manager = managerOf(context);
  const versioned = requests.filter(({ version }) => version);
  const demanding = namesOf(versioned.filter(({ version }) => version !== 'latest'));
  const offers = demanding.length > 0 ? await manager.available(context, demanding, options) : undefined;
  const newer = await newerVersions(context, namesOf(versioned), options);
  return requests.map((request) => {
    const { name, version: demand } = request;
    const choice = newer.get(name);
    if (!demand || demand === 'latest') return { name, version: choice };
    const offered = offers?.get(name) ?? [];
    const meets = versionTest(demand, manager.scheme, { ignore_epoch: options.ignore_epoch });
    const version = choice && meets(choice) ? choice : offered.findLast(meets);
    if (version) return { name, version };
    const others = offered.toReversed().join(', ') || 'none';
    throw new ExecutionError(`No version matching '${spellRequest(request)}' could be found (available: ${others})`);
  });
}

async function installTargets(context: Context, targets: readonly Target[], options: InstallOptions): Promise<void> {
  const manager = managerOf(context);
  const holds = options.update_holds || manager.overridesHolds ? await manager.holds(context) : undefined;
  const lifted = namesOf(targets).filter((name) => holds?.has(name));
  await setHeld(context, lifted, false);
  try {
    await manager.install(context, targets, options);
  } finally {
    // Even a job that is killed puts the holds back.
    await setHeld(context.derive({ signal: new AbortController().signal }), lifted, true);
  }
}

async function installFiles(context: Context, requests: readonly Request[], options: InstallOptions): Promise<void> {
  const manager = managerOf(context);
  await withTemporaryFolder('brine-packages-', async (folder) => {
    const targets: Target[] = [];
    for (const { source = '' } of requests) {
      // The managers know a package file by its extension, which a URL need not have.
      const file = join(folder, `${targets.length}${manager.extension}`);
      const fetched = await fetchPackage(context, source, options);
      const identity = await manager.readPackageFile(context, fetched);
      await copyFile(fetched, file);
      targets.push({ ...identity, file });
    }
    await installTargets(context, targets, options);
  });
}

export async function install(
  context: Context,
  requests: readonly Request[],
  options: InstallOptions,
): Promise<Transaction> {
  if (requests.length === 0) return { changes: new Dict() };
  const done = await transact(context, 'install', async () =>
    requests.some(({ source }) => source)
      ? installFiles(context, requests, options)
      : installTargets(context, await resolveVersions(context, requests, options), options),
  );
  if (options.reinstall && !done.failure) {
    const { installed } = await managerOf(context).inventory(context);
    for (const name of namesOf(requests).filter((one) => installed.has(one) && !done.changes.has(one))) {
      done.changes.set(name, dict({ old: versionText(installed, name), new: versionText(installed, name) }));
    }
  }
  return done;
}

/** What there is to remove of the packages asked for, whose names may be globs. */
export async function removable(
  context: Context,
  requests: readonly Request[],
  purge: boolean,
  options: MatchOptions,
): Promise<Target[]> {
  const manager = managerOf(context);
  const { installed, broken, leftOver } = await manager.inventory(context);
  const present = new Map([...installed, ...broken, ...(purge ? leftOver : [])]);
  return requests.flatMap(({ name: pattern, version: demand }) => {
    const names = pattern.includes('*') ? [...present.keys()].filter((name) => matchesGlob(name, pattern)) : [pattern];
    return names.flatMap((name): Target[] => {
      const versions = present.get(name);
      if (!versions || !demand) return versions ? [{ name }] : [];
      return versions.filter(versionTest(demand, manager.scheme, options)).map((version) => ({ name, version }));
    });
  });
}

export function remove(
  context: Context,
  targets: readonly Target[],
  purge: boolean,
  options: ChangeOptions,
): Promise<Transaction> {
  const manager = managerOf(context);
  if (targets.length === 0) return Promise.resolve({ changes: new Dict() });
  const present = ({ installed, broken }: Inventory): Versions => new Map([...installed, ...broken]);
  const compare = (before: Inventory, after: Inventory): Dict => {
    const installed = differences(present(before), present(after));
    if (!purge || manager.kind !== 'apt') return installed;
    return dict({ removed: differences(before.leftOver, after.leftOver), installed });
  };
  return transact(context, 'remove', () => manager.remove(context, targets, purge, options), compare);
}

export const upgrade = (context: Context, names: readonly string[], options: ChangeOptions): Promise<Transaction> =>
  transact(context, 'upgrade', () => managerOf(context).upgrade(context, names, options));

/** The package files that wait in the manager's cache. */
export async function downloads(context: Context): Promise<{ name: string; version: string; path: string }[]> {
  const manager = managerOf(context);
  const folder = manager.downloadFolder();
  const found = [];
  for (const entry of (await unlessMissing(readdir(folder, { recursive: true }))) ?? []) {
    if (!entry.endsWith(manager.extension) || entry.startsWith('partial/')) continue;
    const path = join(folder, entry);
    found.push({ ...(await manager.readPackageFile(context, path)), path });
  }
  return found;
}
