import { isAbsolute, normalize } from 'node:path';
import { ArgumentError, type Context } from '@brine/sdk';
import { Dict, dict, equals } from '@brine/value';
import { checkedEntry, type Entry, essence, formatLine, listOption, overlaps, parseLine } from './entry.ts';
import { keyOfPpa, PPA_KEYSERVER, type Ppa, ppaOf } from './ppa.ts';
import type { RepoProvider, RepoSettings } from './provider.ts';
import { MAIN_LIST, readSourceFiles, type SourceFile } from './sources.ts';
import { installKeys, lacksKeys, namesKeys } from './trust.ts';

interface Found {
  file: SourceFile;
  entry: Entry;
}

const describe = (entry: Entry, file: string): Dict =>
  dict({
    file,
    comps: entry.comps,
    disabled: entry.disabled,
    enabled: !entry.disabled,
    dist: entry.dist,
    type: entry.type,
    uri: entry.uri,
    line: formatLine(entry),
    architectures: listOption(entry, 'arch'),
    signedby: entry.options.get('signed-by') ?? '',
  });

const allOf = (files: readonly SourceFile[]): Found[] =>
  files.flatMap((file) => file.entries.map((entry) => ({ file, entry })));

function entryNamed(name: string, ppa: Ppa | undefined): Entry {
  const entry = parseLine(ppa?.line ?? name.trim());
  // Salt also takes the option without its hyphen, which apt would pass over.
  const respell = ([key, value]: [string, string]): [string, string] => [key === 'signedby' ? 'signed-by' : key, value];
  if (entry) return { ...entry, options: new Map([...entry.options].map(respell)) };
  throw new ArgumentError(`${JSON.stringify(name)} is not a source for apt. Write it as 'deb URI SUITE COMPONENT'`);
}

function wantedEntry(name: string, ppa: Ppa | undefined, settings: RepoSettings): Entry {
  const named = entryNamed(name, ppa);
  const { dist = named.dist, comps = named.comps, disabled = !(settings.enabled ?? !named.disabled) } = settings;
  if (settings.architectures?.length) named.options.set('arch', settings.architectures.join(','));
  if (settings.signedby) named.options.set('signed-by', settings.signedby);
  const comment = settings.comments?.join(' ').replace(/\s+/g, ' ').trim() ?? named.comment;
  return checkedEntry({ ...named, dist, comps, disabled, comment });
}

function checkSettings(settings: RepoSettings): void {
  const { file, key_url } = settings;
  if (file !== undefined && !isAbsolute(file))
    throw new ArgumentError(`'file' must be an absolute path, not '${file}'`);
  if (!settings.allow_insecure_key && key_url?.startsWith('http:')) {
    throw new ArgumentError("Cannot have 'key_url' using http: it is plain http, and 'allow_insecure_key' is False");
  }
}

/**
 * A line is replaced whole. A stanza, or what `add-apt-repository` wrote, keeps the components and options that the
 * state does not name: the system's own sources are stanzas, and would stop working without their `Signed-By`.
 */
function merged(wanted: Entry, { file, entry }: Found, isPpa: boolean): Entry {
  const comment = file.deb822 ? '' : wanted.comment || entry.comment;
  if (!file.deb822 && !isPpa) return { ...wanted, comment };
  const comps = [...new Set([...entry.comps, ...wanted.comps])];
  return { ...wanted, uri: entry.uri, comment, comps, options: new Map([...entry.options, ...wanted.options]) };
}

function differences(before: Dict, after: Dict): Dict {
  const changed = [...after].filter(([key, value]) => key !== 'enabled' && !equals(value, before.get(key) ?? null));
  return new Dict(changed.map(([key, value]) => [key, dict({ new: value, old: before.get(key) ?? null })]));
}

/** Leaves `entry` in `target`, in place of the one that was found. */
function place(entry: Entry, target: SourceFile, found: Found | undefined, clean: boolean): void {
  if (found?.file === target && !clean) {
    target.replace(found.entry, entry);
    return;
  }
  found?.file.replace(found.entry, undefined);
  if (clean) target.clear();
  target.add(entry);
}

/** Takes the components of `unwanted` out of a file, and tells whether it had any. */
function strike(file: SourceFile, unwanted: Entry): boolean {
  const architectures = (entry: Entry): string => listOption(entry, 'arch').sort().join();
  const entry = file.entries.find((one) => overlaps(one, unwanted) && architectures(one) === architectures(unwanted));
  if (!entry) return false;
  const comps = unwanted.comps.length === 0 ? [] : entry.comps.filter((comp) => !unwanted.comps.includes(comp));
  file.replace(entry, comps.length > 0 ? { ...entry, comps } : undefined);
  strike(file, unwanted);
  return true;
}

async function saveAll(context: Context, files: readonly SourceFile[]): Promise<void> {
  for (const file of files) await file.save(context);
}

export const aptSources: RepoProvider = {
  async list() {
    const byUri = new Map<string, Dict[]>();
    for (const { entry, file } of allOf(await readSourceFiles())) {
      byUri.set(entry.uri, [...(byUri.get(entry.uri) ?? []), describe(entry, file.path)]);
    }
    return new Dict(byUri);
  },

  async get(context, name, where) {
    const named = entryNamed(name, ppaOf(context, name, where));
    const matches = allOf(await readSourceFiles()).filter(({ entry }) => overlaps(entry, named));
    const found = matches.find(({ entry }) => !entry.disabled) ?? matches[0];
    return found ? describe(found.entry, found.file.path) : new Dict();
  },

  async planWrite(context, name, settings) {
    checkSettings(settings);
    const ppa = ppaOf(context, name, settings);
    const wanted = wantedEntry(name, ppa, settings);
    const path = normalize(settings.file ?? ppa?.file ?? MAIN_LIST);
    const files = await readSourceFiles(path);
    const matches = allOf(files).filter(({ entry }) => overlaps(entry, wanted));
    const adapt = (match: Found): Entry => merged(wanted, match, ppa !== undefined);
    const isRight = (match: Found): boolean => essence(adapt(match)) === essence(match.entry);
    // A line that is commented out says nothing while another is in force.
    const active = matches.filter(({ entry }) => !entry.disabled);
    const rivals = active.length > 0 ? active : matches;
    const found = rivals.find(isRight) ?? rivals.find(({ file }) => file.path === path) ?? rivals[0];
    const target = found && !settings.file ? found.file : files.find((file) => file.path === path);
    // Without `file` it would be the system's own list that is emptied.
    const clean = settings.clean_file && settings.file !== undefined;
    const stays = found !== undefined && (isRight(found) || (found.file === target && !clean));
    if (ppa && !stays && !wanted.options.has('signed-by')) wanted.options.set('signed-by', ppa.keyring);
    const entry = stays ? adapt(found) : wanted;

    const keyring = listOption(entry, 'signed-by').find(isAbsolute);
    const isWritten = !target || (stays && isRight(found));
    const keys = { ...settings, keyserver: settings.keyserver ?? (ppa && PPA_KEYSERVER) };
    if (isWritten && !(await lacksKeys(context, keys, keyring))) return undefined;
    if (!settings.aptkey && namesKeys(keys) && !entry.options.has('signed-by')) {
      throw new ArgumentError(
        "missing 'signedby' option: with 'aptkey: False', the line needs [signed-by=/etc/apt/keyrings/NAME.gpg]",
      );
    }
    if (isWritten) {
      const changes = dict({ key: keyring ?? 'trusted' });
      return {
        changes,
        write: async () => {
          await installKeys(context, keys, keyring);
        },
      };
    }
    return {
      changes: found
        ? differences(describe(found.entry, found.file.path), describe(entry, target.path))
        : dict({ repo: ppa ? `ppa:${ppa.owner}/${ppa.archive}` : name }),
      async write() {
        // The key comes first: a source without its key makes every refresh fail.
        const asksLaunchpad = ppa && !namesKeys(settings) && keyring === ppa.keyring;
        await installKeys(context, asksLaunchpad ? await keyOfPpa(context, ppa) : keys, keyring);
        place(entry, target, found, clean);
        await saveAll(context, [target, ...files.filter((file) => file !== target)]);
      },
    };
  },

  async planRemoval(context, name, where) {
    const ppa = ppaOf(context, name, where);
    if (!ppa && !/^\W*deb(-src)?\s/.test(name)) return undefined;
    const named = entryNamed(name, ppa);
    const unwanted = ppa ? [named, { ...named, type: 'deb-src' }] : [named];
    const files = (await readSourceFiles()).filter((file) =>
      unwanted.map((entry) => strike(file, entry)).includes(true),
    );
    if (files.length === 0) return undefined;
    return {
      changes: dict({ repo: ppa ? `ppa:${ppa.owner}/${ppa.archive}` : name }),
      write: () => saveAll(context, files),
    };
  },
};
