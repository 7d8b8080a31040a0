import { existsSync, statSync } from 'node:fs';
import { devNull } from 'node:os';
import { join, resolve } from 'node:path';
import { COMMON_FLAGS, type Given, UsageError } from '@brine/command';
import {
  type ConfigRequest,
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
import { BRINE_VERSION, createLogger } from '@brine/runtime';
import type { CompiledPillar, Context } from '@brine/sdk';
import { Dict, dict, isDict } from '@brine/value';
import { checkRegistries, type OwnCode, ownModules } from './blocked-functions.ts';
import type { Fetched } from './fetched.ts';
import { type Findings, partMessage, shownPath } from './findings.ts';
import { knownMinions, lastPillarOf, type Minions, minionsIn, readMapping } from './minions.ts';
import { findRoots } from './roots.ts';
import { type LibraryNames, libraryNames, NO_LIBRARY } from './salt-library.ts';

export const SITE_FLAGS = {
  pillar_root: {
    names: '--pillar-root DIR',
    doc: 'A pillar tree, in the place of pillar_roots. May be repeated.',
    repeats: true,
  },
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

type Role = 'master' | 'minion';
type ConfigReport = ReturnType<typeof inspectConfig>;

/** The trees, and the options under which they are rendered. */
export interface Site {
  files: FileSource;
  pillarFiles: FileSource;
  pillarOpts: Dict;
  stateOpts: Dict;
  registries: Pick<Context, 'functions' | 'states'>;
  code: OwnCode;
  /** What `salt_python` has, if it is set. */
  library: LibraryNames | undefined;
  configs: { role: Role; report: ConfigReport }[];
  master: { master: MasterConfig; report: ConfigReport; request: ConfigRequest };
  /** Brine's master has run with this configuration. */
  isBrineMaster: boolean;
  /** What the check settled by itself. */
  notes: string[];
  /** The pillar that Salt's master last made for a minion. */
  lastPillar(id: string): Promise<CompiledPillar | undefined>;
  execute: boolean;
  fetched: Fetched | undefined;
  /** No configuration was given. */
  isBareTree: boolean;
  ownPillars: Set<string>;
  /** Says so if files are also served from somewhere that the check does not read. */
  partial: string | undefined;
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

/** The roots that were given, or else those within a repository that was. */
async function rootsOf(
  trees: string[],
  given: string[] | undefined,
  notes: string[],
): Promise<{ states: string[]; pillars: string[] | undefined }> {
  const [only] = trees;
  const pillars = given?.map(folderAt);
  if (only === undefined || trees.length > 1) return { states: trees, pillars };
  const found = await findRoots(only);
  const shown = (folder: string): string => shownPath(folder) || '.';
  if (found.states !== only) notes.push(`The states were found in ${shown(found.states)}.`);
  const [pillar, other] = pillars ? [] : found.pillars;
  if (other) {
    const choices = found.pillars.map(shown).join(' and ');
    notes.push(`There is a pillar tree in each of ${choices}. Name those to render with --pillar-root.`);
  } else if (pillar) notes.push(`The pillar was found in ${shown(pillar)}. --pillar-root names another.`);
  return { states: [found.states], pillars: pillar && !other ? [pillar] : pillars };
}

/** `paths` are one configuration folder, or the folders of a state tree. */
export async function openSite(given: Given<typeof SITE_FLAGS>, paths: string[], findings: Findings): Promise<Site> {
  const folders = paths.map(folderAt);
  const named = folders.find((folder) => configures(folder, 'master') || configures(folder, 'minion'));
  const rest = folders.filter((folder) => folder !== named);
  const isBareTree = rest.length > 0 && !named && !given.config_dir;
  const notes: string[] = [];
  const { states: trees, pillars } = isBareTree
    ? await rootsOf(rest, given.pillar_root, notes)
    : { states: rest, pillars: given.pillar_root?.map(folderAt) };
  // No file lies below the null device, so all that is loaded from there is the defaults.
  const configDir = isBareTree ? devNull : (named ?? folderAt(resolveConfigDir(given.config_dir)));
  const pillarRoots = pillars ?? (isBareTree ? [] : undefined);
  const roots = dict({
    fileserver_backend: trees.length > 0 ? ['roots'] : undefined,
    file_roots: trees.length > 0 ? { base: trees } : undefined,
    pillar_roots: pillarRoots && { base: pillarRoots },
  });
  const reports = { master: inspectConfig('master', configDir), minion: inspectConfig('minion', configDir) };
  for (const { errors, warnings } of Object.values(reports)) {
    for (const { message } of errors) findings.block(partMessage(message));
    for (const warning of warnings) findings.add('warning', partMessage(warning));
  }
  const requestFor = (role: Role): ConfigRequest => ({
    configDir,
    overrides: new Dict([...reports[role].without, ...roots]),
  });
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
  const library = salt_python ? await libraryNames(salt_python, findings) : undefined;
  const ownCode = dict({ extension_modules: fetched?.folder });
  const code = { files, opts: isBareTree ? [] : [master.opts, here.opts] };
  const hasOwnGrains = (await ownModules(code, 'grains')).size > 0;

  function whyPartial(): string | undefined {
    const { errors } = reports[standsAlone ? 'minion' : 'master'];
    if (trees.length === 0 && errors.some(({ option }) => option === 'fileserver_backend')) {
      return 'a fileserver_backend cannot be read. Give copies of its files as folders';
    }
    const hasRemotes = settings.fileserver_backend.includes('gitfs') && settings.gitfs_remotes.length > 0;
    return hasRemotes && !execute ? 'gitfs was not fetched. Give --execute, or checkouts as folders' : undefined;
  }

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
    // Each is rendered as it will be once it is Brine's.
    const grainsOf = (minion: string, reported: Dict): Dict =>
      new Dict([...dict({ brineversion: BRINE_VERSION }), ...reported, ...extra]).set('id', minion);
    if (only !== undefined || known.size === 0) {
      const grains =
        known.get(id) ??
        (await collectGrains(
          here.opts,
          createLogger(() => {}),
        ));
      const guessed = !known.get(id) && !given.grains && !(standsAlone && id === here.settings.id && !hasOwnGrains);
      return [{ id, grains: grainsOf(id, grains), guessed }];
    }
    return Array.from(known).flatMap(([minion, grains]) => {
      if (grains) return { id: minion, grains: grainsOf(minion, grains), guessed: false };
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
    registries: await checkRegistries(code, execute, (!execute && library) || NO_LIBRARY),
    code,
    library,
    configs: [
      { role: 'master', report: reports.master },
      { role: 'minion', report: reports.minion },
    ],
    master: { master, report: reports.master, request: requestFor('master') },
    isBrineMaster: existsSync(master.settings.data_dir),
    notes,
    lastPillar: async (id) => (isBareTree || standsAlone ? undefined : lastPillarOf(master, id)),
    execute,
    fetched,
    isBareTree,
    ownPillars: new Set((await ownModules(code, 'pillar')).keys()),
    partial: whyPartial(),
    unreadTops: settings.master_tops.size > 0 ? 'The states that master_tops gives are left out.' : undefined,
    subjects,
  };
}
