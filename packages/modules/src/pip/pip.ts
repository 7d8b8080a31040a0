import { basename } from 'node:path';
import { type Context, defineFact, PrerequisiteError } from '@brine/sdk';
import { requireProgram } from '../shared/commands/prerequisites.ts';
import type { CommandResult } from '../shared/commands/run.ts';
import { longOptions, outputOf, runTool } from '../shared/commands/tool.ts';
import { isFile, isFolder } from '../shared/fs/paths.ts';

export interface PipPlace {
  bin_env?: string | undefined;
  user?: string | undefined;
  cwd?: string | undefined;
  env_vars?: Record<string, string> | undefined;
  target?: string | undefined;
}

export interface Distribution {
  name: string;
  version: string;
  editable_project_location?: string;
  latest_version?: string;
}

/** PEP 503: the form in which names are compared. */
export const canonicalName = (name: string): string => name.toLowerCase().replace(/[-_.]+/g, '-');

function pipCommand(environment: string | undefined): string[] {
  if (!environment) return [requireProgram('pip3', 'pip')];
  if (!isFolder(environment)) {
    requireProgram(environment);
    return /^(python|pypy)/.test(basename(environment)) ? [environment, '-m', 'pip'] : [environment];
  }
  const python = ['bin/python', 'bin/python3'].map((name) => `${environment}/${name}`).find(isFile);
  if (!python) throw new PrerequisiteError(`Could not find a pip binary in virtualenv ${environment}`);
  return [python, '-m', 'pip'];
}

export function runPip(context: Context, place: PipPlace, args: string[]): Promise<CommandResult> {
  const env = { PIP_DISABLE_PIP_VERSION_CHECK: '1', PIP_NO_INPUT: '1', ...place.env_vars };
  return runTool(context, [...pipCommand(place.bin_env), ...args], { user: place.user, cwd: place.cwd, env });
}

export const readPip = async (context: Context, place: PipPlace, ...args: string[]): Promise<string> =>
  outputOf(context, `pip ${args[0]}`, await runPip(context, place, args));

async function list(context: Context, place: PipPlace, options: string[]): Promise<Distribution[]> {
  const [listing = ''] = (await readPip(context, place, 'list', '--format=json', ...options)).split('\n');
  return JSON.parse(listing);
}

const listings = defineFact(() => new Map<string, Map<string, Distribution>>());
export const forgetInstalled = listings.forget;

/** By canonical name. */
export async function installedIn(context: Context, place: PipPlace): Promise<Map<string, Distribution>> {
  const key = JSON.stringify([place.bin_env, place.user ?? context.runas, place.cwd, place.env_vars, place.target]);
  let found = listings.get(context).get(key);
  if (!found) {
    const listed = await list(context, place, longOptions({ path: place.target }));
    found = new Map(listed.map((item) => [canonicalName(item.name), item]));
    listings.get(context).set(key, found);
  }
  return found;
}

export const outdatedIn = (context: Context, place: PipPlace): Promise<Distribution[]> =>
  list(context, place, ['--outdated']);
