import { userInfo } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { errorCode, isLogAddress } from '@brine/runtime';
import { Dict, deepCopy, dict, str, type Value } from '@brine/value';
import { isGlob } from '@brine/value/glob';
import { exists, expandGlob } from './disk.ts';
import { ConfigError } from './errors.ts';
import type { OptionTable, SettingsOf } from './kinds.ts';
import { type Layers, readLayers } from './layers.ts';
import { DEFAULT_CONFIG_DIR } from './locations.ts';
import { GIT_OPTIONS, settleBackends, TOPS_OPTIONS } from './options/git.ts';
import { GUARD_OPTIONS } from './options/guards.ts';
import { HTTP_OPTIONS } from './options/http.ts';
import { OUTPUT_OPTIONS } from './options/output.ts';
import { PROCESS_OPTIONS, pathOptions, type Role } from './options/process.ts';
import { EXTENSION_OPTIONS, FILE_OPTIONS, PILLAR_OPTIONS, STATE_OPTIONS, TEMPLATE_OPTIONS } from './options/trees.ts';
import { screenOptions } from './unhonoured.ts';

export interface ConfigRequest {
  configDir: string;
  /** Options from the command line, which win over the files. */
  overrides?: Dict | undefined;
}

export interface Config<Settings> {
  settings: Settings;
  /** Every option as a value, unknown ones too: what templates see as `opts`, and `config.get` reads. */
  opts: Dict;
  /** To be logged once, at start-up. */
  notices: string[];
  /** The options that the operator set. */
  explicit: Set<string>;
}

export const sharedOptions = (role: Role) => ({
  ...PROCESS_OPTIONS,
  ...pathOptions(role),
  ...OUTPUT_OPTIONS,
  ...FILE_OPTIONS,
  ...EXTENSION_OPTIONS,
  ...GIT_OPTIONS,
  ...TOPS_OPTIONS,
  ...PILLAR_OPTIONS,
  ...TEMPLATE_OPTIONS,
  ...STATE_OPTIONS,
  ...HTTP_OPTIONS,
  ...GUARD_OPTIONS,
});

type SharedOptions = ReturnType<typeof sharedOptions>;
type Roots = Record<'file_roots' | 'pillar_roots', Map<string, string[]>>;

export type Settings<Table extends OptionTable> = Omit<SettingsOf<Table>, keyof Roots> & Roots;

/** Options that are read and checked, and that the master's or the minion's loader may still adjust. */
export interface Draft<Table extends OptionTable> {
  values: SettingsOf<Table>;
  explicit: Set<string>;
  notices: string[];
  finish(): Config<Settings<Table>>;
}

export function underRoot(rootDir: string, path: string): string {
  return isLogAddress(path) || `${path}/`.startsWith(`${rootDir}/`) ? path : join(rootDir, path);
}

function expandRoots(roots: Dict): Dict {
  const expand = (folder: string): string[] => (isGlob(folder) ? expandGlob(folder, '.') : [resolve(folder)]);
  return new Dict(Array.from(rootsMap(roots), ([environment, folders]) => [environment, folders.flatMap(expand)]));
}

function rootsMap(roots: Dict): Map<string, string[]> {
  return new Map(Array.from(roots, ([environment, folders]) => [str(environment), [folders].flat().map(str)]));
}

function currentUser(): string {
  try {
    return userInfo().username;
  } catch (error) {
    // A container may run under a uid that has no account.
    if (errorCode(error) === 'ERR_SYSTEM_ERROR') return String(process.getuid?.());
    throw error;
  }
}

function settlePaths(values: SettingsOf<SharedOptions>, role: Role, layers: Layers): void {
  if (values.log_dir && !isLogAddress(values.log_file)) {
    values.log_file = resolve('/', values.log_dir, layers.values.get('log_file') ? values.log_file : role);
  }
  values.root_dir = resolve(values.root_dir);
  for (const name of ['pidfile', 'pki_dir', 'cachedir', 'sock_dir', 'data_dir', 'log_file'] as const) {
    values[name] = underRoot(values.root_dir, values[name]);
  }
  values.extension_modules &&= underRoot(values.root_dir, values.extension_modules);
  values.file_roots = expandRoots(values.file_roots);
  values.pillar_roots = expandRoots(values.pillar_roots);
}

function settleEnvironment({ values, explicit, notices }: Omit<Draft<SharedOptions>, 'finish'>): void {
  if (values.environment === undefined) return;
  if (values.saltenv !== null && values.saltenv !== values.environment) {
    notices.push('The option environment has no effect, as saltenv is set too');
  }
  values.saltenv ??= values.environment;
  values.environment = values.saltenv;
  explicit.add('saltenv');
}

/** Reads and checks what the master and the minion have in common. */
export function draftConfig<Table extends SharedOptions & OptionTable>(
  role: Role,
  table: Table,
  request: ConfigRequest,
): Draft<Table> {
  const configDir = resolve(request.configDir);
  if (configDir !== DEFAULT_CONFIG_DIR && !exists(configDir)) {
    throw new ConfigError(`The configuration folder ${configDir} does not exist. Check -c and SALT_CONFIG_DIR.`);
  }
  const file = join(configDir, role);
  const side = role === 'master' ? role : 'minion';
  const notices: string[] = [];
  const layers = readLayers(file, table.default_include.default, request.overrides ?? new Dict(), notices);
  const screened = screenOptions(layers, table, side);
  notices.push(...screened.unserved, ...screened.notices);
  const explicit = new Set(Array.from(layers.values).flatMap(([name, value]) => (value === null ? [] : str(name))));

  const checked: Record<string, Value | undefined> = {};
  for (const [name, option] of Object.entries(table)) {
    checked[name] = layers.read(name, option) ?? (option.default && deepCopy(option.default));
  }
  const shared = checked as SettingsOf<SharedOptions>;
  settlePaths(shared, role, layers);
  settleBackends(shared, notices);
  settleEnvironment({ values: shared, explicit, notices });

  function finish(): Config<Settings<Table>> {
    const opts = dict({
      __cli: basename(process.argv[1] ?? `salt-${role}`),
      __role: side,
      // Under its own name, it would hide a grain or pillar key from `config.get`.
      __data_dir: shared.data_dir,
      user: currentUser(),
      transport: 'zeromq',
      extension_modules: join(shared.cachedir, 'extmods'),
    });
    for (const [name, value] of layers.values) if (!Object.hasOwn(table, str(name))) opts.set(name, value);
    for (const [name, value] of Object.entries(checked)) {
      if (value !== undefined && (explicit.has(name) || !table[name]?.unlisted)) opts.set(name, deepCopy(value));
    }
    opts.set('config_dir', configDir).set('conf_file', file);
    const roots = { file_roots: rootsMap(shared.file_roots), pillar_roots: rootsMap(shared.pillar_roots) };
    return { settings: { ...(checked as SettingsOf<Table>), ...roots }, opts, notices, explicit };
  }

  return { values: checked as SettingsOf<Table>, explicit, notices, finish };
}
