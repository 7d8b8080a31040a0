import { readdir, readFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { reactorRules } from '@brine/config';
import type { FileSource } from '@brine/files';
import { errorCode, Refusal } from '@brine/runtime';
import { compareText, type Dict, messageOf, str } from '@brine/value';
import { isGlob, matchesGlob } from '@brine/value/glob';

export interface Rule {
  pattern: string;
  files: string[];
}

async function readMapFile(path: string): Promise<Dict[]> {
  const { parseYaml } = await import('@brine/value/yaml');
  try {
    return reactorRules.read(parseYaml(new TextDecoder().decode(await readFile(path))));
  } catch (cause) {
    throw new Refusal('bad-reactor', `The reactor map ${path} cannot be used: ${messageOf(cause)}`, { cause });
  }
}

/** The `reactor` option holds the rules, or names a file that does. */
export async function readRules(option: string | Dict[]): Promise<Rule[]> {
  const entries = typeof option === 'string' ? await readMapFile(option) : option;
  return entries.flatMap((entry) =>
    Array.from(entry, ([pattern, files]) => ({ pattern: str(pattern), files: [files].flat().map(str) })),
  );
}

async function expand(folder: string, [step, ...rest]: string[]): Promise<string[]> {
  if (step === undefined) return [folder];
  if (!isGlob(step)) return expand(join(folder, step), rest);
  const names = await readdir(folder).catch((error) => {
    if (errorCode(error) === 'ENOENT' || errorCode(error) === 'ENOTDIR') return [];
    throw error;
  });
  const matched = names.filter((name) => !name.startsWith('.') && matchesGlob(name, step)).sort(compareText);
  return (await Promise.all(matched.map((name) => expand(join(folder, name), rest)))).flat();
}

/** The files that a rule names, by a `salt://` address, a path or a glob. They are read anew for each event. */
export async function readReactorFiles(name: string, files: FileSource): Promise<{ path: string; text: string }[]> {
  const decoder = new TextDecoder();
  const [, path, saltenv = 'base'] = /^salt:\/\/(.*?)(?:\?saltenv=(.*))?$/.exec(name) ?? [];
  const content = path === undefined ? undefined : await files.read(saltenv, path);
  if (path !== undefined && content) return [{ path, text: decoder.decode(content) }];
  const paths = path === undefined ? await expand('/', resolve(name).split('/')) : [];
  if (paths.length === 0) throw new Refusal('bad-reactor', 'There is no such file');
  return Promise.all(paths.map(async (found) => ({ path: found, text: decoder.decode(await readFile(found)) })));
}
