import { dirname, join } from 'node:path';
import { hashBytes, makePrivateFolder } from '@brine/runtime';
import {
  type Args,
  bindArguments,
  type Context,
  defineFunction,
  ExecutionError,
  type Plan,
  param,
  pending,
  settled,
} from '@brine/sdk';
import { runPlan } from '@brine/state';
import { BrineError, Dict, dict, isDict, str, toValue, truthy, type Value } from '@brine/value';
import { encodeAs, encodingParams } from '../../shared/fs/encodings.ts';
import { absolutePath, removePath, statOf } from '../../shared/fs/paths.ts';
import {
  formatMode,
  isEmpty,
  ownerOf,
  permissionChanges,
  resolvePermissions,
  setPermissions,
} from '../../shared/fs/permissions.ts';
import { makeStagingFolder } from '../../shared/fs/staging.ts';
import { replaceFile } from '../../shared/fs/write.ts';
import { cacheFolder } from '../../shared/os/data-folder.ts';
import { examineSource, modeOfSource, readSource, templateOf, type Wanted } from '../../shared/sources/content.ts';
import * as shared from '../../shared/sources/params.ts';
import { signatureParams } from '../../shared/sources/signatures.ts';
import { listSourceTree } from '../../shared/sources/source-tree.ts';
import { fetchSource, firstSource, locate, missingSource, type SourceOptions } from '../../shared/sources/sources.ts';
import { cosmeticParams } from '../cosmetic.ts';
import { flagOperations, readFlags, setFlags } from '../flags.ts';
import { planFile } from '../install.ts';
import { type Label, withLabel } from '../labels.ts';
import { templateVariables, wholeFileParams } from '../states/managed.ts';
import { requireStats } from './inspecting.ts';

const name = param.text('The path of the file.');
const ret = param.value("The state's result so far, or None. A changed copy is given back.").default(null);
const source = shared.switchableText('A salt://, file:// or http(s):// URL, or an absolute path.');
const access = {
  ...shared.ownerParams,
  mode: shared.modeParam('The permissions.'),
  attrs: param.text('The flags that `chattr` sets, such as `i`.').optional(),
};
const label = shared.switchableText('That part of its SELinux label.');
const labels = { seuser: label, serole: label, setype: label, serange: label };
const labelOf = (args: Args<typeof labels>): Label => ({
  user: args.seuser,
  role: args.serole,
  type: args.setype,
  range: args.serange,
});
const transport = { verify_ssl: shared.verifySslParam, use_etag: shared.useEtagParam };
const { signature, sig_backend, ...trust } = signatureParams;

const renderedFolder = (context: Context): string => cacheFolder(context, 'rendered');

function removeRendered(context: Context, sfn: string | undefined): void {
  if (sfn && dirname(dirname(sfn)) === renderedFolder(context)) removePath(dirname(sfn));
}

/** A caller's result, with what became of a plan added to it. As in a state, a failure is a result and no error. */
async function resultOf(context: Context, path: string, given: Value, makePlan: () => Promise<Plan>): Promise<Dict> {
  const result = isDict(given) && given.size > 0 ? given.copy() : dict({ name: path, result: true });
  const earlier = result.get('changes');
  const changes = isDict(earlier) ? earlier.copy() : new Dict();
  result.set('changes', changes);
  try {
    const outcome = await runPlan(context, context.options.test, makePlan);
    for (const [key, change] of outcome.changes) changes.set(key, change);
    if (outcome.result !== true && result.get('result') !== false) result.set('result', outcome.result);
    if (outcome.cosmetic) result.set('skip_req', true);
    return result.set('comment', outcome.comment || (result.get('comment') ?? ''));
  } catch (error) {
    if (!(error instanceof BrineError)) throw error;
    return result.set('result', false).set('comment', error.message);
  }
}

async function requireSource(context: Context, url: string, options: SourceOptions): Promise<void> {
  const location = locate(context, url, options.saltenv);
  if (location.kind === 'http') await fetchSource(context, url, { ...options, skipVerify: !options.sourceHash });
  else if (location.kind === 'local') {
    if (!statOf(location.path)) throw missingSource(url, location);
  } else if (!(await context.files.stat(location.environment, location.path))) {
    await listSourceTree(context, url, options);
  }
}

const source_list = defineFunction({
  doc: 'Gives the first of a list of sources that exists, with its hash. A lone source comes back unchecked.',
  params: {
    source: param.value('A source, or a list in which an item may be `URL: HASH`.'),
    source_hash: param.value('The hash of a source that has none of its own.').default(null),
    saltenv: shared.saltenvParam,
  },
  run({ source, source_hash, saltenv }, context) {
    if (!Array.isArray(source)) return [source, source_hash];
    return firstSource(shared.sourceParam.shape.read(source), async ({ url, sourceHash = source_hash }) => {
      await requireSource(context, url, { saltenv, sourceHash: truthy(sourceHash) ? str(sourceHash) : undefined });
      return [url, sourceHash];
    });
  },
});

const getParams = {
  name,
  template: shared.templateParams.template,
  source,
  ...shared.hashParams,
  ...access,
  saltenv: shared.saltenvParam,
  context: shared.templateParams.context,
  defaults: shared.templateParams.defaults,
  skip_verify: shared.skipVerifyParam,
  ...transport,
  ...trust,
  ...cosmeticParams,
  sig_backend,
  kwargs: param.keywords('Further variables for the template.'),
};

async function obtain(context: Context, url: string, args: Args<typeof getParams>): Promise<[string, Dict]> {
  const options = {
    saltenv: args.saltenv,
    sourceHash: args.source_hash,
    sourceHashName: args.source_hash_name,
    destination: args.name,
    skipVerify: args.skip_verify,
    useEtag: args.use_etag,
    verifySsl: args.verify_ssl,
    reuseCached: true,
    signing: { ...args, signature: undefined },
  };
  const template = templateOf(args, new Dict([...args.kwargs, ...templateVariables(context, getParams, args)]));
  if (!template) {
    const { digest, fetch } = await examineSource(context, url, options);
    // As in Salt, a salt:// file has no path yet: `manage_file` fetches it if it is needed.
    const path = locate(context, url).kind === 'salt' ? '' : await fetch();
    return [path, dict({ hash_type: digest.type, hsum: digest.hex })];
  }
  const bytes = await readSource(context, url, options, template);
  makePrivateFolder(renderedFolder(context));
  const path = join(makeStagingFolder(context, renderedFolder(context)).path, 'content');
  await replaceFile(context, path, bytes, { mode: 0o600 });
  return [path, dict({ hash_type: 'sha256', hsum: hashBytes(bytes) })];
}

const get_managed = defineFunction({
  doc: 'Fetches and renders a source for `file.manage_file`. Gives its path (none for a plain salt:// file), its digest and a text that is empty unless it failed.',
  params: getParams,
  async run(args, context) {
    try {
      return args.source ? [...(await obtain(context, args.source, args)), ''] : ['', {}, ''];
    } catch (error) {
      if (!(error instanceof BrineError)) throw error;
      return ['', {}, error.message];
    }
  },
});

const manageParams = {
  name,
  sfn: shared.switchableText('The path that `file.get_managed` gave. A rendered template is removed after use.'),
  ret,
  source,
  source_sum: param.value('The digest that `file.get_managed` gave.').default(null),
  ...access,
  saltenv: shared.saltenvParam,
  backup: wholeFileParams.backup,
  makedirs: shared.makedirsParam,
  template: param.ignored('`file.get_managed` renders.'),
  show_changes: shared.showChangesParam,
  contents: param.text('The content, in place of a source.').optional(),
  dir_mode: shared.modeParam('The permissions of the directories that `makedirs` creates.'),
  follow_symlinks: param.flag('With False, a link is replaced instead of written through.').default(true),
  skip_verify: shared.skipVerifyParam,
  keep_mode: param.flag('Take the permissions of the source.').default(false),
  ...encodingParams,
  ...labels,
  ...transport,
  signature,
  ...trust,
  ...cosmeticParams,
  new_file_diff: param.flag('Show a diff for a new file too.').default(false),
  sig_backend,
};
type ManageArgs = Args<typeof manageParams>;

async function contentFor(context: Context, args: ManageArgs): Promise<Wanted | undefined> {
  if (args.contents !== undefined) return { bytes: await encodeAs(args.contents, args.encoding, args.encoding_errors) };
  const url = args.sfn ?? args.source;
  if (!url) return undefined;
  const digest = isDict(args.source_sum) ? args.source_sum.get('hsum') : undefined;
  return examineSource(context, url, {
    saltenv: args.saltenv,
    sourceHash: digest ? str(digest) : undefined,
    skipVerify: args.skip_verify,
    useEtag: args.use_etag,
    verifySsl: args.verify_ssl,
    signing: args,
  });
}

async function planManaging(context: Context, args: ManageArgs): Promise<Plan> {
  const kept = args.keep_mode && args.source ? await modeOfSource(context, args.source, args.saltenv) : undefined;
  const path = await absolutePath(context, args.name);
  const plan = await planFile(context, {
    path,
    content: await contentFor(context, args),
    fromSource: args.contents === undefined && args.source !== undefined,
    permissions: await resolvePermissions(context, args, kept ?? args.mode),
    flags: args.attrs,
    makedirs: args.makedirs,
    folderMode: args.dir_mode,
    followLinks: args.follow_symlinks,
    showChanges: args.show_changes,
    diffNewFile: args.new_file_diff,
    cosmetics: args,
    backup: args.backup,
  });
  return withLabel(context, plan, path, labelOf(args));
}

const manage_file = defineFunction({
  doc: 'Gives a file its content, owner and mode as `file.managed` does, and gives the result of a state.',
  params: manageParams,
  lenient: true,
  run: (args, context) =>
    resultOf(context, args.name, args.ret, () => planManaging(context, args)).finally(() =>
      removeRendered(context, args.sfn),
    ),
});

const { saltenv } = manageParams;
const { context: variables, defaults, template, skip_verify, kwargs } = getParams;
const { contents, keep_mode } = manageParams;
const follow_symlinks = param.flag('Look at what a link leads to.').default(false);

/** What `file.manage_file` would change, given those of its arguments. */
async function foreseenChanges(context: Context, given: Partial<Omit<ManageArgs, 'template'>>): Promise<Dict> {
  const { args } = bindArguments('file.manage_file', manageParams, [given.name ?? null], new Dict());
  // A link to a file with the right content is no change, as in Salt.
  const plan = await planManaging(context, { ...args, ...given, template: undefined, follow_symlinks: true });
  if (plan.kind === 'failed') throw new ExecutionError(plan.comment);
  return plan.kind === 'pending' ? (toValue(plan.changes) as Dict) : new Dict();
}

const checkParams = {
  name,
  source: param.value('A source, or a list of them.').default(null),
  ...shared.hashParams,
  ...access,
  template,
  context: variables,
  defaults,
  saltenv,
  contents,
  skip_verify,
};

/** Changes, or the reason why the source cannot be had. */
async function checkManaged(
  context: Context,
  args: Args<typeof checkParams> & { kwargs: Dict },
): Promise<Dict | string> {
  const listed = await context.call('file.source_list', [args.source, args.source_hash ?? null, args.saltenv ?? null]);
  const [url, hash] = (listed as Value[]).map((one) => (truthy(one) ? str(one) : undefined));
  const given = { ...args, source: url, source_hash: hash };
  if (args.contents !== undefined || !url) return foreseenChanges(context, given);
  const { args: usual } = bindArguments('file.get_managed', getParams, [args.name], new Dict());
  const obtained = await obtain(context, url, { ...usual, ...given }).catch((error: unknown) => {
    if (error instanceof BrineError) return error.message;
    throw error;
  });
  if (typeof obtained === 'string') return obtained;
  const [sfn, source_sum] = obtained;
  return foreseenChanges(context, { ...given, sfn: sfn || undefined, source_sum }).finally(() =>
    removeRendered(context, sfn),
  );
}

const check_managed = defineFunction({
  doc: 'Gives True, None or False, as a dry run of `file.managed` would, and a comment.',
  params: { ...checkParams, ...labels, follow_symlinks, kwargs },
  async run(args, context) {
    const changes = await checkManaged(context, args);
    if (typeof changes === 'string') return [false, changes];
    if (changes.size === 0) return [true, `The file ${args.name} is in the correct state`];
    const lines = Array.from(changes, ([key, change]) => `${str(key)}: ${str(change)}\n`);
    return [null, `The following values are set to be changed:\n${lines.join('')}`];
  },
});

const check_managed_changes = defineFunction({
  doc: 'Gives what `file.managed` would change, or False and the reason if the source cannot be had.',
  params: { ...checkParams, keep_mode, ...labels, verify_ssl: transport.verify_ssl, follow_symlinks, kwargs },
  async run(args, context) {
    const changes = await checkManaged(context, args);
    return typeof changes === 'string' ? [false, changes] : changes;
  },
});

const check_file_meta = defineFunction({
  doc: 'Gives what `file.manage_file` would change.',
  params: {
    name,
    sfn: shared.switchableText('The path that `file.get_managed` gave.'),
    source,
    source_sum: manageParams.source_sum,
    ...access,
    saltenv,
    contents,
    ...labels,
    verify_ssl: transport.verify_ssl,
    follow_symlinks,
  },
  run: (args, context) => foreseenChanges(context, args),
});

const check_perms = defineFunction({
  doc: 'Corrects the owner, mode and flags of a path. Gives the result of a state, and the old and new values.',
  params: {
    name,
    ret,
    ...access,
    follow_symlinks: param.flag('Act on what a link leads to.').default(false),
    ...labels,
  },
  async run(args, context) {
    const path = await absolutePath(context, args.name);
    const stats = requireStats(path, args.follow_symlinks);
    const wanted = await resolvePermissions(context, args, args.mode);
    const differences = permissionChanges(stats, wanted);
    const planAccess = async (): Promise<Plan> => {
      const flags = stats.isFile() ? args.attrs : undefined;
      const old = flags === undefined ? '' : await readFlags(context, path);
      const flagsDiffer = flags !== undefined && flagOperations(old, flags).length > 0;
      const changes = { ...differences, ...(flagsDiffer && { attrs: { old, new: flags } }) };
      if (isEmpty(changes)) return settled('');
      return pending('', changes, async () => {
        setPermissions(path, wanted, args.follow_symlinks);
        if (flagsDiffer) await setFlags(context, path, flags);
        return { comment: '', changes };
      });
    };
    const result = await resultOf(context, path, args.ret, async () =>
      withLabel(context, await planAccess(), path, labelOf(args)),
    );
    const { user, group } = await ownerOf(context, stats);
    const perms = dict({
      luser: typeof args.user === 'number' ? stats.uid : user,
      lgroup: typeof args.group === 'number' ? stats.gid : group,
      lmode: formatMode(stats.mode),
    });
    for (const [what, value] of Object.entries(differences)) perms.set(`c${what}`, value);
    return [result, perms];
  },
});

/** The parts of `file.managed`, for states of a tree's own. */
export const managingFunctions = {
  source_list,
  get_managed,
  manage_file,
  check_managed,
  check_managed_changes,
  check_file_meta,
  check_perms,
};
