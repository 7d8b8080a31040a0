import { mkdirSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { release } from 'node:os';
import { basename, dirname } from 'node:path';
import { rowsOf } from '@brine/grains/kernel';
import { unlessMissing } from '@brine/runtime';
import { ArgumentError, type Context, runChecked } from '@brine/sdk';
import { editLines, readLines } from '../shared/fs/text.ts';
import { withLock } from '../shared/os/lock.ts';

const moduleFolder = (): string => `/lib/modules/${release()}`;
const bootList = (context: Context): string =>
  context.grains.has('systemd') ? '/etc/modules-load.d/salt_managed.conf' : '/etc/modules';

/** A module may be followed by its parameters. To the kernel, `-` and `_` in its name are the same. */
export const kernelName = (mod: string): string => (mod.match(/\S+/)?.[0] ?? '').replaceAll('-', '_');

export function checkModule(mod: string): string {
  if (/^\w[\w-]*( .*)?$/.test(mod)) return mod;
  throw new ArgumentError(`'${mod}' cannot be the name of a kernel module`);
}

const namesOfFiles = (paths: string[]): string[] =>
  paths.flatMap((path) => /^(.+)\.ko(\.\w+)?$/.exec(basename(path))?.[1] ?? []).map(kernelName);

export const builtIn = async (): Promise<string[]> =>
  namesOfFiles(await readLines(`${moduleFolder()}/modules.builtin`));

export async function available(): Promise<string[]> {
  // Not the whole folder: its links `build` and `source` lead into the kernel's headers.
  const entries = (await unlessMissing(readdir(moduleFolder(), { withFileTypes: true }))) ?? [];
  const below = entries.map((entry) =>
    entry.isDirectory() ? readdir(`${moduleFolder()}/${entry.name}`, { recursive: true }) : [entry.name],
  );
  return [...new Set([...(await builtIn()), ...namesOfFiles((await Promise.all(below)).flat())])].sort();
}

export async function lsmod(
  context: Context,
): Promise<{ size: string; module: string; depcount: string; deps: string[] }[]> {
  const rows = rowsOf(await runChecked(context, ['lsmod'])).slice(1);
  return rows.map(([module, size = '', depcount = '', deps]) => ({
    size,
    module,
    depcount,
    deps: deps?.split(',') ?? [],
  }));
}

export const loaded = async (context: Context): Promise<string[]> =>
  (await lsmod(context)).map(({ module }) => module).sort();

export async function persistent(context: Context): Promise<string[]> {
  const lines = await readLines(bootList(context));
  return [...new Set(lines.flatMap((line) => /^\s*([^\s#;]+)/.exec(line)?.[1] ?? []))].sort();
}

function editBootList(context: Context, edit: (lines: string[]) => string[]): Promise<boolean> {
  return withLock(context, 'kmod', () => editLines(context, bootList(context), edit));
}

const without = (names: string[], others: string[]): string[] => names.filter((name) => !others.includes(name));

/** Gives the names of what was loaded or listed, dependencies included. */
export async function load(context: Context, mod: string, persist: boolean): Promise<string[]> {
  const before = await loaded(context);
  await runChecked(context, ['modprobe', ...checkModule(mod).split(/ +/)]);
  const changed = new Set(without(await loaded(context), before));
  const enable = (lines: string[]): string[] => {
    if (lines.some((line) => kernelName(line) === kernelName(mod))) return lines;
    const disabled = lines.findIndex((line) => line.replace(/^#/, '').trim() === mod);
    return disabled < 0 ? [...lines, mod] : lines.with(disabled, mod);
  };
  if (persist) mkdirSync(dirname(bootList(context)), { recursive: true });
  if (persist && (await editBootList(context, enable))) changed.add(kernelName(mod));
  return [...changed].sort();
}

export async function remove(
  context: Context,
  mod: string,
  { persist, comment }: { persist: boolean; comment: boolean },
): Promise<string[]> {
  const name = kernelName(checkModule(mod));
  const before = await loaded(context);
  if (before.includes(name)) await runChecked(context, ['rmmod', name]);
  const changed = new Set(without(before, await loaded(context)));
  const disable = (line: string): string[] => (kernelName(line) !== name ? [line] : comment ? [`#${line}`] : []);
  if (persist && (await editBootList(context, (lines) => lines.flatMap(disable)))) changed.add(name);
  return [...changed].sort();
}
