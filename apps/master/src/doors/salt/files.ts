import { constants } from 'node:fs';
import { posix } from 'node:path';
import { type Backends, deferredFiles, type FileSource } from '@brine/files';
import { checkLinks, fileServer } from '@brine/files/server';
import { Dict, type Plain } from '@brine/value';
import type { Load } from './wire.ts';

/** A leading bar tells Salt to take the rest as it is. */
const placeIn = (load: Load): { environment: string; path: string } => ({
  environment: load.optionalText('saltenv') ?? 'base',
  path: posix.normalize((load.optionalText('path') ?? '').replace(/^\|/, '')),
});

/** `options` are those that the operator set for state runs, over the ones that Salt's minion cannot do without. */
export function fileCommands(backends: Backends, options: Dict): Record<string, (load: Load) => Promise<Plain>> {
  const server = fileServer(backends);
  const files = deferredFiles(() => backends.at());
  const list = (load: Load): ReturnType<FileSource['list']> => files.list(placeIn(load).environment);
  const stat = (load: Load): ReturnType<FileSource['stat']> =>
    files.stat(placeIn(load).environment, placeIn(load).path);
  // The prefix is of the text, and need not be a folder.
  const prefixIn = (load: Load): string => (load.optionalText('prefix') ?? '').split('/').filter(Boolean).join('/');
  const isWanted = (load: Load): ((path: string) => boolean) => {
    const prefix = prefixIn(load);
    return (path) => path.startsWith(prefix);
  };
  return {
    _file_envs: () => files.environments(),
    _dir_list: async (load) => ['.', ...(await list(load)).folders].filter(isWanted(load)),

    async _file_list(load) {
      const listing = await list(load);
      await checkLinks(files, placeIn(load).environment, prefixIn(load), listing);
      return listing.files.filter(isWanted(load));
    },

    async _file_list_emptydirs(load) {
      const listing = await list(load);
      const parents = new Set([...listing.files, ...listing.folders].map((path) => posix.dirname(path)));
      return listing.folders.filter((folder) => !parents.has(folder)).filter(isWanted(load));
    },

    async _symlink_list(load) {
      const wanted = isWanted(load);
      return new Dict((await list(load)).links.filter(([path]) => wanted(path)));
    },

    async _file_hash(load) {
      const info = await stat(load);
      return info ? { hsum: info.hash, hash_type: 'sha256' } : '';
    },

    async _file_find(load) {
      const info = await stat(load);
      const { path } = placeIn(load);
      if (!info) return { path: '', rel: '' };
      // Python's os.stat, of which a minion uses the mode.
      return { path, rel: path, stat: [constants.S_IFREG | info.mode, 0, 0, 1, 0, 0, info.size, 0, 0, 0] };
    },

    async _serve_file(load) {
      const place = placeIn(load);
      const data = await server['files.read']({ ...place, offset: load.count('loc') });
      return data ? { data, dest: place.path } : { data: '', dest: '' };
    },

    async _master_opts() {
      const roots = new Dict((await files.environments()).map((name) => [name, []]));
      return new Dict([['renderer', 'jinja|yaml'], ['state_top', 'top.sls'], ...options, ['file_roots', roots]]);
    },
  };
}
