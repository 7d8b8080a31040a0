import { basename, join } from 'node:path';
import { type Context, defineFunction, param } from '@brine/sdk';
import { Dict } from '@brine/value';
import { readAsText } from '../file/functions/reading.ts';
import { childPath, isFolder } from '../shared/fs/paths.ts';
import { ensureParent, makeFolders } from '../shared/fs/permissions.ts';
import { overwriteFile, replaceFile } from '../shared/fs/write.ts';
import { isHttpUrl } from '../shared/http/url.ts';
import { cacheFolder } from '../shared/os/data-folder.ts';
import { cachePath, cacheSource } from '../shared/sources/cache.ts';
import { readSource, render } from '../shared/sources/content.ts';
import { makeRoomInCache, SourceMissingError } from '../shared/sources/download.ts';
import {
  hashParams,
  makedirsParam,
  patternsParam,
  saltenvParam,
  switchableText,
  useEtagParam,
  verifySslParam,
} from '../shared/sources/params.ts';
import { listSourceTree, type TreeOptions } from '../shared/sources/source-tree.ts';
import { fetchSource, type SourceOptions, sourceName } from '../shared/sources/sources.ts';

export const urlParam = param.text('A salt://, file:// or http(s):// URL, or an absolute path.');
const dest = param.text('Where it goes on the minion.');
const gzip = param.ignored('The transfer is not compressed.');
const namesTemplate = switchableText('An engine that renders `path` and `dest` first.');

/** Salt answers a missing file with a value, which templates test for. An HTTP error stays an error. */
export async function orIfMissing<T, U>(url: string, work: Promise<T>, fallback: U): Promise<T | U> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof SourceMissingError && !isHttpUrl(url)) return fallback;
    throw error;
  }
}

/** The functions check a digest if they are given one, and do not ask for one. */
export const optionsFor = (saltenv: string | undefined, sourceHash?: string): SourceOptions => ({
  saltenv,
  sourceHash,
  skipVerify: !sourceHash,
});

/** Renders the arguments of a function that takes `template`. */
export async function renderEach(context: Context, engine: string | undefined, texts: string[]): Promise<string[]> {
  return engine ? Promise.all(texts.map((text) => render(context, text, { engine, variables: new Dict() }))) : texts;
}

async function deliver(
  context: Context,
  url: string,
  destination: string,
  content: Buffer | { from: string },
  makedirs: boolean,
): Promise<string> {
  const path =
    destination.endsWith('/') || isFolder(destination) ? childPath(destination, sourceName(url)) : destination;
  ensureParent(context, path, makedirs && {}, `Cannot write ${path}: its directory is not present`);
  // As in Salt, only a file of the file server is written in place.
  await (isHttpUrl(url) || !('from' in content) ? replaceFile : overwriteFile)(context, path, content);
  return path;
}

async function copyOut(
  context: Context,
  url: string,
  destination: string,
  options: SourceOptions,
  makedirs: boolean,
): Promise<string> {
  if (destination === '') return cacheSource(context, url, options);
  return deliver(context, url, destination, { from: await fetchSource(context, url, options) }, makedirs);
}

async function cacheTree(
  context: Context,
  url: string,
  options: TreeOptions & { include_empty?: boolean },
): Promise<string[]> {
  const tree = await listSourceTree(context, url, options);
  const paths: string[] = [];
  for (const file of tree.files) paths.push(await cacheSource(context, tree.urlOf(file), {}));
  for (const folder of options.include_empty ? tree.folders : []) {
    if (tree.files.some((file) => file.startsWith(`${folder}/`))) continue;
    const path = cachePath(context, tree.urlOf(folder));
    if (!isFolder(path)) makeRoomInCache(cacheFolder(context, 'files'), join(path, 'entry'));
    paths.push(path);
  }
  return paths;
}

async function copyTree(
  context: Context,
  url: string,
  destination: string,
  saltenv: string | undefined,
): Promise<string[]> {
  const tree = await listSourceTree(context, url, { saltenv });
  const top = join(destination, basename(tree.folder));
  const paths: string[] = [];
  for (const file of tree.files) paths.push(await copyOut(context, tree.urlOf(file), join(top, file), {}, true));
  const empty = tree.folders
    .map((folder) => join(top, folder))
    .filter((folder) => !paths.some((path) => path.startsWith(`${folder}/`)));
  for (const folder of empty) makeFolders(context, folder);
  return [...paths, ...empty].sort();
}

export const fetchingFunctions = {
  get_file: defineFunction({
    doc: 'Copies a file from the file server to the minion, and gives its path, or an empty text if there is no such file.',
    params: { path: urlParam, dest, saltenv: saltenvParam, makedirs: makedirsParam, template: namesTemplate, gzip },
    lenient: true,
    async run({ saltenv, makedirs, template, ...args }, context) {
      const [url = '', destination = ''] = await renderEach(context, template, [args.path, args.dest]);
      return orIfMissing(url, copyOut(context, url, destination, optionsFor(saltenv), makedirs), '');
    },
  }),
  get_dir: defineFunction({
    doc: 'Copies a directory from the file server into a directory of the minion, and lists the new paths.',
    params: { path: urlParam, dest, saltenv: saltenvParam, template: namesTemplate, gzip },
    lenient: true,
    async run({ saltenv, template, ...args }, context) {
      const [url = '', destination = ''] = await renderEach(context, template, [args.path, args.dest]);
      return orIfMissing(url, copyTree(context, url, destination, saltenv), []);
    },
  }),
  get_url: defineFunction({
    doc: 'Copies a URL to the minion, and gives its path, or with `dest=None` its content.',
    params: {
      path: urlParam,
      dest: param.value('Where it goes. Default: the cache.').default(''),
      saltenv: saltenvParam,
      makedirs: makedirsParam,
      source_hash: hashParams.source_hash,
    },
    run({ path: url, dest, saltenv, makedirs, source_hash }, context) {
      const options = optionsFor(saltenv, source_hash);
      const work =
        typeof dest === 'string'
          ? copyOut(context, url, dest, options, makedirs)
          : fetchSource(context, url, options).then(readAsText);
      return orIfMissing(url, work, false);
    },
  }),
  get_file_str: defineFunction({
    doc: 'Gives the content of a file, or False if there is no such file.',
    onDevice: true,
    params: { path: urlParam, saltenv: saltenvParam },
    run: ({ path: url, saltenv }, context) =>
      orIfMissing(url, fetchSource(context, url, optionsFor(saltenv)).then(readAsText), false),
  }),
  get_template: defineFunction({
    doc: 'Renders a template into a file of the minion, and gives its path, or an empty text if there is no such template.',
    params: {
      path: urlParam,
      dest,
      template: param.text('The engine.').default('jinja'),
      saltenv: saltenvParam,
      makedirs: makedirsParam,
      context: param.dict('Variables for the template.').optional(),
      variables: param.keywords('More variables.'),
    },
    async run({ path: url, dest, saltenv, makedirs, ...args }, context) {
      const template = { engine: args.template, variables: new Dict([...args.variables, ...(args.context ?? [])]) };
      const content = await orIfMissing(url, readSource(context, url, optionsFor(saltenv), template), undefined);
      if (!content) return '';
      if (dest !== '') return deliver(context, url, dest, content, makedirs);
      const root = cacheFolder(context, 'rendered_files');
      const path = join(root, cachePath(context, url, saltenv));
      makeRoomInCache(root, path);
      return deliver(context, url, path, content, false);
    },
  }),
  cache_file: defineFunction({
    doc: "Copies a URL into the minion's cache, and gives its path there, or False if there is no such file.",
    onDevice: true,
    params: {
      path: urlParam,
      saltenv: saltenvParam,
      source_hash: hashParams.source_hash,
      verify_ssl: verifySslParam,
      use_etag: useEtagParam,
    },
    run({ path: url, saltenv, source_hash, verify_ssl: verifySsl, use_etag: useEtag }, context) {
      return orIfMissing(
        url,
        cacheSource(context, url, { ...optionsFor(saltenv, source_hash), verifySsl, useEtag }),
        false,
      );
    },
  }),
  cache_files: defineFunction({
    doc: 'As `cp.cache_file`, for several URLs.',
    onDevice: true,
    params: { paths: param.commaList('The URLs.'), saltenv: saltenvParam },
    async run({ paths, saltenv }, context) {
      const cached: (string | false)[] = [];
      for (const url of paths)
        cached.push(await orIfMissing(url, cacheSource(context, url, optionsFor(saltenv)), false as const));
      return cached;
    },
  }),
  cache_dir: defineFunction({
    doc: "Copies a directory of the file server into the minion's cache, and lists the paths there.",
    onDevice: true,
    params: {
      path: urlParam,
      saltenv: saltenvParam,
      include_empty: param.flag('Also create directories that hold no files.').default(false),
      include_pat: patternsParam('Copy only these paths: globs, or regular expressions after `E@`.'),
      exclude_pat: patternsParam('Leave out these paths.'),
    },
    run: ({ path, ...options }, context) =>
      orIfMissing(path, cacheTree(context, path, { ...options, filterWholePaths: true }), []),
  }),
  cache_master: defineFunction({
    doc: "Copies a whole environment into the minion's cache, and lists the paths there.",
    params: { saltenv: saltenvParam },
    run: ({ saltenv }, context) => orIfMissing('salt://', cacheTree(context, 'salt://', { saltenv }), []),
  }),
};
