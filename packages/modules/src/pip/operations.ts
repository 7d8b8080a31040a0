import { readFile } from 'node:fs/promises';
import { posix } from 'node:path';
import type { Context } from '@brine/sdk';
import type { CommandResult } from '../shared/commands/run.ts';
import { longOptions } from '../shared/commands/tool.ts';
import { withLentFiles } from '../shared/os/lent-files.ts';
import { fetchSource } from '../shared/sources/sources.ts';
import type { PipRequest } from './params.ts';
import { forgetInstalled, runPip } from './pip.ts';

const SALT = 'salt://';
const INCLUDE = /^\s*(?:-r|-c|--requirement|--constraint)[\s=]*([^\s/][^\s:]*)(?:\s|$)/gm;

/** The `salt://` requirements files, and those that they include by a relative path. */
async function fetchRequirements(context: Context, request: PipRequest): Promise<Map<string, Uint8Array>> {
  const files = new Map<string, Uint8Array>();
  const sources = new Set(request.requirements?.filter((source) => source.startsWith(SALT)));
  for (const source of sources) {
    const content = await readFile(await fetchSource(context, source, { saltenv: request.saltenv }));
    files.set(source, content);
    const [path = '', query] = source.slice(SALT.length).split('?');
    for (const [, included = ''] of content.toString().matchAll(INCLUDE)) {
      sources.add(`${SALT}${posix.join(posix.dirname(path), included)}${query ? `?${query}` : ''}`);
    }
  }
  return new Map([...files].map(([source, content]) => [withoutQuery(source), content]));
}

const withoutQuery = (source: string): string => (source.startsWith(SALT) ? source.replace(/\?.*/, '') : source);

async function change(context: Context, request: PipRequest, args: string[]): Promise<CommandResult> {
  // These may hold passwords, so they go through the environment.
  const addresses = Object.entries({
    PIP_PROXY: request.proxy,
    PIP_INDEX_URL: request.index_url,
    PIP_EXTRA_INDEX_URL: request.extra_index_url?.join(' '),
  }).filter((pair): pair is [string, string] => Boolean(pair[1]));
  const place = { ...request, env_vars: { ...request.env_vars, ...Object.fromEntries(addresses) } };
  forgetInstalled(context);
  return withLentFiles(context, request.user, await fetchRequirements(context, request), (pathOf) => {
    const requirement = request.requirements?.map((source) => pathOf(withoutQuery(source)));
    const options = longOptions({ log: request.log, timeout: request.timeout, requirement });
    return runPip(context, place, [...args, ...options, '--', ...(request.pkgs ?? [])]);
  });
}

export function install(context: Context, request: PipRequest): Promise<CommandResult> {
  const options = longOptions({
    editable: request.editable,
    'find-links': request.find_links,
    'no-index': request.no_index,
    target: request.target,
    src: request.source,
    upgrade: request.upgrade,
    'force-reinstall': request.force_reinstall,
    'ignore-installed': request.ignore_installed,
    'exists-action': request.exists_action,
    'no-deps': request.no_deps,
    'install-option': request.install_options,
    'global-option': request.global_options,
    pre: request.pre_releases,
    cert: request.cert,
    'trusted-host': request.trusted_host,
    'no-cache-dir': request.no_cache_dir,
    'cache-dir': request.cache_dir ?? request.download_cache,
    'no-binary': request.no_use_wheel ? ':all:' : request.no_binary,
  });
  return change(context, request, ['install', ...options, ...(request.extra_args ?? [])]);
}

export const uninstall = (context: Context, request: PipRequest): Promise<CommandResult> =>
  change(context, request, ['uninstall', '--yes']);
