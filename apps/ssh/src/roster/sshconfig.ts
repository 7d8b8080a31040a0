import { readdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { unlessMissingSync } from '@brine/runtime';
import { Dict } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';
import { expandPath, RosterError } from './host.ts';

/** As deep as ssh itself follows `Include`. */
const MAX_DEPTH = 16;

function included(pattern: string): string[] {
  const path = pattern.startsWith('~') ? expandPath(pattern) : resolve(expandPath('~/.ssh'), pattern);
  const entries = unlessMissingSync(() => readdirSync(dirname(path), { withFileTypes: true })) ?? [];
  return entries
    .filter((entry) => !entry.isDirectory() && matchesGlob(entry.name, basename(path)))
    .map(({ name }) => join(dirname(path), name));
}

function namesIn(path: string, depth: number): string[] {
  const text = unlessMissingSync(() => readFileSync(path, 'utf8'));
  if (text === undefined) throw new RosterError(`The roster ${path} does not exist. Write it, or set ssh_config_file.`);
  if (depth > MAX_DEPTH) throw new RosterError(`${path} is included by itself`);
  return [...text.matchAll(/^\s*(host|include)[ \t=]+(.*)/gim)].flatMap(([, keyword = '', rest = '']) => {
    const words = rest.replace(/(^|\s)#.*/, '').match(/"[^"]*"|\S+/g) ?? [];
    const values = words.map((word) => word.replaceAll('"', ''));
    if (keyword.toLowerCase() === 'host') return values.filter((name) => !/[*?!]/.test(name));
    return values.flatMap(included).flatMap((file) => namesIn(file, depth + 1));
  });
}

/** Only the names: ssh reads the rest itself, so all that the file can say holds. */
export const hostsOfSshConfig = (path: string): Dict => new Dict(namesIn(path, 0).map((name) => [name, name]));
