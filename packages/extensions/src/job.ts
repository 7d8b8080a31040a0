import {
  type Context,
  defineFact,
  ExecutionError,
  type ExecutionFunction,
  type ExtensionKind,
  type ExtensionMembers,
  type Extensions,
  type Module,
  type PythonTemplate,
} from '@brine/sdk';
import { BrineError, type Dict, type Value } from '@brine/value';
import { type ExtensionFile, extensionFiles, namesIn } from './folders.ts';
import type { PythonJob } from './python-job.ts';

/** What the process around a job does for its extensions. */
export interface ExtensionHost {
  pythonSocket(): Promise<string>;
  onGroup?: ((pid: number, running: boolean) => void) | undefined;
}

/** A file that loaded under `name`, one that declined to, or one that failed. */
export type Loaded = { name: string; module: Module<unknown> } | { obstacle: string; broken?: boolean };

/** A state may install what a file needs, so a file that did not load is tried again after one has acted. */
const obstacles = defineFact(() => new Map<string, Loaded>());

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
    const modules: Module<unknown>[] = [];
    const reasons: string[] = [];
    for (const file of this.#filesOf(kind).filter(({ names }) => names.includes(name))) {
      const loaded = await this.#load(kind, file, context);
      if ('obstacle' in loaded) reasons.push(loaded.obstacle);
      else if (loaded.name === name) modules.push(loaded.module);
      else reasons.push(`${file.label} calls itself '${loaded.name}'.`);
    }
    const [first] = modules;
    const reason = reasons.join(' ');
    if (!first) return reason ? { doc: reason, unavailable: () => reason, functions: {} } : undefined;
    return { doc: first.doc, functions: Object.assign({}, ...modules.reverse().map(({ functions }) => functions)) };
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

  async #load(kind: ExtensionKind, file: ExtensionFile, context: Context): Promise<Loaded> {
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
  #notingUse(kind: ExtensionKind, loaded: Loaded): Loaded {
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

  async #loadAnew(kind: ExtensionKind, file: ExtensionFile, context: Context): Promise<Loaded> {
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
