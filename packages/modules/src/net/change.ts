import {
  type Args,
  ArgumentError,
  type ChangeReport,
  type ChangeRequest,
  type Context,
  type Load,
  param,
} from '@brine/sdk';
import { Dict, type PlainRecord } from '@brine/value';
import { showDiff } from '../shared/fs/diff.ts';
import { readSource, render } from '../shared/sources/content.ts';
import { hashParams, saltenvParam, skipVerifyParam } from '../shared/sources/params.ts';
import { deviceOf } from './device.ts';
import { delayParam, momentParam } from './times.ts';

export const changeParams = {
  test: param.flag('Show the diff, and change nothing.').default(false),
  commit: param.permission('With False the change is staged in the proxy, until `net.commit`.'),
  debug: param.flag('Also give the configuration that was loaded.').default(false),
  replace: param.flag('It is the whole configuration: what it leaves out is removed.').default(false),
  commit_in: delayParam('Commit only after this long.'),
  commit_at: momentParam('Commit only at this time.'),
  revert_in: delayParam('Revert after this long, unless the commit is confirmed.'),
  revert_at: momentParam('Revert at this time, unless the commit is confirmed.'),
};

export const templateParams = {
  template_name: param.texts('A salt:// or http(s):// URL or an absolute path. Several are joined.').optional(),
  template_source: param.text('The template itself.').optional(),
  context: param.dict('Variables for the template.').optional(),
  defaults: param.dict('Variables for the template, where `context` does not set them.').optional(),
  template_engine: param.text('The engine that renders it.').default('jinja'),
  saltenv: saltenvParam,
  template_hash: param.texts('The digest of each http(s) template, or the URL of a checksum file.').default([]),
  template_hash_name: hashParams.source_hash_name,
  skip_verify: skipVerifyParam,
  ...changeParams,
  template_vars: param.keywords('Further variables for the template.'),
};

export type ChangeArgs = Args<typeof changeParams>;

export async function renderConfig(context: Context, args: Args<typeof templateParams>): Promise<string> {
  const { template_name: urls = [], template_source: source, saltenv } = args;
  const variables = new Dict([...(args.defaults ?? []), ...(args.context ?? []), ...args.template_vars]);
  const template = { engine: args.template_engine, variables };
  if (source !== undefined) return render(context, source, template, { saltenv });
  if (urls.length === 0) throw new ArgumentError('Give template_name or template_source');
  const parts: string[] = [];
  for (const [index, url] of urls.entries()) {
    const options = {
      saltenv,
      sourceHash: args.template_hash[index],
      sourceHashName: args.template_hash_name,
      skipVerify: args.skip_verify,
    };
    parts.push((await readSource(context, url, options, template)).toString());
  }
  return parts.join('\n');
}

export function loadOf(text: string, { replace }: ChangeArgs): Load {
  const load = { text: text.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n'), replace };
  if (replace && !load.text.trim())
    throw new ArgumentError('The configuration is empty, and replace=True would erase the device');
  return load;
}

export function requestFor(load: Load | undefined, args: ChangeArgs): ChangeRequest {
  const after = (seconds: number | undefined): number | undefined => seconds && Date.now() + seconds * 1000;
  const commitAt = after(args.commit_in) ?? args.commit_at;
  const revertAt = after(args.revert_in) ?? args.revert_at;
  if (commitAt && revertAt) throw new ArgumentError('A scheduled commit cannot also have a time to revert');
  if ((commitAt || revertAt) && !args.commit) throw new ArgumentError('A time to commit or revert needs commit=True');
  return { load, action: args.test ? 'test' : args.commit ? 'commit' : 'stage', commitAt, revertAt };
}

/** What became of a change, fit to be shown. */
export interface Shown {
  result: boolean;
  comment: string;
  warnings: string[];
  /** Empty if nothing changed, or would. */
  changes: { diff?: string; applied?: string[]; commit_id?: string };
}

function commentOn({ diff, failure, applied, commitId }: ChangeReport, request: ChangeRequest, id: string): string {
  const run = (name: string): string => `salt ${id} net.${name} ${commitId}`;
  if (failure) {
    const lines = applied?.length
      ? `These lines were applied:\n${applied.join('\n')}`
      : applied && 'No line was applied.';
    const revert = commitId && `It will be reverted in time. To revert it now: ${run('cancel_commit')}`;
    return [failure, lines, revert].filter(Boolean).join('\n');
  }
  if (!diff) return 'Already configured.';
  if (request.action === 'test') return 'Configuration discarded.';
  if (request.action === 'stage')
    return 'Configuration staged. net.commit applies it, and net.discard_config drops it.';
  const when = new Date(request.commitAt ?? request.revertAt ?? 0).toISOString();
  if (request.commitAt) return `The commit ${commitId} is scheduled for ${when}. To drop it: ${run('cancel_commit')}`;
  if (request.revertAt)
    return `The commit ${commitId} is reverted at ${when}, unless confirmed with: ${run('confirm_commit')}`;
  return 'Configuration changed!';
}

export async function show(context: Context, report: ChangeReport, request: ChangeRequest): Promise<Shown> {
  const diff = report.diff && (await showDiff(context, [report.diff], report.diff));
  const mask = (text: string): string => context.secrets.mask(text);
  const applied = report.failure && report.applied?.length ? report.applied.map(mask) : undefined;
  return {
    result: !report.failure,
    comment: mask(commentOn(report, request, context.id)),
    warnings: (report.warnings ?? []).map(mask),
    changes: {
      ...(diff && { diff }),
      ...(applied && { applied }),
      ...(report.commitId && { commit_id: report.commitId }),
    },
  };
}

export async function change(context: Context, request: ChangeRequest): Promise<Shown> {
  // Reading the pillar tells the job which secrets to mask.
  await context.pillar();
  const secrets = request.commitAt || request.revertAt ? context.secrets.list() : undefined;
  return show(context, await deviceOf(context)('change', { ...request, secrets }), request);
}

/** In the shape of NAPALM's results in Salt. */
export function resultOf({ result, comment, warnings, changes }: Shown, loaded = ''): PlainRecord {
  return {
    result,
    comment: [comment, ...warnings].join('\n'),
    already_configured: result && !changes.diff,
    diff: '',
    loaded_config: loaded,
    ...changes,
  };
}
