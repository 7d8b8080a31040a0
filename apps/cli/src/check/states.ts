import { parseSaltUrl } from '@brine/files';
import { templateRenders } from '@brine/modules/rehearse';
import { renderTemplate } from '@brine/render';
import type { Context, StateFunction } from '@brine/sdk';
import { type Chunk, inspectArguments } from '@brine/state';
import { BrineError, isDict, str, truthy, type Value } from '@brine/value';
import { heldBack, LIBRARY_STATE, OWN_STATE } from './blocked-functions.ts';
import { REMOVES_BRINE, type Severity } from './findings.ts';
import { INSTALLS, SALT_PACKAGE } from './mentions.ts';
import type { OfflineRender } from './offline-render.ts';

const SOURCE_ARGUMENTS = ['source', 'sources', 'source_hash', 'key_url', 'requirements', 'name'];
const NAMING_GRAINS = ['id', 'host', 'fqdn', 'os', 'os_family', 'oscodename', 'osmajorrelease', 'osarch', 'cpuarch'];
const CONDITIONS = ['onlyif', 'unless', 'onfail'];

/** The message of the BrineError that `work` ends in, if it does. */
export async function problemOf(work: () => unknown): Promise<string | undefined> {
  try {
    await work();
    return undefined;
  } catch (error) {
    if (error instanceof BrineError) return error.message;
    throw error;
  }
}

async function isServed({ files, saltenv }: Context, url: string): Promise<boolean> {
  const { environment = saltenv, path = '' } = parseSaltUrl(url) ?? {};
  const trimmed = path.replace(/\/+$/, '');
  if (trimmed === '' || (await files.stat(environment, trimmed))) return true;
  const { files: below, folders } = await files.list(environment, trimmed);
  if (below.length + folders.length > 0) return true;
  return (await files.list(environment, trimmed.replace(/\/?[^/]*$/, ''))).folders.includes(trimmed);
}

/** Of a list under `source`, the first that exists is taken. Every other argument needs each of its files. */
function choicesOf({ module, fun, low }: Chunk, argument: string): string[][] {
  const urlsOf = (entry: Value): Value[] =>
    isDict(entry) ? [...(argument === 'source' ? entry.keys() : entry.values())] : [entry];
  let urls = [low.get(argument) ?? []].flat().flatMap(urlsOf).map(str);
  if (argument === 'name') {
    const isScript = module === 'cmd' && fun.endsWith('script') && !truthy(low.get('source'));
    urls = isScript ? urls.map((url) => url.replace(/\s.*/s, '')) : `${module}.${fun}` === 'cron.file' ? urls : [];
  }
  const choices = argument === 'source' ? [urls] : urls.map((url) => [url]);
  return choices.filter((choice) => choice.length > 0 && choice.every((url) => url.startsWith('salt://')));
}

/** Only then is `template` an engine. A database or a git repository is made from another kind of template. */
const rendersSource = ({ params }: StateFunction): boolean =>
  ['source', 'sources', 'source_hash'].some((name) => Object.hasOwn(params, name));

/** Judges one state without calling it: its function, arguments, sources and templates. */
export class StateCheck {
  readonly #render: OfflineRender;
  readonly #chunk: Chunk;
  readonly #context: Context;
  /** A state with a condition may be meant never to get as far as its source. */
  readonly #sourceSeverity: Severity;

  constructor(render: OfflineRender, chunk: Chunk) {
    const { low } = chunk;
    this.#render = render;
    this.#chunk = chunk;
    this.#context = render.context.derive({ saltenv: str(low.get('saltenv') ?? low.get('__env__') ?? 'base') });
    this.#sourceSeverity = CONDITIONS.some((name) => low.has(name)) ? 'warning' : 'error';
  }

  async run(): Promise<void> {
    const { module, fun, low, warnings } = this.#chunk;
    const name = `${module}.${fun}`;
    const { states } = this.#context;
    const missing = await problemOf(() => states.resolve(name, this.#context));
    if (missing) return this.#report('error', `The state ${missing}`);
    const state = await states.resolve(name, this.#context);
    if (state === OWN_STATE) return this.#report('unchecked', heldBack(name, 'own'));
    if (state === LIBRARY_STATE) return this.#report('unchecked', heldBack(name, 'library'));
    for (const warning of warnings) await this.#report('warning', warning, 'name');
    const { problems, args } = inspectArguments(this.#chunk, state);
    const renders = rendersSource(state);
    for (const { argument, message, undeclared } of problems) {
      // Many functions took `user` once, and whoever wrote it did not mean the requisite.
      const isSlip = message.includes(`Did you mean '${argument[0]}`) && !message.includes("Did you mean 'use'");
      // What is not declared may be an argument of the function to call, or a variable of the template.
      const isPassedOn = module === 'module' || (renders && truthy(low.get('template')));
      if (!undeclared || (isSlip && !isPassedOn)) await this.#report('error', message, argument);
      else if (!isPassedOn || (isSlip && module !== 'module')) await this.#report('warning', message, argument);
    }
    if (INSTALLS.test(name)) await this.#checkPackages();
    if (module === 'module') return this.#checkCalls();
    const engine = renders && typeof args?.template === 'string' ? args.template : undefined;
    const noEngine =
      engine && engine !== 'py' && (await problemOf(() => renderTemplate(this.#context, { text: '', engine })));
    if (noEngine) await this.#report('error', noEngine, 'template');
    const source = await this.#checkSources();
    if (engine === 'py' && !this.#render.site.execute) {
      await this.#report('unchecked', heldBack('The Python of this template', 'own'), 'template');
    } else if (source && args && engine && !noEngine && /^file\.(managed|recurse)$/.test(name)) {
      await this.#checkTemplates(source, state, args);
    }
  }

  async #checkPackages(): Promise<void> {
    const { low, name } = this.#chunk;
    const list = ['pkgs', 'sources'].find((argument) => truthy(low.get(argument)));
    const entries = list ? [low.get(list) ?? []].flat() : [name];
    for (const one of entries.flatMap((entry) => (isDict(entry) ? [...entry.keys()] : [entry])).map(str)) {
      if (!SALT_PACKAGE.test(one)) continue;
      const remedy = "Take it out, or keep it for minions without the grain 'brineversion'.";
      await this.#report('error', `Installing '${one}' ${REMOVES_BRINE}. ${remedy}`, list ?? 'name');
    }
  }

  async #checkCalls(): Promise<void> {
    const { low, name } = this.#chunk;
    const keys = Array.from(low.keys(), str).filter((key) => key.includes('.'));
    for (const key of keys.length > 0 ? keys : ['name']) {
      const fun = key === 'name' ? name : key.replace(/:.*/s, '');
      const missing = await problemOf(() => this.#context.functions.resolve(fun, this.#context));
      if (missing) await this.#report('error', `The function ${missing}`, key);
    }
  }

  /** Gives the `source` that would be used, if it is on the file server. */
  async #checkSources(): Promise<string | undefined> {
    let source: string | undefined;
    for (const argument of SOURCE_ARGUMENTS) {
      for (const choice of choicesOf(this.#chunk, argument)) {
        let found: string | undefined;
        const unreadable = await problemOf(async () => {
          for (const url of choice) found ??= (await isServed(this.#context, url)) ? url : undefined;
        });
        if (argument === 'source') source = found;
        if (found) continue;
        const message =
          unreadable ?? `There is no ${choice.join(' or ')} in the environment '${this.#context.saltenv}'.`;
        await this.#report(this.#holdsGuess(choice) ? 'unchecked' : this.#sourceSeverity, message, argument);
      }
    }
    return source;
  }

  /** Whether a path may have been made from a grain that is only this machine's. */
  #holdsGuess(urls: string[]): boolean {
    const { guessed, grains } = this.#render.subject;
    const values = guessed
      ? NAMING_GRAINS.flatMap((name) => grains.get(name) || []).map((value) => str(value).toLowerCase())
      : [];
    return urls.some((url) => values.some((value) => url.toLowerCase().includes(value)));
  }

  async #checkTemplates(source: string, state: StateFunction, args: object): Promise<void> {
    const unlisted = await problemOf(async () => {
      for (const render of await templateRenders(this.#context, { low: this.#chunk.low, state, args }, source)) {
        const problem = await problemOf(render);
        // What other states accumulate is there only once they have run.
        const severity = problem && /'accumulator' is undefined/.test(problem) ? 'unchecked' : this.#sourceSeverity;
        if (problem) await this.#render.reportRender(problem, this.#context.saltenv, severity);
      }
    });
    if (unlisted) await this.#report(this.#sourceSeverity, unlisted, 'source');
  }

  #report(severity: Severity, message: string, argument?: string): Promise<void> {
    const { declaration, module } = this.#chunk;
    return this.#render.reportAt(severity, declaration.where(module, argument), message);
  }
}
