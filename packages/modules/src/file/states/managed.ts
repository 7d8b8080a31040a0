import { isUtf8 } from 'node:buffer';
import {
  type Args,
  ArgumentError,
  type Context,
  defineState,
  ExecutionError,
  type Plan,
  param,
  settled,
} from '@brine/sdk';
import { Dict, dict, isDict, str, traverse, truthy, type Value } from '@brine/value';
import { fileBeacon } from '../../beacons/of-states.ts';
import { encodeAs, encodingParams } from '../../shared/fs/encodings.ts';
import { absolutePath, isFile, statOf } from '../../shared/fs/paths.ts';
import { formatMode, resolvePermissions } from '../../shared/fs/permissions.ts';
import { linkDestination } from '../../shared/fs/write.ts';
import { isHttpUrl } from '../../shared/http/url.ts';
import {
  examineSource,
  modeOfSource,
  readSource,
  render,
  type Template,
  templateOf,
  type Wanted,
} from '../../shared/sources/content.ts';
import { downloadPath } from '../../shared/sources/download.ts';
import * as shared from '../../shared/sources/params.ts';
import { planFirstSource, withoutDownload } from '../../shared/sources/plans.ts';
import { signatureParams } from '../../shared/sources/signatures.ts';
import { type Candidate, locate } from '../../shared/sources/sources.ts';
import { cosmeticParams } from '../cosmetic.ts';
import { type FileSpec, planFile } from '../install.ts';
import { withLabel } from '../labels.ts';
import { accumulatedFor } from './accumulated.ts';
import { extraArguments } from './run.ts';

/** The arguments that every state which writes a whole file takes. */
export const wholeFileParams = {
  ...shared.ownerParams,
  makedirs: shared.makedirsParam,
  backup: shared.switchableText('With `minion`, keep the old content for `file.restore_backup`.'),
  show_changes: shared.showChangesParam.alias('show_diff'),
  create: param.permission('With False, a missing file stays missing.'),
  check_cmd: shared.switchableText(
    'A command that gets the path of a trial copy, and must succeed for it to be installed.',
  ),
  tmp_dir: shared.switchableText('Where the trial copy goes.'),
  tmp_ext: param.text('How the name of the trial copy ends.').default(''),
  ...encodingParams,
};

export function wholeFileOptions(
  args: Omit<Args<typeof wholeFileParams>, 'create' | 'encoding' | 'encoding_errors'>,
): Pick<FileSpec, 'makedirs' | 'backup' | 'showChanges' | 'check'> {
  const { makedirs, backup, check_cmd: command, tmp_dir: folder, tmp_ext: suffix } = args;
  return { makedirs, backup, showChanges: args.show_changes, check: command ? { command, folder, suffix } : undefined };
}

export const notForCreation = (path: string): Plan =>
  settled(`File ${path} is not present and is not set for creation`);

const params = {
  name: param.text('The path of the file.'),
  source: shared.sourceParam.default([]),
  ...shared.hashParams,
  keep_source: param.flag('With False, a download does not stay in the cache.').default(true),
  mode: shared.modeOrKeepParam('The permissions, or `keep` for those of the source.'),
  attrs: param.text('The flags that `chattr` sets, such as `i`.').optional(),
  ...shared.templateParams,
  ...wholeFileParams,
  dir_mode: shared.modeParam('The permissions of the directories that `makedirs` creates.'),
  replace: param.permission('With False, an existing file keeps its content.'),
  contents: param.value('The content, as text or a list of lines.').optional(),
  contents_pillar: param.texts('The pillar key, or keys, that hold the content. No diff is shown.').optional(),
  contents_grains: param.texts('The grain, or grains, that hold the content.').optional(),
  contents_newline: param.flag('End the content with a newline.').default(true),
  contents_delimiter: param.text('What separates the parts of a pillar or grain key.').default(':'),
  allow_empty: param.flag('With False, empty content is an error.').default(true),
  follow_symlinks: param.flag('With False, a link is replaced instead of written through.').default(true),
  skip_verify: shared.skipVerifyParam,
  verify_ssl: shared.verifySslParam,
  use_etag: shared.useEtagParam,
  new_file_diff: param.flag('Show a diff for a new file too.').default(false),
  selinux: param
    .dict('Parts of its SELinux label: `seuser`, `serole`, `setype`, `serange`. The policy gets them too.')
    .optional(),
  ...cosmeticParams,
  ...signatureParams,
  ...shared.windowsParams,
};
type ManagedArgs = Args<typeof params>;

function lookUp(kind: string, data: Dict, keys: string[], delimiter: string): Value {
  const values = keys.map((key) => {
    const value = traverse(data, key, delimiter);
    if (value === undefined) throw new ExecutionError(`${kind} ${key} does not exist`);
    return value;
  });
  if (values.length === 1) return values[0] ?? null;
  const nested = keys.find((_, at) => Array.isArray(values[at]) || isDict(values[at] ?? null));
  if (nested)
    throw new ExecutionError(`${kind} ${nested} is a list or a mapping, so it cannot be joined to other text`);
  return values.map(str).join('\n');
}

function isSecretPillar({ secrets }: Context, keys: string[], delimiter: string): boolean {
  return keys.some((key) => !secrets.names.isExempt(key.split(delimiter)));
}

/** Pillar that is on its way into a file, and is a secret from now on. */
export async function secretFromPillar(context: Context, keys: string[], delimiter = ':'): Promise<Value> {
  const value = lookUp('Pillar', await context.pillar(), keys, delimiter);
  if (isSecretPillar(context, keys, delimiter)) context.secrets.add(value);
  return value;
}

function inlineValue(context: Context, args: ManagedArgs): Value | Promise<Value> {
  if (args.contents_pillar) return secretFromPillar(context, args.contents_pillar, args.contents_delimiter);
  if (args.contents_grains) return lookUp('Grain', context.grains, args.contents_grains, args.contents_delimiter);
  return args.contents ?? null;
}

async function inlineContent(context: Context, args: ManagedArgs, template?: Template): Promise<Wanted | undefined> {
  const value = await inlineValue(context, args);
  if (value === null) return undefined;
  const secret = isSecretPillar(context, args.contents_pillar ?? [], args.contents_delimiter);
  if (!args.allow_empty && !truthy(value)) {
    const grains = args.contents_grains ? `contents_grains ${args.contents_grains}` : "'contents'";
    const origin = args.contents_pillar ? `contents_pillar ${args.contents_pillar}` : grains;
    throw new ExecutionError(`${origin} value would result in empty contents, and allow_empty is False`);
  }
  if (value instanceof Uint8Array && (value.includes(0) || !isUtf8(value))) {
    if (template) throw new ExecutionError('The content is binary, so it cannot be rendered as a template');
    return { bytes: Buffer.from(value), secret };
  }
  const parts = (Array.isArray(value) ? value : [value]).map((part) =>
    part instanceof Uint8Array ? Buffer.from(part).toString() : str(part),
  );
  if (parts.length === 0) throw new ExecutionError("The content is an empty list. For an empty file, give ''.");
  const lines = parts.map((part) => part.replace(/\r\n?/g, '\n').replace(/(?<=[^\n])$/, '\n')).join('');
  const text = args.contents_newline ? lines : lines.replace(/(?<!\n)\n+$/, '');
  const rendered = template ? await render(context, text, template) : text;
  return { bytes: await encodeAs(rendered, args.encoding, args.encoding_errors), secret };
}

/** What a file's template can use besides `context` and `defaults`. */
export function templateVariables(
  context: Context,
  declared: object,
  file: {
    name: string;
    source?: string | undefined;
    user?: Value | undefined;
    group?: Value | undefined;
    attrs?: string | undefined;
    mode?: number | 'keep' | undefined;
  },
): Dict {
  const { name, source = null, user = null, group = null, attrs = null, mode } = file;
  const own = dict({ name, source, user, group, attrs, mode: typeof mode === 'number' ? formatMode(mode) : null });
  const accumulated = accumulatedFor(context, name);
  if (accumulated.size > 0) own.set('accumulator', accumulated);
  return new Dict([...extraArguments(context, declared), ...own]);
}

async function sourceContent(context: Context, args: ManagedArgs, path: string, source: Candidate): Promise<Wanted> {
  const options = {
    sourceHash: source.sourceHash ?? args.source_hash,
    sourceHashName: args.source_hash_name,
    destination: path,
    skipVerify: args.skip_verify,
    useEtag: args.use_etag,
    verifySsl: args.verify_ssl,
    reuseCached: true,
    signing: args,
  };
  if (!args.template) return examineSource(context, source.url, options);
  const location = locate(context, source.url);
  if (location.kind === 'local' && linkDestination(location.path) === linkDestination(path)) {
    throw new ArgumentError(`Source file cannot be the same as destination: rendering ${path} would lose the template`);
  }
  const template = templateOf(args, templateVariables(context, params, { ...args, name: path, source: source.url }));
  const bytes = await readSource(context, source.url, options, template);
  return { bytes: args.encoding ? await encodeAs(bytes.toString(), args.encoding, args.encoding_errors) : bytes };
}

function checkCombination(args: ManagedArgs): void {
  const inline = [args.contents, args.contents_pillar, args.contents_grains].filter((given) => given != null).length;
  const names = "'contents', 'contents_pillar', or 'contents_grains'";
  if (inline > 0 && args.source.length > 0)
    throw new ArgumentError(`'source' cannot be used in combination with ${names}`);
  if (inline > 1)
    throw new ArgumentError("Only one of 'contents', 'contents_pillar', and 'contents_grains' is permitted");
  if (inline > 0 && args.signature) throw new ArgumentError(`'signature' needs a source, not ${names}`);
  if (inline > 0 && args.mode === 'keep')
    throw new ArgumentError(`Mode preservation cannot be used in combination with ${names}`);
}

async function plan(args: ManagedArgs, context: Context): Promise<Plan> {
  checkCombination(args);
  const path = await absolutePath(context, args.name);
  if (!args.create && !isFile(path)) return notForCreation(path);
  const planWith = async (content: Wanted | undefined, url?: string): Promise<Plan> => {
    const mode = args.mode === 'keep' ? url && (await modeOfSource(context, url)) : args.mode;
    const part = (name: string): string | undefined => str(args.selinux?.get(name) ?? '') || undefined;
    const planned = await planFile(context, {
      ...wholeFileOptions(args),
      path,
      content,
      fromSource: url !== undefined,
      permissions: await resolvePermissions(context, args, mode === '' ? undefined : mode),
      flags: args.attrs,
      folderMode: args.dir_mode,
      followLinks: args.follow_symlinks,
      diffNewFile: args.new_file_diff,
      cosmetics: args,
    });
    return withLabel(context, planned, path, {
      user: part('seuser'),
      role: part('serole'),
      type: part('setype'),
      range: part('serange'),
    });
  };
  if (!args.replace && statOf(path)) return planWith(undefined);
  if (args.source.length === 0) {
    const template = args.template
      ? templateOf(args, templateVariables(context, params, { ...args, source: undefined, name: path }))
      : undefined;
    return planWith(await inlineContent(context, args, template));
  }
  return planFirstSource(args.source, async (source) => {
    const planned = await planWith(await sourceContent(context, args, path, source), source.url);
    if (args.keep_source || !isHttpUrl(source.url)) return planned;
    return withoutDownload(planned, downloadPath(context, source.url));
  });
}

export const managed = defineState({
  doc: 'Keeps the content, owner and mode of a file. The content comes from a source, a template, the pillar or the state itself.',
  params,
  plan,
  beacon: fileBeacon,
});
