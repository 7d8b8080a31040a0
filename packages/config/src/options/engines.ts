import { Dict, isDict, type Value } from '@brine/value';
import { kind, listOf, option, path, unlisted } from '../kinds.ts';

/** Each becomes a mapping of its one name to its arguments. One name may come twice. */
const engines = kind('a list of names, or of names with a mapping of arguments', (value) => {
  const entries = [value].flat().flatMap((item): [Value, Value][] => (isDict(item) ? [...item] : [[item, null]]));
  const isSound = entries.every(([name, given]) => typeof name === 'string' && (given === null || isDict(given)));
  return isSound ? entries.map(([name, given]) => new Dict([[name, given ?? new Dict()]])) : undefined;
});

export const ENGINE_OPTIONS = {
  engines: unlisted(option(engines, [], "The tree's `_engines` that the daemon keeps running, with their arguments.")),
  engines_dirs: unlisted(option(listOf(path), [], 'Folders with further engines, which are not synced.')),
};
