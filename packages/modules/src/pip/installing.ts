import type { Context } from '@brine/sdk';
import { outputOf } from '../shared/commands/tool.ts';
import { install } from './operations.ts';
import type { PipRequest } from './params.ts';
import { canonicalName, installedIn, outdatedIn, type PipPlace } from './pip.ts';
import { isEditableMet, isMet, parseRequirement } from './requirement.ts';

/** The request without what is known to be installed, or `undefined` if that leaves nothing. */
export async function stillNeeded(context: Context, request: PipRequest): Promise<PipRequest | undefined> {
  const { pkgs = [], editable = [], requirements = [], cwd = '/' } = request;
  if (pkgs.length + editable.length + requirements.length === 0) return undefined;
  if (request.upgrade || request.force_reinstall || request.ignore_installed || requirements.length > 0) return request;
  const installed = await installedIn(context, request);
  const [met, editableMet] = await Promise.all([
    Promise.all(pkgs.map((text) => isMet(parseRequirement(text), installed))),
    Promise.all(editable.map((text) => isEditableMet(text, cwd, installed))),
  ]);
  if ([...met, ...editableMet].every(Boolean)) return undefined;
  return {
    ...request,
    // A version that is met stays in the request, or pip could change it for the sake of another package.
    pkgs: pkgs.filter((text, at) => !met[at] || !text.includes('/')),
    editable: editable.filter((_, at) => !editableMet[at]),
  };
}

export interface Installed {
  /** `name==version` of each distribution that was added, changed or reinstalled, and of each that it replaced. */
  added: string[];
  replaced: string[];
}

export async function installChecked(context: Context, request: PipRequest): Promise<Installed> {
  const pinned = async (): Promise<string[]> =>
    [...(await installedIn(context, request)).values()].map(({ name, version }) => `${name}==${version}`);
  const before = await pinned();
  const output = outputOf(context, 'pip install', await install(context, request));
  const after = await pinned();
  // The lists miss new code under an old version, and pip's report is missing under --quiet.
  const said = new Set(/^Successfully installed (.+)$/m.exec(output)?.[1]?.split(' ').map(canonicalName));
  return {
    added: after.filter((pin) => !before.includes(pin) || said.has(canonicalName(pin.replace('==', '-')))),
    replaced: before.filter((pin) => !after.includes(pin)),
  };
}

export async function upgradeAll(context: Context, place: PipPlace): Promise<Record<string, Record<string, string>>> {
  const outdated = await outdatedIn(context, place);
  if (outdated.length === 0) return {};
  await installChecked(context, { ...place, pkgs: outdated.map(({ name }) => name), upgrade: true });
  const now = await installedIn(context, place);
  const versions = outdated.map(({ name, version }) => {
    return [name, { old: version, new: now.get(canonicalName(name))?.version ?? '' }] as const;
  });
  return Object.fromEntries(versions.filter(([, change]) => change.old !== change.new));
}
