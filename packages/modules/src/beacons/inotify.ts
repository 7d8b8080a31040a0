import { isAbsolute, resolve } from 'node:path';
import { ArgumentError, type Beacon, type Context, param } from '@brine/sdk';
import { isDict, type PlainRecord, str, truthy, type Value } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';
import { compileRegex } from '@brine/value/regex';
import { matchInTime, readSettings } from './settings.ts';
import { type Change, WatchedPath } from './watched-path.ts';

const SEEN = 'attrib close_write create delete delete_self ignored modify move_self moved_from moved_to'.split(' ');
const UNSEEN = 'access close_nowrite excl_unlink oneshot onlydir open unmount'.split(' ');

const PATH = {
  mask: param.texts('The kinds of change.').default(['create', 'delete', 'modify']),
  recurse: param.flag('Also the folders below.').default(false),
  auto_add: param.flag('Also the folders that are made later.').default(false),
  exclude: param.list('Prefixes, globs, and `pattern: {regex: True}`.').default([]),
};
const BEACON = {
  files: param.dict('Each path with its settings.'),
  coalesce: param.ignored('Equal changes between two looks are always one.'),
};

/** For each event that a change causes, the names that it may go by, the best first. */
function namesFor({ kind, at, path, seen }: Change, moved: boolean): string[][] {
  const written = [['modify'], ['close_write']];
  // The kernel tells of the end of a watch whatever the mask, and reactors rely on that for a file that is replaced.
  const always = at === path ? ['ignored'] : [];
  if (kind === 'written') return written;
  if (kind === 'attributes') return [['attrib']];
  if (kind === 'overflow') return [['q_overflow']];
  if (kind === 'replaced') return [['modify', 'moved_to', 'close_write', 'create', ...always]];
  if (kind === 'went' && at === path) return [['delete_self', 'move_self', 'delete', ...always]];
  if (kind === 'went') return [moved ? ['moved_from', 'delete'] : ['delete', 'moved_from']];
  if (moved) return [['moved_to', 'create']];
  return [['create', 'moved_to'], ...(seen?.isFolder ? [] : written.slice(seen?.size ? 0 : 1))];
}

function readExclusion(item: Value): (path: string) => boolean {
  const [[key, options] = []] = isDict(item) ? item : [[item, null]];
  const text = str(key ?? null);
  if (options !== undefined && isDict(options) && truthy(options.get('regex'))) {
    const pattern = compileRegex(text);
    return (path) => Boolean(pattern.search(path));
  }
  return (path) => (text.includes('*') ? matchesGlob(path, text) : path.startsWith(text));
}

function readMask(context: Context, path: string, mask: string[]): Set<string> {
  const wrong = mask.find((name) => !SEEN.includes(name) && !UNSEEN.includes(name));
  if (wrong) throw new ArgumentError(`The mask of ${path} has '${wrong}', which is not one of ${SEEN.join(', ')}`);
  const unseen = mask.filter((name) => UNSEEN.includes(name));
  const complaint = `Brine cannot watch ${path} for ${unseen.join(', ') || 'an empty mask'}`;
  if (unseen.length === mask.length) throw new ArgumentError(complaint);
  if (unseen.length > 0) context.log.warning(complaint);
  return new Set([...mask, 'ignored', 'q_overflow']);
}

function watchPath(context: Context, path: string, settings: Value): { poll(): Promise<PlainRecord[]>; close(): void } {
  if (!isAbsolute(path)) throw new ArgumentError(`The inotify beacon needs absolute paths, not '${path}'`);
  const { mask, recurse, auto_add, exclude } = readSettings(context, `the watched path ${path}`, PATH, settings);
  const wanted = readMask(context, path, mask);
  const exclusions = exclude.map(readExclusion);
  const kept = <T extends { path: string }>(all: T[]): T[] =>
    all.length === 0 || exclusions.length === 0
      ? all
      : matchInTime(() => all.filter((one) => !exclusions.some((excludes) => excludes(one.path))));
  const skips = (folder: string): boolean => kept([{ path: folder }]).length === 0;
  const watched = new WatchedPath(resolve(path), { recurse, autoAdd: auto_add, skips });
  return {
    close: () => watched.close(),
    async poll() {
      const changes = kept(await watched.changes());
      const identities = (kind: Change['kind']): Set<string | undefined> =>
        new Set(changes.filter((change) => change.kind === kind).map(({ seen }) => seen?.identity));
      const came = identities('came');
      const went = identities('went');
      return changes.flatMap((change): PlainRecord[] => {
        const { at, seen, error } = change;
        if (error) return [{ error }];
        const moved = seen !== undefined && came.has(seen.identity) && went.has(seen.identity);
        return namesFor(change, moved)
          .flatMap((names) => names.find((name) => wanted.has(name)) ?? [])
          .map((name) => ({
            tag: at,
            path: change.path,
            change: `IN_${name.toUpperCase()}${seen?.isFolder ? '|IN_ISDIR' : ''}`,
          }));
      });
    },
  };
}

export const inotify: Beacon = {
  open(settings, context) {
    const { files } = readSettings(context, 'the inotify beacon', BEACON, settings);
    const paths = Array.from(files, ([path, own]) => watchPath(context, str(path), own));
    return {
      poll: async () => (await Promise.all(paths.map((one) => one.poll()))).flat(),
      close() {
        for (const one of paths) one.close();
      },
    };
  },
};
