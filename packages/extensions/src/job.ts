import {
  type Context,
  defineFact,
  ExecutionError,
  type ExecutionFunction,
  type ExtensionKind,
  type ExtensionMembers,
  type Extensions,
  type LibraryKind,
  type LibraryMembers,
  type Module,
  type PythonTemplate,
} from '@brine/sdk';
import { BrineError, type Dict, type Value } from '@brine/value';
import { type ExtensionFile, enabledFiles, extensionFiles, namesIn, saltPythonOf } from './folders.ts';
import type { PythonJob } from './python-job.ts';

/** What the process around a job does for its extensions. */
export interface ExtensionHost {
  pythonSocket(saltPython?: string): Promise<string>;
  onGroup?: ((pid: number, running: boolean) => void) | undefined;
}

/** A file that loaded under `name`, one that declined to, or one that failed. */
export type Loaded = { name: string; module: Module<unknown> } | { obstacle: string; broken?: boolean };

/** A state may install what a file needs, so a file that did not load is tried again after one has acted. */
const obstacles = defineFact(() => new Map<string, Loaded>());

/** The same goes for an extension of Salt's, which a state may install. */
const libraryFiles = defineFact(() => new Map<string, ExtensionFile[]>());

/** Of the many files that may be `pkg` or `service`, each declines for a reason of its own. */
const MAX_REASONS = 3;
const ON_THE_HOST =
  "Salt's library would act on the machine that runs salt-proxy, and not on the device. " +
  "If that is meant, add the module to proxy_host_modules in the proxy's configuration.";

type AnyKind = ExtensionKind | LibraryKind;

const unavailable = (reason: string): Module<never> => ({ doc: reason, unavailable: () => reason, functions: {} });

function wouldActOnHost(kind: LibraryKind, name: string, { agent, opts }: Context): boolean {
  const actsOnMachine = kind === 'modules' || kind === 'states' || kind === 'beacons';
  return actsOnMachine && agent.askDevice !== undefined && ![opts.get('proxy_host_modules')].flat().includes(name);
}

export class JobExtensions implements Extensions {
  used = false;
  readonly #opts: Dict;
  readonly #host: ExtensionHost | undefined;
  readonly #files = new Map<string, ExtensionFile[]>();
  readonly #loaded = new Map<string, Loaded>();
  #python: Promise<PythonJob> | undefined;

  /** Without a host, as on a daemon's main thread, none of them is loaded. */
  constructor(opts: Dict, host: ExtensionHost | undefined) {
    this.#opts = opts;
    this.#host = host;
  }

  names(kind: ExtensionKind): string[] {
    return namesIn(this.#filesOf(kind));
  }

  async module<Kind extends ExtensionKind>(
    kind: Kind,
    name: string,
    context: Context,
  ): Promise<Module<ExtensionMembers[Kind]> | undefined> {
    if (!this.#host) return undefined;
    const files = this.#filesOf(kind).filter(({ names }) => names.includes(name));
    return this.#moduleFrom(kind, name, files, context);
  }

  async library<Kind extends LibraryKind>(
    kind: Kind,
    name: string,
    context: Context,
  ): Promise<Module<LibraryMembers[Kind]> | undefined> {
    if (!this.#host || !saltPythonOf(this.#opts)) return undefined;
    if (wouldActOnHost(kind, name, context))
      return (await this.advice(kind, name)) ? unavailable(ON_THE_HOST) : undefined;
    this.used = true;
    try {
      const files = enabledFiles(this.#opts, kind, await this.#libraryFiles(kind, name, context));
      return await this.#moduleFrom(kind, name, files, context);
    } catch (error) {
      if (!(error instanceof BrineError)) throw error;
      context.log.warning(error.message);
      return unavailable(error.message);
    }
  }

  async advice(kind: LibraryKind, name: string): Promise<string> {
    return (await import('./salt-names.ts')).adviceOn(kind, name, saltPythonOf(this.#opts));
  }

  /** The functions of each module in Salt's library, as their text tells. None of them is loaded. */
  async libraryContents(kind: LibraryKind, context: Context): Promise<Map<string, string[]>> {
    const python = await this.#pythonFor("Salt's library");
    const contents = (await python.ask('contents', "Salt's library", { kind }, context)) as Dict;
    return new Map(contents as Iterable<[string, string[]]>);
  }

  async script(kind: ExtensionKind, name: string): Promise<Record<string, unknown> | undefined> {
    const file = this.#filesOf(kind).find(({ stem, path }) => stem === name && !path.endsWith('.py'));
    return this.#host && file && (await import('./script.ts')).loadScript(file);
  }

  async renderPython(template: PythonTemplate, context: Context): Promise<Value> {
    this.used = true;
    return (await this.#pythonFor(template.path)).render(template, context);
  }

  rescan(): void {
    this.#files.clear();
  }

  close(): void {
    this.#python?.then(
      (python) => python.close(),
      () => {},
    );
    this.#python = undefined;
    this.#loaded.clear();
  }

  #filesOf(kind: string): ExtensionFile[] {
    const files = this.#files.get(kind) ?? extensionFiles(this.#opts, kind);
    this.#files.set(kind, files);
    return files;
  }

  async #libraryFiles(kind: LibraryKind, name: string, context: Context): Promise<ExtensionFile[]> {
    const key = `${kind} ${name}`;
    const known = libraryFiles.get(context).get(key);
    if (known) return known;
    const python = await this.#pythonFor("Salt's library");
    const found = (await python.ask('candidates', "Salt's library", { kind, name }, context)) as string[][];
    const files = found.map(([path = '', label = '', stem = '']) => ({
      path,
      label,
      stem,
      stamp: name,
      names: [name],
      wanted: name,
    }));
    libraryFiles.get(context).set(key, files);
    return files;
  }

  /** The first file that has a function wins. */
  async #moduleFrom<Member>(
    kind: AnyKind,
    name: string,
    files: ExtensionFile[],
    context: Context,
  ): Promise<Module<Member> | undefined> {
    const modules: Module<unknown>[] = [];
    const reasons: string[] = [];
    for (const file of files) {
      const loaded = await this.#load(kind, file, context);
      if ('obstacle' in loaded) reasons.push(loaded.obstacle);
      else if (loaded.name === name) modules.push(loaded.module);
      else reasons.push(`${file.label} calls itself '${loaded.name}'.`);
    }
    const [first] = modules;
    if (!first) return reasons.length > 0 ? unavailable(reasons.slice(0, MAX_REASONS).join(' ')) : undefined;
    return { doc: first.doc, functions: Object.assign({}, ...modules.reverse().map(({ functions }) => functions)) };
  }

  async #load(kind: AnyKind, file: ExtensionFile, context: Context): Promise<Loaded> {
    const key = `${file.path} ${file.stamp}`;
    const known = this.#loaded.get(key) ?? obstacles.get(context).get(key);
    if (known) return known;
    const found = await this.#loadAnew(kind, file, context).catch((error): Loaded => {
      if (!(error instanceof BrineError)) throw error;
      return { obstacle: error.message, broken: true };
    });
    const loaded = this.#notingUse(kind, found);
    if ('obstacle' in loaded && loaded.broken) context.log.warning(`An extension did not load: ${loaded.obstacle}`);
    ('obstacle' in loaded ? obstacles.get(context) : this.#loaded).set(key, loaded);
    return loaded;
  }

  /** To load a module that declares pure functions is no use of it, and neither is a call of those. */
  #notingUse(kind: AnyKind, loaded: Loaded): Loaded {
    const members = kind === 'modules' && 'module' in loaded ? loaded.module.functions : {};
    const entries = Object.entries(members as Record<string, ExecutionFunction>);
    if ('obstacle' in loaded || !entries.some(([, { pure }]) => pure)) {
      this.used = true;
      return loaded;
    }
    const noting = (member: ExecutionFunction): ExecutionFunction => ({
      ...member,
      run: (args, context) => {
        this.used ||= !member.pure;
        return member.run(args, context);
      },
    });
    const functions = Object.fromEntries(entries.map(([name, member]) => [name, noting(member)]));
    return { ...loaded, module: { ...loaded.module, functions } };
  }

  async #loadAnew(kind: AnyKind, file: ExtensionFile, context: Context): Promise<Loaded> {
    if (!file.path.endsWith('.py')) return (await import('./script.ts')).loadScriptModule(kind, file, context);
    const { loadPythonModule } = await import('./python-members.ts');
    return loadPythonModule(await this.#pythonFor(file.label), kind, file, context);
  }

  async #pythonFor(label: string): Promise<PythonJob> {
    const host = this.#host;
    if (!host) throw new ExecutionError(`${label} needs Python, which is not run here`);
    this.#python ??= import('./python-job.ts').then(({ PythonJob }) => PythonJob.open(host, this.#opts));
    try {
      return await this.#python;
    } catch (cause) {
      // A later state may install Python.
      this.#python = undefined;
      throw new ExecutionError(`${label} needs Python: ${(cause as Error).message}`, { cause });
    }
  }
}
