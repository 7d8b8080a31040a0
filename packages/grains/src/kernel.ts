import { readFile } from 'node:fs/promises';
import { unlessMissing } from '@brine/runtime';
import { ExecutionError } from '@brine/sdk';

export const PAGE_BYTES = 4096;

export async function readKernelFile(path: string): Promise<string> {
  const text = await unlessMissing(readFile(path, 'utf8'));
  if (text === undefined) throw new ExecutionError(`There is no ${path}. This needs Linux, with /proc mounted.`);
  return text;
}

/** The words of each line that has any. */
export const rowsOf = (text: string): [string, ...string[]][] =>
  text.split('\n').flatMap((line) => {
    const words = line.match(/\S+/g);
    return words ? [[...words] as [string, ...string[]]] : [];
  });

export const readKernelTable = async (path: string): Promise<[string, ...string[]][]> =>
  rowsOf(await readKernelFile(path));

/** Reads lines of a name and a number, such as `MemTotal: 1024 kB`. A name that is missing gives 0. */
export function figuresOf(text: string, unit = 1): (name: string) => number {
  const figures = new Map(rowsOf(text).map(([name, value]) => [name.replace(':', ''), Number(value) * unit]));
  return (name) => figures.get(name) ?? 0;
}
