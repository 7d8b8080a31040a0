import { dirname, join } from 'node:path';
import { Roots } from '@brine/files';

export interface FoundRoots {
  states: string;
  /** The folders with a pillar's top file, those nearest the top first. */
  pillars: string[];
}

const PILLAR = /(^|\/)[\w-]*pillars?(\/|$)/;
const depthOf = (path: string): number => path.split('/').length;

/** The roots within a repository, by where its top files are. A folder without any, such as a formula, is its own root. */
export async function findRoots(folder: string): Promise<FoundRoots> {
  const { files } = await new Roots(new Map([['base', [folder]]])).list('base');
  const sls = files.filter((path) => path.endsWith('.sls'));
  const tops = sls
    .filter((path) => /(^|\/)top\.sls$/.test(path))
    .sort((a, b) => depthOf(a) - depthOf(b))
    .map(dirname);
  const states = sls.filter((path) => !PILLAR.test(dirname(path)));
  // The top file of a test or an example has few of the states below it.
  const holdsMost = (top: string): boolean =>
    top === '.' || 2 * states.filter((path) => path.startsWith(`${top}/`)).length > states.length;
  const root = tops.find((top) => !PILLAR.test(top) && holdsMost(top)) ?? '.';
  const pillars = tops.filter((top) => PILLAR.test(top));
  const nearest = pillars.filter((top) => depthOf(top) === depthOf(pillars[0] ?? ''));
  return { states: join(folder, root), pillars: nearest.map((top) => join(folder, top)) };
}
