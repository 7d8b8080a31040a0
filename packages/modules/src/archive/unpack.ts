import {
  chmodSync,
  closeSync,
  lchownSync,
  linkSync,
  lutimesSync,
  mkdirSync,
  openSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import type { Context } from '@brine/sdk';
import { makeNode } from '../shared/fs/nodes.ts';
import { lstatOf } from '../shared/fs/paths.ts';
import { groups, users } from '../shared/os/accounts.ts';
import { ArchiveError, type Member, stepsOf } from './entry.ts';
import { type Archive, readArchive } from './read.ts';

export interface UnpackOptions {
  /** Names to leave out. */
  excludes?: readonly string[];
  /** Default: true. */
  keepModes?: boolean;
}

/** Writes members below a folder that is private and starts empty, so that only the archive can put a link in the way. */
class Unpacker {
  readonly #context: Context;
  readonly #top: string;
  /** The folders that are known to be folders, and no links. */
  readonly #folders = new Set<string>();
  /** A folder gets its mode and time once nothing more goes into it. */
  readonly #unfinished = new Map<string, Member>();

  constructor(context: Context, top: string) {
    this.#context = context;
    this.#top = top;
  }

  #folderAt(steps: string[], name: string): string {
    let path = this.#top;
    for (const step of steps) {
      path += `/${step}`;
      if (this.#folders.has(path)) continue;
      if (lstatOf(path))
        throw new ArchiveError(`its member ${JSON.stringify(name)} would be written through a link or a file`);
      mkdirSync(path);
      this.#folders.add(path);
    }
    return path;
  }

  #placeOf(name: string): string {
    const steps = stepsOf(name);
    const path = `${this.#folderAt(steps.slice(0, -1), name)}/${steps.at(-1)}`;
    if (steps.length === 0 || this.#folders.has(path))
      throw new ArchiveError(`${JSON.stringify(name)} is both a directory and something else`);
    return path;
  }

  async #setAttributes(path: string, { kind, mode, mtime, owner }: Member): Promise<void> {
    if (owner && process.geteuid?.() === 0) {
      const uid = (owner.user ? await users.find(this.#context, owner.user) : undefined)?.uid ?? owner.uid;
      const gid = (owner.group ? await groups.find(this.#context, owner.group) : undefined)?.gid ?? owner.gid;
      lchownSync(path, uid ?? -1, gid ?? -1);
    }
    if (mode !== undefined && kind !== 'symlink') chmodSync(path, mode);
    if (mtime) lutimesSync(path, mtime, mtime);
  }

  async #create(path: string, member: Member): Promise<void> {
    const { kind, device = { major: 0, minor: 0 } } = member;
    if (kind === 'symlink') return symlinkSync(await member.linkTarget(), path);
    if (kind === 'b' || kind === 'c' || kind === 'p')
      return makeNode(this.#context, path, { ntype: kind, ...device }, {});
    const file = openSync(path, 'wx');
    try {
      for await (const chunk of member.content()) writeFileSync(file, chunk);
    } finally {
      closeSync(file);
    }
  }

  async add(member: Member): Promise<void> {
    if (member.kind === 'other') {
      throw new ArchiveError(
        `${JSON.stringify(member.name)} is sparse or has a name that is not UTF-8. Set options, for example to 'v', and the tar program will extract it`,
      );
    }
    if (member.kind === 'folder') {
      this.#unfinished.set(this.#folderAt(stepsOf(member.name), member.name), member);
      return;
    }
    const path = this.#placeOf(member.name);
    const original = member.kind === 'hardlink' ? this.#placeOf(await member.linkTarget()) : undefined;
    if (original === path) return;
    if (lstatOf(path)) rmSync(path);
    if (original) return linkSync(original, path);
    await this.#create(path, member);
    await this.#setAttributes(path, member);
  }

  async finish(): Promise<void> {
    this.#unfinished.delete(this.#top);
    for (const [path, member] of [...this.#unfinished].reverse()) await this.#setAttributes(path, member);
  }
}

/** Unpacks into a staging folder, and gives the names of the members. */
export async function unpack(
  context: Context,
  archive: Archive,
  folder: string,
  options: UnpackOptions = {},
): Promise<string[]> {
  const unpacker = new Unpacker(context, folder);
  const names: string[] = [];
  await readArchive(context, archive, 'extract', async (member) => {
    if (options.excludes?.includes(member.name)) return;
    names.push(archive.format === 'tar' ? member.name.replace(/\/$/, '') : member.name);
    await unpacker.add(options.keepModes === false ? { ...member, mode: undefined } : member);
  });
  await unpacker.finish();
  return names;
}
