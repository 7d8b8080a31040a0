import {
  type Args,
  type Context,
  defineState,
  ExecutionError,
  type Outcome,
  type Plan,
  param,
  pending,
  settled,
} from '@brine/sdk';
import { Dict, dict, isDict, str } from '@brine/value';
import { applySelectionsFile } from '../debconf/selections.ts';
import { optionalText } from '../shared/optional.ts';
import { holdChange, holdComment, holdsToChange } from './holds.ts';
import type { Target } from './manager.ts';
import {
  fetchPackage,
  freshlyOffered,
  install,
  resolveVersions,
  setHeld,
  type Transaction,
  versionText,
} from './operations.ts';
import * as shared from './params.ts';
import { managerOf } from './provider.ts';
import { refreshIfDue } from './refresh.ts';
import { namesOf, type Request, requestsOf, spellRequest } from './requests.ts';
import { alteredFiles, pkg_verify } from './verify.ts';
import { versionTest } from './versions.ts';

const installedParams = {
  name: param.text('The package. Not used if `pkgs` or `sources` is given.'),
  version: shared.version,
  refresh: shared.refreshOnce,
  fromrepo: shared.fromrepo,
  skip_verify: shared.skip_verify,
  skip_suggestions: param.ignored('No search is made for similar names.'),
  pkgs: shared.pkgs,
  sources: shared.sources,
  allow_updates: param.flag('A version newer than the one given will do.').default(false),
  pkg_verify,
  ignore_types: param.ignored('It belongs in the list of `pkg_verify`.'),
  verify_options: param.ignored('It belongs in the list of `pkg_verify`.'),
  downloadonly: shared.notOnlyDownloading,
  normalize: shared.normalize,
  ignore_epoch: shared.ignore_epoch,
  reinstall: param.flag('Install again, on every run, what is already installed.').default(false),
  hold: param.flag('Hold the packages at their versions or, if false, release them.').optional(),
  debconf: optionalText('apt: a file of debconf answers to load before installing.'),
  ...shared.installParams,
};

type Wanted = Args<typeof installedParams>;

/** For a question that may have no answer until an earlier state has run. Applying asks it again, and then fails. */
export function unlessUnanswerable<T>(question: Promise<T>): Promise<T | undefined> {
  return question.catch((error: unknown) => {
    if (error instanceof ExecutionError) return undefined;
    throw error;
  });
}

/** The names among these that no package has, but that an installed package provides. */
async function virtualNames(context: Context, names: readonly string[], args: Wanted): Promise<string[]> {
  const manager = managerOf(context);
  const provided: string[] = [];
  for (const name of names) if (await manager.isProvided(context, name)) provided.push(name);
  if (provided.length === 0) return [];
  // Without an index, every package would look virtual.
  if (!manager.hasIndex()) await refreshIfDue(context, args);
  const real = await manager.candidates(context, provided, {});
  return provided.filter((name) => !real.has(name));
}

async function unmet(context: Context, requests: readonly Request[], args: Wanted): Promise<Request[]> {
  const manager = managerOf(context);
  const { installed } = await manager.inventory(context);
  const absent = requests.filter(({ name, version, source }) => !installed.has(name) && !version && !source);
  const virtual = await virtualNames(context, namesOf(absent), args);
  const tracking = namesOf(requests.filter(({ version }) => version === 'latest'));
  const newer = tracking.length > 0 ? await unlessUnanswerable(freshlyOffered(context, tracking, args)) : undefined;

  async function isMet({ name, version, source }: Request): Promise<boolean> {
    const versions = installed.get(name);
    if (version === 'latest') return versions !== undefined && newer?.has(name) === false;
    if (version) return (versions ?? []).some(versionTest(version, manager.scheme, args));
    if (!versions || !source) return versions !== undefined || virtual.includes(name);
    const file = await unlessUnanswerable(fetchPackage(context, source, args));
    return file !== undefined && versions.includes((await manager.readPackageFile(context, file)).version);
  }

  const found: Request[] = [];
  for (const request of requests) if (!(await isMet(request))) found.push(request);
  return found;
}

async function predict(context: Context, requests: readonly Request[], args: Wanted): Promise<Dict> {
  const { installed } = await managerOf(context).inventory(context);
  const fromRepos = requests.filter(({ source }) => !source);
  const demands = fromRepos.map(({ name, version }) => ({ name, version: version ?? 'latest' }));
  const targets: Target[] = (await unlessUnanswerable(resolveVersions(context, demands, args))) ?? [];
  const versions = new Map(targets.map(({ name, version }) => [name, version]));
  return new Dict(
    namesOf(requests).map((name) => [
      name,
      dict({ new: versions.get(name) ?? 'installed', old: versionText(installed, name) }),
    ]),
  );
}

/** A change of hold goes on a line below the change of version, as in Salt. */
function addHoldChanges(context: Context, changes: Dict, names: readonly string[], held: boolean): Dict {
  for (const name of names) {
    const earlier = changes.get(name);
    const sides = Object.entries(holdChange(context, held)).map(([side, hold]) => {
      const version = isDict(earlier) ? str(earlier.get(side) ?? '') : '';
      return [side, version ? `${version}\n${hold}` : hold] as const;
    });
    changes.set(name, new Dict(sides));
  }
  return changes;
}

const sentence = (verb: string, requests: readonly Request[]): string[] =>
  requests.length > 0 ? [`The following packages ${verb}: ${requests.map(spellRequest).join(', ')}`] : [];

const misheld = async (context: Context, requests: readonly Request[], { hold }: Wanted): Promise<string[]> =>
  hold === undefined ? [] : holdsToChange(context, namesOf(requests), hold);

/** Those of the installed packages that `pkg_verify` finds altered, each with its files. */
async function alteredAmong(
  context: Context,
  requests: readonly Request[],
  args: Wanted,
): Promise<Map<Request, string>> {
  const altered = new Map<Request, string>();
  if (!args.pkg_verify) return altered;
  const { installed } = await managerOf(context).inventory(context);
  for (const request of requests.filter(({ name }) => installed.has(name))) {
    const files = await alteredFiles(context, [request.name], args.pkg_verify);
    if (files.size > 0) altered.set(request, Array.from(files.keys(), str).join('\n'));
  }
  return altered;
}

/** Salt counts the packages where their names would be long. */
function installedComment(requests: readonly Request[]): string[] {
  const isLong = requests.map(spellRequest).join(', ').length >= 20;
  const count = `${requests.length} targeted ${requests.length > 1 ? 'packages were' : 'package was'} installed/updated.`;
  return [...(isLong ? [count] : []), ...sentence('were installed/updated', requests)];
}

/** What a plan has found to do. */
interface Work {
  requests: Request[];
  needed: Request[];
  /** To install again, at the version that is there. */
  again: Request[];
}

async function installAgain(context: Context, again: readonly Request[], args: Wanted): Promise<Transaction> {
  const { installed } = await managerOf(context).inventory(context);
  const pinned = again.map((one) => (args.reinstall ? one : { ...one, version: installed.get(one.name)?.at(-1) }));
  const done = await install(context, pinned, { ...args, reinstall: true });
  const [left] = done.failure ? [] : await alteredAmong(context, again, args);
  if (!left) return done;
  const message = `Reinstall was not successful for package ${left[0].name}. The following files could not be remediated:\n${left[1]}`;
  return { ...done, failure: new ExecutionError(message) };
}

async function bringAbout(context: Context, { requests, needed, again }: Work, args: Wanted): Promise<Outcome> {
  if (needed.length + again.length > 0) {
    // For `latest`, planning has refreshed already, if it could.
    const planned = args.refresh && requests.some(({ version }) => version === 'latest');
    await refreshIfDue(context, planned ? { ...args, refresh: undefined } : args);
    if (args.debconf) await applySelectionsFile(context, { source: args.debconf, saltenv: args.saltenv });
  }
  const { changes, failure } = await install(context, needed, { ...args, reinstall: false });
  const missing = failure ? needed : await unmet(context, needed, { ...args, refresh: false });
  if (missing.length > 0) {
    const comment = [...(failure ? [failure.message] : []), ...sentence('failed to install/update', missing)];
    return { result: false, changes, comment: comment.join('\n') };
  }
  const repeated = await installAgain(context, again, args);
  for (const [name, change] of repeated.changes) changes.set(name, change);
  if (repeated.failure) return { result: false, changes, comment: repeated.failure.message };

  const holds = await misheld(context, requests, args);
  await setHeld(context, holds, args.hold === true);
  const untouched = requests.filter((request) => !needed.includes(request) && !again.includes(request));
  const holdComments = holds.map((name) => holdComment(name, args.hold === true));
  const comment =
    untouched.length === requests.length
      ? [`${allInstalled(requests)}.`, ...holdComments]
      : [
          ...installedComment(needed),
          ...holdComments,
          ...sentence('were already installed', untouched),
          ...again.map((request) => `Package ${spellRequest(request)} was reinstalled.`),
        ];
  return { changes: addHoldChanges(context, changes, holds, args.hold === true), comment: comment.join('\n') };
}

const allInstalled = (requests: readonly Request[]): string =>
  `All specified packages are already installed${requests.some(({ version }) => version) ? ' and are at the desired version' : ''}`;

async function plan(args: Wanted, context: Context): Promise<Plan> {
  const requests = await requestsOf(context, args);
  if (requests.length === 0) return settled('No packages to install provided');
  const needed = await unmet(context, requests, args);
  const present = requests.filter((request) => !needed.includes(request));
  const altered = await alteredAmong(context, args.reinstall ? [] : present, args);
  const again = args.reinstall ? present : [...altered.keys()];
  const holds = await misheld(context, requests, args);
  if (needed.length + again.length + holds.length === 0) return settled(allInstalled(requests));
  const comment = [
    ...sentence(
      'would be installed/updated',
      needed.map(({ name }) => ({ name })),
    ),
    ...sentence('would be reinstalled', args.reinstall ? again : []),
    ...Array.from(
      altered,
      ([request, files]) =>
        `Package '${spellRequest(request)}' would be reinstalled because the following files have been altered:\n${files}`,
    ),
    ...holds.map((name) => `Package ${name} is set ${args.hold ? '' : 'not '}to be held.`),
  ];
  const changes = await predict(context, args.reinstall ? requests : needed, args);
  for (const { name } of altered.keys()) changes.set(name, new Dict());
  addHoldChanges(context, changes, holds, args.hold === true);
  return pending(comment.join('\n'), changes, () => bringAbout(context, { requests, needed, again }, args));
}

export const installed = defineState({
  doc: 'Makes sure that packages are installed, at a given version if there is one. `version: latest` follows upgrades.',
  params: installedParams,
  plan,
});
