import { existsSync, statSync } from 'node:fs';
import { devNull } from 'node:os';
import { join, resolve } from 'node:path';
import { COMMON_FLAGS, type Given, UsageError } from '@brine/command';
import {
  inspectConfig,
  loadMasterConfig,
  loadMinionConfig,
  type MasterConfig,
  type MinionConfig,
  optionsForMinions,
  resolveConfigDir,
} from '@brine/config';
import { openPillarRoots } from '@brine/execution/tasks/pillar';
import { type FileSource, openFileRoots } from '@brine/files';
import { collectGrains } from '@brine/grains';
import { createLogger } from '@brine/runtime';
import type { Context } from '@brine/sdk';
import { Dict, dict, isDict } from '@brine/value';
import { checkRegistries, ownModules } from './blocked-functions.ts';
import type { Fetched } from './fetched.ts';
import { type Findings, partMessage } from './findings.ts';
import { knownMinions, type Minions, minionsIn, readMapping } from './minions.ts';
import { libraryNames, NO_LIBRARY } from './salt-library.ts';

export const SITE_FLAGS = {
  pillar_root: { names: '--pillar-root DIR', doc: 'The pillar tree, in the place of pillar_roots.' },
  grains: { names: '--grains FILE', doc: 'Grains, in YAML or JSON, that override the known ones.' },
  minions: { names: '--minions FILE', doc: "Grains by id, as from: salt '*' grains.items --static --out=json" },
  execute: { names: '--execute', doc: "Run, on this machine, all that templates call and the tree's own code." },
  out: { names: '--out FORMAT', doc: 'text or json.' },
  config_dir: COMMON_FLAGS.config_dir,
  help: COMMON_FLAGS.help,
} as const;

export interface Subject {
  id: string;
  grains: Dict;
  /** Nobody said what this minion is like, so its grains are this machine's. */
  guessed: boolean;
}

/** The trees, and the options under which they are rendered. */
export interface Site {
  files: FileSource;
  pillarFiles: FileSource;
  pillarOpts: Dict;
  stateOpts: Dict;
  registries: Pick<Context, 'functions' | 'states'>;
  execute: boolean;
  fetched: Fetched | undefined;
  /** No configuration was given. */
  isBareTree: boolean;
  ownPillars: Set<string>;
  /** Files are also served from somewhere that the check does not read. */
  partial: boolean;
  /** Says what gives minions states besides the top files, if anything does. */
  unreadTops: string | undefined;
  /** The known minions, or the one with this id. With none known, this machine. */
  subjects(id: string | undefined): Promise<Subject[]>;
}

export function wantsJson({ out = 'text' }: Given<typeof SITE_FLAGS>): boolean {
  if (out !== 'text' && out !== 'json') throw new UsageError(`--out must be text or json, not '${out}'`);
  return out === 'json';
}

const configures = (folder: string, role: string): boolean =>
  Boolean(statSync(join(folder, role), { throwIfNoEntry: false })?.isFile()) || existsSync(join(folder, `${role}.d`));

function folderAt(path: string): string {
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) throw new UsageError(`There is no folder ${path}`);
  return resolve(path);
}

/** `paths` are one configuration folder, or the folders of a state tree. */
export async function openSite(given: Given<typeof SITE_FLAGS>, paths: string[], findings: Findings): Promise<Site> {
  const folders = paths.map(folderAt);
  const named = folders.find((folder) => configures(folder, 'master') || configures(folder, 'minion'));
  const trees = folders.filter((folder) => folder !== named);
  const isBareTree = trees.length > 0 && !named && !given.config_dir;
  // No file lies below the null device, so all that is loaded from there is the defaults.
  const configDir = isBareTree ? devNull : (named ?? folderAt(resolveConfigDir(given.config_dir)));
  const pillarRoots = given.pillar_root ? [folderAt(given.pillar_root)] : isBareTree ? [] : undefined;
  const roots = dict({
    fileserver_backend: trees.length > 0 ? ['roots'] : undefined,
    file_roots: trees.length > 0 ? { base: trees } : undefined,
    pillar_roots: pillarRoots && { base: pillarRoots },
  });
  const requestFor = (role: 'master' | 'minion'): { configDir: string; overrides: Dict } => {
    const { errors, warnings, without } = inspectConfig(role, configDir);
    for (const error of errors) findings.add('error', partMessage(error));
    for (const warning of warnings) findings.add('warning', partMessage(warning));
    return { configDir, overrides: new Dict([...without, ...roots]) };
  };
  const master = await loadMasterConfig(requestFor('master'));
  const here = await loadMinionConfig(requestFor('minion'));
  // The package puts a folder for each daemon on every machine, so what counts is where options are set.
  const isSet = ({ explicit }: MasterConfig | MinionConfig): boolean => [...explicit].some((name) => !roots.has(name));
  const standsAlone =
    !isSet(master) && isSet(here) && (here.settings.file_client === 'local' || here.explicit.has('file_roots'));
  const { settings, opts } = standsAlone ? here : master;

  const plain = standsAlone
    ? here
    : await loadMinionConfig({ configDir: devNull, overrides: dict({ id: here.settings.id }) });
  const outsideLinks = standsAlone || isBareTree || master.settings.fileserver_links_outside_roots;
  const execute = given.execute === true;
  const fetched = execute ? await (await import('./fetched.ts')).fetchAll(settings, outsideLinks) : undefined;
  const files = fetched?.files ?? openFileRoots(settings, outsideLinks);
  // A master's is not sent to its minions, but it is all that a check on the master can know of theirs.
  const salt_python = settings.salt_python ?? here.settings.salt_python;
  const library = salt_python && !execute ? await libraryNames(salt_python, findings) : NO_LIBRARY;
  const ownCode = dict({ extension_modules: fetched?.folder });
  const hasOwnGrains = (await ownModules(files, '_grains')).size > 0;

  async function subjects(only: string | undefined): Promise<Subject[]> {
    let known: Minions = new Map();
    if (given.minions) known = minionsIn(await readMapping(given.minions));
    else if (!isBareTree && !standsAlone && (only || !given.grains)) known = await knownMinions(master);
    const read = given.grains ? await readMapping(given.grains) : new Dict();
    // As `salt-call grains.items` prints them.
    const local = read.size === 1 && read.get('local');
    const extra = isDict(local) ? local : read;
    const ownId = extra.get('id');
    const id = only ?? (typeof ownId === 'string' ? ownId : here.settings.id);
    if (only !== undefined || known.size === 0) {
      const grains =
        known.get(id) ??
        (await collectGrains(
          here.opts,
          createLogger(() => {}),
        ));
      const guessed = !known.get(id) && !given.grains && !(standsAlone && id === here.settings.id && !hasOwnGrains);
      return [{ id, grains: new Dict([...grains, ...extra]).set('id', id), guessed }];
    }
    return Array.from(known).flatMap(([minion, grains]) => {
      if (grains) return { id: minion, grains: new Dict([...grains, ...extra]).set('id', minion), guessed: false };
      findings.add(
        'unchecked',
        { file: null, line: null, message: 'The grains of this minion are not known.' },
        minion,
      );
      return [];
    });
  }

  return {
    files,
    pillarFiles: openPillarRoots([...settings.pillar_roots]),
    pillarOpts: new Dict([...opts, ...ownCode]),
    stateOpts: new Dict([
      ...plain.opts,
      ...(standsAlone ? [] : optionsForMinions(master)),
      ...ownCode,
      ...dict({ salt_python }),
    ]),
    registries: await checkRegistries(files, execute, library),
    execute,
    fetched,
    isBareTree,
    ownPillars: new Set((await ownModules(files, '_pillar')).keys()),
    partial: !execute && settings.fileserver_backend.includes('gitfs') && settings.gitfs_remotes.length > 0,
    unreadTops: settings.master_tops.size > 0 ? 'The states that master_tops gives are left out.' : undefined,
    subjects,
  };
}
