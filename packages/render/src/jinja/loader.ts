import { readFile } from 'node:fs/promises';
import { posix } from 'node:path';
import type { Loader } from '@brine/jinja';
import { unlessMissing } from '@brine/runtime';
import { str } from '@brine/value';
import { noteOutside } from '../outside.ts';
import { readSource, type SourceFile } from '../sls.ts';
import { decodeSource } from '../text.ts';
import type { Host } from './host.ts';

async function read({ context, saltenv }: Host, path: string): Promise<SourceFile | undefined> {
  if (posix.isAbsolute(path)) noteOutside(context, path);
  const onDisk = posix.isAbsolute(path) ? await unlessMissing(readFile(path)) : undefined;
  return onDisk ? { path, text: decodeSource(onDisk, path) } : readSource(context.files, saltenv, path);
}

/** Imports come from the environment's tree, or from this machine where the path is absolute. */
export const loader: Loader<Host> = {
  // Salt resolves `./x` against the last import's folder, and trees depend on it. The importer's own folder comes second.
  join(name, parent, host) {
    if (!/^\.\.?\//.test(name)) return name;
    const folders = [host.globals.get('tpldir') ?? posix.dirname(parent), posix.dirname(parent)];
    const paths = [...new Set(folders.map((folder) => posix.join(str(folder), name)))];
    const joined = paths.join(' or ');
    host.relative.set(joined, { written: name, paths });
    return joined;
  },

  async load(name, host) {
    const relative = host.relative.get(name);
    for (const path of relative?.paths ?? [name]) {
      const file = await read(host, path);
      if (!file) continue;
      await host.prepare?.(file.text);
      host.sources.set(path, file.text);
      host.globals.set('tplfile', relative?.written ?? path);
      if (!relative) {
        const folder = posix.dirname(path);
        host.globals.set('tpldir', folder).set('tpldot', folder === '.' ? '' : folder.replaceAll('/', '.'));
      }
      return { name: path, text: file.text };
    }
    return undefined;
  },
};
