import { type Listing, unfollowedLinks } from '@brine/files';
import { type Context, defineFunction, type ExecutionFunction, type ExecutionModule, param } from '@brine/sdk';
import { BrineError, Dict, type Plain } from '@brine/value';
import { reportDigest } from '../file/functions/reading.ts';
import { explained } from '../shared/fs/explained.ts';
import { digestOfFile, HASH_TYPES } from '../shared/fs/hashes.ts';
import { childPath, isFile, walk } from '../shared/fs/paths.ts';
import { formatMode } from '../shared/fs/permissions.ts';
import { cacheFolder } from '../shared/os/data-folder.ts';
import { cachePath } from '../shared/sources/cache.ts';
import { examineSource, modeOfSource } from '../shared/sources/content.ts';
import { saltenvParam } from '../shared/sources/params.ts';
import { locate } from '../shared/sources/sources.ts';
import { fetchingFunctions, optionsFor, orIfMissing, urlParam } from './fetching.ts';
import { pushingFunctions } from './push.ts';
import { receivingFunctions } from './receive.ts';

const urlParams = { path: urlParam, saltenv: saltenvParam };

/** One link that leads out of the roots does not spoil a listing of all the rest. */
async function warnIfOutside({ files, log }: Context, environment: string, link: string): Promise<void> {
  try {
    await files.stat(environment, link);
  } catch (error) {
    if (!(error instanceof BrineError)) throw error;
    log.warning(`The listing is not whole: ${error.message}`);
  }
}

/** `prefix` may end within a name. */
function listing(
  doc: string,
  pick: (all: Listing, wanted: (path: string) => boolean) => Plain,
  followsLinks = true,
): ExecutionFunction {
  return defineFunction({
    doc,
    harmless: true,
    params: { saltenv: saltenvParam, prefix: param.text('Only paths that start with this.').default('') },
    async run({ saltenv, prefix }, context) {
      const start = prefix.replace(/^\/+|\/+$/g, '');
      const environment = saltenv ?? context.saltenv;
      const all = await context.files.list(environment, start.replace(/\/?[^/]*$/, ''));
      for (const link of followsLinks ? unfollowedLinks(all) : []) {
        if (`${start}/`.startsWith(`${link}/`)) await context.files.stat(environment, link);
        else if (link.startsWith(start)) await warnIfOutside(context, environment, link);
      }
      return pick(all, (path) => path.startsWith(start));
    },
  });
}

async function hashOf(context: Context, url: string, saltenv: string | undefined): Promise<Plain> {
  const source = await examineSource(context, url, optionsFor(saltenv));
  const type = HASH_TYPES.find((known) => known === context.options.hash_type) ?? source.digest.type;
  return reportDigest(
    type === source.digest.type ? source.digest : { type, hex: await digestOfFile(await source.fetch(), type) },
  );
}

export const cpFunctions: ExecutionModule = {
  doc: 'Copies files from the file server, or from a URL, to the minion.',
  functions: explained('cp', {
    ...fetchingFunctions,
    ...receivingFunctions,
    ...pushingFunctions,
    envs: defineFunction({
      doc: 'Lists the environments of the file server.',
      harmless: true,
      params: {},
      run: (_, context) => context.files.environments(),
    }),
    list_master: listing('Lists the files of an environment.', ({ files }, wanted) => files.filter(wanted)),
    list_master_dirs: listing('Lists the directories of an environment.', ({ folders }, wanted) =>
      folders.filter(wanted),
    ),
    list_master_symlinks: listing(
      'Gives the links of an environment, with their targets.',
      ({ links }, wanted) => new Dict(links.filter(([path]) => wanted(path))),
      false,
    ),
    list_states: defineFunction({
      doc: 'Lists the SLS names of an environment.',
      harmless: true,
      params: { saltenv: saltenvParam },
      run: async ({ saltenv }, context) =>
        (await import('@brine/render')).listSls(context.files, saltenv ?? context.saltenv),
    }),
    list_minion: defineFunction({
      doc: "Lists the files of an environment that were copied into the minion's cache.",
      params: { saltenv: saltenvParam },
      run({ saltenv }, context) {
        const entries = [...walk(childPath(cacheFolder(context, 'files'), saltenv ?? context.saltenv))];
        return entries.filter(({ stats }) => stats.isFile()).map(({ path }) => path);
      },
    }),
    cache_dest: defineFunction({
      doc: "Gives the path that a URL has, or would have, in the minion's cache.",
      params: { url: urlParam, saltenv: saltenvParam },
      run: ({ url, saltenv }, context) => cachePath(context, url, saltenv),
    }),
    is_cached: defineFunction({
      doc: "Gives the path of a URL in the minion's cache, or an empty text if it is not there.",
      onDevice: true,
      params: urlParams,
      run({ path: url, saltenv }, context) {
        const path = cachePath(context, url, saltenv);
        return locate(context, url).kind !== 'local' && isFile(path) ? path : '';
      },
    }),
    hash_file: defineFunction({
      doc: 'Gives the digest of a file on the file server or the minion, or an empty text if there is no such file.',
      onDevice: true,
      params: urlParams,
      run: ({ path, saltenv }, context) => orIfMissing(path, hashOf(context, path, saltenv), ''),
    }),
    stat_file: defineFunction({
      doc: 'Gives the permissions of a file on the file server or the minion.',
      onDevice: true,
      params: { ...urlParams, octal: param.flag('With False, give `st_mode` as a number.').default(true) },
      async run({ path, saltenv, octal }, context) {
        const mode = await modeOfSource(context, path, saltenv);
        if (mode === undefined) return null;
        return octal ? formatMode(mode) : 0o100000 | mode;
      },
    }),
  }),
};
