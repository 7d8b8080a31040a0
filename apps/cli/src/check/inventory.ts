// The table of all that a site names and Brine lacks. It renders nothing, so no missing pillar or top entry hides a row.
import { EXPORT_DATABASES } from '@brine/config';
import type { FileSource } from '@brine/files';
import { UNLOADED_KINDS } from '@brine/modules/sync';
import { compareText, Dict, str } from '@brine/value';
import { dumpYaml } from '@brine/value/yaml';
import { type Place, partMessage, shownPath } from './findings.ts';
import { type Mention, mentionsInOption, mentionsInPython, mentionsInSls, mentionsInTemplate } from './mentions.ts';
import { type Judge, judgeFor, type Standing } from './provided.ts';
import type { Site, Subject } from './site.ts';
import { problemOf } from './states.ts';

export interface Lack {
  kind: string;
  name: string;
  standing: Standing;
  /** Each use. For a minion, `file` is its id. */
  places: Place[];
}

/** A larger file is a download, and no template. */
const MAX_TEMPLATE_BYTES = 2 ** 20;
const NOT_RENDERED = /(^|\/)\.|\.(md|rst|adoc)$/;
const OWN_CODE = /^_([a-z_]+)\/.*\.py$/;
/** Those of the master alone, and proxy modules, which Brine takes in TypeScript only. */
const UNLOADED = [...UNLOADED_KINDS, 'proxy', 'auth', 'wheel', 'fileserver', 'cache', 'tokens', 'queues', 'roster'];
const LOADED_CODE = ['modules', 'states', 'grains', 'utils', 'beacons', 'returners', 'runners', 'pillar', 'engines'];
const DATA_FOLDER = /(^|\/)[\w-]*pillars?(\/|\.sls$)|(^|\/)top\.sls$/;
const ORDER: Standing[] = ['displaces', 'lacking', 'coverable', 'foreign', 'misspelt', 'covered', 'stays'];

function mentionsIn(path: string, text: string, holds: 'states' | 'data'): Mention[] {
  if (path.endsWith('.sls')) return mentionsInSls(text, DATA_FOLDER.test(path) ? 'data' : holds);
  const isLoaded = LOADED_CODE.includes(OWN_CODE.exec(path)?.[1] ?? '');
  return isLoaded ? mentionsInPython(text) : mentionsInTemplate(text);
}

export class Inventory {
  readonly #site: Site;
  readonly #judge: Judge;
  readonly #lacks = new Map<string, Lack>();
  /** One folder may be in several environments, or within both trees. */
  readonly #seen = new Set<string>();

  private constructor(site: Site, judge: Judge) {
    this.#site = site;
    this.#judge = judge;
  }

  static async take(site: Site): Promise<Inventory> {
    const inventory = new Inventory(site, await judgeFor(site));
    await inventory.#readOptions();
    await inventory.#readTree(site.pillarFiles, 'data');
    await inventory.#readTree(site.files, 'states');
    return inventory;
  }

  /** For an SLS file that is in neither tree. */
  async readSls(file: string, text: string): Promise<void> {
    if (!this.#seen.has(file)) await this.#note(file, mentionsInSls(text, 'states'));
    this.#seen.add(file);
  }

  notePlatform({ id }: Subject, name: string): void {
    this.#add('minion', name, 'stays', { file: id, line: null });
  }

  list(): Lack[] {
    return [...this.#lacks.values()].sort(
      (a, b) =>
        ORDER.indexOf(a.standing) - ORDER.indexOf(b.standing) ||
        compareText(a.kind, b.kind) ||
        compareText(a.name, b.name),
    );
  }

  async #readOptions(): Promise<void> {
    for (const { role, report } of this.#site.configs) {
      const placeOf = (option: string): Place => partMessage(report.placeOf(option));
      for (const { option } of report.errors) this.#add('option', option, 'lacking', placeOf(option));
      for (const [option, value] of report.values) {
        for (const mention of mentionsInOption(
          dumpYaml(new Dict([[option, value]]), { flowStyle: false, width: -1 }),
          role,
        )) {
          if (role === 'master' && EXPORT_DATABASES.some((name) => name === mention.name)) continue;
          const standing = await this.#judge(mention);
          if (standing) this.#add(mention.kind, mention.name, standing, placeOf(str(option)));
        }
      }
    }
  }

  async #readTree(files: FileSource, holds: 'states' | 'data'): Promise<void> {
    for (const saltenv of await files.environments()) {
      for (const path of (await files.list(saltenv)).files) {
        // One that cannot be read is reported by the render that needs it.
        if (!NOT_RENDERED.test(path)) await problemOf(() => this.#readFile(files, saltenv, path, holds));
      }
    }
  }

  async #readFile(files: FileSource, saltenv: string, path: string, holds: 'states' | 'data'): Promise<void> {
    const info = await files.stat(saltenv, path);
    const local = info && info.size <= MAX_TEMPLATE_BYTES && (await files.localPath(saltenv, path));
    if (!local || this.#seen.has(local)) return;
    this.#seen.add(local);
    const scratch = this.#site.fetched?.folder;
    const file = scratch && local.startsWith(scratch) ? `git:${path}` : local;
    const [, kind = ''] = OWN_CODE.exec(path) ?? [];
    if (holds === 'states' && UNLOADED.includes(kind)) {
      return this.#add('extension', `_${kind}`, 'lacking', { file, line: 1 });
    }
    const content = await files.read(saltenv, path);
    if (!content || content.includes(0)) return;
    await this.#note(file, mentionsIn(path, new TextDecoder().decode(content), holds));
  }

  async #note(file: string, mentions: Mention[]): Promise<void> {
    for (const mention of mentions) {
      const standing = await this.#judge(mention);
      if (standing) this.#add(mention.kind, mention.name, standing, { file, line: mention.line });
    }
  }

  #add(kind: string, name: string, standing: Standing, { file, line }: Place): void {
    const key = `${kind} ${name}`;
    const lack = this.#lacks.get(key) ?? { kind, name, standing, places: [] };
    lack.places.push({ file: file && shownPath(file), line });
    this.#lacks.set(key, lack);
  }
}
