import { readdirSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { namesSecret, unlessMissingSync } from '@brine/runtime';
import { ArgumentError, type Context, ExecutionError } from '@brine/sdk';
import { Dict, dict, str, type Value } from '@brine/value';
import { attempt } from '../../shared/fs/errors.ts';
import { editText, readTextFile } from '../../shared/fs/text.ts';
import { dnfProgram, isDnf5 } from '../dnf-program.ts';
import { runPackageTool } from '../tool.ts';
import type { Locating, RepoChange, RepoProvider, RepoSettings } from './provider.ts';

const FOLDER = '/etc/yum.repos.d';
const MORE_FOLDERS = ['/etc/distro.repos.d', '/usr/share/dnf5/repos.d'];
/** Where `dnf5 config-manager setopt` keeps settings, which win over a repository's own file. */
const OVERRIDES = '/etc/dnf/repos.override.d';
const LOCATIONS = ['baseurl', 'mirrorlist', 'metalink'];
/** An option with the lines that continue it. */
const OPTION = /^([^\s#;=[][^\s=]*)[ \t]*=(.*(?:\n[ \t]+\S.*)*)\n?/gm;
const COMMENT = /^#(.*)\n?/gm;
const TRUTHS = new Map(Object.entries({ true: '1', yes: '1', on: '1', false: '0', no: '0', off: '0' }));

interface Repo {
  id: string;
  path: string;
  /** Its section, from its heading up to the next. */
  text: string;
}

const sectionsOf = (text: string): string[] => text.split(/^(?=\[)/m);
const idOf = (section: string): string | undefined => /^\[([^\]\n]+)\]/.exec(section)?.[1];
const commentsOf = (section: string): string[] => Array.from(section.matchAll(COMMENT), ([, text = '']) => text.trim());
const meaning = (value: string | undefined): string | undefined =>
  value && (TRUTHS.get(value.toLowerCase()) ?? value.replace(/\s+/g, ' '));

function optionsOf(section: string): Map<string, string> {
  const tidy = (value: string): string => value.trim().replace(/\s*\n\s*/g, '\n');
  return new Map(Array.from(section.matchAll(OPTION), ([, key = '', value = '']) => [key, tidy(value)]));
}

/** Adds lines at the end of a section, before the blank lines that part it from the next. */
const append = (section: string, lines: string): string =>
  `${section.trimEnd()}\n${lines}${section.endsWith('\n\n') ? '\n' : ''}`;

function withOption(section: string, key: string, value: string | undefined): string {
  const line = value === undefined ? '' : `${key}=${value.replaceAll('\n', '\n ')}\n`;
  if (!optionsOf(section).has(key)) return append(section, line);
  return section.replace(OPTION, (whole, found) => (found === key ? line : whole));
}

async function foldersOf({ basedir }: Locating): Promise<readonly string[]> {
  if (basedir) return basedir;
  const main = sectionsOf((await readTextFile('/etc/dnf/dnf.conf')).text).find((section) => idOf(section) === 'main');
  return (
    optionsOf(main ?? '')
      .get('reposdir')
      ?.match(/[^\s,]+/g) ?? [FOLDER, ...(isDnf5() ? MORE_FOLDERS : [])]
  );
}

async function readRepos(where: Locating): Promise<Repo[]> {
  const repos: Repo[] = [];
  for (const folder of await foldersOf(where)) {
    const names = (unlessMissingSync(() => readdirSync(folder)) ?? []).filter((name) => name.endsWith('.repo'));
    for (const path of names.sort().map((name) => join(folder, name))) {
      for (const text of sectionsOf((await readTextFile(path)).text)) {
        const id = idOf(text);
        if (id) repos.push({ id, path, text });
      }
    }
  }
  return repos;
}

const coprOf = (name: string, { copr }: Locating): string | undefined =>
  (copr ?? /^copr:(.*\/.*)/.exec(name)?.[1])?.replace(/^copr:/, '');

/** The id of a Copr project's repository is `copr:HUB:OWNER:NAME`. */
function isNamed({ id }: Repo, name: string, where: Locating): boolean {
  const project = coprOf(name, where)?.replace('@', 'group_').split('/').slice(-2).join(':');
  return project ? id.startsWith('copr:') && id.endsWith(`:${project}`) : id === name;
}

const findRepo = async (name: string, where: Locating): Promise<Repo | undefined> =>
  (await readRepos(where)).find((repo) => isNamed(repo, name, where));

function describe({ path, text }: Repo): Dict {
  const described = new Dict(optionsOf(text)).set('file', path);
  return commentsOf(text).length > 0 ? described.set('comments', commentsOf(text)) : described;
}

/** An empty value removes the option. */
function optionText(value: Value): string | undefined {
  if (typeof value === 'boolean') return value ? '1' : '0';
  const lines = [value ?? ''].flat().flatMap((item) => str(item).split(/[\r\n]+/));
  return (
    lines
      .map((line) => line.trim())
      .filter(Boolean)
      .join('\n') || undefined
  );
}

function wantedOptions(settings: RepoSettings): Map<string, string | undefined> {
  const wanted = new Map(Array.from(settings.options, ([key, value]) => [str(key), optionText(value)]));
  const strange = [...wanted.keys()].find((key) => !/^\w[\w.-]*$/.test(key));
  if (strange !== undefined) throw new ArgumentError(`${JSON.stringify(strange)} is not an option of a repository`);
  if (wanted.get('baseurl') && wanted.get('mirrorlist')) {
    throw new ArgumentError("Only one of 'mirrorlist' and 'baseurl' can be specified");
  }
  // dnf prefers the mirrors, so a new base URL would have no effect beside them.
  if (LOCATIONS.some((key) => wanted.get(key))) {
    for (const key of LOCATIONS) if (!wanted.has(key)) wanted.set(key, undefined);
  }
  if (settings.humanname) wanted.set('name', optionText(settings.humanname));
  const enabled = settings.disabled === undefined ? settings.enabled : !settings.disabled;
  return enabled === undefined ? wanted : wanted.set('enabled', optionText(enabled));
}

async function planSection(
  context: Context,
  id: string,
  repo: Repo | undefined,
  settings: RepoSettings,
): Promise<RepoChange | undefined> {
  const overrides = repo && isDnf5() ? (await readRepos({ basedir: [OVERRIDES] })).filter((one) => one.id === id) : [];
  const current = new Map([...(repo ? [repo] : []), ...overrides].flatMap(({ text }) => [...optionsOf(text)]));
  const wanted = wantedOptions(settings);
  if (!repo && !wanted.get('name')) wanted.set('name', id);
  const assumed = (key: string): string | undefined =>
    current.get(key) ?? (repo && key === 'enabled' ? '1' : undefined);
  const edits = [...wanted].filter(([key, value]) => meaning(value) !== meaning(assumed(key)));
  let text = edits.reduce((section, [key, value]) => withOption(section, key, value), repo?.text ?? `[${id}]\n`);
  const changes = new Dict(
    edits.map(([key, value]) => [key, dict({ new: value ?? null, old: current.get(key) ?? null })]),
  );
  for (const [key] of edits) if (namesSecret(key)) changes.set(key, 'changed');

  const comments = settings.comments
    ?.flatMap((comment) => comment.split(/[\r\n]+/))
    .map((line) => line.replace(/^#/, '').trim());
  if (comments && comments.join('\n') !== commentsOf(text).join('\n')) {
    changes.set('comments', dict({ new: comments, old: commentsOf(text) }));
    text = append(text.replace(COMMENT, ''), comments.map((line) => `# ${line}\n`).join(''));
  }
  if (changes.size === 0) return undefined;
  if (!LOCATIONS.some((key) => optionsOf(text).get(key))) {
    throw new ArgumentError(`The repository '${id}' needs one of ${LOCATIONS.join(', ')}`);
  }
  const path = repo?.path ?? join((await foldersOf(settings))[0] ?? FOLDER, `${id}.repo`);
  const rewrite = (whole: string): string =>
    repo ? whole.replace(repo.text, () => text) : `${whole && `${whole.trimEnd()}\n\n`}${text}`;
  return {
    changes: repo ? changes : dict({ repo: id }),
    async write() {
      await attempt(`Cannot make the folder of ${path}`, () => mkdir(dirname(path), { recursive: true }));
      await editText(context, path, rewrite);
      for (const override of overrides) {
        const lifted = edits.reduce((section, [key]) => withOption(section, key, undefined), override.text);
        await editText(context, override.path, (whole) => whole.replace(override.text, () => lifted));
      }
    },
  };
}

/** The plugin asks the hub for the repository's file, which is then edited like any other. */
function planCopr(context: Context, copr: string, settings: RepoSettings): RepoChange {
  if (!/^[\w@][^\s]*\/[^\s/]+$/.test(copr))
    throw new ArgumentError(`A Copr project is written as 'owner/name', not '${copr}'`);
  return {
    changes: dict({ repo: `copr:${copr}` }),
    async write() {
      await runPackageTool(context, [dnfProgram(), '-y', 'copr', 'enable', copr]);
      const repo = await findRepo(copr, { ...settings, copr });
      if (!repo) throw new ExecutionError(`Unable to add COPR '${copr}': dnf wrote no repository for it`);
      await (await planSection(context, repo.id, repo, settings))?.write();
    },
  };
}

export const yumRepos: RepoProvider = {
  list: async (_, where) => new Dict((await readRepos(where)).toReversed().map((repo) => [repo.id, describe(repo)])),

  async get(_, id, where) {
    const repo = await findRepo(id, where);
    return repo ? describe(repo) : new Dict();
  },

  async planWrite(context, id, settings) {
    const repo = await findRepo(id, settings);
    const copr = coprOf(id, settings);
    if (copr && !repo) return planCopr(context, copr, settings);
    if (!repo && !/^[\w$][\w.:${}-]*$/.test(id)) {
      throw new ArgumentError(`The id of a repository has only letters, digits and -_.: and cannot be '${id}'`);
    }
    return planSection(context, repo?.id ?? id, repo, settings);
  },

  async planRemoval(context, name, where) {
    const repos = await readRepos(where);
    const id = repos.find((repo) => isNamed(repo, name, where))?.id;
    const paths = new Set(repos.filter((repo) => repo.id === id).map(({ path }) => path));
    if (paths.size === 0) return undefined;
    const without = (text: string): string =>
      sectionsOf(text)
        .filter((section) => idOf(section) !== id)
        .join('');
    return {
      changes: dict({ repo: id }),
      async write() {
        for (const path of paths) {
          const shared = repos.some((repo) => repo.path === path && repo.id !== id);
          await attempt<unknown>(`Cannot change ${path}`, () => (shared ? editText(context, path, without) : rm(path)));
        }
      },
    };
  },
};
