import { readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { KeyFolder } from '@brine/crypto';
import { hashBytes, makePrivateFolder, unlessMissing, writeDurably } from '@brine/runtime';
import type { Context, MineChange, MineQuery } from '@brine/sdk';
import { compileTarget, type TargetType } from '@brine/targeting';
import { Dict, type Value } from '@brine/value';
import { pack, unpack } from '@brine/value/codec';

// A minion without a master has a mine with itself alone in it. Each entry is a sealed file, so jobs need no lock.

const folderOf = ({ options }: Context): string => join(options.__data_dir ?? options.data_dir, 'mine-1');
const vaultOf = ({ options }: Context): ReturnType<KeyFolder['vault']> => new KeyFolder(options.pki_dir).vault();

export async function readLocalMine(context: Context, { target, targetType, names }: MineQuery): Promise<Dict> {
  const { id, grains, options } = context;
  const compiled = compileTarget(target, targetType as TargetType, {
    nodegroups: options.nodegroups,
  });
  const found = new Dict();
  if (!compiled.matches({ id, grains, pillar: compiled.needs.pillar ? await context.pillar() : undefined }))
    return found;
  for (const name of names) {
    const sealed = await unlessMissing(readFile(join(folderOf(context), hashBytes(name))));
    if (sealed)
      found.set(name, new Dict([[id, unpack((await vaultOf(context)).open(`mine/${name}`, sealed)) as Value]]));
  }
  return found;
}

export async function changeLocalMine(context: Context, { put, remove }: MineChange): Promise<true> {
  const folder = folderOf(context);
  makePrivateFolder(folder);
  const kept = put.map(({ name }) => hashBytes(name));
  for (const file of remove === 'all' ? await readdir(folder) : remove.map((name) => hashBytes(name))) {
    if (!kept.includes(file)) await rm(join(folder, file), { force: true });
  }
  const vault = await vaultOf(context);
  for (const { name, value } of put) {
    await writeDurably(join(folder, hashBytes(name)), vault.seal(`mine/${name}`, pack(value)));
  }
  return true;
}
