import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { unlessMissingSync } from '@brine/runtime';
import { type Dict, str } from '@brine/value';

export interface ExtensionFile {
  path: string;
  /** What messages call it, such as `_modules/site.py`. */
  label: string;
  /** Its name without the ending. */
  stem: string;
  /** Changes whenever the file does. */
  stamp: string;
  /** The modules that it may turn out to be. */
  names: string[];
  /** For a file of Salt's library, the name that it is loaded for. */
  wanted?: string;
}

const MAX_NAME_LENGTH = 255;
const FURTHER_FOLDERS: Record<string, string> = {
  modules: 'module_dirs',
  states: 'states_dirs',
  grains: 'grains_dirs',
  runners: 'runner_dirs',
  returners: 'returner_dirs',
  engines: 'engines_dirs',
  utils: 'utils_dirs',
};

const DISABLING_OPTIONS: Record<string, string> = {
  modules: 'disable_modules',
  states: 'disable_states',
  grains: 'disable_grains',
  runners: 'disable_runners',
  pillar: 'disable_pillars',
  returners: 'disable_returners',
  renderers: 'disable_renders',
};

/** Without those that an option such as `disable_modules` names. They are never loaded. */
export function enabledFiles(opts: Dict, kind: string, files: ExtensionFile[]): ExtensionFile[] {
  const disabled = opts.get(DISABLING_OPTIONS[kind] ?? '');
  return Array.isArray(disabled) ? files.filter(({ stem }) => !disabled.includes(stem)) : files;
}

export function saltPythonOf(opts: Dict): string | undefined {
  const python = opts.get('salt_python');
  return typeof python === 'string' ? python : undefined;
}

/** Where a kind is synced to. */
export function syncedFolder(opts: Dict, kind: string): string | undefined {
  const root = opts.get('extension_modules');
  return typeof root === 'string' ? join(root, kind) : undefined;
}

/** Where a second copy of a kind is kept, if it is synced to `cachedir`, which anyone may delete. */
export function spareFolder(opts: Dict, kind: string): string | undefined {
  const [root, cachedir, dataDir] = ['extension_modules', 'cachedir', '__data_dir'].map((name) => opts.get(name));
  if (typeof dataDir !== 'string' || root !== join(str(cachedir ?? ''), 'extmods')) return undefined;
  // Devices, and calls with --cachedir, share a data_dir.
  return join(dataDir, 'extmods-1', encodeURIComponent(root).slice(-MAX_NAME_LENGTH), kind);
}

/** The first that has a function wins. */
export function foldersOf(opts: Dict, kind: string): string[] {
  const further = opts.get(FURTHER_FOLDERS[kind] ?? '') ?? [];
  const synced = syncedFolder(opts, kind);
  const spare = synced && !existsSync(synced) ? spareFolder(opts, kind) : undefined;
  return [further, (spare && existsSync(spare) ? spare : synced) ?? []].flat().map(str);
}

/** Read from the text, so that a job that uses only built-in functions starts no Python. */
export function virtualNames(text: string): string[] {
  const body = /^def __virtual__\b.*\n(?:(?:[ \t#].*)?\r?\n|[ \t].*$)*/m.exec(text.replaceAll('\r', ''))?.[0] ?? '';
  const expressions = [
    ...text.matchAll(/^\s*__virtualname__\b[^=\n]*=(.*)/gm),
    ...body.matchAll(/\breturn\b([^,\n]*)/g),
  ];
  const constants = new Map(
    Array.from(text.matchAll(/^(\w+) *= *["'](\w+)["']/gm), ([, name, value]) => [name, value]),
  );
  return expressions.flatMap(([, expression = '']) =>
    Array.from(
      expression.matchAll(/["']([\w-]+)["']|(\w+)/g),
      ([, quoted, name]) => quoted ?? constants.get(name) ?? [],
    ).flat(),
  );
}

const seen = new Map<string, ExtensionFile>();

function describeFile(folder: string, kind: string, entry: string): ExtensionFile[] {
  if (/^[._]|\.d\.ts$/.test(entry)) return [];
  const stem = entry.replace(/\.(py|[cm]?[jt]s)$/, '');
  if (stem.includes('.')) return [];
  const relative = stem === entry ? join(entry, '__init__.py') : entry;
  if (stem === entry && !statSync(join(folder, entry), { throwIfNoEntry: false })?.isDirectory()) return [];
  const path = join(folder, relative);
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile()) return [];
  const stamp = `${stats.ino} ${stats.size} ${stats.ctimeMs}`;
  let file = seen.get(path);
  if (file?.stamp !== stamp) {
    const text = path.endsWith('.py') ? unlessMissingSync(() => readFileSync(path, 'utf8')) : '';
    file = { path, label: `_${kind}/${relative}`, stem, stamp, names: [stem, ...virtualNames(text ?? '')] };
    seen.set(path, file);
  }
  return [file];
}

export function extensionFiles(opts: Dict, kind: string): ExtensionFile[] {
  const files = foldersOf(opts, kind)
    .filter((folder) => statSync(folder, { throwIfNoEntry: false })?.isDirectory())
    .flatMap((folder) =>
      (unlessMissingSync(() => readdirSync(folder)) ?? []).sort().flatMap((entry) => describeFile(folder, kind, entry)),
    );
  return enabledFiles(opts, kind, files);
}

export const namesIn = (files: ExtensionFile[]): string[] => [...new Set(files.flatMap(({ names }) => names))];

/** The modules that a kind's files may turn out to be. It runs none of them. */
export const extensionNames = (opts: Dict, kind: string): string[] => namesIn(extensionFiles(opts, kind));

/** Changes with any file of the execution modules, or of the utilities that they import. */
export const extensionStamps = (opts: Dict): string[] =>
  ['modules', 'utils']
    .flatMap((kind) => foldersOf(opts, kind))
    .filter((folder) => statSync(folder, { throwIfNoEntry: false })?.isDirectory())
    .flatMap((folder) =>
      (unlessMissingSync(() => readdirSync(folder, { recursive: true, encoding: 'utf8' })) ?? []).map(
        (entry) => `${entry} ${statSync(join(folder, entry), { throwIfNoEntry: false })?.ctimeMs}`,
      ),
    );
