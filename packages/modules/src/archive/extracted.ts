import { relative } from 'node:path';
import {
  type Args,
  ArgumentError,
  type Context,
  change,
  compose,
  defineState,
  failed,
  type Outcome,
  type Plan,
  param,
  pending,
  settled,
} from '@brine/sdk';
import { splitWords } from '@brine/sdk/words';
import type { PlainRecord } from '@brine/value';
import {
  absolutePath,
  childPath,
  isFolder,
  isWithin,
  lstatOf,
  namesIn,
  removePath,
  statOf,
} from '../shared/fs/paths.ts';
import { type Permissions, requireAccounts, resolvePermissions, setPermissions } from '../shared/fs/permissions.ts';
import { STAGING_PREFIX } from '../shared/fs/staging.ts';
import { linkDestination } from '../shared/fs/write.ts';
import { isHttpUrl, redactUrl } from '../shared/http/url.ts';
import { guardPaths, isPlanning } from '../shared/planning.ts';
import { examineSource, type KnownSource } from '../shared/sources/content.ts';
import { downloadPath } from '../shared/sources/download.ts';
import * as shared from '../shared/sources/params.ts';
import { planFirstSource, withoutDownload } from '../shared/sources/plans.ts';
import { signatureParams } from '../shared/sources/signatures.ts';
import {
  type Candidate,
  expectedDigest,
  fetchSource,
  requireVerifiable,
  sourceName,
} from '../shared/sources/sources.ts';
import { formatOf, stepsOf } from './entry.ts';
import { extract, programOptionsOf } from './extract.ts';
import { formatParam, keepModesParam, passwordParam, trimmed, trimParam } from './params.ts';
import { type Archive, type Listed, listArchive, stripComponents, summarize } from './read.ts';
import { differsFromArchive, digestNotedBySalt, lastDigest, rememberedListing } from './records.ts';
import { misowned, survey, topsOf } from './survey.ts';

const params = {
  name: param.text('The directory to extract into.'),
  source: shared.sourceParam,
  ...shared.hashParams,
  source_hash_update: param.flag('Extract again when the same source has another digest.').default(false),
  skip_files_list_verify: param
    .flag('If this digest was extracted before, do not look for missing files.')
    .default(false),
  skip_verify: shared.skipVerifyParam,
  password: passwordParam,
  options: shared.switchableText('Options for the `tar` or `unzip` program, which then does the unpacking.'),
  list_options: shared.switchableText('A command that decompresses an unusual tar archive, such as `lz4 -dc`.'),
  force: param.flag('Remove what is in the way as another kind of thing.').default(false),
  overwrite: param.flag('Extract on every run.').default(false),
  clean: param.flag('When extracting, first remove the top-level paths that the archive has.').default(false),
  clean_parent: param.flag('When extracting, first empty the directory.').default(false),
  ...shared.ownerParams,
  if_missing: shared.switchableText('Do nothing if this path exists.'),
  trim_output: trimParam,
  use_cmd_unzip: param.flag('Use the `unzip` program, unless there is a password.').default(false),
  extract_perms: keepModesParam,
  enforce_toplevel: param.flag('Fail unless the archive holds just one top-level directory.').default(true),
  enforce_ownership_on: shared.switchableText('Apply `user` and `group` at and below this path only.'),
  archive_format: formatParam,
  use_etag: shared.useEtagParam,
  keep_source: param.flag('With False, a download does not stay in the cache.').default(true).alias('keep'),
  excludes: param.commaList('Members of a zip archive to leave out.').default([]),
  ...signatureParams,
};
type ExtractedArgs = Args<typeof params>;

interface Job {
  context: Context;
  args: ExtractedArgs;
  target: string;
  owner: Permissions;
  url: string;
  archive: Omit<Archive, 'path'>;
  programOptions: string[] | undefined;
}

function ownedPaths({ args, target }: Job, members: Listed[]): string[] {
  if (args.enforce_ownership_on) return [args.enforce_ownership_on];
  return members.some(({ name }) => name === './') ? [childPath(target, '.')] : topsOf(target, members);
}

function correctOwner(paths: string[], owner: Permissions): true | undefined {
  const wrong = misowned(paths, owner);
  for (const path of wrong) setPermissions(path, owner, false);
  return wrong.length > 0 || undefined;
}

function clearedPaths({ args, target }: Job, members: Listed[], conflicts: string[]): string[] {
  if (!args.clean_parent) return args.clean ? topsOf(target, members) : conflicts;
  return namesIn(target)
    .filter((name) => !name.startsWith(STAGING_PREFIX))
    .map((name) => childPath(target, name));
}

async function extractNow(job: Job, source: KnownSource, members: Listed[], conflicts: string[]): Promise<Outcome> {
  const { context, args, target, owner } = job;
  requireAccounts(owner);
  const isNew = !isFolder(target);
  let removed: string[] = [];
  let reowned: true | undefined;
  const names = await extract(context, { ...job.archive, path: await source.fetch() }, target, {
    programOptions: job.programOptions,
    excludes: args.excludes,
    keepModes: args.extract_perms || job.archive.format === 'tar',
    owner: { user: owner.user, uid: owner.uid },
    beforeMerge(staged) {
      if (!args.enforce_ownership_on)
        reowned = correctOwner(
          namesIn(staged).map((name) => childPath(staged, name)),
          owner,
        );
      const named = (path: string): string => (isFolder(childPath(staged, relative(target, path))) ? `${path}/` : path);
      removed = clearedPaths(job, members, conflicts).filter(removePath).map(named);
    },
  });
  await lastDigest(context, target, job.url).write(source.digest.hex);
  if (members.length === 0) return { result: false, comment: `No files were extracted from ${job.archive.label}` };
  const emptied = args.clean_parent && `Directory ${target}/ was removed prior to the extraction`;
  const changes = {
    removed: removed.length === 0 ? undefined : emptied || removed,
    directories_created: isNew ? [`${target}/`] : undefined,
    extracted_files: job.archive.format === 'zip' ? trimmed(names, args.trim_output) : names.slice(0, args.trim_output),
    'updated ownership': correctOwner(ownedPaths(job, members), owner) ?? reowned,
  };
  return { comment: `${job.archive.label} extracted to ${target}/`, changes };
}

function obstacle({ args, archive, target }: Job, members: Listed[], conflicts: string[]): string | undefined {
  if (args.password === undefined && members.some(({ encrypted }) => encrypted)) {
    return `Archive ${archive.label} is password-protected, but no password was specified`;
  }
  const summary = summarize(members, archive.format);
  if (args.enforce_toplevel && (summary.top_level_dirs.length > 1 || summary.top_level_files.length > 0)) {
    return `Archive does not have a single top-level directory. Set enforce_toplevel to False to extract it straight into ${target}.`;
  }
  if (conflicts.length === 0 || args.force || args.clean || args.clean_parent) return undefined;
  return `These paths exist, but are the incorrect type. Set force to have them removed.\n${conflicts.map((path) => `- ${path}`).join('\n')}`;
}

const strippedSteps = ({ programOptions = [] }: Job): number =>
  Number(/--strip(?:-components)?[= ](\d+)/.exec(programOptions.join(' '))?.[1] ?? 0);

/** Without a record of what was extracted, or with another kind of digest in it, the files themselves tell. */
async function isOutdated(job: Job, source: KnownSource, recorded: string | undefined): Promise<boolean> {
  const { context, args, target, url } = job;
  if (!args.source_hash_update) return false;
  const { type, hex } = source.digest;
  const previous = recorded ?? (await digestNotedBySalt(context, url, type));
  if (previous?.length === hex.length) return previous !== hex;
  // Without a digest to go by, Salt ignores the option and keeps no record.
  if (previous === undefined && !args.source_hash && !args.source.some(({ sourceHash }) => sourceHash)) return false;
  const archive = { ...job.archive, path: await source.fetch() };
  return differsFromArchive(context, archive, target, { strip: strippedSteps(job), excludes: args.excludes });
}

/** For a saved plan, which shows what is lost, and is not applied once that or the archive has changed. */
function predictFor(job: Job, { digest }: KnownSource, members: Listed[], conflicts: string[]): PlainRecord {
  const { context, target } = job;
  const files = members.filter(({ kind }) => kind !== 'folder');
  guardPaths(
    context,
    files.map(({ name }) => [target, ...stepsOf(name)].join('/')),
  );
  const removed = clearedPaths(job, members, conflicts).filter(lstatOf);
  return { [digest.type]: digest.hex, removed: removed.length > 0 ? removed : undefined };
}

async function planMembers(job: Job, source: KnownSource, listing: Listed[], previous?: string): Promise<Plan> {
  const { context, args, target, owner } = job;
  const members = stripComponents(
    listing.filter(({ name }) => !args.excludes.includes(name)),
    strippedSteps(job),
  );
  const { incomplete, conflicts } = survey(target, members);
  const problem = obstacle(job, members, conflicts);
  if (problem) return failed(problem);
  if (args.overwrite || incomplete || conflicts.length > 0 || (await isOutdated(job, source, previous))) {
    const predicted = isPlanning(context) ? predictFor(job, source, members, conflicts) : {};
    return pending(`Archive ${job.archive.label} would be extracted to ${target}/`, predicted, () =>
      extractNow(job, source, members, conflicts),
    );
  }
  const present = 'All files in archive are already present';
  const plan =
    misowned(ownedPaths(job, members), owner).length === 0
      ? settled(present)
      : change(`${present}. Ownership would be updated.`, present, { 'updated ownership': true }, () =>
          correctOwner(ownedPaths(job, members), owner),
        );
  if (previous !== undefined && (!args.source_hash_update || previous === source.digest.hex)) return plan;
  return { ...plan, remember: () => lastDigest(context, target, job.url).write(source.digest.hex) };
}

async function planFor(job: Job, source: KnownSource): Promise<Plan> {
  const { context, args, target } = job;
  const record = lastDigest(context, target, job.url);
  const previous = (await record.peek())?.toString();
  if (args.skip_files_list_verify && previous === source.digest.hex)
    return { ...settled(`Archive ${job.archive.label} has been extracted before`), remember: record.takeOver };
  const remembered = rememberedListing(context, source.digest);
  const known = await remembered.read();
  const listing = known ?? (await listArchive(context, { ...job.archive, path: await source.fetch() }));
  const plan = await planMembers(job, source, listing, previous);
  async function remember(): Promise<void> {
    await record.takeOver();
    if (!known) await remembered.write(listing);
    await plan.remember?.();
  }
  return { ...plan, remember };
}

/** A download waits for the real run, unless its digest already tells what the archive holds. */
async function planSource(job: Job, { url, sourceHash }: Candidate): Promise<Plan> {
  const { context, args } = job;
  const options = {
    sourceHash: sourceHash ?? args.source_hash,
    sourceHashName: args.source_hash_name,
    skipVerify: args.skip_verify,
    useEtag: args.use_etag,
    verifyServerFile: true,
    signing: args,
  };
  const examined = async (): Promise<Plan> => planFor(job, await examineSource(context, url, options));
  if (!isHttpUrl(url)) return examined();
  requireVerifiable(url, options);
  const digest = await expectedDigest(context, url, options);
  let plan: Plan;
  if (args.source.length > 1) plan = await examined();
  else if (digest && (await rememberedListing(context, digest).read())) {
    plan = await planFor(job, {
      digest,
      fetch: () => fetchSource(context, url, { ...options, sourceHash: digest.hex }),
    });
  } else {
    if (args.clean_parent) guardPaths(context, [job.target]);
    plan = compose(`Archive ${job.archive.label} would be fetched, and extracted if needed`, {}, async (carryOut) =>
      carryOut(await examined()),
    );
  }
  return args.keep_source ? plan : withoutDownload(plan, downloadPath(context, url));
}

function describeArchive(args: ExtractedArgs, url: string, target: string): Pick<Job, 'archive' | 'programOptions'> {
  const format = formatOf(sourceName(url), args.archive_format);
  const { options, list_options } = args;
  const password = args.password || undefined;
  if (password !== undefined && (format !== 'zip' || options))
    throw new ArgumentError("The 'password' argument is only supported for zip archives, and without 'options'");
  const usesProgram = options !== undefined || (format === 'zip' && args.use_cmd_unzip && password === undefined);
  return {
    archive: {
      label: redactUrl(url),
      format,
      password,
      decompressor: list_options ? splitWords(list_options) : undefined,
    },
    programOptions: usesProgram ? programOptionsOf(format, splitWords(options ?? ''), target) : undefined,
  };
}

export const extracted = defineState({
  doc: 'Extracts a tar or zip archive, if any of its files is missing. Nothing is written outside the directory.',
  params,
  async plan(args, context) {
    const target = await absolutePath(context, args.name, `${args.name} is not an absolute path`);
    if (args.clean && args.clean_parent) return failed("Only one of 'clean' and 'clean_parent' can be set to True");
    if (args.clean_parent && linkDestination(target) === '/') return failed('Refusing to empty "/"');
    if (lstatOf(target) && !isFolder(target)) return failed(`${target} exists and is not a directory`);
    if (args.enforce_ownership_on && !isWithin(target, await absolutePath(context, args.enforce_ownership_on))) {
      return failed(`Value for 'enforce_ownership_on' must be within ${target}/`);
    }
    if (args.if_missing && statOf(await absolutePath(context, args.if_missing)))
      return settled(`Path ${args.if_missing} exists`);
    const owner = await resolvePermissions(context, args);
    return planFirstSource(args.source, (source) =>
      planSource(
        { context, args, target, owner, url: source.url, ...describeArchive(args, source.url, target) },
        source,
      ),
    );
  },
});
