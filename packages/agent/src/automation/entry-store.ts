import { readFile } from 'node:fs/promises';
import { KeyFolder } from '@brine/crypto';
import { makeFoldersAbove, unlessMissing, writeDurably } from '@brine/runtime';
import { type AutomationEntries, type AutomationRequest, type AutomationSection, ExecutionError } from '@brine/sdk';
import { Dict, dict, isDict, messageOf, str, type Value } from '@brine/value';
import { pack, unpack } from '@brine/value/codec';
import { dumpYaml, parseYaml } from '@brine/value/yaml';
import type { Minion } from '../minion.ts';
import { savedFile } from './saved-file.ts';

type Owner = Pick<Minion, 'config' | 'log' | 'secrets'>;

const SEALED = '__sealed_v1__';

const sealedText = (entry: Value): Value | undefined => (isDict(entry) ? entry.get(SEALED) : undefined);
const present = (entries: Iterable<[Value, Value]>): Dict =>
  new Dict([...new Dict(entries)].filter(([, entry]) => entry !== null));

/** The entries of one section: the option's, the changes to them, and the file in which changes are saved. */
export class EntryStore {
  readonly #minion: Owner;
  readonly #section: AutomationSection;
  readonly #file: string;
  /** Both have None for an entry that was removed. */
  #saved = new Dict();
  #unsaved = new Dict();
  /** The entries that hold a secret, which the job that saves them need not know. */
  readonly #secret = new Set<Value>();

  constructor(minion: Owner, section: AutomationSection) {
    this.#minion = minion;
    this.#section = section;
    this.#file = savedFile(minion.config, section);
  }

  entries(pillar: Dict): AutomationEntries {
    const declared = pillar.get(this.#section) ?? null;
    return {
      own: this.#own(),
      pillar: isDict(declared) ? declared : new Dict(),
      saved: [...present(this.#saved).keys()],
      file: this.#file,
    };
  }

  async read(): Promise<void> {
    try {
      const parsed = parseYaml((await unlessMissing(readFile(this.#file, 'utf8'))) ?? '') ?? new Dict();
      const entries = isDict(parsed) ? (parsed.get(this.#section) ?? new Dict()) : null;
      if (!isDict(entries)) throw new ExecutionError(`it must hold a mapping under '${this.#section}'`);
      // Salt's own entries, such as `__mine_interval`, are for work that needs no schedule here.
      const users = [...entries].filter(
        ([name]) => !/^__(mine_interval|master_(alive|failback)|proxy_keepalive)/.test(str(name)),
      );
      this.#saved = new Dict(await Promise.all(users.map(([name, entry]) => this.#opened(name, entry))));
    } catch (cause) {
      throw new ExecutionError(`Cannot read ${this.#file}: ${messageOf(cause)}`, { cause });
    }
  }

  /** If the file cannot be written, nothing changes. */
  async edit({ changes = new Dict(), save, secrets, reload }: AutomationRequest): Promise<void> {
    if (reload || save) await this.read();
    if (reload) this.#unsaved.clear();
    const known = this.#minion.secrets();
    known.add(secrets ?? []);
    for (const [name, entry] of changes) if (known.isIn(entry)) this.#secret.add(name);
    const unsaved = new Dict([...this.#unsaved, ...changes]);
    if (save) {
      const saving = save === 'all' ? unsaved.copy() : changes;
      await this.#write(new Dict([...this.#saved, ...saving]));
      for (const name of saving.keys())
        if (this.#section === 'schedule' || saving.get(name) !== null) unsaved.delete(name);
    }
    this.#unsaved = unsaved;
  }

  #configured(): Dict {
    return new Dict([...this.#minion.config.settings[this.#section]].filter(([, entry]) => !sealedText(entry)));
  }

  #own(): Dict {
    return present([...this.#configured(), ...this.#saved, ...this.#unsaved]);
  }

  async #write(entries: Dict): Promise<void> {
    const configured = this.#configured();
    // `beacons.conf` is an ordinary included file, which takes the place of the option. The schedule's is laid over it.
    const saved =
      this.#section === 'beacons'
        ? present([...configured, ...entries])
        : new Dict([...entries].filter(([name, entry]) => entry !== null || configured.has(name)));
    try {
      const written = new Dict(await Promise.all(Array.from(saved, ([name, entry]) => this.#sealed(name, entry))));
      makeFoldersAbove(this.#file);
      await writeDurably(this.#file, dumpYaml(dict({ [this.#section]: written }), { flowStyle: false }));
    } catch (cause) {
      throw new ExecutionError(`Cannot write ${this.#file}: ${messageOf(cause)}`, { cause });
    }
    this.#saved = saved;
  }

  async #sealed(name: Value, entry: Value): Promise<[Value, Value]> {
    if (entry === null || !this.#secret.has(name)) return [name, entry];
    const vault = await new KeyFolder(this.#minion.config.settings.pki_dir).vault();
    return [name, dict({ [SEALED]: Buffer.from(vault.seal(this.#section, pack(entry))).toString('base64') })];
  }

  /** One that no longer opens stays as it is, and so costs only itself. */
  async #opened(name: Value, entry: Value): Promise<[Value, Value]> {
    const text = sealedText(entry);
    if (!text) return [name, entry];
    try {
      const vault = await new KeyFolder(this.#minion.config.settings.pki_dir).vault();
      const opened = unpack(vault.open(this.#section, Buffer.from(str(text), 'base64'))) as Value;
      this.#secret.add(name);
      return [name, opened];
    } catch (error) {
      this.#minion.log.error(
        `'${str(name)}' in ${this.#file} cannot be decrypted with this minion's key: ${messageOf(error)}`,
      );
      return [name, entry];
    }
  }
}
